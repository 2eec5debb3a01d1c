"""Judges an answer by its rcode alone, which is all that dnsperf and resperf tell."""

import functools
import itertools
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Literal

from adtls_bench.answers import key

GOOD = ("NOERROR", "NXDOMAIN")
_REMEMBERED = 1 << 17

Outcome = Literal["answered", "wrong", "failed"]
Expected = Callable[[str], str]  # from a line of the query file to its rcode, or to key.ANYTHING


def unknown(_: str) -> str:
    return key.ANYTHING


@functools.lru_cache(maxsize=1)
def expected_by(answers: Path | None) -> Expected:
    if answers is None:
        return unknown
    right = key.Key(answers)

    @functools.lru_cache(maxsize=_REMEMBERED)
    def expected(question: str) -> str:
        words = question.split()  # more than two where dnsperf's threads wrote into one line
        return right.rcode(*words) if len(words) == 2 else key.ANYTHING

    return expected


def outcome(rcode: str, expected: str) -> Outcome:
    if rcode == expected:
        return "answered"
    if rcode not in GOOD:
        return "failed"
    return "answered" if expected == key.ANYTHING else "wrong"


def in_order(queries: Path, expected: Expected) -> Iterator[str]:
    """The right rcodes for a tool that plays the file again and again."""
    with queries.open() as lines:
        yield from itertools.cycle(map(expected, lines))


def surely_wrong(got: Mapping[str, int], right: Iterable[str]) -> int:
    """The fewest wrong answers that explain these totals, whichever queries were lost."""
    counts = Counter(right)
    excess = sum(max(got.get(rcode, 0) - counts[rcode], 0) for rcode in GOOD)
    return max(excess - counts[key.ANYTHING], 0)
