"""The generator against a real Unbound."""

import os
import resource
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from loadgen_servers import ADDRESS, SERVER_NAME, free_ports, make_certificate, running_unbound

from adtls_bench.loadgen import Phase

TRANSPORTS = ["udp", "tcp", "dot", "doh"]
# Exactly 30 arrivals in the default window, however busy the machine is.
THIRTY = {"rate": 100, "even_arrivals": True}


@pytest.mark.parametrize("transport", TRANSPORTS)
@pytest.mark.parametrize("mode", ["persistent", "per-query"])
def test_each_query_gets_the_outcome_of_its_rcode(seen, clients, query_file, transport, mode):
    names = query_file("a.wild.test", "absent.test AAAA", "refuse.test TYPE65")
    result = seen(clients(transport, mode=mode, queries=names, expect_address=ADDRESS, **THIRTY))
    assert result.rcodes == {"NOERROR": 10, "NXDOMAIN": 10, "REFUSED": 10}
    assert (result.counts.answered, result.counts.failed) == (20, 10)
    assert result.query_file_wraps == 9
    assert result.counts.closed_by_server == result.counts.connect_failures == 0


@pytest.mark.parametrize(
    "fields",
    [
        *({"transport": transport} for transport in TRANSPORTS),
        {"transport": "dot", "record_per_query": True},
        {"transport": "doh", "doh_get": True, "padding": 128},
        {"transport": "doh", "in_flight": 150},
    ],
    ids=str,
)
@pytest.mark.alone
def test_a_closed_loop_keeps_asking(seen, clients, fields):
    fields = {"connections": 4, "in_flight": 16, **fields}
    result = seen(clients(random_subdomains=1, **fields))
    assert result.counts.answered == result.counts.queries > 4 * 16
    assert result.counts.unmatched == 0
    assert result.counts.bytes_received > 40 * result.counts.responses
    assert result.kept_connections == (0 if fields["transport"] == "udp" else 4)


@pytest.mark.alone
def test_phases_start_and_stop_shape_the_series(play, clients):
    steps = [Phase(0.2, 100), Phase(0.2, 0), Phase(0.4, 0, 400)]
    result = play(
        clients("udp", name="phased", phases=steps, even_arrivals=True),
        clients("tcp", name="brief", start=0.2, stop=0.4, **THIRTY),
        seconds=0.9,
        warmup=0.1,
        bin_seconds=0.2,
    )
    phased, brief = result.populations["phased"], result.populations["brief"]
    assert [entry.counts.answered for entry in phased.series] == [20, 0, 20, 60, 0]
    assert [entry.counts.answered for entry in brief.series] == [0, 20, 0, 0, 0]
    assert [entry.seconds for entry in brief.series] == [0.2, 0.2, 0.2, 0.2, 0.1]
    assert (brief.open_at_start, brief.open_at_end) == (0, 0)


@pytest.mark.alone
def test_arrivals_are_poisson_and_fixed_by_the_seed(seen, clients):
    def arrivals(seed):
        result = seen(clients("tcp", rate=5000), seconds=0.4, bin_seconds=0.001, seed=seed)
        return [entry.counts.queries for entry in result.series]

    counts = arrivals(1)
    mean = sum(counts) / len(counts)
    variance = sum((count - mean) ** 2 for count in counts) / len(counts)
    assert mean == pytest.approx(5, rel=0.1)
    assert variance == pytest.approx(mean, rel=0.25)
    assert counts == arrivals(1) != arrivals(2)


@pytest.mark.parametrize("version", ["1.2", "1.3"])
@pytest.mark.parametrize("resume", [False, True])
@pytest.mark.usefixtures("each_library")
def test_resumption_is_as_asked(seen, clients, version, resume):
    result = seen(clients(mode="per-query", tls_version=version, resume=resume, **THIRTY))
    assert result.counts.answered == 30
    assert result.tls_versions == {f"TLSv{version}": 31 if resume else 30}
    assert result.signatures == {"ECDSA": 1 if resume else 30}
    assert (result.counts.resumed_handshakes > 0) == resume
    assert result.handshake_time.min_us > 0


@pytest.mark.usefixtures("each_library")
def test_single_use_tickets_run_out_when_the_server_sends_no_new_one(seen, clients, tmp_path):
    (tmp_path / "ticket.key").write_bytes(bytes(range(80)))
    with running_unbound(tmp_path, "tls-session-ticket-keys: ticket.key") as server:
        fields = {"port": server.ports["dot"], "mode": "per-query", "resume": True}
        reusing = seen(clients(**fields))
        once = seen(clients(single_use_tickets=True, **fields))
    assert reusing.counts.full_handshakes == 0 < reusing.counts.resumed_handshakes
    assert once.counts.full_handshakes > 0
    assert once.counts.resumed_handshakes > 0


@pytest.mark.usefixtures("each_library")
def test_suite_and_group_are_chosen_and_recorded(seen, clients):
    result = seen(clients(suites="TLS_CHACHA20_POLY1305_SHA256", groups="P-384", **THIRTY))
    assert result.suites == {"TLS_CHACHA20_POLY1305_SHA256": 1}
    assert result.groups == {"secp384r1": 1}


@pytest.mark.usefixtures("each_library")
def test_a_failed_handshake_is_a_refusal_with_its_cause(play, clients):
    result = play(clients(signature_algorithms="rsa_pss_rsae_sha256", **THIRTY))
    assert not result.setup_complete
    assert result.populations["p"].counts.refused == 30
    assert "handshake failure" in result.populations["p"].last_error


@pytest.mark.usefixtures("each_library")
def test_the_certificate_is_verified_on_request(play, clients, stock, tmp_path):
    fields = {"mode": "per-query", "server_name": SERVER_NAME, **THIRTY}
    result = play(
        clients(name="trusting", ca_file=stock.certificate, **fields),
        clients(name="other CA", ca_file=make_certificate(tmp_path), **fields),
        clients(name="other name", ca_file=stock.certificate, **{**fields, "server_name": "x"}),
    )
    answered = {name: entry.counts.answered for name, entry in result.populations.items()}
    assert answered == {"trusting": 30, "other CA": 0, "other name": 0}


@pytest.mark.parametrize(
    "fields", [{"expect_address": "192.0.2.99"}, {"expect_rcodes": ["nxdomain"]}], ids=str
)
def test_an_unexpected_answer_is_wrong(seen, clients, fields):
    assert seen(clients("udp", **fields, **THIRTY)).counts.wrong == 30


def test_an_http_error_is_a_failure(seen, clients):
    result = seen(clients("doh", doh_path="/elsewhere", **THIRTY))
    assert (result.counts.answered, result.counts.timeouts) == (0, 0)
    assert result.counts.failed > 0


@pytest.mark.parametrize("transport", TRANSPORTS)
def test_a_closed_port_refuses(seen, clients, transport):
    result = seen(clients(transport, port=free_ports()[0], mode="per-query", **THIRTY))
    assert result.counts.refused == 30
    assert result.last_error == "Connection refused"


@pytest.mark.parametrize("transport", ["udp", "doh"])
def test_dropped_queries_get_no_answer_and_harm_no_later_ones(seen, clients, query_file, transport):
    names = query_file("drop.test", "a.wild.test")
    result = seen(clients(transport, queries=names, deadline=0.4), seconds=0.9)
    assert result.counts.answered + result.counts.refused > 0
    assert result.counts.answered <= result.counts.queries / 2
    assert result.counts.wrong == 0


@pytest.mark.usefixtures("each_library")
def test_connections_that_the_server_closes_are_counted(play, clients, tmp_path):
    with running_unbound(tmp_path, "tcp-idle-timeout: 300") as server:
        fields = {"port": server.ports["dot"], "connections": 3, "reconnect_delay": 0}
        result = play(
            clients(name="gone", mode="idle", no_reconnect=True, **fields),
            clients(name="silent", mode="silent", **fields),
            clients(name="half", mode="half-hello", **fields),
            seconds=1.5,
        )
    gone = result.populations["gone"]
    assert (gone.open_at_start, gone.counts.closed_by_server, gone.kept_connections) == (3, 3, 0)
    assert gone.counts.connects == gone.open_at_end == 0
    for name in ("silent", "half"):
        counts = result.populations[name].counts
        assert counts.connects > 3
        assert counts.closed_by_server >= 3
        assert counts.full_handshakes == 0
    assert result.populations["silent"].counts.bytes_sent == 0
    assert result.populations["half"].counts.bytes_sent > 3 * 100


def test_a_hoarder_keeps_what_it_opens_up_to_its_limit(seen, clients):
    result = seen(clients(mode="hoard", connections=12, **THIRTY), seconds=0.6)
    assert result.counts.connects == result.counts.answered == result.open_at_end == 12


@pytest.mark.skipif(resource.getrlimit(resource.RLIMIT_NOFILE)[1] < 4096, reason="few descriptors")
@pytest.mark.alone
def test_thousands_of_connections_are_held(seen, clients, tmp_path):
    with running_unbound(tmp_path, "incoming-num-tcp: 4000") as server:
        result = seen(clients("tcp", port=server.ports["tcp"], connections=1500, **THIRTY))
    assert (result.kept_connections, result.counts.answered) == (1500, 30)


@pytest.mark.alone
def test_the_servers_cpu_is_read_for_the_window(play, clients, stock):
    def total_cpu():
        fields = Path(f"/proc/{stock.pid}/stat").read_text().split()
        return (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")

    before = total_cpu()
    result = play(clients(in_flight=16), warmup=0.5, bin_seconds=0.1, watch_pids=[stock.pid])
    assert 0 < result.watched_cpu_seconds < 0.8 * (total_cpu() - before)
    assert sum(result.watched_cpu_series) == pytest.approx(result.watched_cpu_seconds)
    assert len(result.watched_cpu_series) == 3


@pytest.mark.skipif(not shutil.which("ip"), reason="needs iproute2")
def test_fast_open_is_used_where_the_kernel_allows_it(tmp_path):
    namespace = ["unshare", "--map-root-user", "--net"]
    if subprocess.run([*namespace, "true"], check=False).returncode:
        pytest.skip("needs a network namespace")
    script = Path(__file__).with_name("loadgen_fast_open.py")
    python = ["env", f"PYTHONPATH={script.parents[1]}", sys.executable]
    done = subprocess.run([*namespace, *python, script, tmp_path], capture_output=True)
    assert done.stdout.split() == [b"0", b"1"], done.stderr
