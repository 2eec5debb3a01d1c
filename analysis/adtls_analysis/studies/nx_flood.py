"""The report of the study `nx-flood`."""

import math
from collections.abc import Iterator

from matplotlib.figure import Figure

from adtls_analysis.model import Result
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

_CHOSEN = "selective-32"
_THREE = ("on", "off", _CHOSEN)
_MIXES = {"peace": "peace", "attack": "flood on three zones", "spread": "flood on all signed zones"}
_PAPER_PER_S = {"on": 7200, "off": 8000, _CHOSEN: 11_200}  # Table II
_PAPER_AMPLIFICATION = {  # Table I: packets and bytes
    "noerror-do1": (18, 20),
    "noerror-do0": (3, 9),
    "nxdomain-do1": (3, 5),
    "nxdomain-do0": (7, 7),
}
_IP_AND_UDP_BYTES = 28


def _rate(result: Result, mix: str, server: str) -> float:
    return value(result, f"ramp-{mix}", server, "max_rate_per_s", sound=True)


def _upstream_packets(result: Result, mix: str, server: str) -> float:
    """For each query: all that crossed loopback, less the client's own."""
    sample = middle(result, f"steady-{mix}", server)
    if sample is None or sample.wire_packets is None:
        return math.nan
    due = sample.streams[0].due
    return over(sample.wire_packets - due - sample.responses, due)


def _amplification(result: Result, kind: str, server: str) -> tuple[float, float]:
    """As the paper has it: all that the resolver handles, over the client's query and reply."""
    sample = middle(result, f"amplification-{kind}", server)
    if sample is None or sample.wire_packets is None or sample.wire_bytes is None:
        return math.nan, math.nan
    stream = sample.streams[0]
    own = stream.counts.get("bytes_sent", 0) + stream.counts.get("bytes_received", 0)
    payload = sample.wire_bytes - _IP_AND_UDP_BYTES * sample.wire_packets
    return over(sample.wire_packets, stream.due + sample.responses), over(payload, own)


def _rate_findings(result: Result) -> Iterator[Finding]:
    on, off, chosen = (_rate(result, "peace", server) for server in _THREE)
    yield Finding(
        "In peace, validating everything costs throughput, and TopDomains(32) does not.",
        "validation costs over 10%; TopDomains(32) is close to no validation",
        f"against no validation: on {change(over(on, off))}, selective {change(over(chosen, off))}",
        "Holds if both selective and no validation are faster than validation.",
        clearly(result, "ramp-peace", over(off, on), over(chosen, on)),
        TOO_CLOSE,
    )
    for mix in ("attack", "spread"):
        on, off, chosen = (_rate(result, mix, server) for server in _THREE)
        yield Finding(
            f"In a {_MIXES[mix]}, TopDomains(32) beats validation both on and off.",
            f"on / off / TopDomains: {listed(_PAPER_PER_S.values(), ' queries/s')}",
            listed((on, off, chosen), " queries/s"),
            "Holds if selective is above both.",
            clearly(result, f"ramp-{mix}", over(chosen, on), over(chosen, off)),
            TOO_CLOSE,
        )


def _findings(result: Result) -> Iterator[Finding]:
    yield from _rate_findings(result)
    on, off, chosen = (value(result, "steady-attack", s, "mean_ms", sound=True) for s in _THREE)
    yield Finding(
        "In a flood, TopDomains(32) halves the mean latency.",
        "on / off / TopDomains: 626 / 134 / 68 ms",
        listed((on, off, chosen), " ms"),
        "Holds if selective has at most 60% of the lower of the two.",
        verdict(chosen <= 0.6 * min(on, off), on, off, chosen),
    )
    on, off, chosen = (_upstream_packets(result, "peace", server) for server in _THREE)
    yield Finding(
        "In peace, TopDomains(32) sends fewer packets upstream than validation does.",
        "against no validation: on +26%, TopDomains +1% (data set A)",
        f"on {change(over(on, off))}, selective {change(over(chosen, off))}",
        "Holds if selective sends fewer than validation.",
        verdict(chosen < on, on, off, chosen),
    )
    on, off, chosen = (value(result, "reach", s, "reached_percent") for s in _THREE)
    yield Finding(
        "With TopDomains(32), under 1% of a flood reaches the zone's server.",
        "on / off / TopDomains: under 1 / 100 / under 1% of the flood reaches it",
        listed((on, off, chosen), "%"),
        "Holds if under 1% reaches it with selective.",
        verdict(chosen < 1, chosen),
    )
    (on, on_bytes), (off, off_bytes) = (
        _amplification(result, *pair) for pair in (("noerror-do1", "on"), ("noerror-do0", "off"))
    )
    yield Finding(
        "Validation multiplies the packets that one query causes.",
        "on / off: 18 / 3 times the client's packets, and 20 / 9 times its bytes",
        f"{listed((on, off))} times its packets, and {listed((on_bytes, off_bytes))} its bytes",
        "Holds if validation at least doubles the packets.",
        verdict(on >= 2 * off, on, off),
    )


def _tables(result: Result) -> Iterator[Table]:
    rows = [
        [server]
        + [
            cell(result, f"ramp-{mix}", server, key)
            for mix in _MIXES
            for key in ("max_rate_per_s", "cpu_us_per_answer")
        ]
        for server in result.servers
    ]
    head = [text for name in _MIXES.values() for text in (name, "CPU µs")]
    title = "Peak under resperf, whatever the loss and latency (answers/s)"
    yield Table(title, ["server", *head], measured(rows, 1))
    rows = [
        [_MIXES[mix], server]
        + [cell(result, f"steady-{mix}", server, k) for k in ("p50_ms", "mean_ms", "p99_ms")]
        + [shown(_upstream_packets(result, mix, server))]
        + [cell(result, f"steady-{mix}", server, "answered_percent")]
        for mix in _MIXES
        for server in result.servers_of(f"steady-{mix}")
    ]
    head = ["median (ms)", "mean (ms)", "p99 (ms)", "packets upstream per query", "answered (%)"]
    yield Table("At a steady rate", ["traffic", "server", *head], rows)
    keys = ("reached_percent", "answered_percent", "cpu_us_per_answer")
    rows = [
        [s, *(cell(result, "reach", s, key) for key in keys)] for s in result.servers_of("reach")
    ]
    head = ["server", "reached the zone's server (%)", "answered (%)", "CPU µs"]
    yield Table("A flood on one zone", head, rows)
    rows = [
        [kind, server, listed(_amplification(result, kind, server)), listed(theirs)]
        for kind, theirs in _PAPER_AMPLIFICATION.items()
        for server in result.servers_of(f"amplification-{kind}")
    ]
    yield Table("Amplification", ["query", "server", "packets / bytes", "the paper"], rows)


def account(result: Result) -> Account:
    remarks = [
        "The paper changed PowerDNS Recursor. Here off, on, selective and protect are our Unbound, "
        "and the Recursor is Debian's, without TopDomains.",
        "The paper resolved on the Internet. The lab's servers answer at once, and its ECDSA "
        "signatures never force TCP, so a miss costs far less time and fewer packets.",
        "The paper does not say how many zones its flood hit, so there are two: one on three "
        "zones beside ordinary traffic, and one on every signed zone.",
    ]
    if result.machine.get("cores") in ("1", "2"):
        remarks.append("resperf and the zones' servers shared a core, which slows every miss.")
    if result.study and result.study.size != "full":
        remarks += [
            "The flood on one zone is smaller than the paper's, and so is that zone. It is no "
            "slower, so queries for a proof that is still on its way weigh more.",
            "A short ramp ends while the proofs are still being fetched, which favours no "
            "validation.",
        ]
    return Account(
        'Repeats Cochavi and Einziger, "Selective Aggressive Caching in DNS Resolvers".',
        list(_findings(result)),
        list(_tables(result)),
        remarks,
    )


def _overview(result: Result) -> Figure:
    figure, [[axes]] = charts.grid("Highest rate under resperf, from an empty cache", 1, 1, 3.2)
    servers = list(result.servers)
    rates = {
        name: [value(result, f"ramp-{mix}", server, "max_rate_per_s") for server in servers]
        for mix, name in _MIXES.items()
    }
    groups = [{"on": "validation-on", "off": "validation-off"}.get(s, s) for s in servers]
    groups = [name.replace("selective-", "selective\nk = ").replace("-", "\n") for name in groups]
    colours = dict(zip(rates, ("#0072b2", "#d55e00", "#e69f00"), strict=True))
    charts.bars(axes, groups, rates, colours)
    charts.dress(axes, y="answers/s")
    return charts.legend(figure)


def _latencies(result: Result) -> Figure:
    figure, [row] = charts.grid("Latency at a steady rate", 1, 2, 3.4)
    for axes, mix in zip(row, _MIXES, strict=False):
        for index, server in enumerate(result.servers_of(f"steady-{mix}")):
            streams = [x for s in result.samples_of(f"steady-{mix}", server) for x in s.streams]
            charts.cdf(axes, streams, server, charts.PALETTE[index % len(charts.PALETTE)])
        charts.dress(axes, "latency (ms)", "answered (%)", _MIXES[mix], log="x")
    return charts.legend(figure)


def _packets(result: Result) -> Figure:
    figure, [[axes]] = charts.grid("Packets upstream, sent and received", 1, 1, 3.2)
    servers = result.servers_of("steady-peace") or result.servers_of("steady-attack")
    packets = {
        _MIXES[mix]: [_upstream_packets(result, mix, server) for server in servers]
        for mix in ("peace", "attack")
    }
    charts.bars(axes, servers, packets, dict(zip(packets, ("#0072b2", "#d55e00"), strict=True)))
    charts.dress(axes, y="for each query")
    return charts.legend(figure)


def figures(result: Result) -> Iterator[tuple[str, Figure]]:
    yield "overview", _overview(result)
    yield "latency", _latencies(result)
    yield "packets", _packets(result)
