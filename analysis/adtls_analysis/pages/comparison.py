"""The page that `compare` writes: the verdict, each ratio with its interval, and the rounds."""

import math
from collections.abc import Sequence
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from adtls_analysis import compare
from adtls_analysis.compare import Change, Comparison
from adtls_analysis.metrics import describe
from adtls_analysis.model import Result
from adtls_analysis.pages import output, traffic
from adtls_analysis.studies import charts

_COLOURS = {"better": "#0a6b35", "worse": "#b3261e"}
_UNDECIDED, _BAND = "#5a646e", "#e9ecef"
_BEFORE, _AFTER = "#d55e00", "#0072b2"
_WIDEST_RATIO = 20.0  # a metric that was zero on one side has no bound
_MOST_PANELS = 12


def write(comparison: Comparison, sides: Sequence[tuple[str, Result]], folder: Path) -> Path:
    """`sides` holds the path that the user gave and its result, for before and for after."""
    deciding = compare.deciding(comparison)
    with output.style():
        drawn = {"ratios": ratios, "rounds": rounds} if deciding else {}
        pictures = [output.save(draw(comparison), folder, name) for name, draw in drawn.items()]
    return output.write_page(
        "pages/comparison.html",
        folder,
        comparison=comparison,
        regressed=bool(comparison.regressions),
        conclusion=compare.conclusion(comparison),
        cautions=compare.cautions(comparison),
        deciding=compare.rows(comparison, deciding),
        everything=compare.rows(comparison, comparison.changes),
        pictures=pictures,
        traffic=traffic,
        sides=dict(zip(("before", "after"), sides, strict=True)),
    )


def _name(comparison: Comparison, change: Change) -> str:
    several = len({other.server for other in comparison.changes}) > 1
    return f"{change.case} on {change.server}" if several else change.case


def ratios(comparison: Comparison) -> Figure:
    changes = compare.deciding(comparison)
    title = "After against before, with 95% intervals"
    figure, [[axes]] = charts.grid(title, 1, 1, 1.5 + 0.36 * len(changes))
    threshold = comparison.threshold_percent / 100
    reach = 1 + max(threshold, 0.01) * 2
    for row, change in enumerate(changes):
        colour = _COLOURS.get(change.verdict, _UNDECIDED)
        estimate, *ends = map(_bounded, (change.ratio.estimate, *(change.ratio.interval or ())))
        axes.plot(ends, [row] * len(ends), "|-", color=colour, linewidth=2)
        beyond = "" if estimate == change.ratio.estimate else ">" if estimate > 1 else "<"
        axes.plot(estimate, row, beyond or "o", color=colour)
        label = "" if beyond else f"{change.ratio.estimate - 1:+.1%}"
        axes.annotate(label, (estimate, row), (0, 5), textcoords="offset points", ha="center")
        reach = max(reach, *(max(value, 1 / value) for value in (estimate, *ends)))
    axes.axvspan(_bounded(1 - threshold), 1 + threshold, color=_BAND, zorder=0)
    axes.axvline(1, color=_UNDECIDED, linewidth=0.8)
    axes.set(xscale="log", xlim=(reach**-1.15, reach**1.15), xlabel="after / before (ratio)")
    digits = 3 if reach < 1.5 else 2
    ticks = [float(f"{reach**power:.{digits}g}") for power in (-1, -0.5, 0, 0.5, 1)]
    axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
    axes.minorticks_off()
    names = [f"{_name(comparison, c)}: {describe(c.after.key).label}" for c in changes]
    axes.set_yticks(range(len(changes)), names)
    axes.set_ylim(len(changes) - 0.5, -0.8)
    axes.spines[["top", "right"]].set_visible(False)
    kinds = _COLOURS | {"no difference shown": _UNDECIDED}
    keys = [Line2D([], [], marker="o", color=colour, label=name) for name, colour in kinds.items()]
    band = Patch(color=_BAND, label=f"within {comparison.threshold_percent:g}%")
    figure.legend(handles=[*keys, band], loc="outside lower center", ncols=4, frameon=False)
    return figure


def _bounded(ratio: float) -> float:
    return min(max(ratio, 1 / _WIDEST_RATIO), _WIDEST_RATIO)


def rounds(comparison: Comparison) -> Figure:
    """Shows whether a difference holds in every round, or the machine drifted."""
    regressions = comparison.regressions
    changes = sorted(compare.deciding(comparison), key=lambda change: change not in regressions)
    changes = changes[:_MOST_PANELS]
    columns = min(len(changes), 3)
    lines = math.ceil(len(changes) / columns)
    figure, grid = charts.grid("Each round", lines, columns, 0.8 + 2 * lines)
    panels = [axes for row in grid for axes in row]
    for axes, change in zip(panels, changes, strict=False):
        _draw_rounds(axes, change, _name(comparison, change))
    for axes in panels[len(changes) :]:
        axes.set_visible(False)
    return charts.legend(figure)


def _draw_rounds(axes: Axes, change: Change, name: str) -> None:
    for side, found, colour in ("before", change.before, _BEFORE), ("after", change.after, _AFTER):
        axes.plot(list(found.rounds), list(found.rounds.values()), "o", ms=3, c=colour, label=side)
        axes.axhline(found.median, color=colour, linewidth=0.8)
    metric = describe(change.after.key)
    charts.dress(axes, "round", metric.unit, f"{name}\n{metric.label}")
    axes.locator_params(axis="x", integer=True, nbins=5)
