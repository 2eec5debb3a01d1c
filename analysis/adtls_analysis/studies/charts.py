"""The few kinds of chart that the studies share."""

import itertools
import math
import statistics
from collections.abc import Mapping, Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from adtls_analysis.histogram import Histogram
from adtls_analysis.model import Interval, Sample, Stream

PALETTE = ("#d55e00", "#009e73", "#e69f00", "#cc79a7", "#0072b2", "#56b4e9", "#555555", "#6a3d9a")
_LEGEND_CHARACTERS = 135  # that fit across a figure
_PLAIN = FuncFormatter(lambda value, _: f"{value:,.10g}")


def grid(title: str, rows: int, columns: int, height: float) -> tuple[Figure, list[list[Axes]]]:
    figure = Figure(figsize=(9, height), layout="constrained")
    figure.suptitle(title)
    return figure, figure.subplots(rows, columns, squeeze=False).tolist()


def dress(axes: Axes, x: str = "", y: str = "", title: str = "", log: str = "") -> None:
    """`log` names the logarithmic axes. Any other y axis starts at 0."""
    for name, axis, interval in (
        ("x", axes.xaxis, axes.dataLim.intervalx),
        ("y", axes.yaxis, axes.dataLim.intervaly),
    ):
        if name in log and 0 < interval[1] < math.inf:
            axes.set(**{f"{name}scale": "log"})
            if interval[1] < 20 * interval[0]:
                axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
            axis.set_major_formatter(_PLAIN)
            axis.set_minor_formatter(NullFormatter())
    if "y" not in log:
        high = axes.dataLim.intervaly[1]
        top = high * 1.1 if high > 0 else 1
        axes.set_ylim(-top / 100, top)
        axes.yaxis.set_major_formatter(_PLAIN)
    axes.set(xlabel=x, ylabel=y)
    axes.set_title(title, fontsize="medium")
    axes.grid(alpha=0.3)
    axes.set_axisbelow(True)
    axes.spines[["top", "right"]].set_visible(False)


def legend(figure: Figure) -> Figure:
    entries = {
        label: handle
        for axes in figure.axes
        for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    if entries:
        columns = min(6, max(_LEGEND_CHARACTERS // (max(map(len, entries)) + 6), 3))
        figure.legend(
            entries.values(), entries, loc="outside lower center", ncols=columns, frameon=False
        )
    return figure


def bars(
    axes: Axes,
    groups: Sequence[str],
    series: Mapping[str, Sequence[float]],
    colours: Mapping[str, str] | None = None,
) -> None:
    """One bar of each series in each group. NaN leaves a gap."""
    width = 0.8 / max(len(series), 1)
    for index, (name, heights) in enumerate(series.items()):
        known = [(place, height) for place, height in enumerate(heights) if math.isfinite(height)]
        if known:
            places = [place - 0.4 + width * (index + 0.5) for place, _ in known]
            colour = colours[name] if colours else PALETTE[index % len(PALETTE)]
            axes.bar(places, [height for _, height in known], width, label=name, color=colour)
    axes.set_xticks(range(len(groups)), groups)


def cdf(axes: Axes, streams: Sequence[Stream], label: str, colour: str) -> None:
    """A curve that ends below 100% shows queries that got no answer."""
    buckets = Histogram.merged(stream.latency for stream in streams).buckets
    if due := sum(stream.due for stream in streams):
        shares = [100 * total / due for total in itertools.accumulate(b[2] for b in buckets)]
        axes.plot([b[1] / 1000 for b in buckets], shares, label=label, color=colour)


def ramp_rates(series: Sequence[Interval]) -> list[float]:
    """The straight line through the offered rates, which random arrivals make ragged."""
    times, rates = [e.start + e.seconds / 2 for e in series], [e.offered_per_s or 0 for e in series]
    if len(set(times)) < 2:
        return rates
    slope, intercept = statistics.linear_regression(times, rates)
    return [intercept + slope * time for time in times]


def cpu_during(sample: Sample, entry: Interval) -> float:
    moment = entry.start + entry.seconds / 2
    found = (u.cpu_percent for u in sample.usage if 0 <= moment - u.start < u.seconds)
    return next(found, math.nan)
