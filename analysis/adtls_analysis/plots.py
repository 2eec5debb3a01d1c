"""The figures of one case. Each function gives None where there is nothing to draw."""

import itertools
import math
from collections.abc import Callable, Iterable, Sequence
from statistics import fmean

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import FuncFormatter, NullFormatter

from adtls_analysis import summary
from adtls_analysis.histogram import Histogram
from adtls_analysis.metrics import describe
from adtls_analysis.model import LEVELS, Case, Interval, Result, Sample, Stream

_KNOWN_COLOURS = {
    "ours": "#0072b2",
    "stock": "#d55e00",
    "stock-defaults": "#8c564b",
    "bind": "#009e73",
    "dnsdist": "#cc79a7",
    "knot": "#e69f00",
    "powerdns": "#cc79a7",
}
_OTHER_COLOURS = ("#56b4e9", "#6a3d9a", "#222222", "#8a9a00", "#e7298a", "#17becf", "#888888")
_LEVEL_COLOURS = dict(zip(LEVELS, ("#e3f1e3", "#fdf0c4", "#f9d9d4"), strict=True))
_WIDTH_INCHES = 10.0
_MIN_INTERVALS = 4
_LOAD_STEPS = 25
_PLAIN_NUMBERS = FuncFormatter(lambda value, _: f"{value:,.10g}")

_Quantity = Callable[[Interval], float | None]
_PANELS: dict[str, _Quantity] = {
    "throughput\n(answers/s)": lambda entry: entry.answered / entry.seconds,
    "median latency\n(ms)": lambda entry: entry.p50_ms,
    "p99 latency\n(ms)": lambda entry: entry.p99_ms,
    "mean latency\n(ms)": lambda entry: entry.mean_ms if entry.p50_ms is None else None,
    "timeouts\n(queries/s)": lambda entry: entry.timeouts / entry.seconds,
    "refused or failed\n(queries/s)": lambda entry: (
        (entry.refused + entry.failed + entry.wrong) / entry.seconds
    ),
}
_CPU_LABEL = "server CPU\n(% of a core)"


def colours(result: Result) -> dict[str, str]:
    spare = itertools.cycle(_OTHER_COLOURS)
    return {name: _KNOWN_COLOURS.get(name) or next(spare) for name in result.servers}


def headline(result: Result, case: Case) -> Figure | None:
    """A bar for each server's median, and a dot for each round."""
    servers = result.servers_of(case.name)
    keys = [key for key in summary.metric_keys(result, case) if key in case.headline]
    if len(servers) < 2 or not keys:
        return None
    columns = min(len(keys), 2 if len(keys) == 4 else 3)
    rows = math.ceil(len(keys) / columns)
    figure = _figure(case, "medians, and each round", rows * (0.9 + 0.32 * len(servers)) + 0.4)
    for index, key in enumerate(keys):
        axes, metric = figure.add_subplot(rows, columns, index + 1), describe(key)
        for row, server in enumerate(servers):
            if found := summary.figure(result, case.name, server, key):
                values = list(found.rounds.values())
                hatch = "//" if found.generator_limited else None
                colour = colours(result)[server]
                axes.barh(row, found.median, color=colour, hatch=hatch, edgecolor="white")
                axes.plot(values, [row] * len(values), ".", color="black", markersize=4)
                place = (max(values), row)
                axes.annotate(found.text, place, (5, 0), textcoords="offset points", va="center")
        axes.set_yticks(range(len(servers)), servers)
        axes.set_ylim(len(servers) - 0.4, -0.6)
        axes.set_xlim(0, axes.get_xlim()[1] * 1.3)
        axes.locator_params(axis="x", nbins=4)
        axes.xaxis.set_major_formatter(_PLAIN_NUMBERS)
        axes.set_xlabel(f"{metric.label} ({metric.unit})")
        axes.spines[["top", "right"]].set_visible(False)
    return figure


def timeline(result: Result, case: Case) -> Figure | None:
    """A column for each population, from each server's middle round."""
    samples = [summary.typical_sample(result, case, s) for s in result.servers_of(case.name)]
    streams = [stream for sample in samples for stream in sample.streams if stream.due]
    if not any(len(stream.series) >= _MIN_INTERVALS for stream in streams):
        return None
    names = list(dict.fromkeys(stream.name for stream in streams))
    panels = _panels(streams)
    labels = [*panels, *([_CPU_LABEL] if any(sample.usage for sample in samples) else [])]
    figure = _figure(case, "against time", 1.1 + 1.45 * len(labels))
    grid = figure.subplots(len(labels), len(names), sharex=True, squeeze=False)
    shaded = max(samples, key=lambda sample: len(summary.level_changes(sample)))
    for column, name in zip(grid.T, names, strict=True):
        for sample in samples:
            colour = colours(result)[sample.server]
            series = [entry for s in sample.streams if s.name == name for entry in s.series]
            times = [entry.start + entry.seconds / 2 for entry in series]
            for axes, quantity in zip(column, panels.values(), strict=False):
                axes.plot(times, _gaps(map(quantity, series)), color=colour, marker=".", ms=3)
            if sample is samples[0]:
                offered = _gaps(entry.offered_per_s for entry in series)
                column[0].plot(times, offered, ":", color="#555555")
            if sample.usage:
                times = [usage.start + usage.seconds / 2 for usage in sample.usage]
                column[-1].plot(times, [usage.cpu_percent for usage in sample.usage], color=colour)
        for axes, label in zip(column, labels, strict=True):
            _dress(axes, label)
            axes.set_xlim(0, max(map(_end, samples)))
            shade_levels(axes, shaded)
        column[0].set_title(name if len(names) > 1 else "")
        column[-1].set_xlabel("time (s)")
    extras: list[Artist] = [
        Patch(facecolor=_LEVEL_COLOURS[level], edgecolor="#999999", label=f"level {level}")
        for level in LEVELS
        if level in {level for _, level in summary.level_changes(shaded)}
    ]
    if any(entry.offered_per_s is not None for stream in streams for entry in stream.series):
        extras.insert(0, Line2D([], [], linestyle=":", color="#555555", label="offered"))
    if len(samples) > 1 and summary.level_changes(shaded):
        figure.suptitle(f"{case.name}: against time, with the level of {shaded.server} behind")
    _legend(figure, result, case, extras)
    return figure


def against_load(result: Result, case: Case) -> Figure | None:
    """The first population's intervals from all rounds, averaged by offered rate."""
    samples = [sample for sample in result.samples if sample.case == case.name and sample.streams]
    points = [
        (sample, entry)
        for sample in samples
        for entry in sample.streams[0].series
        if entry.offered_per_s and not entry.generator_limited
    ]
    if not case.varies_load or not points:
        return None
    step = max(entry.offered_per_s or 0 for _, entry in points) / _LOAD_STEPS
    panels = _panels([sample.streams[0] for sample in samples])
    labels = [*panels, *([_CPU_LABEL] if any(sample.usage for sample in samples) else [])]
    rows = math.ceil(len(labels) / 2)
    figure = _figure(case, "against offered load", 0.9 + 2.2 * rows)
    grid = [figure.add_subplot(rows, 2, index + 1) for index in range(len(labels))]
    for server in result.servers_of(case.name):
        groups: dict[int, list[tuple[Sample, Interval]]] = {}
        for sample, entry in points:
            if sample.server == server:
                groups.setdefault(round((entry.offered_per_s or 0) / step), []).append(
                    (sample, entry)
                )
        ordered = [groups[index] for index in sorted(groups)]
        offered = [_mean(entry.offered_per_s for _, entry in group) for group in ordered]
        for axes, label in zip(grid, labels, strict=True):
            values = [
                _mean(panels[label](e) if label in panels else _cpu_during(s, e) for s, e in group)
                for group in ordered
            ]
            axes.plot(offered, values, color=colours(result)[server], marker=".")
    for axes, label in zip(grid, labels, strict=True):
        _dress(axes, label)
        axes.set_xlim(left=0)
        axes.locator_params(axis="x", nbins=5)
        axes.xaxis.set_major_formatter(_PLAIN_NUMBERS)
        axes.set_xlabel("offered load (queries/s)")
    _legend(figure, result, case, [])
    return figure


def latency_cdf(result: Result, case: Case) -> Figure | None:
    """Over all rounds. A curve that ends below 100% shows queries that got no answer."""
    streams = [(s.server, x) for s in result.samples if s.case == case.name for x in s.streams]
    names = list(dict.fromkeys(stream.name for _, stream in streams if stream.latency.count))
    if not names:
        return None
    figure = _figure(case, "latency distribution", 3.4)
    for index, name in enumerate(names):
        axes = figure.add_subplot(1, len(names), index + 1)
        for server in result.servers_of(case.name):
            own = [stream for owner, stream in streams if (owner, stream.name) == (server, name)]
            buckets = Histogram.merged(stream.latency for stream in own).buckets
            due = sum(stream.due for stream in own) or 1
            shares = [100 * total / due for total in itertools.accumulate(b[2] for b in buckets)]
            axes.plot([b[1] / 1000 for b in buckets], shares, color=colours(result)[server])
        _dress(axes, "answered within it\n(% of all queries)")
        axes.set(xscale="log", xlabel="latency (ms)", ylim=(0, 102))
        axes.xaxis.set_major_formatter(_PLAIN_NUMBERS)
        axes.xaxis.set_minor_formatter(NullFormatter())
        axes.set_title(name if len(names) > 1 else "")
    _legend(figure, result, case, [])
    return figure


def _figure(case: Case, title: str, height: float) -> Figure:
    figure = Figure(figsize=(_WIDTH_INCHES, height), layout="constrained")
    figure.suptitle(f"{case.name}: {title}")
    return figure


def _panels(streams: Sequence[Stream]) -> dict[str, _Quantity]:
    """Those that the tool measured, less an empty one for refusals."""
    series = [entry for stream in streams for entry in stream.series]
    return {
        label: quantity
        for label, quantity in _PANELS.items()
        if label.startswith(("throughput", "timeouts")) or any(map(quantity, series))
    }


def _dress(axes: Axes, label: str) -> None:
    low, high = axes.dataLim.intervaly
    if "latency" in label and 0 < low < high / 20:
        axes.set_yscale("log")
        axes.yaxis.set_minor_formatter(NullFormatter())
    else:
        top = high * 1.1 if high > 0 else 1
        axes.set_ylim(-top / 40, max(top, 105) if label == _CPU_LABEL else top)
    axes.yaxis.set_major_formatter(_PLAIN_NUMBERS)
    axes.set_ylabel(label)
    axes.grid(alpha=0.3)
    axes.spines[["top", "right"]].set_visible(False)


def shade_levels(axes: Axes, sample: Sample) -> None:
    changes = summary.level_changes(sample)
    ends = [*(time for time, _ in changes[1:]), _end(sample)]
    for (start, level), end in zip(changes, ends, strict=False):
        colour = _LEVEL_COLOURS[level]
        axes.axvspan(start, end, color=colour, linewidth=0, zorder=0, label=f"level {level}")


def _legend(figure: Figure, result: Result, case: Case, extras: list[Artist]) -> None:
    palette = colours(result)
    lines = [Line2D([], [], color=palette[s], label=s) for s in result.servers_of(case.name)]
    figure.legend(handles=[*lines, *extras], loc="outside lower center", ncols=6, frameon=False)


def _end(sample: Sample) -> float:
    ends = [entry.start + entry.seconds for stream in sample.streams for entry in stream.series]
    return max(ends, default=sample.seconds)


def _gaps(values: Iterable[float | None]) -> list[float]:
    return [math.nan if value is None else value for value in values]


def _mean(values: Iterable[float | None]) -> float:
    return fmean([value for value in values if value is not None] or [math.nan])


def _cpu_during(sample: Sample, entry: Interval) -> float | None:
    middle = entry.start + entry.seconds / 2
    return next((u.cpu_percent for u in sample.usage if 0 <= middle - u.start < u.seconds), None)
