"""Reads a source of any format."""

from __future__ import annotations

import sqlite3
from collections.abc import Iterator
from pathlib import Path

from adtls_bench.errors import BenchError
from adtls_bench.workload.capture import capture_entries
from adtls_bench.workload.dnstap import dnstap_entries, is_dnstap
from adtls_bench.workload.entry import Entry
from adtls_bench.workload.frames import is_capture
from adtls_bench.workload.options import ReadOptions
from adtls_bench.workload.source import as_text, open_source
from adtls_bench.workload.summary import Reading, Summary
from adtls_bench.workload.text import text_entries


class Source:
    """Yields an Entry for each query in a file. Raises BenchError if it is bad or has none."""

    def __init__(self, path: Path, options: ReadOptions | None = None) -> None:
        self.path = path
        self._reading = Reading(path, options or ReadOptions())

    def __iter__(self) -> Iterator[Entry]:
        self._reading = reading = Reading(self.path, self._reading.options)
        try:
            yield from reading.summarised(_entries(reading))
        except sqlite3.Error as error:
            raise reading.error(f"cannot count its names in a temporary file: {error}") from error
        if not self.summary.queries:
            raise BenchError(f"{self.path} holds no queries{reading.explanation()}")

    @property
    def summary(self) -> Summary:
        """Reads the file, unless the last pass through it came to the end."""
        while self._reading.summary is None:
            for _ in self:
                pass
        return self._reading.summary

    @property
    def packets_without_query(self) -> int:
        return self._reading.packets_without_query


def _entries(reading: Reading) -> Iterator[Entry]:
    with open_source(reading.path) as stream:
        if is_capture(stream):
            yield from capture_entries(stream, reading)
        elif is_dnstap(stream):
            yield from dnstap_entries(stream, reading)
        else:
            with as_text(stream) as text:
                yield from text_entries(text, reading)
