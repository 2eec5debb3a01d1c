"""Reads Zeek's dns.log, as tab-separated values or as JSON lines."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator, Sequence

from adtls_bench.workload.entry import Entry
from adtls_bench.workload.fields import EntryMaker
from adtls_bench.workload.lines import Line, is_blank, parsed
from adtls_bench.workload.summary import NO_QUESTION, Reading, Skip
from adtls_bench.workload.upstream import from_clients

# Where two fields have one role, the later wins.
_ROLES = {
    "ts": "time",
    "id.orig_h": "client",
    "id.resp_h": "server",
    "id.resp_p": "port",
    "proto": "transport",
    "query": "name",
    "qclass": "class",
    "qtype_name": "type",
    "qtype": "type",
    "rcode_name": "rcode",
    "rcode": "rcode",
    "TC": "tc",
    "RD": "rd",
    "TTLs": "ttl",
}
_START = re.compile(r'#fields\W|\s*\{.*"id\.orig_h"')
_BYTE = re.compile(r"\\x([0-9a-fA-F]{2})")


def is_zeek(sample: Sequence[Line]) -> bool:
    return any(_START.match(line.text) for line in sample)


class _Log:
    def __init__(self, reading: Reading) -> None:
        self._reading, self._maker = reading, EntryMaker(reading)
        self._headings: list[str] = []
        self._separator, self._unset = "\t", "-"

    def parse(self, line: Line) -> Entry | None:
        text = line.text.strip()
        if is_blank(text):
            self._follow_directive(text, line.number)
            return None
        record = self._json(text) if text.startswith("{") else self._row(text)
        fields = {role: record[key] for key, role in _ROLES.items() if key in record}
        # Zeek leaves the type unset where it saw only the response.
        if "type" not in fields and (not self._headings or "qtype" in self._headings):
            raise Skip(NO_QUESTION)
        if "TTLs" in self._headings or not self._headings:
            fields["empty"] = str("ttl" not in fields)
        if "name" in fields:
            fields["name"] = _BYTE.sub(lambda byte: f"\\{int(byte[1], 16):03}", fields["name"])
        return self._maker.logged(fields, line.number)

    def _follow_directive(self, text: str, number: int) -> None:
        if found := re.match(r"#fields(\W)", text):
            self._separator = found[1]
            self._headings = self._cells(text)[1:]
            if "query" not in self._headings:
                raise self._reading.error("this Zeek log has no field 'query'; use dns.log", number)
        elif found := re.match(r"#unset_field\W(.+)", text):
            self._unset = found[1].strip()

    def _cells(self, text: str) -> list[str]:
        """A terminal shows tabs as spaces, and so does a copy from it."""
        cells = text.split(None if self._separator == " " else self._separator)
        return [cell.strip() for cell in cells]

    def _row(self, text: str) -> dict[str, str]:
        cells = self._cells(text)
        if len(cells) != len(self._headings):
            raise ValueError(f"expected {len(self._headings)} fields, but found {len(cells)}")
        pairs = zip(self._headings, cells, strict=True)
        return {heading: cell for heading, cell in pairs if cell not in ("", self._unset)}

    @staticmethod
    def _json(text: str) -> dict[str, str]:
        try:
            record = json.loads(text)
        except (json.JSONDecodeError, RecursionError) as error:
            raise ValueError("this line is not a whole JSON object") from error
        return {key: str(value) for key, value in record.items() if value not in (None, "")}


def zeek_entries(lines: Iterable[Line], reading: Reading) -> Iterator[Entry]:
    reading.format = "Zeek log"
    return from_clients(parsed(lines, _Log(reading).parse, reading), reading)
