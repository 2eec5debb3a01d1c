"""The ratio of two sets of rounds, with an interval and a rank test that agree with each other."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import stats

ALPHA = 0.05
_ALMOST_ZERO = 1e-9  # stands in for zero, which has no logarithm
_MOST_ROUNDS_FOR_EXACT = 50


@dataclass(frozen=True)
class Ratio:
    """After over before. There is no interval where too few rounds were run to show anything."""

    estimate: float
    interval: tuple[float, float] | None
    p_value: float
    least_p_value: float  # what this many rounds give when every one of them agrees


def paired(before: Sequence[float], after: Sequence[float]) -> Ratio:
    """Wilcoxon's signed-rank test on each round's ratio, which cancels a drifting machine."""
    shifts = _logs(after) - _logs(before)
    count = len(shifts)
    first, second = np.triu_indices(count)
    moved = shifts[shifts != 0]
    method = "exact" if len(moved) <= _MOST_ROUNDS_FOR_EXACT else "asymptotic"
    p_value = stats.wilcoxon(moved, method=method).pvalue if len(moved) else 1.0
    null: NDArray[np.float64] = np.ones(1)
    for rank in range(1, count + 1):
        null = (np.pad(null, (0, rank)) + np.pad(null, (rank, 0))) / 2
    return _hodges_lehmann((shifts[first] + shifts[second]) / 2, null, p_value)


def unpaired(before: Sequence[float], after: Sequence[float]) -> Ratio:
    """The Mann-Whitney test, for rounds that were run at different times."""
    shifts = np.subtract.outer(_logs(after), _logs(before)).ravel()
    tied = len({*before, *after}) < len(before) + len(after)
    exact = not tied and max(len(before), len(after)) <= _MOST_ROUNDS_FOR_EXACT
    p_value = stats.mannwhitneyu(after, before, method="exact" if exact else "asymptotic").pvalue
    return _hodges_lehmann(shifts, _rank_sum_null(len(before), len(after)), p_value)


def _logs(values: Sequence[float]) -> NDArray[np.float64]:
    return np.array([math.log(max(value, _ALMOST_ZERO)) for value in values])


def _rank_sum_null(first: int, second: int) -> NDArray[np.float64]:
    """The distribution of U: the coefficients of the Gaussian binomial, in whole numbers."""
    ways = [1] + [0] * (first * second)
    for step in range(1, first + 1):
        for total in range(len(ways) - 1, second + step - 1, -1):
            ways[total] -= ways[total - second - step]
        for total in range(step, len(ways)):
            ways[total] += ways[total - step]
    orders = math.comb(first + second, first)
    return np.array([count / orders for count in ways])


def _hodges_lehmann(shifts: NDArray[np.float64], null: NDArray[np.float64], p: float) -> Ratio:
    ordered = np.sort(shifts)
    cut = int(np.searchsorted(np.cumsum(null), ALPHA / 2, side="right"))
    interval = (math.exp(ordered[cut - 1]), math.exp(ordered[-cut])) if cut else None
    p_value = 1.0 if math.isnan(p) else float(p)
    return Ratio(math.exp(np.median(ordered)), interval, p_value, min(1.0, 2 * float(null[0])))
