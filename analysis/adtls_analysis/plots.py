"""The figures of one case. Each function gives None where there is nothing to draw."""

import itertools
import math
from collections.abc import Callable, Iterable, Sequence
from statistics import fmean
from typing import TypeVar

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import FuncFormatter, NullFormatter

from adtls_analysis import summary
from adtls_analysis.histogram import Histogram
from adtls_analysis.metrics import title
from adtls_analysis.model import LEVELS, Case, Interval, Result, Sample, Stream, Usage

_KNOWN_COLOURS = {
    "ours": "#0072b2",
    "ours-aws-lc": "#332288",
    "stock": "#d55e00",
    "stock-doq": "#f0883e",
    "stock-defaults": "#8c564b",
    "bind": "#009e73",
    "dnsdist": "#cc79a7",
    "knot": "#e69f00",
    "powerdns": "#cc79a7",
    "bind920": "#00614a",
    "dnsdist2": "#8f3f70",
    "knot6": "#a67100",
}
_OTHER_COLOURS = ("#56b4e9", "#6a3d9a", "#222222", "#8a9a00", "#e7298a", "#17becf", "#888888")
_LEVEL_COLOURS = dict(zip(LEVELS, ("#e3f1e3", "#fdf0c4", "#f9d9d4"), strict=True))
_WIDTH_INCHES = 10.0
_MIN_INTERVALS = 4
_GAP_SECONDS = 0.1
_SEARCH_STEP = 1.03  # trials closer than this ratio are drawn as one
_LOAD_STEPS = 25
_PLAIN_NUMBERS = FuncFormatter(lambda value, _: f"{value:,.10g}")

_Quantity = Callable[[Interval], float | None]
_Span = TypeVar("_Span", Interval, Usage)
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
        axes = figure.add_subplot(rows, columns, index + 1)
        for row, server in enumerate(servers):
            if found := summary.figure(result, case.name, server, key):
                labelled_bar(axes, row, 0.85, found, colours(result)[server])
        axes.set_yticks(range(len(servers)), servers)
        axes.set_ylim(len(servers) - 0.4, -0.6)
        axes.set_xlim(0, axes.get_xlim()[1] * 1.3)
        axes.locator_params(axis="x", nbins=4)
        axes.xaxis.set_major_formatter(_PLAIN_NUMBERS)
        axes.set_xlabel(title(case, key).replace(", no ", ",\nno "))
        axes.spines[["top", "right"]].set_visible(False)
    return figure


def labelled_bar(
    axes: Axes, place: float, thickness: float, found: summary.Figure, colour: str, unit: str = ""
) -> None:
    """The median, with its figure at its end. Several rounds are dots under it, clear of that."""
    values = list(found.rounds.values())
    if len(values) > 1:
        axes.plot(values, [place + 0.38 * thickness] * len(values), "k.", markersize=3)
        place, thickness = place - 0.12 * thickness, 0.7 * thickness
    hatch = "//" if found.generator_limited else None
    bar = axes.barh(place, found.median, thickness, color=colour, hatch=hatch, edgecolor="white")
    axes.bar_label(bar, [found.text + unit], padding=4)


def against_time(
    series: Sequence[_Span], quantity: Callable[[_Span], float | None]
) -> tuple[list[float], list[float]]:
    """The points of a line, which breaks wherever nothing was measured."""
    points: list[tuple[float, float | None]] = []
    for run in _runs(series):
        points += [(math.nan, None)] if points else []
        points += [(entry.start + entry.seconds / 2, quantity(entry)) for entry in run]
    return [time for time, _ in points], _gaps(value for _, value in points)


def _runs(series: Sequence[_Span]) -> list[list[_Span]]:
    """Split at each pause, as between dnsperf's phases or a search's trials."""
    runs: list[list[_Span]] = []
    for entry in series:
        if not runs or entry.start > runs[-1][-1].start + runs[-1][-1].seconds + _GAP_SECONDS:
            runs.append([])
        runs[-1].append(entry)
    return runs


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
    changes = summary.level_changes(shaded)
    levels = {level for _, level in changes} if len(changes) > 1 else set()
    for column, name in zip(grid.T, names, strict=True):
        for sample in samples:
            colour = colours(result)[sample.server]
            series = [entry for s in sample.streams if s.name == name for entry in s.series]
            for axes, quantity in zip(column, panels.values(), strict=False):
                axes.plot(*against_time(series, quantity), color=colour, marker=".", ms=3)
            if sample is samples[0]:
                offered = against_time(series, lambda entry: entry.offered_per_s)
                column[0].plot(*offered, ":", color="#555555")
            if sample.usage:
                column[-1].plot(*against_time(sample.usage, lambda u: u.cpu_percent), color=colour)
        for axes, label in zip(column, labels, strict=True):
            _dress(axes, label)
            axes.set_xlim(0, max(map(_end, samples)))
            if levels:
                shade_levels(axes, shaded)
        column[0].set_title(name if len(names) > 1 else "")
        column[-1].set_xlabel("time (s)")
    extras: list[Artist] = [
        Patch(facecolor=_LEVEL_COLOURS[level], edgecolor="#999999", label=f"level {level}")
        for level in LEVELS
        if level in levels
    ]
    if any(entry.offered_per_s is not None for stream in streams for entry in stream.series):
        extras.insert(0, Line2D([], [], linestyle=":", color="#555555", label="offered"))
    if len(samples) > 1 and levels:
        figure.suptitle(f"{case.name}: against time, with the level of {shaded.server} behind")
    legend(figure, result, result.servers_of(case.name), extras)
    return figure


def against_load(result: Result, case: Case) -> Figure | None:
    """The first population's intervals from all rounds, averaged by offered rate."""
    servers = result.servers_of(case.name)
    samples = [sample for sample in result.samples if sample.case == case.name and sample.streams]
    searches = "search" in case.settings
    groups = {s: _by_load([x for x in samples if x.server == s], searches) for s in servers}
    if not case.varies_load or not any(groups.values()):
        return None
    panels = _panels([sample.streams[0] for sample in samples])
    labels = [*panels, *([_CPU_LABEL] if any(sample.usage for sample in samples) else [])]
    columns = 3 if len(labels) > 4 else 2
    rows = math.ceil(len(labels) / columns)
    figure = _figure(case, "against offered load", 0.9 + 2.2 * rows)
    grid = [figure.add_subplot(rows, columns, index + 1) for index in range(len(labels))]
    for server, ordered in groups.items():
        offered = [_mean(entry.offered_per_s for _, entry in group) for group in ordered]
        for axes, label in zip(grid, labels, strict=True):
            values = [
                _mean(panels[label](e) if label in panels else _cpu_during(s, e) for s, e in group)
                for group in ordered
            ]
            axes.plot(offered, values, color=colours(result)[server], marker=".")
    limits = [key for server in servers for key in _mark_limit(grid, result, case, server)]
    for axes, label in zip(grid, labels, strict=True):
        _dress(axes, label)
        axes.set_xlim(left=0)
        axes.locator_params(axis="x", nbins=4)
        axes.xaxis.set_major_formatter(_PLAIN_NUMBERS)
        axes.set_xlabel("offered load (queries/s)")
    legend(figure, result, servers, limits)
    return figure


def _by_load(samples: list[Sample], searches: bool) -> list[list[tuple[Sample, Interval]]]:
    """Intervals of like load, in rising order. Each trial of a search stays whole and apart."""
    parts = [
        (sample, part)
        for sample in samples
        for run in _runs(sample.streams[0].series)
        for part in ([run] if searches else [[entry] for entry in run])
        if any(entry.offered_per_s and not entry.generator_limited for entry in part)
    ]
    rates = [_mean(entry.offered_per_s for entry in part) for _, part in parts]
    step = max(rates, default=1) / _LOAD_STEPS
    groups: dict[int, list[tuple[Sample, Interval]]] = {}
    for (sample, part), rate in zip(parts, rates, strict=True):
        place = round(math.log(rate, _SEARCH_STEP) if searches else rate / step)
        groups.setdefault(place, []).extend((sample, entry) for entry in part)
    return [groups[place] for place in sorted(groups)]


def _mark_limit(grid: list[Axes], result: Result, case: Case, server: str) -> list[Artist]:
    """Gives its entry in the legend."""
    found = summary.figure(result, case.name, server, "max_rate_per_s")
    if found is None:
        return []
    colour, label = colours(result)[server], f"limit of {server}: {found.text}"
    lines = [axes.axvline(found.median, color=colour, ls="--", lw=1, label=label) for axes in grid]
    return [lines[0]]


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
    legend(figure, result, result.servers_of(case.name), [])
    return figure


def _figure(case: Case, subject: str, height: float) -> Figure:
    figure = Figure(figsize=(_WIDTH_INCHES, height), layout="constrained")
    figure.suptitle(f"{case.name}: {subject}")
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


def legend(figure: Figure, result: Result, servers: Sequence[str], extras: list[Artist]) -> None:
    handles = [*(Line2D([], [], color=colours(result)[s], label=s) for s in servers), *extras]
    columns = 6 if all(len(str(handle.get_label())) < 18 for handle in handles) else 4
    figure.legend(handles=handles, loc="outside lower center", ncols=columns, frameon=False)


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
