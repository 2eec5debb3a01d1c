"""Cuts text into numbered lines, and lines into cells."""

from __future__ import annotations

import csv
import re
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple, TextIO, TypeVar

from adtls_bench.workload.summary import Reading, Skip

LONGEST_LINE = 4096

# Byte-order marks stay behind when files are joined, and DOS ends a file with Ctrl-Z.
_INVISIBLE = "\ufeff\u200b\x1a"
# A row that begins with a spreadsheet's error value is no comment.
_BLANK = re.compile(
    r"""[\s,;"]*$|[-+=|:\s]+$|\s*"?(;|#(?!N/A|REF!|VALUE!|DIV/0!|NAME\?|NUM!))|sep=.$|```"""
)
_COLOUR = re.compile(r"\x1b\[[0-9;]*[mK]")  # as grep and journalctl write it
_FIELD = re.compile(r"(?:\\.|[^\s;\\]|\\$)+|;")
_SPECIAL = re.compile(r'[\\;#"]')
_Record = TypeVar("_Record")


class Line(NamedTuple):
    number: int
    text: str


def numbered_lines(text: TextIO, reading: Reading, longest: int) -> Iterator[Line]:
    for number, raw in enumerate(iter(lambda: text.readline(longest + 1), ""), start=1):
        if "\0" in raw:
            reading.bad_line(number, "this is neither text nor a capture")
        elif len(raw) > longest:
            reading.bad_line(number, f"the line is longer than {longest} characters")
        else:
            yield Line(number, _COLOUR.sub("", raw).rstrip("\n").strip(_INVISIBLE))
        while len(raw) > longest and not raw.endswith("\n"):
            raw = text.readline(longest + 1)


def is_blank(text: str) -> bool:
    """Comments and rules between rows count as blank."""
    return bool(_BLANK.match(text))


def parsed(
    lines: Iterable[Line], parse: Callable[[Line], _Record | None], reading: Reading
) -> Iterator[_Record]:
    """`parse` gives None for a line that is not worth counting."""
    for line in lines:
        try:
            record = parse(line)
        except Skip as cause:
            reading.skip(str(cause))
        except (ValueError, csv.Error) as error:
            reading.bad_line(line.number, error)
        else:
            if record is not None:
                yield record


def words_of(text: str) -> list[str]:
    """Splits at white space, up to a comment. A backslash protects the next character."""
    if not _SPECIAL.search(text):
        return text.split()
    words = []
    for word in _FIELD.findall(text):
        if word[0] in ";#":
            break
        words.append(word[1:-1] if len(word) > 2 and word[0] == word[-1] == '"' else word)
    return words


def cells_of(text: str, delimiter: str | None) -> list[str]:
    if delimiter is None:
        return words_of(text)
    if '"' in text:
        cells = next(csv.reader([text], delimiter=delimiter, skipinitialspace=True))
    else:
        cells = text.split(delimiter)
    return [cell.strip() for cell in cells]
