"""Replays a trace against idle timeouts: who finds a connection open, and how many are open."""

import math
import sys
from array import array
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from adtls_analysis.model import Reuse, Trace
from adtls_bench import workload
from adtls_bench.errors import BenchError

_MOMENTS = 2000
_FARTHEST_SECONDS = 30 * 86400  # from the median; a clock that was not set gives 1970

# The generated clients. Only the share of large pages is the T-DNS paper's; the rest is assumed.
MEDIAN_SECONDS_BETWEEN_PAGES = 120
_ACTIVITY_SIGMA = 1.5  # of the logarithm of a client's rate
_PAGES_WITH_FOUR_NAMES = 0.62
_MEAN_SECONDS_INTO_PAGE = 0.5
_LAST_NAME_CHANCE = 1 - _PAGES_WITH_FOUR_NAMES ** (1 / 3)
GENERATED_NAMES_PER_S = (
    math.exp(_ACTIVITY_SIGMA**2 / 2) / MEDIAN_SECONDS_BETWEEN_PAGES / _LAST_NAME_CHANCE
)


@dataclass(frozen=True)
class Arrivals:
    times: NDArray[np.float64]
    clients: NDArray[np.int64]
    source: str | None = None
    out_of_order: int = 0
    impossible: int = 0


def generated(clients: int, seconds: float, seed: int = 1) -> Arrivals:
    """Each client loads pages at a Poisson rate of its own, and each page asks for a few names."""
    chance = np.random.default_rng(seed)
    rates = chance.lognormal(-math.log(MEDIAN_SECONDS_BETWEEN_PAGES), _ACTIVITY_SIGMA, clients)
    owners = np.repeat(np.arange(clients), chance.poisson(rates * seconds))
    names = chance.geometric(_LAST_NAME_CHANCE, len(owners))
    times = np.repeat(chance.uniform(0, seconds, len(owners)), names)
    times += chance.exponential(_MEAN_SECONDS_INTO_PAGE, len(times))
    return Arrivals(times, np.repeat(owners, names))


class Stamps:
    """Gathers the time and the client of each query that has both."""

    def __init__(self) -> None:
        self._times, self._clients, self._numbers = array("d"), array("q"), dict[str, int]()

    def add(self, entry: workload.Entry) -> bool:
        if entry.time is None or entry.client is None:
            return False
        self._times.append(entry.time)
        self._clients.append(self._numbers.setdefault(entry.client, len(self._numbers)))
        return True

    def arrivals(self, path: Path) -> tuple[Arrivals, NDArray[np.bool_]]:
        """Also gives which of the added queries they hold: those whose time is possible."""
        if not self._times:
            raise BenchError(f"{path}: this lacks the client and the time of each query")
        times = np.array(self._times)
        possible = np.abs(times - np.sort(times)[len(times) // 2]) <= _FARTHEST_SECONDS
        kept, clients = times[possible], np.array(self._clients)[possible]
        backwards = int((np.diff(kept) < 0).sum())
        return Arrivals(kept, clients, path.name, backwards, len(times) - len(kept)), possible


def captured(path: Path, reading: workload.ReadOptions | None = None) -> Arrivals:
    """Takes any source with clients and times, and prints what was read."""
    stamps, source = Stamps(), workload.Source(path, reading)
    lacking = sum(not stamps.add(entry) for entry in source)
    print(source.summary, file=sys.stderr)
    arrivals, _ = stamps.arrivals(path)
    if lacking:
        print(f"  Skipped queries without a client or a time: {lacking:,}", file=sys.stderr)
    if arrivals.times.min() == arrivals.times.max():
        raise BenchError(f"{path}: all its queries have the same time, so nothing can be reused")
    return arrivals


def replay(arrivals: Arrivals, timeouts: Sequence[float]) -> Trace:
    order = np.lexsort((arrivals.times, arrivals.clients))
    times, clients = arrivals.times[order] - arrivals.times.min(), arrivals.clients[order]
    idle = np.concatenate([[np.inf], np.where(np.diff(clients) == 0, np.diff(times), np.inf)])
    return Trace(
        source=arrivals.source,
        queries=len(times),
        clients=int(np.isinf(idle).sum()),
        seconds=float(times.max()),
        out_of_order=arrivals.out_of_order,
        impossible=arrivals.impossible,
        reuse=[_reuse(times, idle, timeout) for timeout in timeouts],
    )


def _reuse(times: NDArray[np.float64], idle: NDArray[np.float64], timeout: float) -> Reuse:
    """`idle` is the time since the same client's last query."""
    opens = idle > timeout
    opened = np.sort(times[opens])
    closed = np.sort(times[np.append(opens[1:], True)] + timeout)

    def open_at(moments: NDArray[np.floating]) -> NDArray[np.intp]:
        return np.searchsorted(opened, moments, "right") - np.searchsorted(closed, moments, "left")

    # A trace starts with no connection open, which is not the server's usual state.
    end = float(times.max())
    low, median, high = np.percentile(
        open_at(np.linspace(min(timeout, end / 2), end, _MOMENTS)), [25, 50, 75]
    )
    return Reuse(
        timeout=timeout,
        hit_percent=100 * float(1 - opens.mean()),
        quartiles=(float(low), float(median), float(high)),
        peak=int(open_at(opened).max()),
    )
