"""The general parts that the studies are made of."""

import io
from collections import Counter

import dns.message
import dpkt
import numpy as np
import pytest
from studies_support import Run, bench

from adtls_analysis.model import Spread
from adtls_bench import mixes, plan, studies, traces
from adtls_bench.drivers import perf_output
from adtls_bench.errors import BenchError
from adtls_bench.scenario import Workload, Zone


def write_capture(path, queries):
    wire = dns.message.make_query("example.test", "A").to_wire()
    file = io.BytesIO()
    writer = dpkt.pcap.Writer(file, linktype=101)
    for moment, client in queries:
        udp = dpkt.udp.UDP(sport=5000, dport=53, ulen=8 + len(wire), data=wire)
        packet = dpkt.ip.IP(src=bytes([192, 0, 2, client]), dst=bytes(4), p=17, data=udp)
        writer.writepkt(bytes(packet), moment)
    path.write_bytes(file.getvalue())
    return path


def test_a_replay_agrees_with_a_plain_simulation():
    arrivals = traces.generated(clients=30, seconds=600)
    for reuse in traces.replay(arrivals, [1, 20, 120]).reuse:
        last_seen, hits, peak = {}, 0, 0
        for moment, client in sorted(zip(arrivals.times, arrivals.clients, strict=True)):
            hits += moment - last_seen.get(client, -np.inf) <= reuse.timeout
            last_seen[client] = moment
            peak = max(peak, sum(moment - seen <= reuse.timeout for seen in last_seen.values()))
        assert reuse.hit_percent == pytest.approx(100 * hits / len(arrivals.times))
        assert reuse.peak == peak
        assert 0 <= reuse.quartiles[0] <= reuse.quartiles[2] <= peak


def test_a_capture_is_replayed_and_its_odd_times_are_counted(tmp_path):
    start = 1_700_000_000
    queries = [(start, 1), (start + 15, 1), (start + 10, 2), (5, 3), (start + 100, 1)]
    capture = write_capture(tmp_path / "<b>day.pcap", queries)
    words = ["--tiny", "--trace", capture, "--cases", "memory-10", "--servers", "ours"]
    run = Run(tmp_path / "run", "connection-reuse", *words)
    trace = run.result.study.trace
    assert (trace.queries, trace.clients, trace.out_of_order, trace.impossible) == (4, 2, 1, 1)
    hits = {entry.timeout: entry.hit_percent for entry in trace.reuse}
    assert (hits[10], hits[20], hits[120]) == (0, 25, 50)
    assert run.finding("timeout of 60 s").sentence == "It did not hold."
    assert run.finding("as quick as UDP").held is None
    assert "1 had an impossible time" in run.text
    assert "&lt;b&gt;day.pcap" in run.page and "<b>day" not in run.page


@pytest.mark.parametrize(
    ("queries", "cause"), [([], "none of its 0 packets"), ([(7, 1), (7, 2)], "have the same time")]
)
def test_a_capture_that_shows_no_reuse_is_refused(tmp_path, queries, cause):
    with pytest.raises(BenchError, match=cause):
        traces.captured(write_capture(tmp_path / "empty.pcap", queries))


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["smoke", "--full"], "--full is for the studies"),
        (["adtlsm", "--trace", "x.pcap"], "--trace is for the study connection-reuse"),
        (["connection-reuse", "--trace", "/nowhere.pcap"], "/nowhere.pcap"),
        (["connection-reuse", "--trace", __file__], __file__),
        (["nx-flod"], "did you mean 'nx-flood'"),
        (["security-cost", "--cases", "update-dns", "--servers", "knot"], "only BIND has"),
    ],
)
def test_a_wrong_call_is_explained(tmp_path, words, cause):
    done = bench("run", *words, "--out", tmp_path)
    assert done.returncode == 2
    assert cause in done.stderr


def test_impossible_latencies_are_counted_and_kept_out_of_the_figures():
    lines = [f"> NOERROR a.lab A {text}\n" for text in ("0.0020", "-0.5", "18446744073709.55", "9")]
    (stretch,), _ = perf_output.split_verbose(lines, longest_seconds=3)
    assert stretch.impossible == 3
    assert stretch.latencies_us == {2000: 1}


def test_a_spread_is_exact_and_its_scatter_keeps_the_slowest():
    values = [1000, 3000] * 5000
    assert (Spread.of(values).mean_ms, Spread.of(values).stddev_ms) == (2, 1)
    values[4321] = 900_000
    assert (4321, 900) in Spread.of(values).scatter
    assert len(Spread.of(values).scatter) == 1001


def test_a_data_set_repeats_no_name_and_needs_a_large_enough_zone():
    zones = {"a.lab": Zone(name="a.lab", names=500)}
    spec = Workload(zone="a.lab", distinct=True, count=600, nxdomain_share=1 / 6)
    names = {query.name for query in mixes.data_set(spec, zones)}
    assert (len(names), sum(name.startswith("host") for name in names)) == (600, 500)
    with pytest.raises(BenchError, match="has 500 names"):
        mixes.data_set(spec.model_copy(update={"count": 700}), zones)


def test_a_flood_on_copies_hits_only_the_signed_ones():
    zone = Zone(name="a.lab", names=1, signing="nsec", copies=12, signed_share=0.25)
    spec = Workload(zone="a.lab", flood_share=0.5, flood_zones=("a.lab",))
    known = {zone.name: zone}
    names = [query.name for query in mixes.flooded(mixes.zipf(spec, known, 2000), spec, known)]
    flooded = Counter(name.partition(".")[2] for name in names if not name.startswith("host0."))
    assert set(flooded) == {"a-3.lab", "a-7.lab", "a-11.lab"}
    assert 900 < flooded.total() < 1100


def planned(name, size, **choices):
    return plan.make(name, studies.scenario(name, size), plan.Choices(**choices))


@pytest.mark.parametrize("name", studies.NAMES)
def test_a_study_takes_under_ten_minutes_and_longer_in_full(name):
    assert planned(name, "default").seconds < min(600, planned(name, "full").seconds)


def test_the_full_size_is_the_papers():
    def case(study, name):
        return next(case for case in planned(study, "full").cases if case.name == name)

    clients = case("adtlsm", "peak-aes").clients[0]
    assert ([phase.seconds for phase in clients.phases], clients.deadline) == ([500, 250, 500], 6)
    assert case("transports", "doh-dnssec-960000").workload.count == 960_000
    assert case("transports", "search-udp").seconds == 60
    assert studies.scenario("transports", "full").zones["signed.lab"].names == 2_000_000
    assert case("connection-reuse", "memory-24000").clients[0].connections == 24_000
    reach = case("nx-flood", "reach")
    assert reach.seconds * reach.clients[0].rate == 600_000


def test_a_scaled_case_brings_its_yardstick_and_runs_after_it():
    steps = planned("adtlsm", "default", cases=["peak-aes"], servers=["ours"]).steps
    assert (steps[-1].case.name, steps[-1].name) == ("peak-aes", "ours")
    assert {(step.case.name, step.name) for step in steps[:-1]} == {
        ("capacity-aes", "ours"),
        ("capacity-aes", "stock-aes256"),
    }


def test_a_case_that_needs_the_namespace_is_left_out_without_it(tmp_path):
    words = ["--tiny", "--no-namespace", "--cases", "memory-10,link-udp", "--servers", "ours"]
    run = Run(tmp_path, "connection-reuse", *words)
    assert "Left out link-udp: a delayed link needs the lab's network namespace" in run.text


def test_zones_are_written_for_a_server_that_the_user_runs(tmp_path):
    scenario = tmp_path / "mine.toml"
    scenario.write_text('[[case]]\nname = "a"\nworkload = { zone = "nsec.lab" }\n')
    done = bench("zones", scenario, tmp_path / "zones")
    assert done.stdout == f"nsec.lab. is in {tmp_path}/zones/nsec.lab.zone.signed\n"
    assert "RRSIG" in (tmp_path / "zones/nsec.lab.zone.signed").read_text()
