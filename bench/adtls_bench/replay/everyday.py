"""Made-up clients that are mostly idle, and now and then load a page."""

import dataclasses
import itertools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from adtls_bench import traces
from adtls_bench.replay.timeline import Timeline
from adtls_bench.workload import ZipfMix

PAIR = ("A", "AAAA")
_LONGEST_PAGE_SECONDS = 5  # so that pages from before the beginning reach into it


@dataclass(frozen=True)
class Everyday:
    lines_for: Callable[[int, int], Iterable[str]]  # from the number of lookups and a seed
    greeting: str
    size: int = 10_000
    rate_per_client: float = len(PAIR) * traces.GENERATED_NAMES_PER_S

    @classmethod
    def of_mix(cls, mix: ZipfMix) -> "Everyday":
        """Each seed has misses of its own."""

        def lines_for(lookups: int, seed: int) -> Iterator[str]:
            own = dataclasses.replace(mix, count=max(lookups, 1), seed=mix.seed << 32 | seed)
            return (f"{query.name} {rdtype}\n" for query in own for rdtype in PAIR)

        return cls(lines_for, f"{mix.names[0]} A\n")

    @classmethod
    def of_file(cls, plain: Path) -> "Everyday":
        """Its queries keep their order and their types."""

        def lines_for(lookups: int, _: int) -> Iterator[str]:
            with plain.open() as file:
                yield from itertools.islice(itertools.cycle(file), len(PAIR) * lookups)

        return cls(lines_for, next(lines_for(1, 0)))

    def timeline(self, count: int, begin: float, end: float, seed: int) -> Timeline:
        origin = begin - _LONGEST_PAGE_SECONDS
        lookups = traces.generated(count, end - origin, seed)
        order = np.argsort(lookups.times)
        order = order[slice(*np.searchsorted(lookups.times[order] + origin, [begin, end]))]
        both = np.repeat(order, len(PAIR))
        lines = list(self.lines_for(len(order), seed))
        questions = np.arange(len(both), dtype=np.int64)
        times, clients = lookups.times[both] + origin, lookups.clients[both]
        return Timeline(times, clients, questions, np.zeros_like(questions), lines)
