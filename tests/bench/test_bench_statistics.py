"""Histograms, intervals and verdicts, on figures whose truth is known."""

import math
import random
from collections import Counter

import pytest
from bench_support import made_result, made_sample
from hypothesis import given, settings
from hypothesis import strategies as st

from adtls_analysis import compare, metrics, stats, summary
from adtls_analysis.errors import AnalysisError
from adtls_analysis.histogram import Histogram
from adtls_analysis.model import Interval, Sample, Stream, Target

seeded = settings(derandomize=True, deadline=None, max_examples=60, database=None)
STEADY = [20.0, 20.4, 19.8, 20.2, 20.1, 19.9]


def distinct_costs(count):
    whole = st.lists(st.integers(1, 10**6), min_size=count, max_size=count, unique=True)
    return whole.map(lambda values: [value + math.sqrt(value) for value in values])


@seeded
@given(st.lists(st.integers(0, 10**8), min_size=1), st.integers(1, 100))
def test_a_percentile_is_within_a_bucket_of_the_exact_one(values, percent):
    histogram = Histogram.of(Counter(values))
    exact = sorted(values)[math.ceil(len(values) * percent / 100) - 1]
    assert histogram.count == len(values)
    assert abs(histogram.percentile_ms(percent) * 1000 - exact) <= max(1.001, exact / 31)


@seeded
@given(st.lists(st.integers(0, 10**7)), st.lists(st.integers(0, 10**7)))
def test_merging_histograms_equals_counting_together(first, second):
    parts = [Histogram.of(Counter(first)), Histogram.of(Counter(second))]
    assert Histogram.merged(parts) == Histogram.of(Counter(first + second))


@seeded
@given(st.integers(6, 12).flatmap(lambda count: distinct_costs(2 * count)), st.booleans())
def test_the_interval_leaves_out_1_exactly_when_the_test_is_significant(values, paired):
    half = len(values) // 2
    ratio = (stats.paired if paired else stats.unpaired)(values[:half], values[half:])
    low, high = ratio.interval
    assert low <= ratio.estimate <= high
    assert (not low <= 1 <= high) == (ratio.p_value <= stats.ALPHA)


def regressions_in_simulation(slowdown, trials):
    """A machine whose speed drifts by up to 2x, with 10% of noise in each sample."""
    rng, found = random.Random(1), 0
    for _ in range(trials):
        speeds = [rng.uniform(20, 40) for _ in range(20)]
        result = made_result(
            {
                side: [speed * factor * rng.lognormvariate(0, 0.1) for speed in speeds]
                for side, factor in (("before", 1), ("after", slowdown))
            }
        )
        found += bool(compare.interleaved(result, "before", "after", 5).regressions)
    return found


def test_paired_rounds_see_through_a_drifting_machine():
    assert regressions_in_simulation(1.0, 60) <= 3
    assert regressions_in_simulation(1.2, 30) >= 27


def cost_change(before, after, threshold=5):
    comparison = compare.stored(made_result({"a": before}), made_result({"a": after}), threshold)
    return comparison.changes[0].verdict, len(comparison.regressions)


def test_verdicts_follow_the_direction_and_the_threshold():
    assert cost_change(STEADY, [cost * 1.2 for cost in STEADY]) == ("worse", 1)
    assert cost_change(STEADY, [cost * 1.2 for cost in STEADY], threshold=30) == ("worse", 0)
    assert cost_change(STEADY, [cost * 0.8 for cost in STEADY]) == ("better", 0)
    assert cost_change(STEADY, STEADY) == ("no difference shown", 0)
    assert cost_change([20, 21], [40, 41]) == ("no difference shown (too few rounds)", 0)


def test_a_server_that_stops_answering_is_a_regression_however_cheap():
    after = made_result({"a": STEADY})
    for sample in after.samples:
        sample.streams[0].timeouts = 500 + sample.round
        sample.metrics = metrics.derive(sample)
    comparison = compare.stored(made_result({"a": STEADY}), after, 5)
    assert [change.after.key for change in comparison.regressions] == ["answered_percent"]


def test_the_generators_limit_is_never_taken_for_the_servers():
    target = Target(metric="answers_per_s", at_least=1)
    limited = made_result({"ours": STEADY}, targets=[target])
    limited.samples = [made_sample("ours", i, 20, limited=True, answered=100 + i) for i in range(6)]
    comparison = compare.stored(made_result({"ours": STEADY}), limited, 5)
    verdicts = {change.after.key: change.verdict for change in comparison.changes}
    assert verdicts["answers_per_s"] == "limited by the generator"
    assert verdicts["cpu_us_per_answer"] == "no difference shown"
    assert not comparison.regressions
    assert summary.figure(limited, "dot", "ours", "answers_per_s").text.startswith("≥")
    assert summary.checks(limited)[0].outcome == "not shown"
    assert "limited by the generator" in summary.findings(limited)[0]


def test_unlike_results_are_not_compared_in_silence():
    before, after = made_result({"a": STEADY}), made_result({"a": STEADY})
    assert compare.stored(before, after, 5).warnings == []
    after.machine["processor"] = "another"
    after.cases[0].settings["seconds"] = 9
    warnings = "\n".join(compare.stored(before, after, 5).warnings)
    assert "machines differ in processor" in warnings
    assert "scenarios differ in case dot: seconds" in warnings
    with pytest.raises(AnalysisError, match="no case and server in common"):
        compare.stored(before, made_result({"a": STEADY}, case="other"), 5)


def test_a_target_is_judged_on_the_ratio_of_each_round():
    targets = [
        Target(metric="cpu_us_per_answer", versus=["stock", "absent"], at_most=0.5),
        Target(metric="cpu_us_per_answer", versus=["stock"], at_most=0.3),
        Target(metric="cpu_us_per_answer", at_least=10),
    ]
    result = made_result({"ours": [4, 8, 12], "stock": [10, 20, 30]}, targets=targets)
    assert [check.outcome for check in summary.checks(result)] == ["met", "missed", "missed"]


@pytest.mark.parametrize(
    ("troubled", "seconds", "recovered"),
    [((), 0, 100), ((2, 3, 4, 5), 2, 100), ((4, 8), 1, 100), (range(2, 10), 6, 0)],
)
def test_recovery_counts_from_the_surges_end_to_a_normal_second(troubled, seconds, recovered):
    series = [
        Interval(start=start, seconds=1, answered=90, timeouts=10 * (start in troubled), p50_ms=1)
        for start in range(10)
    ]
    streams = [
        Stream(name="staying", transport="dot", seconds=10, answered=900, series=series),
        Stream(name="surge", transport="dot", seconds=2, stop=4),
    ]
    found = metrics.derive(Sample(case="c", server="s", round=1, seconds=10, streams=streams))
    assert (found["recovery_s"], found["recovered_percent"]) == (seconds, recovered)


def test_a_share_just_under_100_is_not_rounded_up():
    assert [metrics.number(v) for v in (99.996, 100, 0.01234, 12345.6)] == [
        "99.99",
        "100",
        "0.0123",
        "12,346",
    ]
