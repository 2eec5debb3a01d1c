"""The report of the study `connection-reuse`."""

import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

from matplotlib.figure import Figure

from adtls_analysis import plots
from adtls_analysis.model import Result, Reuse, Trace
from adtls_analysis.studies import charts
from adtls_analysis.studies.account import (
    Account,
    Finding,
    Table,
    cell,
    change,
    measured,
    middle,
    over,
    shown,
    value,
    verdict,
)

_PAPER_TIMEOUT, _PAPER_CONNECTIONS, _PAPER_KB, _PAPER_NAMES = 60, 24_000, 150, 140
# Round trips in the paper's model, less the one for STARTTLS, which port 853 has replaced.
# The paper predates TLS 1.3, which saves one on a full handshake and none by resuming.
_ROUND_TRIPS = {
    "udp": ("UDP", 1),
    "tcp-new": ("TCP, new", 2),
    "tcp-fast-open": ("TCP, Fast Open", 1),
    "tcp-reused": ("TCP, reused", 1),
    "tls12-new": ("TLS 1.2, new", 4),
    "tls12-resumed": ("TLS 1.2, resumed", 3),
    "tls-new": ("TLS 1.3, new", 4),
    "tls-resumed": ("TLS 1.3, resumed", 3),
    "tls-fast-open": ("TLS 1.3, resumed, Fast Open", 2),
    "tls-reused": ("TLS 1.3, reused", 1),
}
_ORDERS = {
    "udp": "UDP, 10 at once",
    "stop-and-wait": "DoT, stop-and-wait",
    "in-order": "DoT, 10 pipelined, in order",
    "out-of-order": "DoT, 10 pipelined, out of order",
}
_WORTHWHILE_POINTS = 2  # of hit fraction, for a longer timeout
_SHORTEST_ADVISED = 20  # seconds, the paper's
# In timeouts. A shorter trace sees hardly a connection expire, so all long timeouts look alike.
_SHORTEST_TRACE = 1.5
_HEADROOM = 1.5
_STOCK_FULL_SHARE = 0.5  # of its slots, above which stock Unbound cuts the timeout to a hundredth


def _trace(result: Result) -> Trace | None:
    return result.study.trace if result.study else None


def _covered(trace: Trace | None) -> list[Reuse]:
    """The timeouts that the trace is long enough to judge."""
    if trace is None:
        return []
    return [entry for entry in trace.reuse if _SHORTEST_TRACE * entry.timeout <= trace.seconds]


class _Memory(NamedTuple):
    connections: int = 0
    connection_kb: float = math.nan
    slot_kb: float = math.nan  # taken at start-up, whether or not a client comes

    @property
    def each_kb(self) -> float:
        return self.connection_kb + self.slot_kb

    def total_mb(self, connections: int, slots: int) -> float:
        return (connections * self.connection_kb + slots * self.slot_kb) / 1000


def _memory(result: Result, server: str) -> list[_Memory]:
    """Each case against the first, which has hardly any slots or connections."""
    points = [
        (
            sample.metrics.get("open_connections", 0),
            case.settings.get("setup", {}).get("slots", 0),
            sample.rss_before_mb,
            sample.rss_mb - sample.rss_before_mb,
        )
        for case in result.cases
        if case.name.startswith("memory-") and (sample := middle(result, case.name, server))
        if sample.rss_mb and sample.rss_before_mb
    ]
    found = []
    for point in points[1:]:
        count, slots, empty_mb, grown_mb = (a - b for a, b in zip(point, points[0], strict=True))
        sizes = over(1000 * grown_mb, count), over(1000 * empty_mb, slots)
        found.append(_Memory(round(point[0]), *sizes))
    return found


def _largest(result: Result, server: str) -> _Memory:
    return max(_memory(result, server), default=_Memory())


def _latency(result: Result, kind: str, server: str = "ours") -> float:
    sample = middle(result, f"link-{kind}", server)
    if sample and "fast-open" in kind and not sample.streams[0].counts.get("fast_opens"):
        return math.nan  # the kernel did not allow it
    return value(result, f"link-{kind}", server, "p50_ms")


def _trips(result: Result, kind: str, server: str = "ours") -> float:
    return over(_latency(result, kind, server), _latency(result, "udp", server))


def _mixed_ms(result: Result, order: str) -> float:
    server = "in-order" if order == "in-order" else "ours"
    return value(result, f"order-{order}", server, "mean_ms")


def _server_findings(result: Result, usual: Reuse | None) -> Iterator[Finding]:
    trace, hits = _trace(result), usual.hit_percent if usual else math.nan
    yield Finding(
        "With a timeout of 60 s, most queries find a connection open.",
        "85%; from 60 to 98% by trace",
        f"{shown(hits, '%')} of {'the capture' if trace and trace.source else 'a generated trace'}",
        "Holds from 85% on.",
        verdict(hits >= 85, hits),
    )
    count, stock_count = (_largest(result, server).connections for server in ("ours", "stock"))
    ours, stock = (_largest(result, server).each_kb for server in ("ours", "stock"))
    yield Finding(
        "A large resolver's connections fit in ordinary memory.",
        "150 kB each, assumed: 3.6 GB for 24,000",
        f"{shown(ours, ' kB')} each at {count:,}, which makes "
        f"{shown(ours * _PAPER_CONNECTIONS / 1e6, ' GB')} for 24,000 "
        f"(stock: {shown(stock, ' kB')}, with {stock_count:,} still open)",
        f"Holds up to {_PAPER_KB} kB.",
        verdict(ours <= _PAPER_KB, ours),
    )


def _client_findings(result: Result, usual: Reuse | None) -> Iterator[Finding]:
    for claim, paper, kinds in (
        ("A reused connection is as quick as UDP.", "1 and 1", ("tcp-reused", "tls-reused")),
        ("A new connection costs whole round trips.", "2 and 4", ("tcp-new", "tls12-new")),
        ("Fast Open and resumption each save one.", "1 and 3", ("tcp-fast-open", "tls12-resumed")),
    ):
        trips = [_trips(result, kind) for kind in kinds]
        errors = [abs(t - _ROUND_TRIPS[kind][1]) for t, kind in zip(trips, kinds, strict=True)]
        yield Finding(
            claim,
            f"{' and '.join(_ROUND_TRIPS[kind][0] for kind in kinds)}: {paper} round trips",
            " and ".join(map(shown, trips)),
            "Holds if both are within a quarter of a round trip.",
            verdict(max(errors) <= 0.25, *trips),
        )
    udp, ordered, free = (_mixed_ms(result, o) for o in ("udp", "in-order", "out-of-order"))
    yield Finding(
        "A pipeline matches UDP only if answers may overtake each other.",
        "in order, slow names hold up the rest",
        f"mean latency against UDP: {change(over(free, udp))} out of order, "
        f"{change(over(ordered, udp))} in order",
        "Holds if out of order adds under 15%, and in order more than that.",
        verdict(free < 1.15 * udp < ordered, udp, ordered, free),
    )
    missed = 1 - usual.hit_percent / 100 if usual else math.nan
    set_up = _latency(result, "tls-fast-open") - _latency(result, "tls-reused")
    slower = over(udp + missed * set_up, udp)
    yield Finding(
        "End to end, TLS to the resolver is only a little slower than UDP.",
        "+9%, by its model, with Fast Open and resumption",
        f"{change(slower)}, from the hit fraction and the latencies above",
        "Holds up to twice the paper's figure.",
        verdict(slower <= 1.18, slower),
    )


def advised(reuse: list[Reuse]) -> Reuse:
    """The shortest timeout, from the paper's 20 s on, beyond which no step gains much."""
    steps = [entry for entry in reuse if entry.timeout >= _SHORTEST_ADVISED] or reuse
    gaining = (
        longer
        for shorter, longer in itertools.pairwise(steps)
        if longer.hit_percent - shorter.hit_percent >= _WORTHWHILE_POINTS
    )
    return max(gaining, key=lambda entry: entry.timeout, default=steps[0])


def _advice(result: Result) -> str:
    trace, ours, stock = _trace(result), _largest(result, "ours"), _largest(result, "stock")
    if trace is None or not trace.reuse:
        return ""
    covered = _covered(trace)
    chosen = advised(covered or trace.reuse)
    # A timeout is advised because the next one gains little, so the trace must cover that too.
    longer = next((entry for entry in trace.reuse if entry.timeout > chosen.timeout), chosen)
    if longer not in covered or chosen.timeout < _SHORTEST_ADVISED:
        needed = _SHORTEST_TRACE * trace.reuse[-1].timeout
        return (
            f"# No advice on the idle timeout: {trace.seconds:,.1f} s of traffic is too short.\n"
            f"# A capture of {needed:,.0f} s covers every timeout that is tried."
        )
    peak, hits = chosen.peak, shown(chosen.hit_percent)
    slots, stock_slots = (
        math.ceil(peak * _HEADROOM / 100) * 100,
        math.ceil(peak / _STOCK_FULL_SHARE),
    )
    at_peak, when_full = (shown(ours.total_mb(count, slots), " MB") for count in (peak, slots))
    stock_at_peak = shown(stock.total_mb(peak, stock_slots), " MB")
    return f"""\
# For {"your capture" if trace.source else "the generated trace; use --trace for your own"}.
# Of {trace.clients:,} clients, at most {peak:,} are connected.
# {hits}% of their queries find a connection open.
server:
    tcp-idle-timeout: {chosen.timeout * 1000:.0f}
    # {_HEADROOM:g} times the peak. Divide it by num-threads, since each has its own.
    # Each thread needs a descriptor for each slot on each `interface:` line.
    incoming-num-tcp: {slots}
    # Memory for one interface, besides the kernel's: {at_peak} at the peak, {when_full} when full.
    # Stock Unbound cuts the timeout once half of its slots are in use.
    # It needs {stock_slots:,} slots, and up to {stock_at_peak} at the peak."""


def _tables(result: Result) -> Iterator[Table]:
    trace = _trace(result)
    head = ["idle timeout (s)", "hit fraction (%)", "open: 25%", "median", "75%", "peak"]
    rows = [
        list(map(shown, (entry.timeout, entry.hit_percent, *entry.quartiles, entry.peak)))
        for entry in _covered(trace)
    ]
    yield Table("Reuse, and connections open at once", head, rows)
    servers = [server for server in result.servers if server != "in-order"]
    rows = [
        [server, *map(shown, (*memory, memory.each_kb, _PAPER_KB))]
        for server in servers
        for memory in _memory(result, server)
    ]
    head = ["server", "connections", "kB for each", "kB for its slot", "together", "the paper"]
    yield Table("Resident memory", head, rows)
    rows = [
        [name, str(model)]
        + [shown(f(result, kind, s)) for s in servers for f in (_trips, _latency)]
        for kind, (name, model) in _ROUND_TRIPS.items()
    ]
    head = [f"{server}: {unit}" for server in servers for unit in ("round trips", "ms")]
    head = ["connection", "the paper's model", *head]
    yield Table("Median latency of a cached answer", head, measured(rows, 2))
    rows = [
        [name, server.replace("in-order", "dnsdist")]
        + [cell(result, f"order-{order}", server, key) for key in ("p50_ms", "mean_ms")]
        + [shown(over(_PAPER_NAMES, value(result, f"order-{order}", server, "answers_per_s")))]
        for order, name in _ORDERS.items()
        for server in result.servers_of(f"order-{order}")
    ]
    head = ["client", "server", "median (ms)", "mean (ms)", f"time for {_PAPER_NAMES} names (s)"]
    yield Table("Latency when one name in ten is slow", head, rows)


def account(result: Result) -> Account:
    trace = _trace(result)
    usual = next((r for r in _covered(trace) if r.timeout == _PAPER_TIMEOUT), None)
    remarks = [
        "The link has the paper's round trip of 35 ms. The model leaves out its STARTTLS.",
        "Unbound no longer answers in order, so a dnsdist that is told to stands in for that.",
        "Memory is the process's, with the slot, and without the kernel's sockets. It is divided "
        "by the connections still open, so it is too high for a server that has closed some.",
    ]
    if trace:
        about = (
            f"{trace.queries:,} queries from {trace.clients:,} clients in {trace.seconds:,.0f} s"
        )
        remarks.insert(
            0,
            f"{trace.source} holds {about}. {trace.out_of_order:,} were out of order and were "
            f"sorted, and {trace.impossible:,} had an impossible time and were left out."
            if trace.source
            else f"The trace is generated: {about}. Its hit fraction follows from assumptions "
            "about clients, so only a capture (--trace) can test the paper's.",
        )
        if left_out := trace.reuse[len(_covered(trace)) :]:
            remarks.insert(
                1, f"It is too short to judge idle timeouts of {left_out[0].timeout:g} s or more."
            )
    return Account(
        'Repeats Zhu et al., "T-DNS: Connection-Oriented DNS to Improve Privacy and Security".',
        [*_server_findings(result, usual), *_client_findings(result, usual)],
        list(_tables(result)),
        remarks,
        _advice(result),
    )


def _overview(result: Result) -> Figure:
    figure, [[axes]] = charts.grid("Latency of a cached answer over a link of 35 ms", 1, 1, 3.2)
    label = "the paper's model (TLS 1.2)"
    series = {label: [float(model) for _, model in _ROUND_TRIPS.values()]} | {
        server: [_trips(result, kind, server) for kind in _ROUND_TRIPS] for server in result.servers
    }
    groups = [name.replace(", ", "\n") for name, _ in _ROUND_TRIPS.values()]
    series = {name: trips for name, trips in series.items() if not all(map(math.isnan, trips))}
    charts.bars(axes, groups, series, plots.colours(result) | {label: "#999999"})
    charts.dress(axes, y="round trips")
    return charts.legend(figure)


def _timeouts(trace: Trace) -> Figure:
    figure, [[hits, held]] = charts.grid("The idle timeout", 1, 2, 3.2)
    reuse = _covered(trace)
    timeouts = [entry.timeout for entry in reuse]
    hits.plot(timeouts, [entry.hit_percent for entry in reuse], ".-")
    hits.plot(_PAPER_TIMEOUT, 85, "k*", label="the paper")
    low, median, high = ([entry.quartiles[i] for entry in reuse] for i in range(3))
    held.fill_between(timeouts, low, high, alpha=0.3, label="quartiles")
    held.plot(timeouts, median, ".-", label="median")
    held.plot(timeouts, [entry.peak for entry in reuse], ":", label="peak")
    charts.dress(hits, "idle timeout (s)", "connection hit fraction (%)", log="x")
    charts.dress(held, "idle timeout (s)", "connections open at once", log="x")
    return charts.legend(figure)


def _orders(result: Result) -> Figure:
    figure, [[axes]] = charts.grid("Latency when one name in ten is slow", 1, 1, 3.2)
    for (order, name), colour in zip(_ORDERS.items(), charts.PALETTE, strict=False):
        samples = result.samples_of(f"order-{order}", order if order == "in-order" else "ours")
        charts.cdf(axes, [stream for sample in samples for stream in sample.streams], name, colour)
    charts.dress(axes, "latency from sending (ms)", "answered (%)")
    return charts.legend(figure)


def figures(result: Result) -> Iterator[tuple[str, Figure]]:
    yield "overview", _overview(result)
    if (trace := _trace(result)) and _covered(trace):
        yield "timeouts", _timeouts(trace)
    yield "order", _orders(result)
