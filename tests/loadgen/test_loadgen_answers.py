"""The generator's verdict on answers, when it is told the right ones."""

import random

import dns.flags
import dns.message
import dns.rcode
import dns.rdata
import dns.rrset
import pytest
from loadgen_servers import ROOT, framed, read_queries, tcp_mock, udp_mock

from adtls_bench.errors import BenchError

SOA = "ns.a.test. admin.a.test. 1 2 3 4 5"
SIGNATURE = "A 13 2 60 20300101000000 20200101000000 1 test. AAAA"
KEY = f"""# a comment
a.test A NOERROR c0000201 c0000202
a.test MX NOERROR {dns.rdata.from_text("IN", "MX", "10 mx.a.test.").to_wire().hex()}
a.test SOA NOERROR {dns.rdata.from_text("IN", "SOA", SOA).to_wire().hex()}
a.test * NOERROR
broken.test * SERVFAIL
*.free.test * *
*.any.test A NOERROR c0000201
*. * NXDOMAIN
"""
BOTH = ["@ A 192.0.2.2", "@ A 192.0.2.1"]
VERDICTS = {
    "answered": [
        ("a.test A", "NOERROR", BOTH),
        ("A.Test A", "NOERROR", [*BOTH, f"@ RRSIG {SIGNATURE}"]),
        ("a.test MX", "NOERROR", ["@ MX 10 MX.a.test."]),
        ("a.test SOA", "NOERROR", [f"@ SOA {SOA}"]),
        ("a.test TYPE65", "NOERROR", []),
        ("x.y.any.test A", "NOERROR", BOTH[1:]),
        ("x.free.test A", "NOERROR", BOTH),
        ("any.test A", "NXDOMAIN", []),
        ("broken.test A", "SERVFAIL", []),
    ],
    "wrong": [
        ("a.test A", "NXDOMAIN", []),
        ("a.test A", "NXDOMAIN", BOTH),
        ("a.test A", "NOERROR", []),
        ("a.test A", "NOERROR", BOTH[:1]),
        ("a.test A", "NOERROR", [*BOTH, "@ A 192.0.2.3"]),
        ("a.test A", "NOERROR", [*BOTH, "@ TXT more"]),
        ("a.test A", "NOERROR", [BOTH[0], "b.test. A 192.0.2.1"]),
        ("a.test MX", "NOERROR", ["@ MX 10 mx.b.test."]),
        ("a.test MX", "NOERROR", ["@ MX 20 mx.a.test."]),
        ("a.test AAAA", "NOERROR", ["@ AAAA ::1"]),
        ("b.test A", "NOERROR", []),
        ("broken.test A", "NOERROR", []),
    ],
    "failed": [("a.test A", "SERVFAIL", []), ("broken.test A", "REFUSED", [])],
}


def reply(wire, rcode, records, flags=0):
    message = dns.message.make_response(dns.message.from_wire(wire))
    for owner, rdtype, data in (record.split(" ", 2) for record in records):
        name = message.question[0].name if owner == "@" else owner
        message.answer.append(dns.rrset.from_text(name, 1, "IN", rdtype, data))
    message.set_rcode(dns.rcode.from_text(rcode))
    message.flags |= flags
    return message.to_wire()


@pytest.fixture
def judged(seen, clients, query_file):
    def ask_once(transport, port, questions, key=KEY):
        files = {"queries": query_file(*questions), "expect_answers": query_file(key)}
        return seen(clients(transport, port=port, once=True, **files), seconds=60).counts

    return ask_once


@pytest.mark.parametrize("outcome", VERDICTS)
def test_rcode_and_data_are_held_against_the_key(judged, outcome):
    script = iter(VERDICTS[outcome])
    with udp_mock(lambda wire: [reply(wire, *next(script)[1:])]) as port:
        counts = judged("udp", port, [question for question, _, _ in VERDICTS[outcome]])
    assert getattr(counts, outcome) == len(VERDICTS[outcome])


def test_truncation_is_right_only_over_udp(judged):
    def cut(wire):
        return reply(wire, "NOERROR", [], dns.flags.TC)

    def converse(connection, reader):
        for wire in read_queries(reader):
            connection.sendall(framed(cut(wire)))

    with udp_mock(lambda wire: [cut(wire)]) as udp, tcp_mock(converse) as tcp:
        assert judged("udp", udp, ["a.test A"]).truncated == 1
        assert judged("tcp", tcp, ["a.test A"]).wrong == 1


def test_damaged_record_data_is_wrong_and_does_no_harm(judged, monkeypatch):
    monkeypatch.setenv("ADTLS_LOADGEN", str(ROOT / "build/asan/bin/adtls-loadgen"))
    chance = random.Random(1)

    def damaged(wire):
        whole = bytearray(reply(wire, "NOERROR", [f"@ SOA {SOA}"]))
        start = whole.index(b"\x02ns")
        for _ in range(chance.randrange(4)):  # pointers that loop, or lead anywhere
            at = chance.randrange(start, start + 12)
            whole[at : at + 2] = bytes([chance.choice([0xC0, 63, 1]), chance.randrange(len(whole))])
        whole[start + 32] ^= 1
        yield bytes(whole)

    with udp_mock(damaged) as port:
        assert judged("udp", port, ["a.test SOA"] * 500).wrong == 500


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("a.test A", "expected a name, a type and an rcode"),
        ("a..test A NOERROR", "not a domain name"),
        ("a.test B NOERROR", "not a record type"),
        ("a.test A FINE", "not an rcode"),
        ("a.test A NOERROR 192.0.2.1", "not in hexadecimal"),
    ],
)
def test_a_bad_key_is_refused_with_its_line(judged, stock, line, cause):
    with pytest.raises(BenchError, match=f":2: .*{cause}"):
        judged("udp", stock.ports["udp"], ["a.test A"], key=f"*. * NXDOMAIN\n{line}")
