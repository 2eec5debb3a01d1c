"""Reads what dnsperf and resperf print, from 2.10 on."""

import math
import re
from array import array
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from adtls_bench.answers import rcodes
from adtls_bench.errors import BenchError

GOOD_RCODES = rcodes.GOOD
_MAX_KEPT_LINES = 400
_MAX_SECONDS = 86400
_INTERVAL_MARK = re.compile(r"\d+\.\d+: \d+\.\d+$")


@dataclass(frozen=True)
class Totals:
    sent: int
    completed: int
    lost: int
    seconds: float
    rcodes: dict[str, int]
    mean_ms: float | None
    connections: int  # "Reconnections" in 2.10, "Connection attempts" later

    @property
    def answered(self) -> int:
        return sum(self.rcodes.get(rcode, 0) for rcode in GOOD_RCODES)


@dataclass
class Stretch:
    """The queries that dnsperf reported between two of its interval marks."""

    end: float | None = None  # on the wall clock; None for the last
    latencies_us: Counter[int] = field(default_factory=Counter)
    failed: int = 0
    timeouts: int = 0
    impossible: int = 0  # answers with a latency that is negative, or longer than any could be
    in_order_us: "array[int]" = field(default_factory=lambda: array("q"))
    wrong: int = 0
    right_errors: int = 0  # answered with an error that the lab holds too


@dataclass(frozen=True)
class PlotRow:
    """One line of resperf's plot file. Queries count in the interval in which they were sent."""

    middle: float
    target_per_s: float
    sent_per_s: float
    responses_per_s: float
    failures_per_s: float
    mean_seconds: float


def totals(text: str) -> Totals:
    statistics = text.partition("\nStatistics:")[2]
    queries = statistics.partition("Connection Statistics:")[0]

    def figure(label: str) -> float:
        pattern = re.escape(label).replace("Queries", "(?:Queries|Updates)")
        found = re.search(rf"^\s*{pattern}:\s+([\d.]+)", queries, re.MULTILINE)
        if not found:
            last = "".join(f"\n  {line}" for line in text.strip().splitlines()[-5:])
            raise BenchError(f"the load tool did not report {label!r}; it ended with:{last}")
        return float(found[1])

    sent, completed = int(figure("Queries sent")), int(figure("Queries completed"))
    codes = re.search(r"Response codes:(.*)", queries)
    latency = re.search(r"Average Latency \(s\):\s+([\d.]+)", queries)
    connections = re.search(r"(?:Reconnection\S*|Connection attempts):\s+(\d+)", statistics)
    return Totals(
        sent=sent,
        completed=completed,
        lost=int(figure("Queries lost")),
        seconds=figure("Run time (s)"),
        rcodes={k: int(n) for k, n in re.findall(r"(\w+) (\d+) \(", codes[1] if codes else "")},
        mean_ms=1000 * float(latency[1]) if latency and completed else None,
        connections=int(connections[1]) if connections else 0,
    )


def split_verbose(
    lines: Iterable[str],
    longest_seconds: float = math.inf,
    expected: rcodes.Expected = rcodes.unknown,
) -> tuple[list[Stretch], str]:
    """Counts the line that `-v` prints for each query, and gives the other lines back."""
    stretches, head, tail = [Stretch()], list[str](), list[str]()
    for line in lines:
        if line.startswith("> "):
            _count(line, stretches[-1], longest_seconds, expected)
        elif _INTERVAL_MARK.match(line):
            stretches[-1].end = float(line.partition(":")[0])
            stretches.append(Stretch())
        elif tail or line.startswith("Statistics:"):
            tail.append(line)
        elif len(head) < _MAX_KEPT_LINES:
            head.append(line)
    return stretches, "".join(head + tail)


def _count(line: str, stretch: Stretch, longest_seconds: float, expected: rcodes.Expected) -> None:
    rcode, _, rest = line[2:].partition(" ")
    if rcode in ("T", "I"):  # timed out, or interrupted
        stretch.timeouts += rcode == "T"
        return
    question, _, latency = rest.rpartition(" ")
    try:
        seconds = float(latency)
    except ValueError:
        return  # another thread's message broke into the line; the totals still count it
    outcome = rcodes.outcome(rcode, expected(question))
    if outcome == "failed":
        stretch.failed += 1
    elif outcome == "wrong":
        stretch.wrong += 1
    else:
        stretch.right_errors += rcode not in GOOD_RCODES
        if 0 <= seconds <= min(longest_seconds, _MAX_SECONDS):
            stretch.latencies_us[round(seconds * 1e6)] += 1
            stretch.in_order_us.append(round(seconds * 1e6))
        else:
            stretch.impossible += 1


def plot_rows(text: str) -> list[PlotRow]:
    rows = [line.split() for line in text.splitlines() if line.strip() and line[0] != "#"]
    try:
        return [PlotRow(*map(float, row[:6])) for row in rows]
    except (TypeError, ValueError):
        raise BenchError("resperf's plot file is not in a form that this bench knows") from None
