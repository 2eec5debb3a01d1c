"""The generator against servers that answer wrongly, late, in pieces or not at all."""

import ipaddress
import random
import shutil
import subprocess
import threading
import time

import dns.edns
import dns.flags
import dns.message
import dns.name
import dns.rcode
import dns.rrset
import pytest
from loadgen_servers import framed, read_queries, reply_to, tcp_mock, udp_mock

from adtls_bench.workload import Query, write_queries

THIRTY = {"rate": 100, "even_arrivals": True}


def full_reply(wire, rcode=dns.rcode.NOERROR, flags=0):
    reply = dns.message.make_response(dns.message.from_wire(wire))
    reply.answer.append(dns.rrset.from_text(reply.question[0].name, 1, "IN", "A", "192.0.2.1"))
    reply.set_rcode(rcode)
    reply.flags |= flags
    return reply.to_wire()


def recording(queries):
    def answer(wire):
        queries.append(wire)
        yield reply_to(wire)

    return udp_mock(answer)


@pytest.mark.parametrize(
    ("outcome", "answer"),
    [
        ("answered", lambda wire: full_reply(wire).replace(b"wild", b"WILD")),
        ("truncated", lambda wire: full_reply(wire, flags=dns.flags.TC)[:-20]),
        ("authenticated", lambda wire: full_reply(wire, flags=dns.flags.AD)),
        ("failed", lambda wire: full_reply(wire, dns.rcode.SERVFAIL)),
        ("failed", lambda wire: full_reply(wire, dns.rcode.BADVERS)),
        ("failed", lambda wire: wire[:2] + b"\x81\x05" + bytes(8)),
        ("wrong", lambda wire: wire[:2] + b"\x81\x00" + bytes(8)),
        ("wrong", lambda wire: wire),
        ("wrong", lambda wire: full_reply(wire).replace(b"wild", b"mild")),
        ("wrong", lambda wire: full_reply(wire).replace(b"test\0\0\1", b"test\0\0\2")),
        ("wrong", lambda wire: full_reply(wire).replace(b"\xc0\x0c\0\1", b"\xc0\xff\0\1")),
        ("wrong", lambda wire: full_reply(wire) + b"\0"),
    ],
)
def test_answers_are_judged(seen, clients, outcome, answer):
    with udp_mock(lambda wire: [answer(wire)]) as port:
        counts = seen(clients("udp", port=port, rate=300, even_arrivals=True), seconds=0.1).counts
    assert getattr(counts, outcome) == counts.queries == 30


def test_an_answer_cut_anywhere_is_wrong(seen, clients):
    sizes = iter(range(2, 1000))

    def answer(wire):
        whole = full_reply(wire)
        yield whole[: min(next(sizes), len(whole) - 1)]

    with udp_mock(answer) as port:
        assert seen(clients("udp", port=port, rate=300, even_arrivals=True)).counts.wrong == 90


def test_damaged_answers_are_never_lost_from_the_count(seen, clients):
    chance = random.Random(1)

    def answer(wire):
        reply = bytearray(full_reply(wire))
        for _ in range(2):
            reply[chance.randrange(2, len(reply))] = chance.choice([0, 1, 63, 64, 192, 255])
        yield reply

    with udp_mock(answer) as port:
        counts = seen(clients("udp", port=port, in_flight=8, expect_address="192.0.2.1")).counts
    assert counts.answered + counts.failed + counts.wrong == counts.queries
    assert counts.wrong > 0


@pytest.mark.alone
def test_late_answers_are_timeouts(seen, clients):
    def answer_too_late(connection, reader):
        queries = read_queries(reader)
        previous = next(queries)
        for query in queries:  # the next one comes only after a timeout
            connection.sendall(framed(reply_to(previous)))
            previous = query

    with tcp_mock(answer_too_late) as port:
        counts = seen(clients("tcp", port=port, deadline=0.1), seconds=0.6).counts
    assert counts.timeouts == counts.queries > 1
    assert counts.unmatched > 0


@pytest.mark.alone
def test_latency_counts_from_when_a_query_was_due(seen, clients):
    def slowly(connection, reader):
        for query in read_queries(reader):
            time.sleep(0.02)
            connection.sendall(framed(reply_to(query)))

    with tcp_mock(slowly) as port:
        result = seen(clients("tcp", port=port, in_flight=1, **THIRTY))
    # Each takes 20 ms on the wire, but the last has also waited for the other 29.
    assert result.counts.answered == 30
    assert result.latency.min_us >= 20_000
    assert result.latency.max_us >= 30 * 20_000 - 29 * 10_000
    assert result.latency.stddev_us > 80_000
    for low, high, _ in result.latency.buckets:
        assert result.latency.min_us < high <= low * 1.032
        assert low <= result.latency.max_us
    middle = sum((low + high) / 2 * count for low, high, count in result.latency.buckets) / 30
    assert result.latency.mean_us == pytest.approx(middle, rel=0.02)


def test_answers_may_come_in_any_order_and_in_any_pieces(seen, clients):
    chance = random.Random(1)

    def scramble(connection, reader):
        queries = [query for _, query in zip(range(300), read_queries(reader), strict=False)]
        chance.shuffle(queries)
        stream = b"".join(framed(full_reply(query)) for query in queries)
        while stream:
            size = chance.choice([1, 2, 3, 70, 500])
            connection.sendall(stream[:size])
            stream = stream[size:]
            time.sleep(0.001)

    with tcp_mock(scramble) as port:
        population = clients("tcp", port=port, rate=1000, even_arrivals=True, random_subdomains=1)
        assert seen(population).counts.answered == 300


def test_a_server_that_reads_late_loses_no_query(seen, clients):
    def after_a_while(connection, reader):
        time.sleep(0.2)
        for query in read_queries(reader):
            connection.sendall(framed(query[:2] + b"\x81" + query[3:]))

    with tcp_mock(after_a_while) as port:
        counts = seen(clients("tcp", port=port, in_flight=8000, padding=1024), seconds=0.1).counts
    assert counts.answered == counts.queries >= 8000


def test_a_close_refuses_what_was_outstanding_and_the_client_returns(seen, clients):
    def answer_once(connection, reader):
        queries = read_queries(reader)
        for query in queries:
            connection.sendall(framed(reply_to(query)))
            next(queries, None)
            break

    with tcp_mock(answer_once) as port:
        counts = seen(clients("tcp", port=port, reconnect_delay=0.01), seconds=0.5).counts
    assert counts.closed_by_server > 1
    assert counts.answered - counts.refused in (0, 1)


def test_a_handshake_that_hangs_is_given_up(seen, clients):
    with tcp_mock(lambda _, reader: reader.read()) as port:
        result = seen(clients(port=port, mode="per-query", deadline=0.5, **THIRTY))
    assert result.counts.timeouts == 30
    assert result.handshake_time.count == 0


def test_sources_take_turns_among_networks(seen, clients):
    sources, lock = [], threading.Lock()

    def note_source(connection, reader):
        with lock:
            sources.append(ipaddress.ip_address(connection.getpeername()[0]))
        connection.sendall(framed(reply_to(next(read_queries(reader)))))

    with tcp_mock(note_source) as port:
        seen(clients("tcp", port=port, mode="per-query", source="127.16.0.0/20", **THIRTY))
    assert len(set(sources)) == 30
    assert len({int(source) >> 8 for source in sources}) == 16
    assert all(source in ipaddress.ip_network("127.16.0.0/20") for source in sources)


def test_flags_and_padding_reach_the_wire(seen, clients):
    queries = []
    with recording(queries) as port:
        fields = {"dnssec_ok": True, "checking_disabled": True, "padding": 128}
        seen(clients("udp", port=port, **fields, **THIRTY), seconds=0.01)
        seen(clients("udp", port=port, no_edns=True, no_recursion=True, **THIRTY), seconds=0.01)
    marked, bare = map(dns.message.from_wire, queries)
    assert (marked.flags, marked.ednsflags) == (dns.flags.RD | dns.flags.CD, dns.flags.DO)
    assert (len(queries[0]), marked.options[0].otype) == (128, dns.edns.PADDING)
    assert (bare.flags, bare.edns) == (0, -1)


def test_random_subdomains_never_repeat_even_with_one_seed(seen, clients):
    queries = []
    with recording(queries) as port:
        for _ in range(2):
            seen(clients("udp", port=port, in_flight=8, random_subdomains=1), seconds=0.2)
    names = [dns.message.from_wire(wire).question[0].name for wire in queries]
    assert len(set(names)) == len(names) >= 16
    assert {name.parent().to_text() for name in names} == {"a.wild.test."}


def test_a_file_larger_than_memory_holds_is_asked_in_order(seen, clients, query_file):
    names = [f"{number:063}.{'x' * 63}.{'y' * 63}.test" for number in range(2700)]
    asked = []

    def echo(connection, reader):
        for query in read_queries(reader):
            asked.append(int(query[13:76]))
            connection.sendall(framed(query[:2] + b"\x81" + query[3:]))

    with tcp_mock(echo) as port:
        fields = {"queries": query_file(*names), "rate": 20_000, "even_arrivals": True}
        assert seen(clients("tcp", port=port, **fields)).query_file_wraps == 2
    assert asked == [number % 2700 for number in range(6000)]


@pytest.mark.parametrize("tool", ["adtls-loadgen", "dnsperf"])
def test_both_tools_send_the_questions_of_a_normalised_file(seen, clients, tmp_path, tool):
    wanted = [Query(r"a\.b\;c/\,\\.test.", "HTTPS"), Query(".", "NS"), Query("_x.*.test.", "CAA")]
    path = write_queries(wanted, tmp_path / "plain").path
    queries = []
    with recording(queries) as port:
        if tool != "dnsperf":
            seen(clients("udp", port=port, queries=path, **THIRTY), seconds=0.03)
        elif shutil.which("dnsperf"):
            command = ["dnsperf", "-s", "127.0.0.1", "-p", str(port), "-d", path, "-n", "1"]
            subprocess.run(command, check=True, capture_output=True)
        else:
            pytest.skip("needs dnsperf")
    questions = [dns.message.from_wire(wire).question[0] for wire in queries]
    assert [(question.name, question.rdtype.name) for question in questions] == [
        (dns.name.from_text(name), rdtype) for name, rdtype in wanted
    ]
