"""Medians over rounds, targets, and warnings."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import median
from typing import Literal

from adtls_analysis.metrics import describe, number, quantity
from adtls_analysis.model import Case, Result, Sample, Target
from adtls_analysis.pages import warnings

_LOSS_WORTH_A_WORD = 0.01


@dataclass(frozen=True)
class Figure:
    """One metric of one server in one case, by round."""

    key: str
    rounds: dict[int, float]
    generator_limited: bool

    @property
    def median(self) -> float:
        return median(self.rounds.values())

    @property
    def text(self) -> str:
        if not self.generator_limited:
            return number(self.median)
        at_least = "≥ " if describe(self.key).unit.endswith("/s") else ""
        return f"{at_least}{number(self.median)} †"

    @property
    def spread(self) -> str:
        low, high = number(min(self.rounds.values())), number(max(self.rounds.values()))
        return f"{low} to {high}" if low != high else ""


@dataclass(frozen=True)
class Check:
    case: str
    claim: str
    measured: str
    outcome: Literal["met", "missed", "not shown"]


def figure(result: Result, case: str, server: str, key: str) -> Figure | None:
    """Leaves out the rounds that the generator limited, unless those are most of them."""
    samples = [sample for sample in result.samples_of(case, server) if key in sample.metrics]
    if not samples:
        return None
    sound = [s for s in samples if not (s.generator_limited and describe(key).needs_full_load)]
    limited = len(sound) <= len(samples) / 2
    return Figure(key, {s.round: s.metrics[key] for s in (samples if limited else sound)}, limited)


def metric_keys(result: Result, case: Case) -> list[str]:
    """All that were measured, the headline first."""
    found = [key for sample in result.samples if sample.case == case.name for key in sample.metrics]
    return list(dict.fromkeys([key for key in case.headline if key in found] + found))


def ratio(of: Figure, to: Figure) -> float:
    """The median of each round's ratio, since neighbours in time share the machine's mood."""
    pairs = [(value, to.rounds[index]) for index, value in of.rounds.items() if index in to.rounds]
    return median(
        top / bottom if bottom else math.inf if top else 1.0
        for top, bottom in pairs or [(of.median, to.median)]
    )


def wrong_answers(result: Result, case: str, server: str) -> int:
    return sum(x.all_wrong for sample in result.samples_of(case, server) for x in sample.streams)


def typical_sample(result: Result, case: Case, server: str) -> Sample:
    """The round in the middle, by the case's first metric."""
    samples = result.samples_of(case.name, server)
    key = case.headline[0] if case.headline else ""
    return sorted(samples, key=lambda sample: sample.metrics.get(key, 0))[len(samples) // 2]


def level_changes(sample: Sample) -> list[tuple[float, str]]:
    changes: list[tuple[float, str]] = []
    for reading in sample.readings:
        if reading.level and (not changes or changes[-1][1] != reading.level):
            changes.append((max(reading.time, 0), reading.level))
    return changes


def negotiated(result: Result, case: str, server: str) -> str:
    seen: dict[str, Counter[str]] = {}
    for sample in result.samples_of(case, server):
        for stream in sample.streams:
            for aspect, counts in stream.tls.items():
                seen.setdefault(aspect, Counter()).update(counts)
    return ", ".join(" or ".join(name for name, _ in c.most_common()) for c in seen.values() if c)


def checks(result: Result) -> list[Check]:
    """Each target whose servers and cases were run."""
    found = []
    for case in result.cases:
        for target in case.targets:
            others = [(case.name, server, server) for server in target.versus]
            if target.versus_case:
                rival, label = target.versus_server, f"case {target.versus_case}"
                label = f"{rival} in {label}" if rival else label
                others.append((target.versus_case, rival or target.server, label))
            if not result.samples_of(case.name, target.server):
                continue
            if not others:
                found.append(_check(result, case.name, target, None))
            ran = [other for other in others if result.samples_of(*other[:2])]
            found += [_check(result, case.name, target, other) for other in ran]
    return found


def _check(result: Result, case: str, target: Target, other: tuple[str, str, str] | None) -> Check:
    metric = describe(target.metric)
    limits = (("at least", target.at_least), ("at most", target.at_most))
    bounds = " and ".join(f"{words} {limit:g}" for words, limit in limits if limit is not None)
    bounds = f"{bounds} times that of {other[2]}" if other else quantity(bounds, metric.unit)
    claim = f"{target.server}, {metric.label}: {bounds}"
    own = figure(result, case, target.server, target.metric)
    theirs = figure(result, other[0], other[1], target.metric) if other else own
    if own is None or theirs is None:
        return Check(case, claim, "no figure", "not shown")
    value = ratio(own, theirs) if other else own.median
    measured = f"{number(value)} ({own.text} against {theirs.text})" if other else own.text
    if own.generator_limited or theirs.generator_limited:
        return Check(case, claim, measured, "not shown")
    too_low = target.at_least is not None and value < target.at_least
    too_high = target.at_most is not None and value > target.at_most
    return Check(case, claim, measured, "missed" if too_low or too_high else "met")


def findings(result: Result) -> list[str]:
    from adtls_analysis.pages import findings  # which builds on this module

    return findings.of(result)


def caveats(result: Result) -> list[str]:
    found = warnings.merged_notes(result)
    if result.status != "complete":
        found.append(f"The run is incomplete ({result.status}): these are the finished samples.")
    if result.lab == "stub-zones":
        found.append("No network namespace: misses went to stub zones, and followed no referrals.")
    places: dict[str, dict[str, str]] = {}
    for case in result.cases:
        for server in result.servers_of(case.name):
            for warning, detail in _troubles(case, result.samples_of(case.name, server)):
                places.setdefault(warning, {})[f"{case.name} on {server}"] = detail
    return found + [warnings.in_places(*entry) for entry in places.items()]


def _troubles(case: Case, samples: list[Sample]) -> Iterator[tuple[str, str]]:
    """Each as a warning that other samples may share, and what is special to these."""
    streams = [stream for sample in samples for stream in sample.streams]
    if limited := [sample for sample in samples if sample.generator_limited]:
        rounds = f"{len(limited)} of {len(samples)} rounds; " if len(samples) > 1 else ""
        yield (
            "The load was limited by the generator, so a figure with † is not the server's limit",
            rounds + limited[0].generator_limited[0],
        )
    if wrong := sum(stream.all_wrong for stream in streams):
        yield "Some answers were wrong, so the speed of that server means nothing", f"{wrong:,}"
    if odd := sum(stream.impossible for stream in streams):
        yield "Answers with an impossible latency count as answered, and in no latency", f"{odd:,}"
    if late := sum(sample.metrics.get("recovered_percent") == 0 for sample in samples):
        yield (
            "The server had not recovered by the end, so its time to recover is a lower bound",
            f"{late} of {len(samples)} rounds",
        )
    # A server that loses queries can look quick, so say it where no headline does.
    due, lost = sum(stream.due for stream in streams), sum(stream.lost for stream in streams)
    shown = any(key.endswith("answered_percent") for key in case.headline)
    if lost > due * _LOSS_WORTH_A_WORD and not shown:
        yield "Queries went unanswered, and are in no latency", f"{number(100 * lost / due)}%"
