"""The clients of a capture or a log, as they were or multiplied."""

from array import array
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from adtls_bench import traces
from adtls_bench.replay.timeline import Timeline, packed
from adtls_bench.workload import Entry
from adtls_bench.workload.normalise import plain_line

_SHORTEST_PERIOD = 0.1


class Recording:
    """Takes a file's entries while it is read."""

    def __init__(self) -> None:
        self.stamps = traces.Stamps()
        self.questions, self.flags = array("q"), array("B")
        self.numbers: dict[str, int] = {}  # of the distinct questions

    def add(self, entry: Entry) -> None:
        if self.stamps.add(entry):
            line = plain_line(entry.query)
            self.questions.append(self.numbers.setdefault(line, len(self.numbers)))
            self.flags.append(packed(entry.flags))


class Captured:
    """The file is a loop. Each further copy of its clients enters that at a random point."""

    def __init__(self, recording: Recording, path: Path, queries: int) -> None:
        arrivals, possible = recording.stamps.arrivals(path)
        order = np.argsort(arrivals.times, kind="stable")
        times = arrivals.times[order] - arrivals.times.min()
        is_coarse = bool((arrivals.times % 1 == 0).all())
        self._times = _spread_over_their_seconds(times) if is_coarse else times
        span = float(self._times[-1])
        with_gap = span * len(times) / (len(times) - 1) if span else 1
        self.period = max(float(times[-1]) + 1 if is_coarse else with_gap, _SHORTEST_PERIOD)
        # In a random order, so that the first few are a fair sample.
        distinct, positions = np.unique(arrivals.clients[order], return_inverse=True)
        self._clients = np.random.default_rng(0).permutation(len(distinct))[positions]
        self._questions = np.array(recording.questions)[possible][order]
        self._flags = np.array(recording.flags, dtype=np.int64)[possible][order]
        self._lines = list(recording.numbers)
        self.size = len(distinct)
        self.rate_per_client = len(times) / self.period / self.size
        self.greeting = self._lines[int(np.bincount(self._questions).argmax())]
        self.notes = ["Its times are whole seconds, so each second's queries were spread over it."]
        self.notes *= is_coarse
        if left_out := queries - len(times):
            self.notes.append(f"Not replayed, for want of a client or a sound time: {left_out:,}.")

    def timeline(self, count: int, begin: float, end: float, seed: int) -> Timeline:
        offsets = np.random.default_rng(seed).uniform(0, self.period, -(-count // self.size))
        offsets[0] = 0
        first, last = self._position(offsets + begin), self._position(offsets + end)
        lengths = last - first
        copies = np.repeat(np.arange(len(offsets)), lengths)
        positions = np.arange(len(copies)) + np.repeat(last - np.cumsum(lengths), lengths)
        loops, entries = np.divmod(positions, len(self._times))
        clients = copies * self.size + self._clients[entries]
        times = self._times[entries] + loops * self.period - offsets[copies]
        kept = clients < count
        entries = entries[kept]
        return Timeline(
            times[kept], clients[kept], self._questions[entries], self._flags[entries], self._lines
        )

    def _position(self, moments: NDArray[np.float64]) -> NDArray[np.int64]:
        """Of the first query from each moment on, counted through all loops."""
        loops, within = np.divmod(moments, self.period)
        before = loops.astype(np.int64) * len(self._times)
        return before + np.searchsorted(self._times, within).astype(np.int64)


def _spread_over_their_seconds(times: NDArray[np.float64]) -> NDArray[np.float64]:
    """Evenly and in the file's order, or all of a second's queries would come at once."""
    first, last = np.searchsorted(times, times), np.searchsorted(times, times, "right")
    spread: NDArray[np.float64] = times + (np.arange(len(times)) - first) / (last - first)
    return spread
