"""Turns rows with counts into single queries."""

from __future__ import annotations

import heapq
from collections.abc import Iterable, Iterator

from adtls_bench.workload.entry import Entry
from adtls_bench.workload.summary import Reading

MOST_COUNTED_QUERIES = 5_000_000
_GOLDEN_RATIO = 0.6180339887498949  # its multiples spread evenly between 0 and 1


def _scaled(counts: list[int], reading: Reading) -> list[int]:
    total = sum(counts)
    if total <= MOST_COUNTED_QUERIES:
        return counts
    reading.note(
        f"The counts add up to {total:,}. They are scaled to about {MOST_COUNTED_QUERIES:,}, "
        "and each row keeps at least one query."
    )
    return [max(1, count * MOST_COUNTED_QUERIES // total) for count in counts]


def spread(rows: Iterable[tuple[Entry, int]], reading: Reading) -> Iterator[Entry]:
    """Spaces each row's queries evenly, so that a short run sees the same mix as a long one."""
    entries, counts = [], []
    for entry, count in rows:
        entries.append(entry)
        counts.append(count)
    counts = _scaled(counts, reading)
    due = [(row * _GOLDEN_RATIO % 1 / count, row, count) for row, count in enumerate(counts)]
    heapq.heapify(due)
    while due:
        place, row, left = due[0]
        yield entries[row]
        if left > 1:
            heapq.heapreplace(due, (place + 1 / counts[row], row, left - 1))
        else:
            heapq.heappop(due)
