"""Reads from a DNS message what a workload needs. Record data is passed over, for speed."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import NamedTuple

import dns.exception
import dns.flags
import dns.opcode
import dns.rcode
import dns.rdataclass
import dns.rdatatype
import dns.wire

from adtls_bench.workload.entry import Flags, Response
from adtls_bench.workload.query import Query, spell_name, spell_type
from adtls_bench.workload.summary import NO_QUESTION, OTHER_CLASS, Skip

_MALFORMED = "malformed DNS messages"


class Message(NamedTuple):
    id: int
    query: Query
    flags: Flags
    response: Response | None  # None in a query


class _Record(NamedTuple):
    type: int
    ttl: int
    data: bytes


def _records(parser: dns.wire.Parser, count: int) -> Iterator[_Record]:
    """Ends early in a message that the capture's snap length has cut."""
    with contextlib.suppress(dns.exception.DNSException):
        for _ in range(count):
            parser.get_name()
            rdtype, _, ttl = parser.get_struct("!HHI")
            yield _Record(rdtype, ttl, parser.get_counted_bytes(2))


def _ttl(answers: list[_Record], authority: list[_Record]) -> int | None:
    """RFC 2308 caches a negative answer for the lower of the SOA's TTL and its last field."""
    negative = [
        min(record.ttl, int.from_bytes(record.data[-4:], "big"))
        for record in authority
        if record.type == dns.rdatatype.SOA
    ]
    return min([*(record.ttl for record in answers), *negative], default=None)


def _lacks(rdtype: str, answers: list[_Record]) -> bool:
    return not any(rdtype in ("ANY", spell_type(record.type)) for record in answers)


def _question(parser: dns.wire.Parser) -> Query:
    name = parser.get_name()
    rdtype, rdclass = parser.get_struct("!HH")
    if rdclass != dns.rdataclass.IN:
        raise Skip(OTHER_CLASS)
    if rdtype == 0:
        raise Skip(_MALFORMED)
    return Query(spell_name(name), spell_type(rdtype))


def parse_message(wire: bytes, size: int | None = None) -> Message:
    """Takes a standard query or response. `size` is the length before a capture cut it."""
    parser = dns.wire.Parser(wire)
    try:
        number, bits, questions, answers, authority, additional = parser.get_struct("!6H")
        if dns.opcode.from_flags(bits) != dns.opcode.QUERY:
            raise Skip("updates, notifies and other opcodes")
        if questions != 1:
            raise Skip(_MALFORMED if questions else NO_QUESTION)
        query = _question(parser)
    except (dns.exception.DNSException, ValueError) as error:
        raise Skip(_MALFORMED) from error
    records = list(_records(parser, answers + authority + additional))
    edns = next((record.ttl for record in records if record.type == dns.rdatatype.OPT), None)
    knows_edns = edns is not None or len(records) == answers + authority + additional
    flags = Flags(
        recursion_desired=bool(bits & dns.flags.RD.value),
        checking_disabled=bool(bits & dns.flags.CD.value),
        edns=edns is not None if knows_edns else None,
        dnssec_ok=bool((edns or 0) & dns.flags.DO.value) if knows_edns else None,
    )
    if not bits & dns.flags.QR.value:
        return Message(number, query, flags, None)
    response = Response(
        rcode=dns.rcode.to_text(dns.rcode.from_flags(bits, edns or 0)),
        size=size or len(wire),
        ttl=_ttl(records[:answers], records[answers : answers + authority]),
        truncated=bool(bits & dns.flags.TC.value),
        empty=_lacks(query.type, records[:answers]) if len(records) >= answers else None,
    )
    return Message(number, query, flags, response)
