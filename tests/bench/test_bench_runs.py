"""The command, with real servers and real load."""

import json
import os
import signal
import socket
import subprocess

import psutil
import pytest
from bench_support import COMMAND, OURS, ROOT, STOCK, bench, is_gone, scenario, wait_until

from adtls_analysis import store
from adtls_bench import network, packages, runner
from adtls_bench.errors import BenchError

PATIENT = "deadline = 10"  # so that a busy machine loses nothing
BRIEF = f"""
rounds = 1
[[case]]
name = "brief"
seconds = 0.3
workload = {{ names = 20 }}
clients = {{ rate = 200, {PATIENT} }}
"""


def run(folder, text, *flags, **options):
    done = bench("run", scenario(folder, text), "--out", folder / "out", *flags, **options)
    assert done.returncode == 0, done.stderr
    return store.load(folder / "out")


@pytest.mark.alone
def test_smoke_gets_answers_on_every_transport_and_leaves_a_report(tmp_path):
    done = bench("run", "smoke", "--out", tmp_path)
    assert done.returncode == 0, done.stderr
    assert str(tmp_path / "report.html") in done.stdout
    result = store.load(tmp_path)
    transports = dict.fromkeys(sample.streams[0].transport for sample in result.samples)
    with_doq = ["doq"] * (ROOT / "build/aws-lc/sbin/unbound").is_file()
    assert list(transports) == ["udp", "tcp", "dot", "doh", *with_doq]
    for sample in result.samples:
        assert sample.streams[0].answered > 0
        assert sample.streams[0].timeouts == 0
        assert sample.streams[0].latency.count == sample.streams[0].answered
        assert 1 < sample.metrics["cpu_us_per_answer"] < 5000
        assert sample.readings[0].level == "strong"
        assert sample.case == "doq" or "Queries sent" in sample.raw["dnsperf"]
        assert "adtls-enable: yes" in sample.raw["configuration"]


@pytest.mark.parametrize("flags", [[], ["--no-namespace"]], ids=["any-lab", "stub-zones"])
def test_misses_recurse_and_validate_and_outside_names_stay_in_the_lab(tmp_path, flags):
    (tmp_path / "outside.txt").write_text("www.example.com\nnl SOA\n")
    text = f"""
    rounds = 1
    setup = {{ dnssec = true }}
    zone = [{{ name = "nsec.lab", signing = "nsec", names = 20 }},
            {{ name = "nsec3.lab", signing = "nsec3", names = 20 }}]
    [[case]]
    name = "mix"
    seconds = 0.4
    warmup = 0
    [[case.clients]]
    name = "misses"
    rate = 200
    {PATIENT}
    dnssec_ok = true
    workload = {{ zone = "nsec3.lab", miss_share = 1 }}
    [[case.clients]]
    name = "outside"
    rate = 100
    {PATIENT}
    workload = {{ file = "outside.txt", warm = false }}
    """
    result = run(tmp_path, text, *flags)
    misses, outside = result.samples[0].streams
    assert misses.counts["authenticated"] == misses.due > 20
    assert result.samples[0].upstream_queries["nsec3.lab"] >= misses.due
    assert (outside.answered, outside.rcodes) == (outside.due, {"NOERROR": outside.due})
    assert result.lab == "stub-zones" or not flags


def test_a_pinned_level_a_preset_and_a_servers_environment_take_effect(tmp_path):
    (tmp_path / "openssl.cnf").write_text(
        "openssl_conf = a\n[a]\nssl_conf = b\n[b]\nsystem_default = c\n[c]\nGroups = P-256\n"
    )
    servers = f"""
    servers = ["ours-fast", "ours-paper"]
    server.ours-paper.env.OPENSSL_CONF = "{tmp_path}/openssl.cnf"
    """
    fast, paper = run(tmp_path, servers + BRIEF).samples
    assert fast.readings[0].level == "fast"
    assert "TLS_AES_256_GCM_SHA384" not in fast.streams[0].tls["suite"]
    assert paper.streams[0].tls["group"] != fast.streams[0].tls["group"]
    assert "paper.conf" in paper.raw["configuration"]


@pytest.mark.alone
def test_a_cooldown_is_run_but_not_counted(tmp_path):
    text = BRIEF.replace("0.3", "0.5\ncooldown = 0.5").replace("rate", "even_arrivals = true, rate")
    sample = run(tmp_path, text).samples[0]
    stream = sample.streams[0]
    assert sample.seconds == stream.seconds == 0.5
    assert stream.latency.count == stream.answered == pytest.approx(100, abs=1)
    assert sum(stream.rcodes.values()) == pytest.approx(200, abs=1)


@pytest.mark.alone
def test_another_program_on_the_servers_core_is_noticed(tmp_path):
    *others, core = sorted(os.sched_getaffinity(0))
    if not others:
        pytest.skip("needs two cores")
    with subprocess.Popen(["taskset", "-c", str(core), "sha256sum", "/dev/zero"]) as intruder:
        try:
            result = run(tmp_path, BRIEF.replace("0.3", "1"))
        finally:
            intruder.kill()
    assert any("other programs used the server's cores" in note for note in result.notes)


def test_slots_may_take_most_of_the_descriptor_limit(tmp_path):
    text = 'servers = ["stock"]\nsetup.slots = 3000' + BRIEF
    stream = run(tmp_path, text, prefix=["prlimit", "--nofile=4096"]).samples[0].streams[0]
    assert stream.answered == stream.due > 0


@pytest.mark.alone
def test_a_ramp_and_a_search_are_plotted_against_load(tmp_path):
    text = """
    rounds = 1
    [[case]]
    name = "ramp"
    tool = "resperf"
    clients = { transport = "udp", phases = [{ seconds = 0.75, end_rate = 1000 }] }
    [[case]]
    name = "search"
    tool = "dnsperf"
    seconds = 0.3
    clients = { transport = "udp" }
    search = { low = 100, high = 400, steps = 2, max_loss_percent = 60, max_p99_ms = 2000 }
    """
    ramp, search = run(tmp_path, text).samples
    assert ramp.streams[0].answered > 100
    assert 100 <= search.max_rate_per_s < 400
    assert ramp.generator_limited and search.generator_limited  # the server could do far more
    assert (tmp_path / "out/plots/ramp-load.svg").is_file()


def test_the_peers_answer_from_the_cache_and_from_local_data(tmp_path):
    try:
        for package in ("bind9", "dnsdist", "knot-resolver"):
            packages.find(package)
    except BenchError:
        pytest.skip("needs `make peers`")
    text = f"""
    servers = ["stock-defaults", "bind", "dnsdist", "knot"]
    rounds = 1
    [[case]]
    name = "peers"
    seconds = 0.3
    clients = [
      {{ name = "dot", rate = 200, {PATIENT}, workload = {{ names = 20, miss_share = 0.5 }} }},
      {{ name = "doh", transport = "doh", rate = 200, {PATIENT}, workload.zone = "local.lab" }},
    ]
    """
    samples = run(tmp_path, text).samples
    assert len(samples) == 4
    for stream in (stream for sample in samples for stream in sample.streams):
        assert stream.rcodes == {"NOERROR": stream.due}


def test_a_running_server_is_reached_by_address_with_the_users_queries(tmp_path):
    port = network.free_port()
    (tmp_path / "conf").write_text(
        f'server:\n interface: 127.0.0.1@{port}\n username: ""\n pidfile: ""\n use-syslog: no\n'
        ' local-zone: "." static\n local-data: "mine.example. A 192.0.2.7"\n'
    )
    (tmp_path / "names").write_text("# my names\r\nMINE.example\r\n", encoding="utf-16")
    with subprocess.Popen([STOCK, "-d", "-c", tmp_path / "conf"]) as server:
        try:
            wait_until(lambda: network.accepts("127.0.0.1", port))
            flags = ["--address", f"127.0.0.1@{port}", "--queries", tmp_path / "names"]
            result = run(tmp_path, BRIEF.replace("rate =", 'transport = "tcp", rate ='), *flags)
        finally:
            server.terminate()
    stream = result.samples[0].streams[0]
    assert (result.lab, stream.rcodes) == ("none", {"NOERROR": stream.due})
    assert "cpu_us_per_answer" not in result.samples[0].metrics


@pytest.mark.alone
def test_compare_runs_two_builds_in_turns_and_catches_a_slow_one(tmp_path):
    slow = tmp_path / "slow"
    slow.write_text(f'#!/bin/sh\nexec "{STOCK}" -vvvv "$@"\n')  # logs every packet
    slow.chmod(0o755)
    flags = ["--cases", "dot-pipelined", "--rounds", 16, "--out", tmp_path / "out"]
    done = bench("compare", STOCK, slow, *flags)
    assert done.returncode == 1, done.stdout + done.stderr
    turns = [sample.server for sample in store.load(tmp_path / "out").samples]
    assert turns == ["before", "after", "after", "before"] * 8


@pytest.mark.parametrize(
    ("victim", "number", "status", "state"),
    [
        ("bench", signal.SIGINT, 130, "interrupted"),
        ("bench", signal.SIGKILL, -signal.SIGKILL, "interrupted"),
        ("server", signal.SIGKILL, 2, "failed"),
    ],
)
def test_a_broken_run_keeps_its_rounds_and_leaves_no_process(
    tmp_path, victim, number, status, state
):
    file = scenario(tmp_path, BRIEF.replace("0.3", "1").replace("rounds = 1", "rounds = 50"))
    command = [*COMMAND, "run", file, "--out", tmp_path / "out"]
    saved = tmp_path / "out/result.json"
    scratch = os.environ | {"TMPDIR": str(tmp_path.parent)}  # a killed bench cannot tidy up
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=scratch) as running:

        def under_load():
            try:
                found = {c: c.name() for c in psutil.Process(running.pid).children(recursive=True)}
            except psutil.NoSuchProcess:
                return None
            return "adtls-loadgen" in found.values() and found

        try:
            wait_until(lambda: saved.is_file() and saved.stat().st_size)
            children = wait_until(under_load)
            server = next(child for child, name in children.items() if name == "unbound")
            os.kill(running.pid if victim == "bench" else server.pid, number)
            errors = running.communicate(timeout=60)[1]
        finally:
            running.kill()
    assert running.returncode == status, errors
    assert "Traceback" not in errors
    assert ("ours died (signal 9)" in errors) == (victim == "server")
    wait_until(lambda: all(map(is_gone, children)))
    result = store.load(saved)
    assert (result.status, bool(result.samples)) == (state, True)


def test_a_run_never_takes_an_earlier_ones_folder(tmp_path):
    folders = [runner.claim_folder(tmp_path / "out", "name") for _ in range(3)]
    assert folders[0] == tmp_path / "out"
    assert len(set(folders)) == 3
    assert all(folder.parent == folders[0] for folder in folders[1:])


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["run", "smoek"], "did you mean 'smoke'?"),
        (["run", "absent.toml"], "absent.toml: no such file"),
        (["run", "smoke", "--queries", "absent.txt"], "absent.txt"),
        (["run", "smoke", "--unbound", "/bin/true"], "is not Unbound"),
        (["run", "smoke", "--servers", "nobody"], "no server 'nobody'"),
        (["run", "smoke", "--address", "192.0.2.1", "--plan"], "--allow-remote"),
        (["compare", OURS, "absent"], "absent: no such file"),
    ],
)
def test_a_wrong_call_exits_2_with_the_cause(tmp_path, monkeypatch, words, cause):
    monkeypatch.chdir(tmp_path)
    done = bench(*words)
    assert (done.returncode, cause in done.stderr) == (2, True), done.stderr
    assert not list(tmp_path.iterdir())


def test_a_port_in_use_exits_2(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        done = bench("run", "smoke", "--no-namespace", "--port", f"dot={port}", "--out", tmp_path)
    assert (done.returncode, f"port {port}: it is in use" in done.stderr) == (2, True), done.stderr


def test_a_missing_tool_exits_2(tmp_path):
    done = bench("run", "smoke", "--out", tmp_path, env={"PATH": str(tmp_path)})
    assert (done.returncode, "is not installed" in done.stderr) == (2, True), done.stderr


def test_an_option_that_the_server_refuses_exits_2_with_its_words(tmp_path):
    file = scenario(tmp_path, 'setup.options = ["no-such-option: 1"]' + BRIEF)
    done = bench("run", file, "--out", tmp_path / "out")
    assert (done.returncode, "no-such-option" in done.stderr) == (2, True), done.stderr
    assert not (tmp_path / "out").exists()


def test_the_generators_processes_share_one_load(tmp_path):
    text = BRIEF.replace("rate = 200", "connections = 6, even_arrivals = true, rate = 200")
    [sample] = run(tmp_path, text, "--generator-cores", 3).samples
    assert json.loads(sample.raw["loadgen"])["processes"] == 3
    assert sample.streams[0].answered == pytest.approx(60, abs=1)
    assert sample.streams[0].counts["open_at_end"] == 6
