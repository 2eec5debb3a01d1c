"""A seeded mix of popular names, cache misses and names that do not exist."""

from __future__ import annotations

import itertools
import math
import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from adtls_bench.errors import BenchError
from adtls_bench.workload.normalise import Workload, write_queries
from adtls_bench.workload.query import Query

MOST_QUERIES = 100_000_000


@dataclass(frozen=True)
class ZipfMix:
    """The name of rank r is asked in proportion to 1 / r ** exponent.

    A miss or an NXDOMAIN is a name that occurs once, and under no other seed.
    """

    names: Sequence[str]  # the most popular first
    count: int
    seed: int = 1
    exponent: float = 1.0
    types: Mapping[str, float] = field(default_factory=lambda: {"A": 1.0})  # with their weights
    miss_share: float = 0.0
    miss_zones: Sequence[str] = ()  # each has a wildcard, so that any name in it exists
    nxdomain_share: float = 0.0
    nxdomain_zones: Sequence[str] = ()  # these have none

    def __post_init__(self) -> None:
        unique_share = self.miss_share + self.nxdomain_share
        weights = self.types.values()
        rules = {
            f"count must be from 1 to {MOST_QUERIES:,}": 1 <= self.count <= MOST_QUERIES,
            "exponent must be from 0 to 10": 0 <= self.exponent <= 10,
            "miss_share and nxdomain_share must be at least 0, and together at most 1": (
                self.miss_share >= 0 and self.nxdomain_share >= 0 and unique_share <= 1 + 1e-9
            ),
            "names is empty": self.names or unique_share >= 1,
            "miss_share needs miss_zones": self.miss_zones or not self.miss_share,
            "nxdomain_share needs nxdomain_zones": self.nxdomain_zones or not self.nxdomain_share,
            "the weights of types must be at least 0, and one above it": (
                all(weight >= 0 for weight in weights) and 0 < sum(weights) < math.inf
            ),
        }
        for message, holds in rules.items():
            if not holds:
                raise BenchError(f"Zipf mix: {message}")

    def __iter__(self) -> Iterator[Query]:
        chance = random.Random(self.seed)
        ranks = range(1, len(self.names) + 1)
        popularity = list(itertools.accumulate(rank**-self.exponent for rank in ranks))
        types, type_weights = list(self.types), list(itertools.accumulate(self.types.values()))
        for index in range(self.count):
            draw = chance.random()
            if draw < self.miss_share:
                name = _under(f"m{self.seed:x}-{index:x}", chance.choice(self.miss_zones))
            elif draw < self.miss_share + self.nxdomain_share:
                # The random start spreads these over the gaps between the zone's names.
                start = "".join(chance.choices("abcdefghijklmnopqrstuvwxyz", k=6))
                label = f"{start}-{self.seed:x}-{index:x}"
                name = _under(label, chance.choice(self.nxdomain_zones))
            else:
                name = chance.choices(self.names, cum_weights=popularity)[0]
            yield Query(name, chance.choices(types, cum_weights=type_weights)[0])


def _under(label: str, zone: str) -> str:
    return label if zone == "." else f"{label}.{zone}"


def write_zipf_mix(mix: ZipfMix, destination: Path) -> Workload:
    return write_queries(mix, destination)
