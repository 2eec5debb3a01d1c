"""The transport doq in the bench: who takes part, and that each kind of case runs."""

import pytest
from bench_support import ROOT, bench, scenario

from adtls_analysis import store
from adtls_bench import obstacles, packages, paths, plan, scenario_file
from adtls_bench.errors import BenchError
from adtls_bench.scenario import Server
from harness.doq import needs_doq

pytestmark = needs_doq


def planned(name, **choices):
    made = plan.make(name, scenario_file.read(scenario_file.find(name)), plan.Choices(**choices))
    return obstacles.avoided(made, isolated=True)


@pytest.fixture
def without_rivals(tmp_path, monkeypatch):
    def missing():
        raise BenchError("run `make stock-doq`")

    monkeypatch.setenv("ADTLS_BENCH_CACHE", str(tmp_path))
    monkeypatch.setattr(paths, "stock_doq_unbound", missing)
    assert not packages.is_unpacked("knot6")


@pytest.mark.usefixtures("without_rivals")
@pytest.mark.parametrize("name", ["surge", "fairness", "everyday", "replay", "doq-cost"])
def test_missing_rivals_are_left_out_with_the_reason(name):
    rest, notes = planned(name)
    assert {step.name for step in rest.steps if step.case.uses_doq} == {"ours-aws-lc"}
    assert not {"stock-doq", "knot6"} & set(rest.servers)
    for server, advice in (("stock-doq", "make stock-doq"), ("knot6", "fetch knot6")):
        assert any(note.startswith(f"Left {server} out of ") and advice in note for note in notes)


def test_a_generator_without_doq_leaves_the_case_out(monkeypatch):
    monkeypatch.setenv("ADTLS_LOADGEN", str(ROOT / "build/adtls/bin/adtls-loadgen"))
    rest, notes = planned("smoke")
    assert [case.name for case in rest.cases] == ["udp", "tcp", "dot", "doh"]
    assert notes[0] == "Left out doq: DoQ needs the generator on AWS-LC; run `make aws-lc`."


def test_a_case_that_was_asked_for_names_the_servers_that_can():
    with pytest.raises(BenchError, match=r"dot cannot run on bind: .* ours-aws-lc, stock-doq"):
        planned("everyday", transport="doq", servers=["bind"])


def test_another_transport_does_not_repeat_a_case():
    rest, _ = planned("replay", transport="tcp")
    assert [case.name for case in rest.cases] == ["clients", "most-clients"]


def test_dnsperf_is_not_asked_for_doq(tmp_path):
    text = '[[case]]\nname = "a"\ntool = "dnsperf"\nclients = { transport = "doq" }\n'
    with pytest.raises(BenchError, match="dnsperf has no DoQ"):
        scenario_file.read(scenario(tmp_path, text))


def test_a_server_named_by_address_is_asked_whether_it_has_quic(start):
    resolver = start(doq=True)
    for port, cases in ((resolver.quic_port, ["udp", "doq"]), (resolver.tls_port, ["udp"])):
        running = {"running": Server(address="127.0.0.1", ports={"doq": port})}
        rest, _ = planned("smoke", servers=["running"], extra_servers=running, cases=["udp", "doq"])
        assert [case.name for case in rest.cases] == cases


@pytest.mark.alone
def test_everyday_clients_resume_over_doq_and_every_answer_is_right(tmp_path):
    flags = ["--clients", 1500, "--seconds", 1, "--rounds", 1, "--servers", "ours-aws-lc"]
    done = bench("run", "everyday", "--cases", "doq", *flags, "--out", tmp_path)
    assert done.returncode == 0, done.stderr
    [sample] = store.load(tmp_path).samples
    [stream] = sample.streams
    assert (stream.transport, stream.checked) == ("doq", True)
    assert stream.answered == stream.due > 100
    assert stream.counts["resumed_handshakes"] > stream.counts["full_handshakes"]
    assert stream.counts["retries"] < stream.counts["connects"] / 2
