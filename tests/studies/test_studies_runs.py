"""Each study at its tiny size. The machine may be busy, so these check counts and not speeds."""

import subprocess
from pathlib import Path

import pytest
from studies_support import Run

from adtls_analysis.adtlsm_paper import SUITES

pytestmark = pytest.mark.timeout(300)
CHECKCONF = Path(__file__).resolve().parents[2] / "build/adtls/sbin/unbound-checkconf"


@pytest.mark.alone
def test_adtlsm_pins_each_suite_scales_its_load_and_draws_the_papers_figures(tmp_path):
    run = Run(tmp_path, "adtlsm", "--tiny")
    for name, suite in SUITES.items():
        assert list(run.stream("capacity-aes", f"stock-{name}").tls["suite"]) == [suite]
    has_aws_lc = (CHECKCONF.parents[2] / "aws-lc/sbin/unbound").is_file()
    assert ("make aws-lc" in run.text) != has_aws_lc
    for library in ["openssl", *["aws-lc"] * has_aws_lc]:
        for key, signature in (("rsa-2048", "RSA-PSS"), ("ecdsa", "ECDSA")):
            for name, suite in SUITES.items():
                tls = run.stream(f"suites-{library}-{key}", f"{library}-{name}").tls
                assert (list(tls["suite"]), list(tls["signature"])) == ([suite], [signature])
    assert {f"figure-{number}" for number in range(10, 15)} <= run.plots

    # The middle phase is 245/230 of capacity, the others 200/230, and arrivals are random.
    capacity = run.sample("capacity-aes", "stock-aes256").metrics["answers_per_s"]
    peak = run.stream("peak-aes", "paper")
    expected = capacity * peak.seconds * (0.8 * 200 + 0.2 * 245) / 230
    assert abs(peak.due - expected) < 5 * expected**0.5
    assert peak.counts["full_handshakes"] > 0 == peak.counts["resumed_handshakes"]

    masked = run.sample("capacity-no-aes", "ours").suite_ns
    assert masked[SUITES["aes256"]] > masked[SUITES["chacha20"]]
    mechanisms = next(table for table in run.account.tables if "mechanism" in table.title)
    assert len({row[0] for row in mechanisms.rows}) == 8
    assert "adtls-stream: no" in run.sample("off-stream", "no-stream").raw["configuration"]
    assert "26.5 / 112 / 36 MB/s" in run.page
    assert run.finding("ChaCha20 seals").sentence in run.page


def test_transports_asks_each_server_the_whole_data_set_on_each_transport(tmp_path):
    run = Run(tmp_path, "transports", "--tiny")
    for server in ("ours", "stock", "bind", "knot", "powerdns"):
        for transport in ("udp", "tcp", "dot", "doh"):
            plain, signed = (run.sample(f"{transport}{m}-300", server) for m in ("", "-dnssec"))
            for sample in (plain, signed):
                stream = sample.streams[0]
                assert stream.rcodes == {"NOERROR": 250, "NXDOMAIN": 50}, (sample.case, server)
                assert stream.spread.min_ms <= stream.spread.mean_ms <= stream.spread.max_ms
                assert len(stream.spread.scatter) == 300
        received = [sample.streams[0].counts["bytes_received"] for sample in (plain, signed)]
        assert received[1] > received[0] + 300 * 64, f"{server} sent no signatures"
        assert run.sample("search-dot", server).max_rate_per_s is not None
    assert {"latency-bins", "time-bins", "scatter", "cdf", "range"} <= run.plots
    assert "This run met 0" in run.text


def test_security_cost_signs_validates_and_updates(tmp_path):
    run = Run(tmp_path, "security-cost", "--tiny")
    validated = run.stream("unit-resolver-dnssec", "ours")
    assert validated.counts["authenticated"] == validated.answered > 0
    assert run.stream("unit-resolver-dns", "ours").counts["authenticated"] == 0
    assert run.sample("unit-resolver-dns", "ours").metrics["upstream_per_query"] > 0.4
    assert run.sample("unit-single-dns", "ours").metrics["upstream_per_query"] == 0
    assert set(run.stream("unit-single-tsig", "bind").rcodes) == {"NOERROR"}
    for variant in ("dns", "tsig", "dnssec", "dnssec-tsig", "tls"):
        update = run.sample(f"update-{variant}", "bind")
        assert (update.streams[0].answered, update.streams[0].lost) == (10, 0)
        assert update.raw["log"].count("adding an RR") == 10
        assert ("/key lab" in update.raw["log"]) == variant.endswith("tsig")
    assert {"overview", "ramp-single", "ramp-resolver"} <= run.plots

    if "IPsec" not in run.result.tools:
        assert "TLS stands in" in run.page
        pytest.skip(next(note for note in run.result.notes if "IPsec" in note))
    plain, sealed = (run.sample(f"unit-single-{v}", "ours") for v in ("dns", "ipsec"))
    assert sealed.streams[0].answered > 0
    # Each way: an outer IP header, and ESP's header, IV, trailer and tag.
    added = sealed.metrics["wire_bytes_per_query"] - plain.metrics["wire_bytes_per_query"]
    assert added >= 2 * (20 + 8 + 8 + 2 + 16)
    assert run.stream("update-ipsec", "bind").answered == 10
    in_userspace = "userspace" in run.result.tools["IPsec"]
    assert ("userspace IPsec" in run.page) == in_userspace
    assert (run.finding("IPsec costs less than DNSSEC (ours)").held is None) == in_userspace


@pytest.mark.alone
def test_connection_reuse_delays_each_round_trip_and_gives_valid_advice(tmp_path):
    run = Run(tmp_path / "run", "connection-reuse", "--tiny")
    assert run.sample("memory-200", "ours").metrics["open_connections"] == 200
    conf = tmp_path / "advice.conf"
    conf.write_text(f'{run.account.advice}\n    username: ""\n')
    checked = subprocess.run([CHECKCONF, conf], capture_output=True, text=True)
    assert checked.returncode == 0, checked.stderr
    assert run.text.index("tcp-idle-timeout") > run.text.index("It held")

    if not run.result.samples_of("link-udp", "ours"):
        assert "a delayed link needs" in run.text
        pytest.skip("this machine allows no delayed link")
    # A busy machine adds delay and never takes it away, so only the lower bounds are certain.
    trips = {"udp": 1, "tcp-new": 2, "tls-new": 3, "tls12-new": 4, "tls12-resumed": 3}
    for kind, count in trips.items():
        assert run.stream(f"link-{kind}", "ours").latency.buckets[0][1] >= count * 35_000
    assert run.stream("link-tls-resumed", "ours").counts["resumed_handshakes"] > 0
    assert run.stream("link-tcp-fast-open", "ours").counts["fast_opens"] > 0
    assert run.stream("order-in-order", "in-order").answered > 0


@pytest.mark.alone
def test_nx_flood_counts_what_reaches_the_zone(tmp_path):
    run = Run(tmp_path, "nx-flood", "--tiny")
    reached = {s: run.sample("reach", s).metrics["reached_percent"] for s in ("off", "on")}
    assert reached["off"] > 2 * reached["on"]
    assert run.sample("reach", "selective-32").metrics["reached_percent"] < reached["off"]
    for server in ("protect", "recursor-off", "recursor-on"):
        assert run.stream("ramp-attack", server).rcodes["NXDOMAIN"] > 0
    if run.result.lab == "namespace":
        # The client, the TLD and the zone each take two packets, and validation asks for a key.
        packets = "wire_packets_per_query"
        assert run.sample("amplification-noerror-do0", "off").metrics[packets] >= 6
        assert run.sample("amplification-noerror-do1", "on").metrics[packets] >= 8
        assert run.finding("multiplies the packets").held is not None
    assert "7,200 / 8,000 / 11,200" in run.page
    assert {"overview", "latency"} <= run.plots
