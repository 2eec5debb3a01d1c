"""The report of the study `security-cost`."""

import dataclasses
import math
import textwrap
from collections.abc import Iterator

from matplotlib.figure import Figure

from adtls_analysis import plots
from adtls_analysis.model import Interval, Result, Sample
from adtls_analysis.studies import charts
from adtls_analysis.studies.account import (
    MISSING,
    Account,
    Finding,
    Table,
    change,
    measured,
    middle,
    over,
    ratio,
    shown,
    value,
    verdict,
)

_PLACES = {"single": "a single server", "resolver": "a resolver"}
_VARIANTS = {
    "dns": "plain DNS",
    "tls": "TLS",
    "ipsec": "IPsec",
    "dnssec": "DNSSEC",
    "cd": "DNSSEC, CD",
    "dnssec-tls": "DNSSEC + TLS",
    "cd-tls": "DNSSEC, CD + TLS",
    "dnssec-ipsec": "DNSSEC + IPsec",
    "cd-ipsec": "DNSSEC, CD + IPsec",
    "tsig": "TSIG",
    "dnssec-tsig": "DNSSEC + TSIG",
}
_COSTS = {
    "mean_ms": "response time (ms)",
    "cpu_us_per_answer": "CPU (µs)",
    "rss_mb": "memory (MB)",
    "wire_bytes_per_query": "IP bytes",
}
_OVERLOADED_CPU_PERCENT = 90  # the paper's
_PROPER_LOSS = 0.01


def _in_userspace(result: Result) -> bool:
    return "userspace" in result.tools.get("IPsec", "")


def _names(result: Result) -> dict[str, str]:
    """Wherever a figure for IPsec stands, its name says if the ESP was not the kernel's."""
    ipsec = "userspace IPsec" if _in_userspace(result) else "IPsec"
    return {variant: name.replace("IPsec", ipsec) for variant, name in _VARIANTS.items()}


def _plain(test: str, variant: str) -> str:
    """The case of plain DNS that was sent by the same tool."""
    by_dnsperf = variant == ("tls" if test == "update" else "tsig")
    return f"{test}-{'ref' if by_dnsperf else 'dns'}"


def _times(result: Result, test: str, variant: str, server: str, key: str) -> float:
    return ratio(result, key, (f"{test}-{variant}", server), (_plain(test, variant), server))


def server_breaking_point(sample: Sample) -> float:
    """The lowest rate from which the CPU is overloaded for two intervals running."""
    series = sample.streams[0].series
    busy = [charts.cpu_during(sample, entry) >= _OVERLOADED_CPU_PERCENT for entry in series]
    found = (e.offered_per_s for e, *both in zip(series, busy, busy[1:], strict=False) if all(both))
    return next(found, None) or math.nan


def service_breaking_point(sample: Sample) -> float:
    """The highest rate that was answered properly. NaN if the ramp ended before it broke."""

    def proper(entry: Interval) -> bool:
        return entry.lost <= _PROPER_LOSS * entry.due

    series = [entry for entry in sample.streams[0].series if entry.due]
    if not series or proper(series[-1]):
        return math.nan
    return max((entry.offered_per_s or 0 for entry in series if proper(entry)), default=math.nan)


def _breaking_points(result: Result, case: str, server: str) -> tuple[float, float]:
    sample = middle(result, case, server)
    if sample is None:
        return math.nan, math.nan
    return server_breaking_point(sample), service_breaking_point(sample)


def _capacity_kept(result: Result, place: str, variant: str, server: str) -> float:
    """By CPU per answer at saturation, which holds even where the generator is the limit."""
    return over(1, _times(result, f"load-{place}", variant, server, "cpu_us_per_answer"))


def _channel_findings(result: Result, server: str, variant: str) -> Iterator[Finding]:
    name = _names(result)[variant]
    channel, signed, both = (
        _times(result, "unit-resolver", v, server, "mean_ms")
        for v in (variant, "dnssec", f"dnssec-{variant}")
    )
    yield Finding(
        f"One query through a resolver: {name} costs less than DNSSEC ({server}).",
        "response time: DNS < IPsec < DNSSEC < both",
        f"{name} {change(channel)}, DNSSEC {change(signed)}, both {change(both)}",
        "Holds if response times rise in that order.",
        verdict(1 < channel < signed < both, channel, signed, both),
    )
    channel, signed = (_capacity_kept(result, "single", v, server) for v in (variant, "dnssec"))
    yield Finding(
        f"A single server under load: DNSSEC costs less than {name} ({server}).",
        "capacity: DNSSEC -17%, IPsec -33%",
        f"DNSSEC {change(signed)}, {name} {change(channel)}",
        f"Holds if DNSSEC loses less capacity than {name}.",
        verdict(signed > channel, signed, channel),
    )
    channel, signed = (_capacity_kept(result, "resolver", v, server) for v in (variant, "dnssec"))
    yield Finding(
        f"A resolver under load: DNSSEC takes over half of the capacity, and {name} less "
        f"({server}).",
        "capacity: DNSSEC -60%, IPsec -30%",
        f"DNSSEC {change(signed)}, {name} {change(channel)}",
        f"Holds if DNSSEC loses more than half, and more than {name}.",
        verdict(signed < min(channel, 0.5), signed, channel),
    )


def _ipsec_findings(result: Result, server: str) -> Iterator[Finding]:
    unlike = "the paper measured a kernel's ESP, and this kernel has none"
    for found in _channel_findings(result, server, "ipsec") if "IPsec" in result.tools else ():
        undecided = dataclasses.replace(found, held=None, why_not_shown=unlike)
        yield undecided if _in_userspace(result) else found


def _findings(result: Result) -> Iterator[Finding]:
    for server in ("bind", "ours"):
        yield from _channel_findings(result, server, "tls")
        yield from _ipsec_findings(result, server)
        signed, unchecked = (
            _capacity_kept(result, "resolver", v, server) for v in ("dnssec", "cd")
        )
        gain = over(unchecked, signed)
        yield Finding(
            f"The CD bit wins back only a little of that ({server}).",
            "capacity: -55% with CD, which is 12% more than without",
            f"{change(unchecked)} with CD, which is {change(gain)} against DNSSEC",
            "Holds if CD adds under 25% to the capacity.",
            verdict(gain < 1.25, gain),
        )
    tsig, signed = (_times(result, "update", v, "bind", "mean_ms") for v in ("tsig", "dnssec"))
    yield Finding(
        "Updates: TSIG is cheap, and DNSSEC is not (bind).",
        "it says so, and gives no figure",
        f"time of an update: TSIG {change(tsig)}, DNSSEC {change(signed)}",
        "Holds if TSIG adds under 25%, and DNSSEC more than that.",
        verdict(tsig < 1.25 < signed, tsig, signed),
    )


def _with_change(figure: float, times: float, variant: str) -> str:
    if math.isnan(figure):
        return MISSING
    return shown(figure) + ("" if variant == "dns" or math.isnan(times) else f" ({change(times)})")


def _costs_table(result: Result, title: str, test: str) -> Table:
    rows = [
        [server, name]
        + [
            _with_change(
                value(result, f"{test}-{variant}", server, key),
                _times(result, test, variant, server, key),
                variant,
            )
            for key in _COSTS
        ]
        for server in result.servers
        for variant, name in _names(result).items()
    ]
    return Table(title, ["server", "security", *_COSTS.values()], measured(rows, 2))


def _breaking_table(result: Result, place: str) -> Table:
    rows = []
    for server in result.servers:
        for variant, name in _names(result).items():
            case = f"ramp-{place}-{variant}"
            if sample := middle(result, case, server):
                own = _breaking_points(result, case, server)
                plain = _breaking_points(result, _plain(f"ramp-{place}", variant), server)
                cells = [
                    ("not reached" if math.isnan(a) else _with_change(a, over(a, b), variant))
                    + " †" * bool(sample.generator_limited)
                    for a, b in zip(own, plain, strict=True)
                ]
                rows.append([server, name, *cells])
    head = ["server", "security", "the server's: CPU at 90%", "the service's: 99% answered in time"]
    return Table(f"Breaking points of {_PLACES[place]} (queries/s)", head, rows)


def account(result: Result) -> Account:
    tables = []
    for place, name in _PLACES.items():
        tables.append(_costs_table(result, f"Unit test of {name}, per query", f"unit-{place}"))
        tables.append(_costs_table(result, f"Load test of {name}, per query", f"load-{place}"))
        tables.append(_breaking_table(result, place))
    return Account(
        'Repeats Migault, "Measuring the cost of adding security on Domain Name System".',
        list(_findings(result)),
        [*tables, _costs_table(result, "Update test, per update", "update")],
        [
            "IPsec and TLS cover the client's path, once established. The paper's IPsec also "
            "covered the paths upstream. The server's end of the tunnel counts in CPU and memory."
            if "IPsec" in result.tools
            else "This run has no IPsec, so TLS stands in for it, on the client's connection.",
            "Updates and TSIG run against BIND, since Unbound has neither. Updates are sent by "
            "nsupdate, and over TLS by dnsperf. Queries with TSIG are sent by dnsperf and resperf.",
            "Each percentage is over plain DNS from the same tool. Capacity is answers per CPU "
            "second at saturation. IP bytes include the resolver's traffic upstream.",
            "A queue takes time to outlast the deadline, so a short ramp puts the service's "
            "breaking point too high: by about a quarter at the default size.",
            "Records have a TTL of 0, as in the paper, and are signed with ECDSA P-256.",
        ],
    )


def _overview(result: Result) -> Figure:
    figure, rows = charts.grid("Capacity that is left, against plain DNS", 2, 1, 5.4)
    papers: dict[str, dict[str, float]] = {
        "single": {"ipsec": 67, "dnssec": 83, "dnssec-ipsec": 50},
        "resolver": {"ipsec": 70, "dnssec": 40, "cd": 45, "dnssec-ipsec": 30, "cd-ipsec": 40},
    }
    label, names = "the paper (BIND 9.3, the kernel's IPsec)", _names(result)
    for [axes], (place, theirs) in zip(rows, papers.items(), strict=True):
        shown_here = [
            variant
            for variant in _VARIANTS
            if variant in theirs
            or (variant != "dns" and result.servers_of(f"load-{place}-{variant}"))
        ]
        series = {label: [theirs.get(variant, math.nan) for variant in shown_here]} | {
            server: [100 * _capacity_kept(result, place, variant, server) for variant in shown_here]
            for server in result.servers
        }
        groups = [textwrap.fill(names[variant], 11) for variant in shown_here]
        charts.bars(axes, groups, series, plots.colours(result) | {label: "#999999"})
        axes.axhline(100, color="#555555", linestyle=":")
        charts.dress(axes, y="% of plain DNS", title=_PLACES[place])
    return charts.legend(figure)


def _ramps(result: Result, place: str) -> Figure:
    servers = list(result.servers)
    figure, rows = charts.grid(
        f"{_PLACES[place].capitalize()} under rising load", 2, len(servers), 5
    )
    # IPsec is dashed, in the colour of TLS.
    colours = dict(zip([v for v in _VARIANTS if "ipsec" not in v], charts.PALETTE, strict=True))
    for server, cpu, served in zip(servers, *rows, strict=True):
        for variant, name in _names(result).items():
            if sample := middle(result, f"ramp-{place}-{variant}", server):
                series = [entry for entry in sample.streams[0].series if entry.due]
                offered = [rate / 1000 for rate in charts.ramp_rates(series)]
                load = [charts.cpu_during(sample, entry) for entry in series]
                colour = colours[variant.replace("ipsec", "tls")]
                line = "--" if "ipsec" in variant else "-"
                cpu.plot(offered, load, line, color=colour, label=name)
                served.plot(offered, [e.answered / e.seconds for e in series], line, color=colour)
        charts.dress(cpu, y="CPU (% of a core)", title=server)
        charts.dress(served, "offered (1,000 queries/s)", "answered in time (1/s)")
    return charts.legend(figure)


def figures(result: Result) -> Iterator[tuple[str, Figure]]:
    yield "overview", _overview(result)
    for place in _PLACES:
        yield f"ramp-{place}", _ramps(result, place)
