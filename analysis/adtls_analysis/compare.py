"""The verdict on two results, or on two servers that took turns in one run."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from adtls_analysis import stats, summary, tables
from adtls_analysis.errors import AnalysisError
from adtls_analysis.metrics import describe, number, title
from adtls_analysis.model import Case, Result
from adtls_analysis.pages import traffic

Verdict = Literal[
    "better",
    "worse",
    "no difference shown",
    "no difference shown (too few rounds)",
    "limited by the generator",
    "void: wrong answers",
]
_MOST_ROWS_PRINTED = 12
_HUGE_RATIO = 1e4  # only a zero before gives more


@dataclass(frozen=True)
class Change:
    case: str
    server: str
    before: summary.Figure
    after: summary.Figure
    ratio: stats.Ratio
    headline: bool
    title: str = ""
    wrong_answers: int = 0  # that the server gave after, in this case

    @property
    def is_wrongness(self) -> bool:
        """Needs no statistics: one wrong answer is enough."""
        return self.after.key.rpartition(".")[2] == "wrong" and any(self.after.rounds.values())

    @property
    def loss(self) -> float:
        """By what share the metric got worse; negative where it got better."""
        rise = self.ratio.estimate - 1
        return rise if describe(self.after.key).better == "lower" else -rise

    @property
    def verdict(self) -> Verdict:
        if self.is_wrongness:
            return "worse"
        if self.before.generator_limited or self.after.generator_limited:
            return "limited by the generator"
        if self.ratio.interval is None:
            return "no difference shown (too few rounds)"
        if self.ratio.p_value > stats.ALPHA or self.loss == 0:
            return "no difference shown"
        if self.loss > 0:
            return "worse"
        return "void: wrong answers" if self.wrong_answers else "better"


@dataclass(frozen=True)
class Comparison:
    changes: list[Change]
    warnings: list[str]
    threshold_percent: float
    inputs: Sequence[str] = ()  # what was read, in sentences

    @property
    def regressions(self) -> list[Change]:
        """Headline metrics share the 5% risk, so that more cases bring no more false alarms.

        Where the rounds are too few to reach that share, all of them agreeing is enough.
        """
        gates = [change for change in self.changes if change.headline]
        return [change for change in self.changes if change.is_wrongness] + [
            change
            for change in gates
            if change.verdict == "worse"
            and not change.is_wrongness
            and change.loss * 100 > self.threshold_percent
            and change.ratio.p_value
            <= max(stats.ALPHA / len(gates), change.ratio.least_p_value * 1.001)
        ]


def stored(before: Result, after: Result, threshold_percent: float) -> Comparison:
    changes, warnings = [], _differences(before, after)
    for case in after.cases:
        old, new = before.servers_of(case.name), after.servers_of(case.name)
        pairs = [(name, name) for name in new if name in old]
        if not pairs and len(old) == len(new) == 1:
            pairs = [(old[0], new[0])]
            warnings.append(f"{case.name}: compares different servers, {old[0]} and {new[0]}")
        for first, second in pairs:
            changes += _changes(case, (before, first), (after, second), interleaved=False)
            warnings += _silence(case, (before, first), (after, second))
    if not changes:
        raise AnalysisError(
            f"the results of {before.scenario} and {after.scenario} have no case and server "
            "in common"
        )
    return Comparison(changes, warnings, threshold_percent, traffic.what_was_read(after))


def interleaved(result: Result, before: str, after: str, threshold_percent: float) -> Comparison:
    sides = (result, before), (result, after)
    changes = [c for case in result.cases for c in _changes(case, *sides, interleaved=True)]
    if not changes:
        raise AnalysisError("no round was finished by both builds")
    silences = [warning for case in result.cases for warning in _silence(case, *sides)]
    warnings = summary.caveats(result) + silences
    return Comparison(changes, warnings, threshold_percent, traffic.what_was_read(result))


def _changes(
    case: Case, before: tuple[Result, str], after: tuple[Result, str], *, interleaved: bool
) -> list[Change]:
    changes = []
    wrong = summary.wrong_answers(after[0], case.name, after[1])
    for key in summary.metric_keys(after[0], case):
        old = summary.figure(before[0], case.name, before[1], key)
        new = summary.figure(after[0], case.name, after[1], key)
        if old is None or new is None or describe(key).better is None:
            continue
        if not any([*old.rounds.values(), *new.rounds.values()]):
            continue
        if not interleaved:
            ratio = stats.unpaired(list(old.rounds.values()), list(new.rounds.values()))
        elif shared := sorted(old.rounds.keys() & new.rounds.keys()):
            ratio = stats.paired([old.rounds[i] for i in shared], [new.rounds[i] for i in shared])
        else:
            continue
        # A server that answers less can look cheaper and quicker, so that always counts.
        headline = key in case.headline or key == "answered_percent"
        changes.append(
            Change(case.name, after[1], old, new, ratio, headline, title(case, key), wrong)
        )
    return changes


def _silence(case: Case, before: tuple[Result, str], after: tuple[Result, str]) -> list[str]:
    return [
        f"{case.name}: {key} was measured before, and not after"
        for key in case.headline
        if summary.figure(before[0], case.name, before[1], key)
        and not summary.figure(after[0], case.name, after[1], key)
    ]


def _differences(before: Result, after: Result) -> list[str]:
    found = []
    for what, old, new in (
        ("machines", before.machine, after.machine),
        ("tools", before.tools, after.tools),
        ("labs", {"lab": before.lab}, {"lab": after.lab}),
        ("scenarios", {"name": before.scenario}, {"name": after.scenario}),
    ):
        found += [
            f"the {what} differ in {key}: {old[key]} before, {new[key]} after"
            for key in old
            if key in new and old[key] != new[key]
        ]
    old_cases = {case.name: case.settings for case in before.cases}
    new_cases = {case.name: case.settings for case in after.cases}
    for name in old_cases | new_cases:
        if name not in old_cases or name not in new_cases:
            found.append(f"the scenarios differ: only one has the case {name}")
        elif old_cases[name] != new_cases[name]:
            keys = old_cases[name] | new_cases[name]
            changed = [key for key in keys if old_cases[name].get(key) != new_cases[name].get(key)]
            found.append(f"the scenarios differ in case {name}: {', '.join(changed)}")
    for side, result in (("before", before), ("after", after)):
        if result.status != "complete":
            found.append(f"the run {side} is incomplete ({result.status})")
    return found


def _times(value: float) -> str:
    return "∞" if value > _HUGE_RATIO else f"{value:.3f}"


def deciding(comparison: Comparison) -> list[Change]:
    """The headline metrics, less the shares of answered queries that were whole on both sides."""
    regressions = comparison.regressions
    return [
        change
        for change in comparison.changes
        if change in regressions or (change.headline and not _all_answered(change))
    ]


def _all_answered(change: Change) -> bool:
    values = {*change.before.rounds.values(), *change.after.rounds.values()}
    return change.after.key == "answered_percent" and values == {100}


def rows(comparison: Comparison, changes: list[Change]) -> list[list[str]]:
    """With a head."""
    regressions = comparison.regressions
    table = [
        ["case", "server", "metric", "before", "after", "ratio", "95% interval", "p", "verdict"]
    ]
    for change in changes:
        ratio = change.ratio
        table.append(
            [
                change.case,
                change.server,
                change.title or change.after.key,
                change.before.text,
                change.after.text,
                _times(ratio.estimate),
                " to ".join(map(_times, ratio.interval)) if ratio.interval else "",
                f"{ratio.p_value:.3f}",
                change.verdict + (": REGRESSION" if change in regressions else ""),
            ]
        )
    return table


def cautions(comparison: Comparison) -> list[str]:
    found = list(dict.fromkeys(comparison.warnings))
    if not any(change.ratio.interval for change in comparison.changes):
        found.append("a verdict takes 4 rounds in each result, or 6 interleaved ones")
    return found


def conclusion(comparison: Comparison) -> list[str]:
    several = len({change.server for change in comparison.changes}) > 1

    def in_words(change: Change, direction: str) -> str:
        place = f"{change.case} on {change.server}" if several else change.case
        if change.is_wrongness:
            count = sum(change.after.rounds.values())
            return f"{count:,.0f} wrong answer{'s' * (count > 1)} in {place}"
        size = f"{number(abs(change.loss) * 100)}% " if change.ratio.estimate < _HUGE_RATIO else ""
        return f"{describe(change.after.key).label} in {place} is {size}{direction}"

    lines = [f"Regression: {in_words(change, 'worse')}." for change in comparison.regressions]
    gains = [
        f"Gain: {in_words(change, 'better')}."
        for change in deciding(comparison)
        if change.verdict == "better" and -change.loss * 100 > comparison.threshold_percent
    ]
    return lines or [*gains, f"No regression past {comparison.threshold_percent:g}% was shown."]


def render(comparison: Comparison, *, as_markdown: bool, everything: bool = False) -> str:
    """The rows that decide. Of many, only those that show a difference."""
    changes = comparison.changes if everything else deciding(comparison)
    closing = [*comparison.inputs, *(f"Warning: {caution}" for caution in cautions(comparison))]
    closing += conclusion(comparison)
    if len(changes) > _MOST_ROWS_PRINTED and not everything:
        regressions = comparison.regressions
        moved = [c for c in changes if c.verdict in ("better", "worse") or c in regressions]
        if unmoved := len(changes) - len(moved):
            closing.insert(0, f"{unmoved} headline rows show no difference; --all prints them.")
        changes = moved
    draw = tables.markdown if as_markdown else tables.plain
    table = [draw(rows(comparison, changes))] if changes else []
    if as_markdown:
        return "\n\n".join([*table, *map(tables.markdown_text, closing)])
    return "\n\n".join([*table, "\n".join(map(tables.printable, closing))])
