"""Clients with a connection and a timing of their own: those of a file, and everyday ones."""

from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from bench_support import bench, scenario
from hypothesis import given, settings
from hypothesis import strategies as st

from adtls_analysis import store
from adtls_bench import plan, runner, scenario_file
from adtls_bench.errors import BenchError
from adtls_bench.replay import timeline
from adtls_bench.replay.captured import Captured, Recording
from adtls_bench.replay.everyday import Everyday
from adtls_bench.workload import Entry, Flags, Query, ZipfMix

# The third client pauses for 1.2 s, and the others ask twice in a row.
TABLE = """time,client,domain,qtype
1700000000.00,192.0.2.1,www.example.com,A
1700000000.01,192.0.2.1,www.example.com,AAAA
1700000000.10,2001:db8::2,example.org,MX
1700000000.11,2001:db8::2,example.org,TXT
1700000000.20,192.0.2.3,www.example.com,A
1700000001.40,192.0.2.3,mail.example.net,A
"""


@pytest.fixture
def table(tmp_path):
    (tmp_path / "table.csv").write_text(TABLE)
    return str(tmp_path / "table.csv")


def run(folder, name, **choices):
    read = scenario_file.read(scenario_file.find(str(name)))
    planned = plan.make("mine", read, plan.Choices(**{"servers": ["ours"], "rounds": 1} | choices))
    outcome = runner.run(planned, folder / "out", isolated=False)
    assert outcome.stopped_by is None
    return outcome.result


def captured(rows):
    recording = Recording()
    for number, (time, client) in enumerate(rows):
        recording.add(Entry(Query(f"n{number}.example"), time, f"c{client}"))
    return Captured(recording, Path("file"), len(rows))


ROWS = st.lists(
    st.tuples(st.integers(0, 5000).map(lambda ms: ms / 997), st.integers(0, 6)), min_size=1
)


@settings(derandomize=True, deadline=None, database=None)
@given(ROWS, st.integers(1, 5), st.integers(1, 3))
def test_each_copy_asks_all_of_its_clients_queries_once_in_each_loop(rows, copies, loops):
    crowd = captured(rows)
    begin = -crowd.period * 1e-7  # clear of the first query, where rounding would decide
    played = crowd.timeline(copies * crowd.size, begin, begin + loops * crowd.period, seed=1)
    assert Counter(played.questions.tolist()) == dict.fromkeys(range(len(rows)), copies * loops)
    owners = {}
    for client, question in zip(played.clients, played.questions, strict=True):
        assert owners.setdefault(client, rows[question][1]) == rows[question][1]
    assert sorted(owners) == list(range(copies * crowd.size))


def test_the_first_copy_keeps_the_files_times_and_the_others_are_shifted():
    crowd = captured([(100.5, 1), (100.75, 2), (109.25, 1)])
    played = crowd.timeline(200, 0, crowd.period, seed=1)
    assert sorted(played.times[played.clients < 2]) == [0, 0.25, 8.75]
    assert len(set(played.times)) == 300
    assert set(crowd.timeline(1, 0, crowd.period, seed=1).clients) == {0}


def test_times_in_whole_seconds_are_spread_in_the_files_order():
    crowd = captured([(7.0, 1)] * 4 + [(9.0, 2)] * 2)
    played = crowd.timeline(2, 0, crowd.period, seed=1)
    assert played.times.tolist() == [0, 0.25, 0.5, 0.75, 2, 2.5]
    assert (played.questions.tolist(), crowd.period) == (list(range(6)), 3)


def test_a_clock_that_was_not_set_does_not_stretch_the_replay():
    crowd = captured([(0.5, 1), (1.7e9 + 0.5, 1), (1.7e9 + 1.5, 1)])
    assert (crowd.period, crowd.notes[-1][-2:]) == (2, "1.")


def test_a_querys_flags_reach_the_generator(tmp_path):
    recording = Recording()
    for time, flags in enumerate([Flags(), Flags(None, True, True, True), Flags(edns=False)]):
        recording.add(Entry(Query("a.example"), time + 0.5, "c", flags=flags))
    crowd, stretch = Captured(recording, Path("file"), 3), timeline.Stretch(0, 3, 10, True)
    timing = timeline.write(crowd, 1, stretch, 1, tmp_path / "queries")
    flags = [line.split()[2:] for line in timing.read_text().splitlines()]
    assert flags == [[], ["do", "cd"], ["noedns"]]


def test_everyday_clients_are_mostly_idle_and_ask_in_pairs_and_bursts():
    mix = ZipfMix(["a.lab", "b.lab"], 1, miss_share=0.1, miss_zones=["any.lab"])
    crowd = Everyday.of_mix(mix)
    played = crowd.timeline(crowd.size, 0, 10, seed=1)
    assert len(played.times) == pytest.approx(10 * crowd.size * crowd.rate_per_client, rel=0.1)
    per_client = np.bincount(played.clients, minlength=crowd.size)
    assert np.mean(per_client == 0) > 0.75
    assert np.median(per_client[per_client > 0]) >= 8
    assert (played.times[::2] == played.times[1::2]).all()
    assert [line.replace(" A", " AAAA") for line in played.lines[::2]] == played.lines[1::2]
    misses = {line for line in played.lines if ".any." in line}
    assert len(misses) == pytest.approx(len(played.lines) / 10, rel=0.1)
    assert not misses & set(crowd.timeline(crowd.size, 0, 10, seed=2).lines)


@pytest.mark.alone
@pytest.mark.parametrize(
    ("choices", "queries", "connects", "handshakes"),
    [
        ({}, 6, 3, (3, 0)),
        ({"idle_timeout": 0.5}, 6, 4, (3, 1)),
        ({"transport": "doh", "idle_timeout": 0.5}, 6, 4, (3, 1)),
        ({"transport": "tcp"}, 6, 3, (0, 0)),
        ({"transport": "udp"}, 6, None, (0, 0)),
        ({"clients": 30}, 60, 30, (30, 0)),
    ],
)
def test_each_client_has_its_own_connection_and_ticket(
    tmp_path, table, choices, queries, connects, handshakes
):
    result = run(tmp_path, "replay", queries=table, cases=["clients"], **choices)
    [stream] = result.samples[0].streams
    assert (stream.answered, stream.due, stream.checked) == (queries, queries, True)
    assert (stream.counts["full_handshakes"], stream.counts["resumed_handshakes"]) == handshakes
    assert connects in (None, stream.counts["connects"])
    assert any("copies" in note for note in result.notes) == ("clients" in choices)


@pytest.mark.alone
def test_a_search_finds_the_clients_that_the_slots_hold(tmp_path):
    (tmp_path / "busy.csv").write_text(
        "time,client,domain\n0.5,192.0.2.1,a.org\n0.55,192.0.2.1,a.org"
    )
    text = """
    setup.slots = 40
    [[case]]
    name = "most"
    seconds = 0.5
    warmup = 0
    workload.file = "busy.csv"
    clients = { mode = "replay", transport = "tcp", source = "127.16.0.0/12", deadline = 0.5 }
    search = { low = 10, high = 160, steps = 3, max_p99_ms = 400 }
    """
    [sample] = run(tmp_path, scenario(tmp_path, text)).samples
    assert sample.metrics["max_clients"] == 40
    assert sample.metrics["max_rate_per_s"] == pytest.approx(40 * 20)


@pytest.mark.alone
def test_everyday_runs_without_a_file_and_every_answer_is_right(tmp_path):
    flags = ["--clients", 1500, "--seconds", 2, "--rounds", 1, "--cases", "dot"]
    assert bench("run", "everyday", *flags, "--out", tmp_path).returncode == 0
    for sample in store.load(tmp_path).samples:
        [stream] = sample.streams
        assert stream.checked
        assert stream.answered == stream.due > 300
        assert stream.counts["resumed_handshakes"] > stream.counts["full_handshakes"] > 0
        assert 0.04 < sample.metrics["upstream_per_query"] < 0.25
        assert set(stream.rcodes) == {"NOERROR", "NXDOMAIN"}


def test_everyday_clients_ask_the_names_of_a_plain_list(tmp_path):
    (tmp_path / "names").write_text("example.com MX\nwww.example.org\nexample.net TXT\n")
    choices = {"queries": str(tmp_path / "names"), "clients": 500, "seconds": 1, "cases": ["doh"]}
    [stream] = run(tmp_path, "everyday", **choices).samples[0].streams
    assert stream.answered == stream.due == stream.rcodes["NOERROR"]


@pytest.mark.parametrize(
    ("name", "content", "choices", "cause"),
    [
        ("replay", None, {}, "name one with --queries"),
        ("replay", "example.com\n", {}, "input: this lacks the client and the time"),
        ("replay", TABLE, {"clients": 1_000_000, "seconds": 60}, "lower --clients or --seconds"),
        ("smoke", None, {"clients": 5}, "are for replay and everyday"),
    ],
)
def test_what_cannot_be_replayed_is_refused_with_the_cause(tmp_path, name, content, choices, cause):
    if content:
        (tmp_path / "input").write_text(content)
    with pytest.raises(BenchError, match=cause):
        run(tmp_path, name, queries=content and str(tmp_path / "input"), **choices)
