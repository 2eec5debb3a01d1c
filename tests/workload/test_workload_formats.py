"""Tables and logs give their queries with what they know, or say what is open."""

import bz2
import lzma

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from adtls_bench import cli
from adtls_bench.errors import BenchError
from adtls_bench.workload import Query, ReadOptions, Response, Source
from adtls_bench.workload.source import zstd

NAME, CLIENT, TIME = "www.example.com", "192.0.2.10", 1700000000
LOGS = {
    "tshark": f"{TIME}.000000000\t{CLIENT}\t{NAME}\t28\n",
    "Zeek": "#fields\tts\tid.orig_h\tquery\tqtype\trcode\tTTLs\n"
    f"{TIME}\t{CLIENT}\t{NAME}\t28\t3\t60.0,30.0\n",
    "JSON": f'{{"ts":{TIME},"id.orig_h":"{CLIENT}","query":"{NAME}","qtype":28}}\n',
    "Unbound": f"[{TIME}] unbound[1:0] query: {CLIENT} {NAME}. AAAA IN\n"
    f"[{TIME}] unbound[1:0] reply: {CLIENT} {NAME}. AAAA IN NOERROR 0.000000 1 61\n",
    "BIND": f"14-Nov-2023 22:13:20.000 client {CLIENT}#4 ({NAME}): query: {NAME} IN AAAA +E(0)D\n",
    "dnsmasq": f"2023-11-14T23:13:20+01:00 dnsmasq[1]: query[AAAA] {NAME} from {CLIENT}\n",
    "Wireshark": f"1 {TIME} {CLIENT} → 192.0.2.53 DNS 75 Standard query 0x0007 AAAA {NAME}\n",
}
TABLES = [
    f"hostname,domain,type\nlaptop,{NAME},AAAA\n",
    f"domain,qtype_name\n{NAME},AAAA\n",
    f"Top names, last week\n\nrank,domain,type\n1,{NAME},AAAA\n",
    f"dns.qry.name\tdns.qry.type\n{NAME}\t28\nTotal\t28\n",
]


def source(folder, content, **options):
    path = folder / "source"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return Source(path, ReadOptions(**options))


@pytest.mark.parametrize("pack", [bytes, lzma.compress, zstd.compress, bz2.compress])
@pytest.mark.parametrize("log", LOGS)
def test_a_log_gives_client_and_time(tmp_path, log, pack):
    [entry] = source(tmp_path, pack(LOGS[log].encode()))
    assert entry[:3] == (Query(NAME, "AAAA"), TIME, CLIENT)


def test_logs_give_responses_and_flags(tmp_path):
    [zeek], [unbound], [bind] = (source_of(tmp_path, log) for log in ("Zeek", "Unbound", "BIND"))
    assert zeek.response == Response("NXDOMAIN", ttl=30, empty=False)
    assert unbound.response == Response("NOERROR", size=61)
    assert bind.flags == (True, False, True, True)


def source_of(folder, log):
    return list(source(folder, LOGS[log]))


@pytest.mark.parametrize("table", TABLES)
def test_a_table_gives_its_query(tmp_path, table):
    assert [entry.query for entry in source(tmp_path, table)] == [Query(NAME, "AAAA")]


@pytest.mark.parametrize(
    ("table", "role", "names"),
    [
        ("a.lan,b.example\n", "name", ["a.lan"]),
        ("3,a.lan\n1,b.lan\n", "count", ["a.lan"] * 3 + ["b.lan"]),
    ],
)
def test_an_open_column_is_named_and_can_be_picked(tmp_path, table, role, names):
    with pytest.raises(BenchError, match=f"source:1: .*--columns {role}=1 or"):
        list(source(tmp_path, table))
    assert sorted(e.query.name for e in source(tmp_path, table, columns={role: "1"})) == names


def test_the_command_counts_bad_lines(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(cli.signal, "signal", lambda *_: None)
    path = str(source(tmp_path, "domain,type\na.lan,A\nb.lan,#N/A\na.lan,MX\n").path)
    assert (cli.main(["read", path]), cli.main(["read", path, "--skip-bad-lines"])) == (2, 0)
    assert "2 queries, 1 distinct name.\n  Skipped bad lines: 1" in capsys.readouterr().out


@pytest.mark.parametrize("time", ["01/02/2024 10:00:00", "45245.9266"])
def test_an_ambiguous_time_is_reported(tmp_path, time):
    summary = source(tmp_path, f"time,domain\n{time},{NAME}\n").summary
    assert summary.seconds is None and time in str(summary)


@settings(derandomize=True, deadline=None, database=None, max_examples=40)
@given(st.lists(st.integers(1, 200), min_size=1, max_size=10))
def test_counts_hold_in_the_whole_and_in_its_first_half(tmp_path_factory, counts):
    text = "".join(f"{count:7} n{row}.lan\n" for row, count in enumerate(counts))
    names = [entry.query.name for entry in source(tmp_path_factory.getbasetemp(), text)]
    for row, count in enumerate(counts):
        assert names.count(f"n{row}.lan") == count
        assert abs(names[: len(names) // 2].count(f"n{row}.lan") - count / 2) <= len(counts)


@pytest.mark.parametrize("text", [*LOGS.values(), *TABLES])
@settings(derandomize=True, deadline=None, database=None, max_examples=50)
@given(st.integers(0, 150), st.integers(0, 9), st.text('09aA.,;:"#\\ \t\nü{[-', max_size=9))
def test_damaged_text_gives_queries_or_a_clear_error(tmp_path_factory, text, at, gone, new):
    try:
        damaged = source(tmp_path_factory.getbasetemp(), text[:at] + new + text[at + gone :])
        assert len(list(damaged)) == damaged.summary.queries
    except BenchError as error:
        assert "source" in str(error)
