"""The report of the study `adtlsm`."""

import math
from collections.abc import Callable, Iterator
from statistics import median

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from adtls_analysis import adtlsm_paper as paper
from adtls_analysis import plots, summary
from adtls_analysis.metrics import describe
from adtls_analysis.model import Interval, Result, Sample
from adtls_analysis.studies import adtlsm_libraries as libraries
from adtls_analysis.studies import charts
from adtls_analysis.studies.account import (
    Account,
    Finding,
    Table,
    cell,
    change,
    interval,
    listed,
    middle,
    ratio,
    shown,
    value,
    verdict,
)

_PROCESSORS = {"aes": "with AES instructions", "no-aes": "without AES instructions"}
_SERVERS = [*(f"stock-{suite}" for suite in paper.SUITES), "paper", "ours"]
_COLOURS = dict(zip(_SERVERS, charts.PALETTE, strict=False))
_PAPER_SECONDS = sum(seconds for seconds, _ in paper.PHASES)
_GAIN = "handshakes_per_cpu_s"
_FEW_PERCENT = 1.0
_PEAK_MARGIN = max(rate for _, rate in paper.PHASES) / paper.OVERLOAD_PER_S - 1

_Quantity = Callable[[Sample, Interval], float]


def _sealed_mb_per_s(result: Result, processor: str, suite: str) -> float:
    samples = [s for s in result.samples if s.case == f"capacity-{processor}"]
    costs = [cost for s in samples if (cost := s.suite_ns.get(paper.SUITES[suite]))]
    return 1000 * paper.RECORD_BYTES / median(costs) if costs else math.nan


def _against_aes256(processor: str, server: str) -> tuple[tuple[str, str], tuple[str, str]]:
    return (f"capacity-{processor}", server), (f"capacity-{processor}", "stock-aes256")


def _gain(result: Result, processor: str, server: str) -> float:
    """By CPU time, which the other guests of a shared machine disturb less than a rate."""
    return ratio(result, _GAIN, *_against_aes256(processor, server))


def _scaled_deadline_ms(sample: Sample) -> float:
    """A queue grows with time, so a shorter run must be held to a shorter deadline."""
    return 1000 * paper.DEADLINE_SECONDS * min(sample.seconds / _PAPER_SECONDS, 1)


def _missed_percent(result: Result, processor: str, server: str) -> float:
    shares = []
    for sample in result.samples_of(f"peak-{processor}", server):
        for stream in sample.streams if not sample.generator_limited else []:
            limit_us = 1000 * _scaled_deadline_ms(sample)
            late = sum(count for low, _, count in stream.latency.buckets if low >= limit_us)
            shares += [100 * (late + stream.lost) / stream.due] if stream.due else []
    return median(shares) if shares else math.nan


def _findings(result: Result, processor: str) -> Iterator[Finding]:
    where = _PROCESSORS[processor]
    aes256, chacha20, aes128 = (_sealed_mb_per_s(result, processor, s) for s in paper.SUITES)
    yield Finding(
        f"ChaCha20 seals 532 bytes several times faster than AES ({where}).",
        f"AES-256 / ChaCha20 / AES-128: {listed(paper.SEALED_MB_PER_S.values(), ' MB/s')}",
        listed((aes256, chacha20, aes128), " MB/s"),
        "Holds if ChaCha20 is at least twice as fast as both.",
        verdict(chacha20 >= 2 * max(aes128, aes256), aes256, chacha20, aes128),
    )
    gains = [_gain(result, processor, f"stock-{suite}") for suite in ("chacha20", "aes128")]
    yield Finding(
        f"A lighter suite serves 15 to 25% more requests than AES-256 ({where}).",
        "ChaCha20 / AES-128: +25% / +15% in its text, +8% / +5% by its own rates",
        " / ".join(map(change, gains)),
        "Holds if either suite gains 15% or more in requests per CPU second.",
        verdict(max(gains) >= libraries.CLAIMED_GAINS[0], *gains),
    )
    for server, claim in (
        ("stock-aes128", "AES-128 gets through a peak at which AES-256 misses the deadline"),
        ("paper", "The ladder alone gets through that peak"),
    ):
        yield _peak_finding(result, processor, server, f"{claim} ({where}).")


def _peak_finding(result: Result, processor: str, server: str, claim: str) -> Finding:
    missed, strong = (_missed_percent(result, processor, s) for s in (server, "stock-aes256"))
    # What the two peaks cost for each request should differ only as the capacities do.
    case = f"peak-{processor}"
    costs = ratio(result, "cpu_us_per_answer", (case, server), (case, "stock-aes256"))
    drift = abs(costs * _gain(result, processor, server) - 1)
    held, why_not = verdict(missed < _FEW_PERCENT, missed, strong, drift), Finding.why_not_shown
    if strong < _FEW_PERCENT:
        held, why_not = None, "AES-256 got through the peak too"
    elif drift > _PEAK_MARGIN / 2:
        held = None
        why_not = (
            f"the machine's speed moved by {drift:.0%} between the two samples, "
            f"and the peak is only {_PEAK_MARGIN:.1%} above capacity"
        )
    return Finding(
        claim,
        "no timeouts, against nearly all requests with AES-256",
        f"{shown(missed, '%')} late or lost, against {shown(strong, '%')}",
        f"Holds if under {_FEW_PERCENT:g}% are late or lost, and more than that with AES-256.",
        held,
        why_not,
    )


def _levels(sample: Sample | None) -> str:
    changes = summary.level_changes(sample) if sample else []
    return ", ".join(f"{level} at {time:.1f} s" for time, level in changes)


def _servers_table(result: Result) -> Table:
    head = ["processor", "server", "requests/s", "per CPU second", "95% interval", "peak: lost (%)"]
    rows = [
        [
            where,
            server,
            cell(result, f"capacity-{processor}", server, "answers_per_s"),
            change(_gain(result, processor, server)),
            interval(result, _GAIN, *_against_aes256(processor, server)),
            shown(100 - value(result, f"peak-{processor}", server, "answered_percent")),
            shown(_missed_percent(result, processor, server)),
            cell(result, f"peak-{processor}", server, "p99_ms"),
            _levels(middle(result, f"peak-{processor}", server)),
        ]
        for processor, where in _PROCESSORS.items()
        for server in result.servers_of(f"capacity-{processor}")
    ]
    return Table("Capacity and the peak", [*head, "late or lost (%)", "p99 (ms)", "levels"], rows)


def _mechanisms_table(result: Result) -> Table:
    rows = [
        [
            server.removeprefix("no-"),
            case.description,
            f"{describe(key).label} ({describe(key).unit})",
            cell(result, case.name, "ours", key),
            cell(result, case.name, server, key),
            change(ratio(result, key, (case.name, server), (case.name, "ours"))),
            interval(result, key, (case.name, server), (case.name, "ours")),
        ]
        for case in result.cases
        for server in result.servers_of(case.name)
        for key in case.headline
        if server.startswith("no-")
    ]
    head = ["turned off", "load", "metric", "on", "off", "off against on", "95% interval"]
    return Table("What each mechanism buys", head, rows)


def account(result: Result) -> Account:
    peaks = [sample for sample in result.samples if sample.case.startswith("peak-")]
    remarks = [
        "The paper measured Apache. Here each request is a DoT query on a new connection, with "
        "RSA-2048 and a reply padded to 532 bytes.",
        "The capacity by library and certificate is that of ours at level fast, with one suite "
        "allowed. All else is on OpenSSL.",
        "The suites' speeds are those that the daemon measures when it starts.",
    ]
    if peaks and peaks[0].seconds < _PAPER_SECONDS - 1:
        remarks.append(
            f"The three phases last {peaks[0].seconds:.1f} s, not {_PAPER_SECONDS:,} s. Clients "
            f'wait 6 s, and "late" is that deadline shrunk alike: '
            f"{_scaled_deadline_ms(peaks[0]):.0f} ms. paper.conf keeps its window of 10 s."
        )
    return Account(
        'Repeats Ohwo et al., "Advancing DNS Performance Through an Adaptive Transport Layer '
        'Security Model (ad-TLSM)".',
        [
            *(found for p in _PROCESSORS for found in _findings(result, p)),
            *libraries.findings(result),
        ],
        [_servers_table(result), libraries.table(result), _mechanisms_table(result)],
        remarks,
    )


def _overview(result: Result) -> Figure:
    figure = Figure(figsize=(9, 6.2), layout="constrained")
    figure.suptitle("Each suite against AES-256")
    grid = figure.add_gridspec(2, 2)
    sealing, serving = figure.add_subplot(grid[0, 0]), figure.add_subplot(grid[0, 1])
    libraries.draw(figure.add_subplot(grid[1, :]), result)
    groups = ["the paper", *(where.replace(" AES", "\nAES") for where in _PROCESSORS.values())]
    speeds, gains = {}, {}
    for suite, name in libraries.SUITE_NAMES.items():
        speeds[name] = [paper.SEALED_MB_PER_S[suite] / paper.SEALED_MB_PER_S["aes256"]]
        speeds[name] += [
            _sealed_mb_per_s(result, p, suite) / _sealed_mb_per_s(result, p, "aes256")
            for p in _PROCESSORS
        ]
        gains[name] = [paper.CAPACITY_PER_S[suite] / paper.CAPACITY_PER_S["aes256"]]
        gains[name] += [_gain(result, processor, f"stock-{suite}") for processor in _PROCESSORS]
    charts.bars(sealing, groups, speeds)
    charts.bars(serving, groups, gains)
    serving.axhspan(*libraries.CLAIMED_GAINS, color="#dddddd", zorder=0, label="the paper's claim")
    charts.dress(sealing, y="times AES-256", title="sealing 532 bytes (Table 1)")
    charts.dress(serving, y="times AES-256", title="requests served by stock, a handshake each")
    return charts.legend(figure)


def _served_per_s(_: Sample, entry: Interval) -> float:
    return (entry.responses or 0) / entry.seconds


def _against_load(result: Result, title: str, panels: dict[str, _Quantity]) -> Figure:
    figure, rows = charts.grid(title, len(panels), 2, 1.2 + 2.1 * len(panels))
    for row, (label, quantity) in zip(rows, panels.items(), strict=True):
        for axes, (processor, where) in zip(row, _PROCESSORS.items(), strict=True):
            for server in _SERVERS:
                if sample := middle(result, f"ramp-{processor}", server):
                    series = sample.streams[0].series
                    offered = charts.ramp_rates(series)
                    values = [quantity(sample, entry) for entry in series]
                    axes.plot(offered, values, ".-", label=server, color=_COLOURS[server])
            log = "y" if "time" in label else ""
            charts.dress(axes, "offered (requests/s)", label, where * (row is rows[0]), log)
    return charts.legend(figure)


def _draw_peak(column: tuple[Axes, ...], sample: Sample) -> None:
    served, waited, lost = column
    series, colour = sample.streams[0].series, _COLOURS[sample.server]
    times = [entry.start + entry.seconds / 2 for entry in series]
    offered = [entry.offered_per_s or 0 for entry in series]
    served.plot(times, offered, ":", color="#555555", label="offered")
    served.plot(
        times, [_served_per_s(sample, e) for e in series], color=colour, label=sample.server
    )
    waited.plot(times, [entry.p99_ms or math.nan for entry in series], color=colour)
    waited.axhline(_scaled_deadline_ms(sample), ls="--", color="black", label="scaled deadline")
    shares = [100 * entry.lost / entry.due if entry.due else 0 for entry in series]
    lost.plot(times, shares, color=colour)
    for axes in column:
        plots.shade_levels(axes, sample)


def _peak(result: Result, title: str, servers: list[str]) -> Figure:
    figure, rows = charts.grid(title, 3, 2, 6)
    for column, (processor, where) in zip(
        zip(*rows, strict=True), _PROCESSORS.items(), strict=True
    ):
        for server in servers:
            if sample := middle(result, f"peak-{processor}", server):
                _draw_peak(column, sample)
        charts.dress(column[0], y="served (requests/s)", title=where)
        charts.dress(column[1], y="p99 latency (ms)", log="y")
        charts.dress(column[2], "time (s)", "lost (%)")
    return charts.legend(figure)


def figures(result: Result) -> Iterator[tuple[str, Figure]]:
    yield "overview", _overview(result)
    capacity: dict[str, _Quantity] = {
        "served (requests/s)": _served_per_s,
        "mean response time (ms)": lambda _, entry: entry.mean_ms or math.nan,
    }
    yield "figure-10", _against_load(result, "Figure 10: capacity", capacity)
    lighter = ["stock-aes128", "stock-chacha20"]
    yield "figure-11", _peak(result, "Figure 11: the peak with AES-128, and ChaCha20", lighter)
    yield "figure-12", _peak(result, "Figure 12: the peak with AES-256", ["stock-aes256"])
    yield "figure-13", _against_load(result, "Figure 13: CPU", {"% of a core": charts.cpu_during})
    yield "figure-14", _peak(result, "Figure 14: the peak with the ladder alone", ["paper"])
    yield "figure-14-ours", _peak(result, "Figure 14, with the whole product", ["ours"])
