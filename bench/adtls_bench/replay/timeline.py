"""Who asks what and when, and the two files in which the generator takes that."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from adtls_bench.workload import Flags

MOST_QUERIES = 20_000_000  # in one sample
_SHARE_WITH_TICKET = 0.8  # of the clients that connect for the first time after a warm-up; assumed
_FLAG_WORDS = [" do" * (n & 1) + " cd" * (n >> 1 & 1) + " noedns" * (n >> 2) for n in range(8)]


def packed(flags: Flags) -> int:
    return bool(flags.dnssec_ok) | bool(flags.checking_disabled) << 1 | (flags.edns is False) << 2


@dataclass(frozen=True)
class Timeline:
    """One element for each query, in any order."""

    times: NDArray[np.float64]  # from the start of the window
    clients: NDArray[np.int64]
    questions: NDArray[np.int64]  # as positions in `lines`
    flags: NDArray[np.int64]
    lines: Sequence[str]  # of a plain query file


class Crowd(Protocol):
    """Any number of clients of one kind."""

    @property
    def size(self) -> int:
        """How many there are, unless the scenario says."""

    @property
    def rate_per_client(self) -> float: ...

    @property
    def greeting(self) -> str:
        """A question that is in the cache anyway."""

    def timeline(self, count: int, begin: float, end: float, seed: int) -> Timeline: ...


@dataclass(frozen=True)
class Stretch:
    warmup: float
    seconds: float
    idle_timeout: float
    resume: bool


def write(crowd: Crowd, count: int, stretch: Stretch, seed: int, queries: Path) -> Path:
    """Gives the timing file. With a warm-up, the clients begin in their usual state."""
    begin = -stretch.warmup
    remembered = begin - stretch.idle_timeout if stretch.warmup else begin
    timeline = crowd.timeline(count, remembered, stretch.seconds, seed)
    order = np.argsort(timeline.times, kind="stable")
    past, played = np.split(order, [int(np.searchsorted(timeline.times[order], begin))])
    # A client's last query before the warm-up decides how long its connection stays open.
    history = dict(zip(timeline.clients[past].tolist(), timeline.times[past].tolist(), strict=True))
    if stretch.warmup and stretch.resume:
        coming = np.unique(timeline.clients[played])
        known = coming[np.random.default_rng(seed).random(len(coming)) < _SHARE_WITH_TICKET]
        history = dict.fromkeys(known.tolist(), remembered - 1) | history
    timing = queries.with_suffix(".timing")
    with timing.open("w") as file:
        earlier = sorted((time, client) for client, time in history.items())
        file.writelines(f"{time:.9f} {client}\n" for time, client in earlier)
        columns = (timeline.times[played], timeline.clients[played], timeline.flags[played])
        rows = zip(*columns, strict=True)
        file.writelines(f"{time:.9f} {who}{_FLAG_WORDS[flags]}\n" for time, who, flags in rows)
        if not history and not len(played):  # the generator takes no empty file
            file.write(f"{stretch.seconds + 1} 0\n")
    with queries.open("w") as file:
        file.write(crowd.greeting * (len(history) or not len(played)))
        file.writelines(timeline.lines[question] for question in timeline.questions[played])
    return timing
