"""Medians over rounds, targets, and the findings in words."""

import math
from collections import Counter
from dataclasses import dataclass
from statistics import median
from typing import Literal

from adtls_analysis.metrics import describe, number, quantity
from adtls_analysis.model import Case, Result, Sample, Target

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
                others.append((target.versus_case, target.server, f"case {target.versus_case}"))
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
    sentences = []
    for case in result.cases:
        servers = result.servers_of(case.name)
        if not servers:
            continue
        # Many servers make long sentences, so the lesser metrics are left to the table.
        keys = case.headline[:1] if len(servers) > 2 else case.headline
        keys = [key for key in case.headline if key in keys or "." in key]
        words = [_in_words(result, case.name, servers, key) for key in keys]
        for server in servers:
            changes = level_changes(typical_sample(result, case, server))
            if len(changes) > 1:
                steps = ", ".join(f"to {level} at {time:.1f} s" for time, level in changes[1:])
                words.append(f"The level of {server} went from {changes[0][1]} {steps}.")
        sentences.append(f"{case.name}: " + " ".join(filter(None, words)))
    if outcomes := Counter(check.outcome for check in checks(result)):
        sentences.append("Targets: " + ", ".join(f"{n} {o}" for o, n in outcomes.items()) + ".")
    return sentences


def _in_words(result: Result, case: str, servers: list[str], key: str) -> str:
    figures = {name: found for name in servers if (found := figure(result, case, name, key))}
    if not figures:
        return ""
    metric = describe(key)
    base = figures.get(result.baseline)
    parts = []
    for name, own in figures.items():
        if own.generator_limited:
            remark = " (limited by the generator, not by the server)"
        elif base and own is not base and not base.generator_limited and metric.unit != "%":
            remark = f" ({number(ratio(own, base))} times {result.baseline}'s)"
        else:
            remark = ""
        parts.append(f"{quantity(own.text.removesuffix(' †'), metric.unit)} on {name}{remark}")
    label = metric.label.replace(": ", ", ")
    return f"{label[0].upper()}{label[1:]}: {', '.join(parts)}."


def caveats(result: Result) -> list[str]:
    found = list(result.notes)
    if result.status != "complete":
        found.append(f"The run is incomplete ({result.status}): these are the finished samples.")
    if result.lab == "stub-zones":
        found.append("No network namespace: misses went to stub zones, and followed no referrals.")
    for case in result.cases:
        for server in result.servers_of(case.name):
            samples = result.samples_of(case.name, server)
            if limited := [sample for sample in samples if sample.generator_limited]:
                found.append(
                    f"{case.name} on {server} was limited by the generator in {len(limited)} of "
                    f"{len(samples)} rounds: {limited[0].generator_limited[0]}."
                )
            if wrong := sum(stream.wrong for sample in samples for stream in sample.streams):
                found.append(f"{case.name} on {server}: {wrong:,} answers were wrong.")
            if odd := sum(stream.impossible for sample in samples for stream in sample.streams):
                found.append(
                    f"{case.name} on {server}: {odd:,} answers had an impossible latency. "
                    "They count as answered, and in no figure of latency."
                )
            if late := sum(sample.metrics.get("recovered_percent") == 0 for sample in samples):
                found.append(
                    f"{case.name} on {server} had not recovered by the end in {late} of "
                    f"{len(samples)} rounds, so its time to recover is a lower bound."
                )
            # A server that loses queries can look quick, so say it where no headline does.
            due = sum(stream.due for sample in samples for stream in sample.streams)
            lost = sum(stream.lost for sample in samples for stream in sample.streams)
            shown = any(key.endswith("answered_percent") for key in case.headline)
            if lost > due * _LOSS_WORTH_A_WORD and not shown:
                share = number(100 * lost / due)
                found.append(f"{case.name} on {server}: {share}% of the queries went unanswered.")
    return found
