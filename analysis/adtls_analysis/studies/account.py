"""What a study's report says. A figure that was not measured is NaN, and decides nothing."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from adtls_analysis import stats, summary, tables
from adtls_analysis.metrics import number
from adtls_analysis.model import Result, Sample

MISSING = "n/a"
_NOISE = 1.5  # how far two single samples of one server can differ on a shared machine
_ENOUGH_ROUNDS = 5
TOO_CLOSE = "a figure is missing, or too near the bound for so few rounds (try --rounds 5)"


@dataclass(frozen=True)
class Finding:
    claim: str
    paper: str
    here: str
    test: str  # what counts as holding
    held: bool | None
    why_not_shown: str = "the run has no sound figure for it"

    @property
    def sentence(self) -> str:
        if self.held is None:
            return f"It was not shown: {self.why_not_shown}."
        return "It held." if self.held else "It did not hold."


@dataclass(frozen=True)
class Table:
    title: str
    head: Sequence[str]
    rows: Sequence[Sequence[str]]


@dataclass(frozen=True)
class Account:
    paper: str
    findings: Sequence[Finding]
    tables: Sequence[Table]
    remarks: Sequence[str]  # where this run departs from the paper
    advice: str = ""

    def text(self, *, as_markdown: bool) -> list[str]:
        draw = tables.markdown if as_markdown else tables.plain
        escape = tables.markdown_text if as_markdown else tables.printable
        parts = [
            f"{escape(table.title)}\n\n{draw([table.head, *table.rows])}"
            for table in self.tables
            if table.rows
        ]
        if as_markdown:
            rows = [[f.claim, f.paper, f.here, f.sentence] for f in self.findings]
            parts.append(draw([["finding", "the paper", "here", "outcome"], *rows]))
        else:
            parts += [
                f"{f.claim}\n  the paper: {f.paper}\n  here:      {escape(f.here)}\n  {f.sentence}"
                for f in self.findings
            ]
        parts.append("\n".join(f"- {escape(remark)}" for remark in self.remarks))
        if self.advice:
            parts.append(f"```\n{self.advice}\n```" if as_markdown else self.advice)
        return parts


def value(result: Result, case: str, server: str, key: str, *, sound: bool = False) -> float:
    """The median of the rounds. With `sound`, NaN where the generator set the limit."""
    found = summary.figure(result, case, server, key)
    return math.nan if found is None or (sound and found.generator_limited) else found.median


def cell(result: Result, case: str, server: str, key: str) -> str:
    found = summary.figure(result, case, server, key)
    return found.text if found else MISSING


def ratio(result: Result, key: str, of: tuple[str, str], to: tuple[str, str]) -> float:
    """Between two (case, server) pairs, round by round."""
    top, bottom = summary.figure(result, *of, key), summary.figure(result, *to, key)
    return summary.ratio(top, bottom) if top and bottom else math.nan


def interval(result: Result, key: str, of: tuple[str, str], to: tuple[str, str]) -> str:
    """The 95% interval of that ratio, where the rounds are enough for one."""
    top, bottom = summary.figure(result, *of, key), summary.figure(result, *to, key)
    if top is None or bottom is None or not (both := sorted(top.rounds.keys() & bottom.rounds)):
        return ""
    found = stats.paired([bottom.rounds[i] for i in both], [top.rounds[i] for i in both]).interval
    return " to ".join(map(change, found or ()))


def middle(result: Result, case: str, server: str) -> Sample | None:
    found = next((entry for entry in result.cases if entry.name == case), None)
    if found is None or not result.samples_of(case, server):
        return None
    sample = summary.typical_sample(result, found, server)
    return sample if sample.streams else None


def over(top: float, bottom: float) -> float:
    return top / bottom if bottom else math.nan


def verdict(holds: bool, *figures: float) -> bool | None:
    return None if any(map(math.isnan, figures)) else holds


def clearly(result: Result, case: str, *margins: float) -> bool | None:
    """Whether each margin, a figure over its bound, is above 1 by more than chance explains."""
    rounds = max((sample.round for sample in result.samples if sample.case == case), default=0)
    noise = 1 if rounds >= _ENOUGH_ROUNDS else _NOISE
    if any(margin < 1 / noise for margin in margins):
        return False
    return True if all(margin >= noise for margin in margins) else None


def shown(figure: float, unit: str = "") -> str:
    return MISSING if math.isnan(figure) else number(figure) + unit


def change(times: float) -> str:
    """A ratio as a signed percentage."""
    return f"{round(100 * (times - 1)):+,}%" if math.isfinite(times) else MISSING


def listed(figures: Iterable[float], unit: str = "") -> str:
    return " / ".join(map(shown, figures)) + unit


def measured(rows: Iterable[Sequence[str]], labels: int) -> list[Sequence[str]]:
    """The rows that hold a figure after their first `labels` cells."""
    return [row for row in rows if any(not text.startswith(MISSING) for text in row[labels:])]
