"""The report of the study `transports`."""

import math
from collections.abc import Callable, Iterator

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from adtls_analysis import plots
from adtls_analysis.model import Result, Stream
from adtls_analysis.studies import charts
from adtls_analysis.studies.account import (
    TOO_CLOSE,
    Account,
    Finding,
    Table,
    cell,
    change,
    clearly,
    listed,
    measured,
    middle,
    over,
    shown,
    value,
    verdict,
)

_TRANSPORTS = {"udp": "UDP", "tcp": "TCP", "dot": "DoT", "doh": "DoH"}
_MODES = {"": "unsigned", "-dnssec": "DNSSEC"}
# The paper's tables for its data set of 60,000 queries: UDP, TCP, DoT, DoH, and UDP with DNSSEC.
_PAPER_MEAN_MS = {
    "bind": (1.11, 5.72, 4.39, 7.21, 3.93),
    "powerdns": (11.5, 11.0, 32.9, 36.1, 14.3),
}
_PAPER_BIND_PER_S = (72_839, 16_633, 19_795)
_PAPER_CASES = (*_TRANSPORTS, "udp-dnssec")

_Draw = Callable[[Axes, Stream, str, str], None]


def _sizes(result: Result) -> list[int]:
    ends = (sample.case.rpartition("-")[2] for sample in result.samples)
    return sorted({int(end) for end in ends if end.isdecimal()}) or [0]


def _findings(result: Result) -> Iterator[Finding]:
    sizes = _sizes(result)
    first = f"udp-{sizes[0]}"

    def figure(kind: str, server: str, key: str = "mean_ms", size: int = sizes[0]) -> float:
        return value(result, f"{kind}-{size}", server, key)

    slower = [over(figure(kind, "powerdns"), figure(kind, "bind")) for kind in _PAPER_CASES]
    theirs = [p / b for b, p in zip(*_PAPER_MEAN_MS.values(), strict=True)]
    yield Finding(
        "BIND answers sooner than PowerDNS on every protocol.",
        f"PowerDNS's mean latency over BIND's, on UDP / TCP / DoT / DoH / DNSSEC: {listed(theirs)}",
        listed(slower),
        "Holds if all five are above 1.",
        clearly(result, first, *slower),
        TOO_CLOSE,
    )
    for server in ("bind", "ours"):
        udp, tcp, dot = (figure(kind, server, "answers_per_s") for kind in ("udp", "tcp", "dot"))
        yield Finding(
            f"TCP and DoT reach under a third of UDP's rate ({server}).",
            f"BIND, UDP / TCP / DoT: {listed(_PAPER_BIND_PER_S, ' answers/s')}",
            listed((udp, tcp, dot), " answers/s"),
            "Holds if both reach under half.",
            clearly(result, first, over(udp / 2, tcp), over(udp / 2, dot)),
            TOO_CLOSE,
        )
    times = over(figure("doh", "bind"), figure("dot", "bind"))
    yield Finding(
        "DoH is slower than DoT (bind).",
        "mean latency +45%, with another tool for DoH",
        f"{change(times)}, also with another tool",
        "Holds if the mean latency is higher.",
        clearly(result, first, times),
        TOO_CLOSE,
    )
    times = over(figure("udp-dnssec", "bind"), figure("udp", "bind"))
    yield Finding(
        "DNSSEC multiplies the latency of UDP (bind).",
        "mean latency +254%, with another tool for DNSSEC",
        f"{change(times)}, with the same tool",
        "Holds if the mean latency at least doubles.",
        clearly(result, first, times / 2),
        TOO_CLOSE,
    )
    growth = over(figure("udp", "bind", size=sizes[-1]), figure("udp", "bind"))
    yield Finding(
        "Latency hardly grows with the data set.",
        "+9% on BIND over UDP, from 60,000 queries to 960,000",
        change(growth) if len(sizes) > 1 else "one data set",
        "Holds if it grows by under 25%.",
        verdict(growth < 1.25, growth) if len(sizes) > 1 else None,
        "it takes the five data sets of --full",
    )


def _passes_table(result: Result) -> Table:
    rows = []
    for case in result.cases:
        for server in result.servers_of(case.name):
            sample = middle(result, case.name, server)
            if sample and (spread := sample.streams[0].spread):
                stream = sample.streams[0]
                figures = (spread.min_ms, spread.max_ms, spread.mean_ms, spread.stddev_ms)
                counts = (stream.rcodes.get("NXDOMAIN", 0), stream.lost, stream.impossible)
                rate = cell(result, case.name, server, "answers_per_s")
                cost = cell(result, case.name, server, "cpu_us_per_answer")
                rows.append([case.name, server, rate, cost, *map(shown, (*figures, *counts))])
    head = ["data set", "server", "answers/s", "CPU µs", "min ms", "max ms", "mean ms", "deviation"]
    return Table("One pass through each data set", [*head, "NXDOMAIN", "lost", "impossible"], rows)


def _search_table(result: Result) -> Table:
    kinds = [f"{transport}{mode}" for mode in _MODES for transport in _TRANSPORTS]
    rows = [
        [kind, *(cell(result, f"search-{kind}", s, "max_rate_per_s") for s in result.servers)]
        for kind in kinds
    ]
    title = "RFC 8219: the highest rate with every answer in time (queries/s)"
    return Table(title, ["transport", *result.servers], measured(rows, 1))


def account(result: Result) -> Account:
    impossible = sum(stream.impossible for sample in result.samples for stream in sample.streams)
    remarks = [
        "As in the paper, BIND and PowerDNS (on SQLite, behind dnsdist) hold the zone. Unbound and "
        "Knot Resolver answer from their caches, which one earlier pass has filled.",
        "Each server has one core, and one client keeps 100 queries outstanding. DoH is sent by "
        "the bench's generator, since dnsperf loses answers that share a TLS record.",
        f"The paper met impossible latencies in dnsperf's output. This run met {impossible:,}.",
        "Technitium is not packaged for Debian. Name a running one with --address.",
    ]
    if result.study and result.study.size != "full":
        remarks.append(
            "RFC 8219 asks for trials of 60 s and allows an answer 1 s. Only --full has those, "
            "and searches with DNSSEC. The default, with 0.4 s and 50 ms, can be a tenth too high."
        )
    return Account(
        'Repeats Gagliarde, Macaro and Montefusco, "Benchmarking di server e protocolli DNS '
        'sicuri".',
        list(_findings(result)),
        [_passes_table(result), _search_table(result)],
        remarks,
    )


def _rates(result: Result, title: str, case: str, key: str) -> Figure:
    figure, [row] = charts.grid(title, 1, 2, 3.2)
    for axes, (mode, name) in zip(row, _MODES.items(), strict=True):
        rates = {
            server: [value(result, case.format(t + mode), server, key) for t in _TRANSPORTS]
            for server in result.servers
        }
        charts.bars(axes, list(_TRANSPORTS.values()), rates, plots.colours(result))
        charts.dress(axes, y="answers/s", title=name)
    top = max(axes.get_ylim()[1] for axes in row)
    for axes in row:
        axes.set_ylim(0, top)
        axes.set_visible(axes.has_data())
    return charts.legend(figure)


def _each(result: Result, title: str, draw: _Draw, x: str, y: str, log: str) -> Figure:
    """A panel for each transport, with and without DNSSEC, from the largest data set."""
    size = _sizes(result)[-1]
    figure, rows = charts.grid(f"{title}, {size:,} queries", 2, 4, 5)
    for row, (mode, name) in zip(rows, _MODES.items(), strict=True):
        for axes, transport in zip(row, _TRANSPORTS, strict=True):
            for server, colour in plots.colours(result).items():
                if sample := middle(result, f"{transport}{mode}-{size}", server):
                    draw(axes, sample.streams[0], server, colour)
            heading = f"{_TRANSPORTS[transport]}, {name}"
            charts.dress(axes, x * (row is rows[-1]), y * (axes is row[0]), heading, log)
    return charts.legend(figure)


def _latency_bins(axes: Axes, stream: Stream, server: str, colour: str) -> None:
    """Eight bins to each doubling."""
    bins: dict[int, int] = {}
    for _, high, count in stream.latency.buckets:
        place = round(8 * math.log2(high))
        bins[place] = bins.get(place, 0) + count
    places = range(min(bins, default=0), max(bins, default=-1) + 1)
    edges, counts = [2 ** (p / 8) / 1000 for p in places], [bins.get(p, 0) for p in places]
    axes.step(edges, counts, where="mid", color=colour, label=server)


def _time_bins(axes: Axes, stream: Stream, server: str, colour: str) -> None:
    times = [entry.start + entry.seconds for entry in stream.series]
    rates = [entry.answered / entry.seconds for entry in stream.series]
    axes.plot(times, rates, color=colour, label=server)


def _scatter(axes: Axes, stream: Stream, server: str, colour: str) -> None:
    points = stream.spread.scatter if stream.spread else []
    x, y = [p[0] / 1000 for p in points], [p[1] for p in points]
    axes.plot(x, y, ".", markersize=1.5, color=colour, label=server, rasterized=True)


def _cdf(axes: Axes, stream: Stream, server: str, colour: str) -> None:
    charts.cdf(axes, [stream], server, colour)


def _range(axes: Axes, stream: Stream, server: str, colour: str) -> None:
    if spread := stream.spread:
        place = len(axes.containers)
        axes.bar(place, spread.mean_ms, color=colour, label=server)
        low = max(spread.mean_ms - spread.stddev_ms, spread.min_ms)
        axes.vlines(place, low, spread.mean_ms + spread.stddev_ms, color="black")
        axes.plot(place, spread.min_ms, "k^", place, spread.max_ms, "kv", markersize=4)
        axes.set_xticks([])


def figures(result: Result) -> Iterator[tuple[str, Figure]]:
    size = _sizes(result)[-1]
    title = f"One pass through {size:,} queries, on one core"
    yield "overview", _rates(result, title, f"{{}}-{size}", "answers_per_s")
    yield "search", _rates(result, "RFC 8219: the highest rate", "search-{}", "max_rate_per_s")
    latency = "latency (ms)"
    yield (
        "latency-bins",
        _each(result, "Answers by latency", _latency_bins, latency, "answers", "x"),
    )
    yield "time-bins", _each(result, "Answers by time", _time_bins, "time (s)", "answers/s", "")
    yield "scatter", _each(result, "A sample of answers", _scatter, "answer (1,000s)", latency, "y")
    yield "cdf", _each(result, "Latency distribution", _cdf, latency, "answered (%)", "x")
    yield "range", _each(result, "Mean, deviation, least and most", _range, "", latency, "y")
