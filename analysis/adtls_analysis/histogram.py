"""Latency histograms: sparse buckets of microseconds."""

from collections import Counter
from collections.abc import Iterable, Mapping

from pydantic import BaseModel

_SIGNIFICANT_BITS = 6  # a bucket is at most 3.2% or 1 µs wide


class Histogram(BaseModel):
    """Each bucket is (low_us, high_us, count), in rising order."""

    buckets: list[tuple[int, int, int]] = []

    @classmethod
    def of(cls, counts_by_microsecond: Mapping[int, int]) -> "Histogram":
        counts: Counter[tuple[int, int]] = Counter()
        for value, count in counts_by_microsecond.items():
            width = 1 << max(0, value.bit_length() - _SIGNIFICANT_BITS)
            low = value - value % width
            counts[low, low + width] += count
        return cls._from_counts(counts)

    @classmethod
    def merged(cls, parts: Iterable["Histogram"]) -> "Histogram":
        counts: Counter[tuple[int, int]] = Counter()
        for part in parts:
            for low, high, count in part.buckets:
                counts[low, high] += count
        return cls._from_counts(counts)

    @classmethod
    def _from_counts(cls, counts: Counter[tuple[int, int]]) -> "Histogram":
        return cls(buckets=[(low, high, count) for (low, high), count in sorted(counts.items())])

    @property
    def count(self) -> int:
        return sum(count for _, _, count in self.buckets)

    def percentile_ms(self, percent: float) -> float | None:
        rank = self.count * percent / 100
        for low, high, count in self.buckets:
            if count and rank <= count:
                return (low + (high - low) * rank / count) / 1000
            rank -= count
        return self.buckets[-1][1] / 1000 if self.count else None

    def mean_ms(self) -> float | None:
        total = sum((low + high) / 2 * count for low, high, count in self.buckets)
        return total / self.count / 1000 if self.count else None
