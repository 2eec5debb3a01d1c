"""Reads query files, top lists and other tables, below any title."""

from __future__ import annotations

import csv
import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from adtls_bench.workload import columns, kinds
from adtls_bench.workload.counts import spread
from adtls_bench.workload.entry import Entry
from adtls_bench.workload.fields import EntryMaker
from adtls_bench.workload.kinds import Kind
from adtls_bench.workload.lines import LONGEST_LINE, Line, cells_of, is_blank, parsed, words_of
from adtls_bench.workload.query import Query, parse_name, parse_type
from adtls_bench.workload.summary import Reading, Skip
from adtls_bench.workload.upstream import from_clients

MOST_TITLE_LINES = 20

_DELIMITERS = ("\t", ",", ";", "|")
_ROWS_FOR_DELIMITER = 50
_UNIQ = re.compile(r"(?: +[0-9]+|[0-9]{7,}) \S")  # `uniq -c` aligns its counts on the right
_TOTAL = re.compile(r"(grand |sub)?total:?|sum", re.IGNORECASE)
_Row = tuple[Entry, int]  # with its count


def _query_of(words: list[str]) -> Query:
    """Takes a name, and after it in any order a type and the class IN, both optional."""
    name, *rest = words or [""]
    if not rest and name[-1:].isdigit():
        if name.isdigit():
            raise ValueError(f"{name[:80]!r} is a number, not a name")
        if kinds.is_address(name):
            raise ValueError(f"{name[:80]!r} is an address, not a name")
    if len(rest) == 1 and rest[0].upper() != "IN":
        return Query(parse_name(name), parse_type(rest[0]))
    rest = [word for word in rest if word.upper() != "IN"]
    if len(rest) > 1:
        raise ValueError(f"expected a name and a type, but found {' '.join(words)[:80]!r}")
    return Query(parse_name(name), parse_type(rest[0]) if rest else "A")


def _read_plain(line: Line) -> _Row:
    name, semicolon, rest = line.text.partition(";")
    if semicolon and kinds.is_type(rest.strip()) and words_of(name) == [name] and name[-1] != "\\":
        raise ValueError(
            f"{line.text[:80]!r} may be a name with a type or with a comment; "
            "put a space in place of the ';', or before it"
        )
    words = words_of(line.text)
    query = _query_of(words)
    if query.type.startswith("TYPE") and words[-1].isdigit():
        raise ValueError(f"{words[-1]!r} is no known type; write {query.type} if it is one")
    return Entry(query), 1


class _Table:
    def __init__(self, delimiter: str | None, roles: columns.Roles, reading: Reading) -> None:
        self._delimiter, self._maker = delimiter, EntryMaker(reading)
        self._places = {role: [c.position for c in found] for role, found in roles.items()}
        name = roles["name"][0]
        self._is_traffic = "." in name.heading or {"time", "client"} <= roles.keys()
        # Where no heading vouches for the columns, each rank does.
        self._checks_rank = "rank" in roles and not roles["rank"][0].heading
        self._has_details = not roles.keys() <= {"name", "type", "count", "rank"}

    def read(self, line: Line) -> _Row:
        cells = cells_of(line.text, self._delimiter)
        fields = {
            role: cells[place]
            for role, places in self._places.items()
            for place in reversed(places)
            if place < len(cells) and cells[place] not in ("", "-")
        }
        if "client" not in fields and _TOTAL.fullmatch(next(filter(None, cells), "")):
            raise Skip("rows with a total")
        if len(cells) <= (place := self._places["name"][0]):
            raise ValueError(f"expected a name in column {place + 1}: {line.text[:80]!r}")
        if self._checks_rank and kinds.number_of(rank := fields.get("rank", "")) is None:
            raise ValueError(f"expected a rank, but found {rank[:80]!r}")
        count = _count_of(fields.get("count", "")) if "count" in self._places else 1
        if self._is_traffic:
            return self._maker.logged(fields, line.number), count
        words = words_of(fields.get("name", "")) or [""]
        query = _query_of(words + _type_words(fields.get("type", "")))
        if self._has_details:
            return self._maker.entry(query, fields, line.number), count
        return Entry(query), count


def _type_words(cell: str) -> list[str]:
    """A spreadsheet's error value, such as #N/A, is no comment."""
    return [cell] if cell.startswith("#") else words_of(cell)


def _count_of(cell: str) -> int:
    count = kinds.number_of(cell)
    if count is None or count != int(count):
        raise ValueError(f"expected a count, but found {cell[:80]!r}")
    if count == 0:
        raise Skip("rows with a count of 0")
    return int(count)


def _cells(line: Line, delimiter: str | None) -> list[str]:
    """For a look at the first lines. Reading a line reports what is wrong with it."""
    try:
        return cells_of(line.text, delimiter)
    except csv.Error:
        return []


def _is_header(cells: list[str]) -> bool:
    found = {kinds.kind_of(cell) for cell in cells if not kinds.role_of(cell) and "." not in cell}
    if "name" not in map(kinds.role_of, cells) or found & {Kind.NUMBER, Kind.TIME}:
        return False
    if any(kinds.kind_of(c) in (Kind.NAME, Kind.ADDRESS) for c in cells):
        return "dnsqryname" in map(kinds.bare_heading, cells) or "id.orig_h" in cells
    # Alone on a line or before a type, these two are top-level domains.
    return kinds.kind_of(cells[-1]) is not Kind.TYPE and cells not in (["name"], ["host"])


def _splits(line: Line, delimiter: str) -> bool:
    """A delimiter may also be escaped, or stand in a comment, or start one."""
    cells = _cells(line, delimiter)
    if len(cells) < 2 or cells[0].endswith("\\") or re.search(r"\s[#;]", cells[0]):
        return False
    if delimiter == ";" and Kind.NAME in map(kinds.kind_of, words_of(cells[0])):
        is_comment = kinds.kind_of(cells[1]) in (Kind.WORD, Kind.PROSE) and len(cells) == 2
        return line.text.partition(";")[0].strip('"') == cells[0].split()[0] and not is_comment
    return True


def _delimiter_of(lines: Sequence[Line]) -> str | None:
    """The one that splits the first line and most others. None stands for white space."""
    rows = lines[:_ROWS_FOR_DELIMITER]

    def typed_cells(delimiter: str) -> int:
        return sum(kinds.kind_of(c) is not Kind.PROSE for c in _cells(rows[0], delimiter))

    found = [
        delimiter
        for delimiter in _DELIMITERS
        if _splits(rows[0], delimiter)
        and 2 * sum(_splits(row, delimiter) for row in rows) >= len(rows)
    ]
    return max(found, key=typed_cells, default=None)


class _Start(NamedTuple):
    """Where the rows begin, in the sample."""

    first_row: int
    delimiter: str | None
    header: Line | None


def _holds_data(line: Line, delimiter: str | None) -> bool:
    found = [kinds.kind_of(cell) for cell in _cells(line, delimiter)]
    is_sentence = delimiter is None and found[:2] == [Kind.WORD, Kind.WORD]
    return not is_sentence and (Kind.NAME in found or found[:2] == [Kind.TIME, Kind.ADDRESS])


def _find_start(sample: Sequence[Line]) -> _Start:
    header: _Start | None = None
    for index, line in enumerate(sample[: MOST_TITLE_LINES + 1]):
        delimiter = _delimiter_of(sample[index:])
        cells = _cells(line, delimiter)
        below = _cells(sample[min(index + 1, len(sample) - 1)], delimiter)
        # A title may have the word "domain" in it, but has not the table's width.
        if _is_header(cells) and (delimiter or len(cells) <= len(below) + 1):
            header = _Start(index + 1, delimiter, line)
        elif _holds_data(line, delimiter):
            if header and (header.delimiter == delimiter or index == header.first_row):
                return _under(header, sample, delimiter)
            return _without_known_header(sample, index, delimiter)
    return header or _Start(0, _delimiter_of(sample), None)


def _under(header: _Start, sample: Sequence[Line], delimiter: str | None) -> _Start:
    """Rows with other delimiters than the header's make a title of it."""
    if delimiter and header.delimiter != delimiter:
        return _without_known_header(sample, header.first_row, delimiter)
    return header


def _without_known_header(sample: Sequence[Line], first: int, delimiter: str | None) -> _Start:
    if first:
        above, row = _cells(sample[first - 1], delimiter), _cells(sample[first], delimiter)
        is_words = {kinds.kind_of(cell) for cell in above} <= {Kind.WORD, Kind.PROSE, Kind.EMPTY}
        if is_words and len(above) == len(row) and sum(map(bool, above)) > 1:
            return _Start(first, delimiter, sample[first - 1])
    return _Start(first, delimiter, None)


def _is_plain(start: _Start, rows: Sequence[Line]) -> bool:
    """Tells `name TYPE` lines, whose class and type may be missing, from columns."""
    if start.header or start.delimiter not in (None, "\t"):
        return False
    found = [kinds.kind_of(word) for word in words_of(rows[0].text)]
    if found[:1] in ([Kind.NUMBER], [Kind.TIME], [Kind.ADDRESS]) and found[1:] == [Kind.TYPE]:
        return True
    others = {Kind.NAME, Kind.NUMBER, Kind.TIME, Kind.ADDRESS}
    return others.isdisjoint(found[1:]) and (len(found) < 2 or found[0] is not Kind.NUMBER)


def _choose_columns(start: _Start, rows: Sequence[Line], reading: Reading) -> columns.Roles:
    headings = _cells(start.header, start.delimiter) if start.header else []
    grid = [headings, *(_cells(row, start.delimiter) for row in rows)]
    found = [
        columns.Column(position, heading, cells)
        for position, (heading, *cells) in enumerate(itertools.zip_longest(*grid, fillvalue=""))
    ]
    is_uniq = start.delimiter is None and 2 * sum(bool(_UNIQ.match(r.text)) for r in rows) > len(
        rows
    )
    try:
        return columns.choose(found, reading, is_uniq=is_uniq)
    except ValueError as error:
        raise reading.error(error, (start.header or rows[0]).number) from error


def _row_reader(
    read: Callable[[Line], _Row], start: _Start, first_row: Line, reading: Reading
) -> Callable[[Line], _Row | None]:
    header = start.header.text if start.header else None

    def parse(line: Line) -> _Row | None:
        if len(line.text) >= LONGEST_LINE:
            raise ValueError(f"the line is longer than {LONGEST_LINE} characters")
        if is_blank(line.text) or line.text == header:
            return None
        if line.number >= first_row.number:
            return read(line)
        if not start.header:
            try:
                return read(line)  # a name without a dot
            except (ValueError, csv.Error):
                pass
        reading.note(f"The title begins in line {line.number}: {line.text[:80]!r}", "title")
        raise Skip("title lines")

    return parse


def table_entries(
    first: Sequence[Line], lines: Iterable[Line], reading: Reading
) -> Iterator[Entry]:
    sample = [line for line in first if not is_blank(line.text)]
    start = _find_start(sample) if sample else _Start(0, None, None)
    header = start.header.text if start.header else None
    rows = [line for line in sample[start.first_row :] if line.text != header]
    if not rows:
        return iter(())
    roles: columns.Roles = {}
    read: Callable[[Line], _Row] = _read_plain
    if reading.options.columns or not _is_plain(start, rows):
        roles = _choose_columns(start, rows, reading)
        read = _Table(start.delimiter, roles, reading).read
        reading.format = "table with counts" if "count" in roles else "table"
    found = parsed(lines, _row_reader(read, start, rows[0], reading), reading)
    entries = spread(found, reading) if "count" in roles else (entry for entry, _ in found)
    return from_clients(entries, reading) if "client" in roles else entries
