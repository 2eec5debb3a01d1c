"""Reads query files and top lists."""

from __future__ import annotations

import csv
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

from adtls_bench.errors import BenchError
from adtls_bench.workload.query import Query, parse_name, parse_type

LONGEST_LINE = 4096

_NAME_HEADINGS = {"domain", "domainname", "name", "qname", "query", "host", "hostname", "fqdn"}
_TYPE_HEADINGS = {"type", "qtype", "rrtype", "querytype", "recordtype"}
# Byte-order marks stay behind when files are joined, and DOS ends a file with Ctrl-Z.
_INVISIBLE = "\ufeff\u200b\x1a"
# A row that begins with a spreadsheet's error value is no comment.
_BLANK = re.compile(r"""[\s,;"]*$|\s*"?(;|#(?!N/A|REF!|VALUE!|DIV/0!|NAME\?|NUM!))|sep=.$|```""")
_RANK = re.compile(r"\d+([.,' ]\d+)?([eE]\+\d+)?")
_FIELD = re.compile(r"(?:\\.|[^\s;\\]|\\$)+|;")
_SPECIAL = re.compile(r'[\\;#"]')


def _words(line: str) -> list[str]:
    """Splits at white space, up to a comment. A backslash protects the next character."""
    if not _SPECIAL.search(line):
        return line.split()
    words = []
    for word in _FIELD.findall(line):
        if word[0] in ";#":
            break
        words.append(word[1:-1] if len(word) > 2 and word[0] == word[-1] == '"' else word)
    return words


def _cells(line: str, delimiter: str | None) -> list[str]:
    if delimiter is None:
        return _words(line)
    if '"' in line:
        cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    else:
        cells = line.split(delimiter)
    return [cell.strip() for cell in cells]


def _is_type(text: str) -> bool:
    try:
        parse_type(text)
    except ValueError:
        return False
    return True


def _query_of(words: list[str]) -> Query:
    """Takes a name, and after it in any order a type and the class IN, both optional."""
    name, *rest = words or [""]
    if name.isdigit() and not rest:
        raise ValueError(f"{name[:80]!r} is a number, not a name")
    if len(rest) == 1 and rest[0].upper() != "IN":
        return Query(parse_name(name), parse_type(rest[0]))
    rest = [word for word in rest if word.upper() != "IN"]
    if len(rest) > 1:
        raise ValueError(f"expected a name and a type, but found {' '.join(words)[:80]!r}")
    return Query(parse_name(name), parse_type(rest[0]) if rest else "A")


def _read_plain(line: str) -> Query:
    name, semicolon, rest = line.partition(";")
    if semicolon and _is_type(rest.strip()) and _words(name) == [name] and name[-1] != "\\":
        raise ValueError(
            f"{line[:80]!r} may be a name with a type or with a comment; "
            "put a space in place of the ';', or before it"
        )
    return _query_of(_words(line))


@dataclass(frozen=True)
class _Table:
    delimiter: str | None
    name_column: int
    type_column: int | None = None
    rank_column: int | None = None  # checked where no header vouches for the columns
    has_header: bool = False

    def read(self, line: str) -> Query:
        cells = _cells(line, self.delimiter)
        if len(cells) <= self.name_column:
            raise ValueError(f"expected a name in column {self.name_column + 1}: {line[:80]!r}")
        if self.rank_column is not None and not _RANK.fullmatch(rank := cells[self.rank_column]):
            raise ValueError(f"expected a rank, but found {rank[:80]!r}")
        words = _words(cells[self.name_column]) or [""]
        if self.type_column is not None and self.type_column < len(cells):
            words += _words(cells[self.type_column])
        return _query_of(words)


def _table_with_header(cells: list[str], delimiter: str | None) -> _Table | None:
    headings = [re.sub(r"[\s_-]", "", cell.lower()) for cell in cells]
    names = [index for index, heading in enumerate(headings) if heading in _NAME_HEADINGS]
    types = [index for index, heading in enumerate(headings) if heading in _TYPE_HEADINGS]
    if not names or any("." in cell or cell.isdigit() for cell in cells) or _is_type(cells[-1]):
        return None
    # Alone on a line, these two are top-level domains.
    if len(cells) == 1 and headings[0] in ("name", "host"):
        return None
    return _Table(delimiter, names[0], types[0] if types else None, has_header=True)


def _table_without_header(cells: list[str], delimiter: str | None) -> _Table | None:
    first = next((index for index, cell in enumerate(cells) if cell), 0)
    if len(cells) < first + 2:
        return None
    left, right, *others = cells[first:]
    if _RANK.fullmatch(left) and (delimiter == "," or not _is_type(right)):
        type_column = first + 2 if others and _is_type(others[0]) else None
        return _Table(delimiter, first + 1, type_column, rank_column=first)
    if delimiter not in (",", ";") or _words(left) != [left] or left.endswith("\\"):
        return None
    if _is_type(right) or (delimiter == "," and not right and not any(others)):
        return _Table(delimiter, first, first + 1)
    return None


def _find_table(line: str) -> _Table | None:
    """Tells from the first line whether the file has columns, and which."""
    for delimiter in (",", ";", "\t", None):
        if delimiter is None or delimiter in line:
            cells = _cells(line, delimiter)
            table = _table_with_header(cells, delimiter) or _table_without_header(cells, delimiter)
            if table:
                return table
    return None


def read_text(text: TextIO, path: Path) -> Iterator[Query]:
    """Raises BenchError with the number of the first line that cannot be read."""
    read: Callable[[str], Query] | None = None
    header = None
    for number, raw in enumerate(iter(lambda: text.readline(LONGEST_LINE + 1), ""), start=1):
        try:
            if len(raw) > LONGEST_LINE:
                raise ValueError(f"the line is longer than {LONGEST_LINE} characters")
            line = raw.rstrip("\n").strip(_INVISIBLE)
            if _BLANK.match(line) or line == header:
                continue
            if "\0" in line:
                raise ValueError("this is neither text nor a capture")
            if read is None:
                table = _find_table(line)
                read = table.read if table else _read_plain
                if table and table.has_header:
                    header = line
                    continue
            yield read(line)
        except (ValueError, csv.Error) as error:
            raise BenchError(f"{path}:{number}: {error}") from error
