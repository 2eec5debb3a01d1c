"""Tells the formats of text apart, by their first lines."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

from adtls_bench.workload import logs, table, zeek
from adtls_bench.workload.entry import Entry
from adtls_bench.workload.lines import LONGEST_LINE, Line, is_blank, numbered_lines
from adtls_bench.workload.options import ReadOptions
from adtls_bench.workload.query import Query
from adtls_bench.workload.summary import Reading

__all__ = ["LONGEST_LINE", "read_text", "text_entries"]

SAMPLE_LINES = 1000
LONGEST_LOG_LINE = 1 << 18  # Zeek's has the whole answer in it


def _first_lines(lines: Iterator[Line]) -> list[Line]:
    """Any number of comments may come before the first row."""
    sample = list(itertools.islice(lines, SAMPLE_LINES))
    if all(is_blank(line.text) for line in sample) and not zeek.is_zeek(sample):
        rest = itertools.dropwhile(lambda line: is_blank(line.text), lines)
        return list(itertools.islice(rest, SAMPLE_LINES))
    return sample


def text_entries(text: TextIO, reading: Reading) -> Iterator[Entry]:
    rest = numbered_lines(text, reading, LONGEST_LOG_LINE)
    first = _first_lines(rest)
    lines = itertools.chain(first, rest)
    sample = [Line(number, content[:LONGEST_LINE]) for number, content in first]
    if zeek.is_zeek(sample):
        return zeek.zeek_entries(lines, reading)
    if logs.is_log(sample):
        return logs.log_entries(sample, lines, reading)
    return table.table_entries(sample, lines, reading)


def read_text(text: TextIO, path: Path) -> Iterator[Query]:
    """Raises BenchError with the number of the first line that cannot be read."""
    for entry in text_entries(text, Reading(path, ReadOptions())):
        yield entry.query
