"""Makes an entry from the fields of a table's row or a log's line, each named by its role."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Mapping

import dns.exception
import dns.rcode

from adtls_bench.workload.clock import Clock
from adtls_bench.workload.entry import TRANSPORTS, Entry, Flags, Response, spell_address
from adtls_bench.workload.query import Query, parse_logged_name, parse_type
from adtls_bench.workload.summary import NO_QUESTION, OTHER_CLASS, OTHER_PORT, Reading, Skip

Fields = Mapping[str, str]  # without those that are empty

_TRUTH = {"1": True, "t": True, "true": True, "0": False, "f": False, "false": False}
_INTERNET = re.compile(r"in|c_internet|(0x)?0*1(\.0+)?", re.IGNORECASE)
_ROOT = ("<Root>", "(empty)")  # as tshark and Zeek write it
_WHOLE_PART = re.compile(r"([0-9]{1,10})(?:\.[0-9]+)?")


def _truth(fields: Fields, role: str) -> bool | None:
    return _TRUTH.get(fields.get(role, "").lower())


def _lowest(text: str) -> int | None:
    """A field may hold a value for each record."""
    return min(map(int, _WHOLE_PART.findall(text)), default=None)


def _host(text: str | None) -> str | None:
    with contextlib.suppress(ValueError):
        return spell_address(text) if text else None
    return text


def _response(fields: Fields) -> Response | None:
    try:
        rcode = dns.rcode.to_text(
            dns.rcode.from_text(fields["rcode"].removeprefix("RCODE").removesuffix(".0"))
        )
    except (KeyError, ValueError, dns.exception.DNSException):
        return None
    size, ttl = _lowest(fields.get("size", "")), _lowest(fields.get("ttl", ""))
    return Response(rcode, size, ttl, _truth(fields, "tc"), _truth(fields, "empty"))


class EntryMaker:
    def __init__(self, reading: Reading) -> None:
        self._reading, self._clock = reading, Clock()

    def logged(self, fields: Fields, line: int) -> Entry:
        """For a record that a program wrote. Raises Skip, or ValueError with the cause."""
        if "name" not in fields:
            raise Skip(NO_QUESTION)
        if not _INTERNET.fullmatch(fields.get("class", "IN")):
            raise Skip(OTHER_CLASS)
        port = _lowest(fields.get("port", ""))
        if port and port not in self._reading.options.ports and not _truth(fields, "qr"):
            raise Skip(OTHER_PORT)
        name = "." if fields["name"] in _ROOT else parse_logged_name(fields["name"])
        return self.entry(Query(name, parse_type(fields.get("type", "A"))), fields, line)

    def entry(self, query: Query, fields: Fields, line: int) -> Entry:
        if _truth(fields, "qr"):
            raise Skip("responses")
        return Entry(
            query=query,
            time=self._time(fields["time"], line) if "time" in fields else None,
            client=_host(fields.get("client")),
            server=_host(fields.get("server")),
            transport=TRANSPORTS.get(fields.get("transport", "").lower()),
            flags=Flags(*(_truth(fields, role) for role in ("rd", "cd", "edns", "do"))),
            response=_response(fields),
        )

    def _time(self, text: str, line: int) -> float | None:
        """A query is of use without its time, so a bad one is reported and is no error."""
        try:
            return self._clock.read(text)
        except ValueError as error:
            note = f"Some times are left out. The first is {text[:80]!r} in line {line}: {error}."
            self._reading.note(note, "time")
            return None
