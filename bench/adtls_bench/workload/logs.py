"""Reads the query logs of Unbound, BIND and dnsmasq, and Wireshark's list of packets."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from adtls_bench.workload.entry import Entry
from adtls_bench.workload.fields import EntryMaker
from adtls_bench.workload.lines import Line, is_blank, parsed
from adtls_bench.workload.pairing import Keyed, paired
from adtls_bench.workload.summary import Reading, Skip
from adtls_bench.workload.upstream import from_clients

_ADDRESS = r"(?:[0-9]{1,3}(?:\.[0-9]{1,3}){3}|[0-9a-f]{0,4}:[0-9a-f.]*:[0-9a-f:.]*(?:%[\w.-]+)?)"
_TIME_OF_DAY = r"\d\d:\d\d:\d\d(?:[.,]\d+)?"
_STAMP = re.compile(
    rf"\d{{4}}-\d\d-\d\d[T ]{_TIME_OF_DAY}(?:Z|[+-]\d\d:?\d\d)?"
    rf"|\d\d-[a-z]{{3}}-\d{{4}} {_TIME_OF_DAY}"
    rf"|\b[a-z]{{3}} \d\d? {_TIME_OF_DAY}(?: \d{{4}}\b)?"
    r"|(?<![^\[ ])\d{9,10}(?:\.\d+)?(?=[\] ])",
    re.IGNORECASE,
)
_PROGRAM = re.compile(r"\b(?:unbound|named|dnsmasq)\[[0-9a-f:]+\]:? ")


class _Format(NamedTuple):
    name: str
    start: re.Pattern[str]  # marks a line that is meant as a query
    rest: re.Pattern[str]


def _format(name: str, start: str, rest: str) -> _Format:
    return _Format(name, re.compile(start, re.IGNORECASE), re.compile(rest, re.IGNORECASE))


_UNBOUND = _format(
    "Unbound log",
    rf"\b(?:info|query|reply): (?P<client>{_ADDRESS}) (?=\S*[.&](?: |$))",
    r"(?P<name>\S+) (?P<type>\S+) (?P<class>\S+)"
    r"(?: (?P<rcode>\w+) [\d.]+ \d (?P<size>\d+)(?: on (?P<transport>\w+) (?P<server>\S+) \d+)?)?$",
)
_BIND = _format(
    "BIND log",
    rf"\bclient (?:@\S+ )?(?P<client>{_ADDRESS})#\d+(?:/key \S+)?(?: \(\S*\))?: "
    r"(?:view [^:]+: )?query: ",
    r"(?P<name>\S+) (?P<class>\S+) (?P<type>\S+) (?P<letters>[+-]\S*)(?: \((?P<server>\S+)\))?",
)
_DNSMASQ = _format(
    "dnsmasq log",
    r"(?:^| )(?:query|auth)\[",
    rf"(?P<type>[^\]]+)\] (?P<name>.+) from (?P<client>{_ADDRESS})",
)
_WIRESHARK = _format(
    "Wireshark packet list",
    r'^"?\d+[", ]+(?P<time>[\d.]+|[\d-]+ [\d:.]+)[", ]+(?P<client>[^", ]+)[", ]+(?:(?:→|->) )?'
    r'(?P<server>[^", ]+)[", ]+DNS[", ]+\d+[", ]+Standard query 0x[0-9a-f]{4} ',
    r'(?P<type>\w+)(?: \((?P<number>\d+)\))? (?P<name>[^" ]+)',
)
_FORMATS = (_UNBOUND, _BIND, _DNSMASQ, _WIRESHARK)


def _squeezed(text: str) -> str:
    return " ".join(text.split())


def is_log(sample: Sequence[Line]) -> bool:
    marks = [_PROGRAM, *(form.start for form in _FORMATS)]
    texts = (_squeezed(line.text) for line in sample if not is_blank(line.text))
    return any(mark.search(text) for text in texts for mark in marks)


def _bind_flags(letters: str) -> dict[str, str]:
    roles = {"rd": "+", "cd": "C", "edns": "E", "do": "D"}
    flags = {role: str(letter in letters) for role, letter in roles.items()}
    return flags | {"transport": "tcp" if "T" in letters else "udp"}


class _Log:
    """Keeps to the first program that logs a query, since one may forward to the other."""

    def __init__(self, reading: Reading) -> None:
        self._reading, self._maker = reading, EntryMaker(reading)
        self._formats: Sequence[_Format] = _FORMATS

    def parse(self, line: Line) -> Keyed | None:
        if is_blank(line.text):
            return None
        text = _squeezed(line.text)
        for form in self._formats:
            if start := form.start.search(text):
                self._formats, self._reading.format = [form], form.name
                entry = self._maker.logged(_fields(form, start), line.number)
                return (entry.client, entry.query), entry
        raise Skip("other lines of the log")


def _fields(form: _Format, start: re.Match[str]) -> dict[str, str]:
    rest = form.rest.match(start.string, start.end())
    if not rest:
        raise ValueError(f"{start.string[start.start() :][:80]!r} is not a whole query")
    fields = {role: text for role, text in (start.groupdict() | rest.groupdict()).items() if text}
    if stamp := _STAMP.search(start.string, 0, start.start() + 1):
        fields.setdefault("time", stamp[0])
    if "number" in fields:
        fields["type"] = fields["number"]
    return fields | _bind_flags(fields["letters"]) if "letters" in fields else fields


def log_entries(sample: Sequence[Line], lines: Iterable[Line], reading: Reading) -> Iterator[Entry]:
    reading.format = "log"
    entries = paired(parsed(lines, _Log(reading).parse, reading), reading, responses_suffice=True)
    shows_wire = any(_WIRESHARK.start.search(_squeezed(line.text)) for line in sample)
    return from_clients(entries, reading) if shows_wire else entries
