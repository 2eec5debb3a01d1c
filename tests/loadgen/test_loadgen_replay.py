"""Clients that follow a timing file."""

import collections
import time

import dns.flags
import dns.message
import pytest
from loadgen_servers import framed, read_queries, reply_to, tcp_mock

from adtls_bench.errors import BenchError


@pytest.fixture
def replayed(clients, query_file):
    """Makes a population of timing lines. The query of line N is for qN.wild.test."""

    def make(*lines, transport="dot", **fields):
        queries = query_file(*(f"q{number}.wild.test" for number in range(len(lines))))
        files = {"queries": queries, "timing": query_file(*lines)}
        return clients(transport, mode="replay", **files | fields)

    return make


def recorder(heard):
    """Notes each query's message, time and connection, by its first label."""

    def answer(connection, reader):
        for query in read_queries(reader):
            message = dns.message.from_wire(query)
            label = message.question[0].name[0].decode()
            heard[label] = (message, time.monotonic(), connection.getpeername())
            connection.sendall(framed(reply_to(query)))

    return answer


@pytest.mark.parametrize("processes", [1, 2])
def test_each_client_has_its_own_address_connection_and_times(play, replayed, processes):
    lines, heard = ["0 0", "0 1", "0.1 2", "0.2 0", "0.3 1", "0.3 2"], {}
    with tcp_mock(recorder(heard)) as port:
        population = replayed(*lines, transport="tcp", port=port, source="127.16.0.0/12")
        result = play(population, seconds=0.4, processes=processes)
    assert len(heard) == result.populations["p"].counts.answered == len(lines)
    peers = collections.defaultdict(set)
    for number, line in enumerate(lines):
        due, client = line.split()
        _, moment, peer = heard[f"q{number}"]
        assert moment >= result.window_start + float(due)
        peers[client].add(peer)
    assert [[host for host, _ in peers[client]] for client in "012"] == [
        [f"127.16.{client}.1"] for client in "012"
    ]


def test_a_query_has_the_flags_of_its_line(seen, replayed):
    heard = {}
    with tcp_mock(recorder(heard)) as port:
        seen(replayed("0 0 do cd", "0 0 noedns", "0 0", transport="tcp", port=port), seconds=0.05)
    messages = [heard[label][0] for label in ("q0", "q1", "q2")]
    assert [message.edns for message in messages] == [0, -1, 0]
    assert [message.ednsflags for message in messages] == [dns.flags.DO, 0, 0]
    assert [message.flags & dns.flags.CD for message in messages] == [dns.flags.CD, 0, 0]


@pytest.mark.parametrize(("transport", "version"), [("dot", "1.3"), ("dot", "1.2"), ("doh", "1.3")])
def test_an_idle_client_closes_and_only_its_own_ticket_resumes(seen, replayed, transport, version):
    fields = {"transport": transport, "tls_version": version, "resume": True, "idle_timeout": 0.02}
    counts = seen(replayed("0 0", "0.5 0", "0.5 1", **fields), seconds=0.6).counts
    assert (counts.answered, counts.full_handshakes + counts.resumed_handshakes) == (3, 3)
    assert (counts.resumed_handshakes, counts.closed_by_server) == (1, 0)


def test_history_leaves_tickets_and_connections_and_is_not_counted(seen, replayed):
    history = ["-60 0", "-9.95 1", "-1 2"]
    result = seen(replayed(*history, "0.1 0", "0.1 1", "0.1 2", "0.1 3", resume=True), seconds=0.5)
    counts = result.counts
    assert (counts.queries, counts.answered, counts.connects) == (4, 4, 3)
    assert (counts.resumed_handshakes, counts.full_handshakes) == (2, 1)


def test_udp_clients_are_replayed_too(seen, replayed):
    population = replayed("0 0", "0 1", "0.1 0", transport="udp", idle_timeout=0)
    assert seen(population, seconds=0.15).counts.answered == 3


@pytest.mark.parametrize(("answers", "answered", "refused"), [(1, 3, 0), (0, 0, 3)])
def test_a_query_is_asked_again_only_if_a_used_connection_closes(
    seen, replayed, answers, answered, refused
):
    def answer_some(connection, reader):
        for number, query in enumerate(read_queries(reader)):
            if number == answers:
                return
            connection.sendall(framed(reply_to(query)))

    with tcp_mock(answer_some) as port:
        counts = seen(replayed("0 0", "0.1 0", "0.2 0", transport="tcp", port=port)).counts
    assert (counts.answered, counts.refused) == (answered, refused)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("0.5 0", ":2: '0.5' is earlier than the line before"),
        ("nan 0", ":2: 'nan' is not a time"),
        ("2", ":2: '' is not a client's number"),
        ("2 1000000", ":2: '1000000' is not a client's number"),
        ("2 0 ad", ":2: 'ad' is not do, cd or noedns"),
        ("2 0\0 1", ":2: .* is not a line of text"),
        ("# no query", "has 2 queries, but .* has times for 1"),
    ],
)
def test_a_bad_timing_file_is_refused_once(play, replayed, line, cause):
    with pytest.raises(BenchError, match=cause) as refusal:
        play(replayed("1 0", line), processes=3)
    assert "\n" not in str(refusal.value)
