"""One picture of a surge: what each server's clients saw before, during and after it."""

import re
from collections.abc import Callable

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from adtls_analysis import plots, summary
from adtls_analysis.model import Case, Interval, Result, Sample, Stream
from adtls_analysis.studies import charts

_NEWCOMERS, _ESTABLISHED = "newcomers", "established"
_SURGE_COLOUR, _GREY = "#ececec", "#555555"
_DEFAULT_STEPS = {"balanced": 0.7, "fast": 0.9}  # the loads at which the level steps down
_OWN_STEPS = re.compile(r"adtls-\w+-at:|include: (?!.*local-data)")


def case_of(result: Result) -> Case | None:
    """The first whose newcomers come at a changing rate, beside established clients."""
    for case in result.cases:
        samples = [sample for sample in result.samples if sample.case == case.name]
        names = [[stream.name for stream in sample.streams] for sample in samples]
        if case.varies_load and names and all(n == [_NEWCOMERS, _ESTABLISHED] for n in names):
            return case
    return None


def story(result: Result) -> Figure | None:
    if (case := case_of(result)) is None:
        return None
    servers = result.servers_of(case.name)
    samples = [summary.typical_sample(result, case, server) for server in servers]
    figure = Figure(figsize=(10, 7.6), layout="constrained")
    figure.suptitle("Quiet, a surge of new TLS connections, and quiet again", fontweight="bold")
    grid = figure.add_gridspec(4, 2, height_ratios=[1, 1, 1, 0.3])
    panels = [figure.add_subplot(grid[row, column]) for row in range(3) for column in range(2)]
    established, waited, served, lost, cpu, load = panels
    for sample in samples:
        colour = plots.colours(result)[sample.server]
        new, old = sample.streams
        _line(established, old, lambda entry: entry.p99_ms, colour)
        _line(waited, new, lambda entry: entry.p50_ms, colour)
        _line(served, new, lambda entry: entry.answered / entry.seconds, colour)
        _line(lost, new, lambda entry: entry.timeouts / entry.seconds, colour)
        _line(lost, new, lambda entry: entry.refused / entry.seconds, colour, "--")
        cpu.plot(*plots.against_time(sample.usage, lambda u: u.cpu_percent), color=colour)
    _line(served, samples[0].streams[0], lambda entry: entry.offered_per_s, _GREY, ":")

    charts.dress(established, y="ms", title="Established clients: p99 latency", log="y")
    charts.dress(waited, y="ms", title="Served newcomers: median wait, with the handshake", log="y")
    charts.dress(served, y="a second", title="Newcomers served")
    charts.dress(lost, y="a second", title="Newcomers not served")
    charts.dress(cpu, "time (s)", "% of a core", "Server CPU")
    _key(served, {"arriving": ":", "served": "-"})
    _key(lost, {"timed out": "-", "refused": "--"})
    _load(load, result, max(samples, key=lambda sample: len(sample.readings)))
    for axes in panels:
        axes.set_xlim(0, max(sample.seconds for sample in samples))
        if axes is not load:
            axes.axvspan(*_surge(samples[0].streams[0]), color=_SURGE_COLOUR, zorder=0)
    _dnsperf(figure.add_subplot(grid[3, :]), result)
    plots.legend(figure, result, servers, [Patch(color=_SURGE_COLOUR, label="the surge")])
    return figure


def _line(
    axes: Axes,
    stream: Stream,
    quantity: Callable[[Interval], float | None],
    colour: str,
    style: str = "-",
) -> None:
    axes.plot(*plots.against_time(stream.series, quantity), style, color=colour, linewidth=1.6)


def _key(axes: Axes, styles: dict[str, str]) -> None:
    lines = [Line2D([], [], ls=style, color=_GREY, label=name) for name, style in styles.items()]
    axes.legend(handles=lines, loc="upper right", frameon=False)


def _surge(newcomers: Stream) -> tuple[float, float]:
    peak = max((entry.offered_per_s or 0 for entry in newcomers.series), default=0)
    high = [entry for entry in newcomers.series if (entry.offered_per_s or 0) >= peak / 2]
    return (high[0].start, high[-1].start + high[-1].seconds) if high else (0, 0)


def _load(axes: Axes, result: Result, sample: Sample) -> None:
    readings = [reading for reading in sample.readings if "adtls.load" in reading.values]
    if not readings:
        axes.set_visible(False)
        return
    times, loads = [r.time for r in readings], [r.values["adtls.load"] for r in readings]
    axes.plot(times, loads, color=plots.colours(result)[sample.server], linewidth=1.6)
    plots.shade_levels(axes, sample)
    if not _OWN_STEPS.search(sample.raw.get("configuration", "")):
        for level, step in _DEFAULT_STEPS.items():
            axes.axhline(step, color=_GREY, linestyle=":", linewidth=1)
            place = axes.get_yaxis_transform()
            axes.text(0.99, step, f"to {level}", transform=place, ha="right", va="bottom")
    title = f"The load on {sample.server}, and the level that follows it"
    charts.dress(axes, "time (s)", "load (1 is saturation)", title)
    axes.set_ylim(0, max(*loads, 1) * 1.25)
    changes = summary.level_changes(sample)
    ends = [*(time for time, _ in changes[1:]), sample.seconds]
    for (start, level), end in zip(changes, ends, strict=False):
        if end - start > len(level) * sample.seconds / 80:  # or the name does not fit
            place = axes.get_xaxis_transform()
            axes.text((start + end) / 2, 0.97, level, transform=place, ha="center", va="top")


def _dnsperf(axes: Axes, result: Result) -> None:
    """What the same servers spend on a client that is not the bench's own."""
    case = next((case for case in result.cases if case.settings.get("tool") == "dnsperf"), None)
    costs = {
        server: found
        for server in result.servers
        if case and (found := summary.figure(result, case.name, server, "cpu_us_per_answer"))
    }
    for row, (server, found) in enumerate(costs.items()):
        plots.labelled_bar(axes, row, 0.8, found, plots.colours(result)[server], " µs")
    axes.set_yticks(range(len(costs)), list(costs))
    axes.set_title("Apart from the surge, under dnsperf: CPU per answer", fontsize="medium")
    axes.invert_yaxis()
    axes.margins(x=0.1)
    axes.set_xticks([])
    axes.spines[["top", "right", "bottom"]].set_visible(False)
    axes.set_visible(bool(costs))
