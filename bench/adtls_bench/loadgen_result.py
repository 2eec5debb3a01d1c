"""The JSON that adtls-loadgen writes, as typed objects. docs/loadgen.md describes the fields."""

from __future__ import annotations

import functools
import json
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import BeforeValidator, TypeAdapter, ValidationError

from adtls_bench.errors import BenchError

FORMAT = "adtls-loadgen"
VERSION = 1

_Record = TypeVar("_Record")
_adapter: Callable[[type], TypeAdapter[Any]] = functools.cache(TypeAdapter)


def _validated(kind: type[_Record], data: Mapping[str, Any]) -> _Record:
    """Leaves out unknown keys, since a later generator may add some within one version.

    A missing key raises KeyError, and a wrong value ValueError.
    """
    try:
        record: _Record = _adapter(kind).validate_python(dict(data))
    except ValidationError as error:
        first = error.errors()[0]
        if first["type"] == "missing" and isinstance(first["loc"][-1], str):
            raise KeyError(first["loc"][-1]) from error
        raise ValueError(f"{'.'.join(map(str, first['loc']))}: {first['msg']}") from error
    return record


def _by_name(populations: Sequence[Mapping[str, Any]]) -> dict[str, Mapping[str, Any]]:
    return {entry["name"]: entry for entry in populations}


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
        return _validated(cls, data)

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
    retries: int = 0  # an earlier generator has no such count


@dataclass(frozen=True)
class Bin:
    start: float  # seconds from the window's start
    seconds: float
    counts: Counts
    open_connections: int  # at the bin's end
    latency: Histogram

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Bin:
        return _validated(cls, data)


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
        return _validated(cls, data)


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
    populations: Annotated[Mapping[str, PopulationResult], BeforeValidator(_by_name)]

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Result:
        if (data["format"], data["version"]) != (FORMAT, VERSION):
            raise ValueError(f"it is not version {VERSION} of the {FORMAT} format")
        return _validated(cls, data)

    @classmethod
    def read(cls, path: Path) -> Result:
        try:
            return cls.from_json(json.loads(path.read_bytes()))
        except KeyError as error:
            raise BenchError(f"{path}: the generator's result lacks {error}") from error
        except (OSError, ValueError, TypeError) as error:
            raise BenchError(f"{path}: cannot read the generator's result: {error}") from error
