"""Ours on two TLS libraries: finding each build, judging it, and choosing the generator."""

import pytest
from bench_support import ROOT, bench, made_result, made_sample, scenario

from adtls_analysis import store, summary
from adtls_analysis.model import Case, Target
from adtls_bench import obstacles, paths, plan, scenario_file, studies
from adtls_bench.drivers import generator_choice
from adtls_bench.errors import BenchError
from adtls_bench.scenario import Case as ScenarioCase
from adtls_bench.scenario import Clients

GENERATOR, AWS_LC_GENERATOR = (ROOT / f"build/{b}/bin/adtls-loadgen" for b in ("adtls", "aws-lc"))
needs_aws_lc = pytest.mark.skipif(
    not (ROOT / "build/aws-lc/sbin/unbound").is_file(), reason="needs `make aws-lc`"
)


@pytest.fixture
def without_aws_lc(tmp_path, monkeypatch):
    monkeypatch.setattr(paths, "checkout", lambda: tmp_path)
    monkeypatch.setattr(paths, "find_program", lambda _: None)


def built_in(name, **choices):
    read = (
        studies.scenario(name, "tiny")
        if name in studies.NAMES
        else scenario_file.read(scenario_file.find(name))
    )
    return plan.make(name, read, plan.Choices(**choices))


@pytest.mark.usefixtures("without_aws_lc")
def test_a_missing_build_says_how_to_make_it():
    with pytest.raises(BenchError, match="make aws-lc"):
        obstacles.avoided(built_in("libraries"), isolated=True)
    rest, notes = obstacles.avoided(built_in("libraries", servers=["ours", "stock"]), isolated=True)
    assert (list(rest.servers), notes) == (["ours", "stock"], [])


@pytest.mark.usefixtures("without_aws_lc")
@pytest.mark.parametrize(
    ("name", "servers", "cases"),
    [
        ("surge", [], "ecdsa-capacity, ecdsa-surge, ecdsa-one-network"),
        ("surge", ["ours", "stock"], "ecdsa-capacity, ecdsa-surge, ecdsa-one-network"),
        ("adtlsm", [], "suites-aws-lc-rsa-2048, suites-aws-lc-ecdsa"),
    ],
)
def test_optional_cases_are_left_out_without_the_build(name, servers, cases):
    rest, notes = obstacles.avoided(built_in(name, servers=servers), isolated=True)
    others = [note for note in notes if "doq-" not in note]
    assert others == [f"Left out {cases}: the build on AWS-LC was not found; run `make aws-lc`."]
    assert "aws-lc" not in {server.build for server in rest.servers.values()}


@needs_aws_lc
def test_an_installed_daemon_counts_only_if_it_is_on_aws_lc(without_aws_lc, monkeypatch):
    installed = ROOT / "build/aws-lc/sbin/unbound"
    monkeypatch.setattr(paths, "find_program", lambda _: str(installed))
    assert paths.aws_lc_unbound() == installed
    monkeypatch.setattr(paths, "find_program", lambda _: str(ROOT / "build/adtls/sbin/unbound"))
    with pytest.raises(BenchError, match="make aws-lc"):
        paths.aws_lc_unbound()


def test_a_case_without_ours_leaves_out_both_builds():
    steps = built_in("demo", servers=["ours-aws-lc", "stock"]).steps
    assert [step.name for step in steps if step.case.name == "handshakes"] == ["stock"]
    assert [step.name for step in steps if step.case.name == "demo"] == ["ours-aws-lc", "stock"]


@pytest.mark.skipif(not AWS_LC_GENERATOR.is_file(), reason="needs `make loadgen-aws-lc`")
@pytest.mark.parametrize(
    ("wishes", "named", "expected"),
    [
        ({}, "", AWS_LC_GENERATOR),
        ({"groups": "X25519MLKEM768:X25519"}, "", AWS_LC_GENERATOR),
        ({"groups": "ffdhe2048:X25519"}, "", GENERATOR),
        ({"suites": "TLS_AES_128_CCM_SHA256"}, "", GENERATOR),
        ({"ciphers": "DHE-RSA-AES128-GCM-SHA256"}, "", GENERATOR),
        ({"signature_algorithms": "ed448"}, "", GENERATOR),
        ({}, GENERATOR, GENERATOR),
    ],
)
def test_the_cheaper_generator_plays_what_it_can(monkeypatch, wishes, named, expected):
    monkeypatch.setenv("ADTLS_LOADGEN", str(named))
    case = ScenarioCase(name="a", clients=[Clients(), Clients(name="picky", **wishes)])
    assert generator_choice.for_case(case) == expected


def test_a_target_can_look_at_another_server_in_another_case():
    target = Target(
        metric="cpu_us_per_answer", versus_case="classical", versus_server="stock", at_most=0.5
    )
    result = made_result({"ours": [40], "stock": [10]}, targets=[target])
    result.cases.append(Case(name="classical"))
    result.samples += [made_sample(s, 1, c, "classical") for s, c in (("ours", 20), ("stock", 100))]
    [check] = summary.checks(result)
    assert (check.measured, check.outcome) == ("0.400 (40 against 100)", "met")
    assert check.claim.endswith("that of stock in case classical")


@pytest.mark.parametrize(
    ("costs", "sentences"),
    [
        ({"bind": 20, "ours-aws-lc": 10, "stock": 40}, ["ours-aws-lc beats stock"]),
        ({"ours": 20, "ours-aws-lc": 10, "stock": 40}, ["ours beats stock", "lc beats stock"]),
        ({"ours": 20, "ours-aws-lc": 10}, ["ours-aws-lc beats ours"]),
    ],
)
def test_the_findings_are_about_each_build(costs, sentences):
    [text] = summary.findings(made_result({name: [cost] * 3 for name, cost in costs.items()}))
    assert [words for words in sentences if words not in text] == []


def test_a_slot_is_weighed_and_added_to_its_connection(tmp_path):
    text = """
        servers = ["stock"]
        rounds = 1
        [[case]]
        name = "idle"
        seconds = 0.2
        weigh_slots = true
        setup = { slots = 2200 }
        clients = { transport = "tcp", mode = "idle", connections = 1000 }
    """
    done = bench("run", scenario(tmp_path, text), "--out", tmp_path / "out")
    assert done.returncode == 0, done.stderr
    found = store.load(tmp_path / "out").samples[0].metrics
    # Stock gives each slot two buffers of 64 kB, and touches a little of them.
    assert 1 < found["kb_per_unused_slot"] < 150
    assert found["kb_with_slot"] == found["kb_per_connection"] + found["kb_per_unused_slot"]


@needs_aws_lc
def test_a_run_names_the_libraries_and_judges_each_build(tmp_path):
    text = """
        servers = ["ours", "ours-aws-lc"]
        rounds = 1
        [[case]]
        name = "new"
        seconds = 0.2
        clients = { mode = "per-query", rate = 100 }
        targets = [
          { metric = "answered_percent", at_least = 100 },
          { metric = "wrong", server = "ours", at_most = 0 },
        ]
    """
    path, out = scenario(tmp_path, text), tmp_path / "out"
    done = bench("run", path, "--out", out, env={"ADTLS_LOADGEN": ""})
    assert done.returncode == 0, done.stderr
    result = store.load(out)
    assert ", AWS-LC " in result.servers["ours-aws-lc"]["version"]
    assert ", OpenSSL " in result.servers["ours"]["version"]
    assert result.tools["adtls-loadgen"].startswith("on AWS-LC ")
    judged = [(check.claim.partition(",")[0], check.outcome) for check in summary.checks(result)]
    assert [server for server, _ in judged] == ["ours", "ours-aws-lc", "ours"]
    assert "missed" not in {outcome for _, outcome in judged}
