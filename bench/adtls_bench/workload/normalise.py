"""Writes the plain file that dnsperf, resperf and adtls-loadgen all read."""

from __future__ import annotations

import dataclasses
import functools
import hashlib
import itertools
import os
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import dns.rdatatype

from adtls_bench.errors import BenchError
from adtls_bench.workload.entry import Entry
from adtls_bench.workload.options import DNS_PORTS, ReadOptions
from adtls_bench.workload.query import Query, parse_name, parse_type
from adtls_bench.workload.reader import Source
from adtls_bench.workload.summary import Summary

# Every version of dnsperf and ldns knows these by name. The rest are written as TYPEn.
_WELL_KNOWN_TYPES = frozenset(
    {"A", "AAAA", "ANY", "CNAME", "DNSKEY", "DS", "MX", "NAPTR", "NS", "PTR", "SOA", "SRV", "TXT"}
)
_LINES_PER_WRITE = 4096


@dataclass(frozen=True)
class Workload:
    path: Path
    count: int
    sha256: str  # of the plain file, so equal workloads have equal sums
    skipped: int = 0  # packets of a capture that held no query
    summary: Summary | None = dataclasses.field(default=None, compare=False)  # if read from a file


@functools.lru_cache(maxsize=1024)
def portable_type(text: str) -> str:
    name = parse_type(text)
    return name if name in _WELL_KNOWN_TYPES else f"TYPE{dns.rdatatype.from_text(name):d}"


def plain_line(query: Query) -> str:
    return f"{query[0]} {portable_type(query[1])}\n"


def _write(queries: Iterable[Query], destination: Path, origin: object) -> Workload:
    lines = map(plain_line, queries)
    digest = hashlib.sha256()
    count = 0
    # Renamed into place: a bad line leaves no half file, and the source may be the destination.
    fresh = destination.with_name(f".{destination.name}.{os.getpid()}")
    try:
        with fresh.open("wb") as out:
            while batch := list(itertools.islice(lines, _LINES_PER_WRITE)):
                data = "".join(batch).encode("ascii")
                out.write(data)
                digest.update(data)
                count += len(batch)
        if count == 0:
            raise BenchError(f"{origin} holds no queries")
        fresh.replace(destination)
    except OSError as error:
        raise BenchError(f"cannot write {destination}: {error.strerror or error}") from error
    finally:
        if fresh.exists():
            fresh.unlink()
    return Workload(destination, count, digest.hexdigest())


def write_queries(queries: Iterable[Query], destination: Path) -> Workload:
    """Takes names and types in any spelling that a query file may have."""
    spelt = (Query(parse_name(name), rdtype) for name, rdtype in queries)
    try:
        return _write(spelt, destination, "the workload")
    except ValueError as error:
        raise BenchError(f"cannot make {destination}: {error}") from error


def read_queries(path: Path, ports: Collection[int] = DNS_PORTS) -> Iterator[Query]:
    """Yields the queries of any source, without their clients and times."""
    return (entry.query for entry in Source(path, ReadOptions(ports=ports)))


def write_plain(
    source: Source, destination: Path, on_entry: Callable[[Entry], None] | None = None
) -> Workload:
    """Writes the queries of `source` as a plain file."""

    def queries() -> Iterator[Query]:
        for entry in source:
            if on_entry:
                on_entry(entry)
            yield entry.query

    workload = _write(queries(), destination, source.path)
    skipped = source.packets_without_query
    return dataclasses.replace(workload, skipped=skipped, summary=source.summary)


def normalise(source: Path, destination: Path, ports: Collection[int] = DNS_PORTS) -> Workload:
    """Writes all that `read_queries` finds in `source` as a plain file."""
    return write_plain(Source(source, ReadOptions(ports=ports)), destination)
