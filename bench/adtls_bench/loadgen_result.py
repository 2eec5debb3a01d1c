"""The JSON that adtls-loadgen writes, as typed objects. docs/loadgen.md describes the fields."""

from __future__ import annotations

import dataclasses
import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from adtls_bench.errors import BenchError

FORMAT = "adtls-loadgen"
VERSION = 1

_Record = TypeVar("_Record", "Histogram", "Counts", "Bin", "PopulationResult", "Result")


def _build(kind: type[_Record], data: Mapping[str, Any], **parsed: object) -> _Record:
    """Leaves out unknown keys, since a later generator may add some within one version."""
    merged = {**data, **parsed}
    return kind(**{field.name: merged[field.name] for field in dataclasses.fields(kind)})


@dataclass(frozen=True)
class Histogram:
    """Times in microseconds. A bucket is (low, high, count) and at most 3.2% or 1 µs wide."""

    count: int
    min_us: float
    max_us: float
    mean_us: float
    stddev_us: float
    buckets: Sequence[tuple[int, int, int]]

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Histogram:
        return _build(cls, data, buckets=[tuple(bucket) for bucket in data["buckets"]])

    def percentile_us(self, percent: float, unanswered: int = 0) -> float:
        """`unanswered` queries rank last, as infinitely slow. With no samples at all: NaN."""
        if self.count + unanswered == 0:
            return math.nan
        rank = percent * (self.count + unanswered) / 100
        for low, high, count in self.buckets:
            if rank <= count:
                return min(max(low + (high - low) * rank / count, self.min_us), self.max_us)
            rank -= count
        return math.inf if unanswered else self.max_us


@dataclass(frozen=True)
class Counts:
    """A query and its outcome count when it was due; all else counts when it happened."""

    queries: int  # the sum of the next six
    answered: int
    failed: int
    wrong: int
    timeouts: int
    refused: int
    unsent: int
    truncated: int
    authenticated: int
    responses: int  # all that arrived in this time: divide the server's CPU by this
    unmatched: int
    bytes_sent: int
    bytes_received: int
    connects: int
    connect_failures: int
    full_handshakes: int
    resumed_handshakes: int
    fast_opens: int
    closed_by_server: int


@dataclass(frozen=True)
class Bin:
    start: float  # seconds from the window's start
    seconds: float
    counts: Counts
    open_connections: int  # at the bin's end
    latency: Histogram

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Bin:
        return _build(
            cls,
            data,
            counts=_build(Counts, data["counts"]),
            latency=Histogram.from_json(data["latency"]),
        )


@dataclass(frozen=True)
class PopulationResult:
    name: str
    transport: str
    mode: str
    open_loop: bool
    counts: Counts
    latency: Histogram  # of answered queries, from when they were due
    failure_latency: Histogram  # of failed and refused ones
    handshake_time: Histogram
    send_lag: Histogram
    rcodes: Mapping[str, int]
    # These four cover the whole run, since lasting connections are made before the window.
    tls_versions: Mapping[str, int]
    suites: Mapping[str, int]
    groups: Mapping[str, int]
    signatures: Mapping[str, int]
    open_at_start: int
    open_at_end: int
    kept_connections: int  # open from the window's start to its end
    query_file_wraps: int
    last_error: str
    series: Sequence[Bin]

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> PopulationResult:
        histograms = ("latency", "failure_latency", "handshake_time", "send_lag")
        return _build(
            cls,
            data,
            counts=_build(Counts, data["counts"]),
            series=[Bin.from_json(entry) for entry in data["series"]],
            **{name: Histogram.from_json(data[name]) for name in histograms},
        )


@dataclass(frozen=True)
class Result:
    seconds: float
    window_start: float  # on time.monotonic()'s clock
    setup_seconds: float
    setup_complete: bool
    interrupted: bool
    fell_behind: bool
    fell_behind_reasons: Sequence[str]
    cpu_seconds: float  # the generator's own, in the window
    watched_cpu_seconds: float | None  # of Load.watch_pids; None without any, or if one ended
    watched_cpu_series: Sequence[float]  # the same for each bin
    openssl: str
    populations: Mapping[str, PopulationResult]

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Result:
        if (data["format"], data["version"]) != (FORMAT, VERSION):
            raise ValueError(f"it is not version {VERSION} of the {FORMAT} format")
        populations = [PopulationResult.from_json(entry) for entry in data["populations"]]
        return _build(cls, data, populations={entry.name: entry for entry in populations})

    @classmethod
    def read(cls, path: Path) -> Result:
        try:
            return cls.from_json(json.loads(path.read_bytes()))
        except KeyError as error:
            raise BenchError(f"{path}: the generator's result lacks {error}") from error
        except (OSError, ValueError, TypeError) as error:
            raise BenchError(f"{path}: cannot read the generator's result: {error}") from error
