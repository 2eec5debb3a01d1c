"""Zhu et al., T-DNS: how often a connection is reused, what it holds, and what a new one costs."""

from collections.abc import Iterator
from pathlib import Path

from adtls_analysis.model import Size, Trace
from adtls_bench.scenario import Case, Clients, Scenario, Server, Setup, Workload, Zone
from adtls_bench.studies.sizes import pick
from adtls_bench.workload import ReadOptions

_TIMEOUTS = (1, 2, 5, 10, 20, 30, 60, 120, 240, 480)
_ROUND_TRIP = 0.035  # the paper's
_PAPER_CONNECTIONS = 24_000
_NAMES = 140  # the paper's
_WINDOW = 10
# Stock Unbound cuts the timeout to 1/500 with 65% of its slots in use, and to nothing with 80%.
_ROOM_FOR_SLOTS = ["tcp-idle-timeout: 86400000", "outgoing-range: 256"]


def trace(size: Size, capture: Path | None, reading: ReadOptions | None = None) -> Trace:
    from adtls_bench import traces  # NumPy is slow to import

    clients, seconds = pick(size, (200, 1800), (20_000, 1800), (50_000, 3 * 3600))
    arrivals = traces.captured(capture, reading) if capture else traces.generated(clients, seconds)
    return traces.replay(arrivals, _TIMEOUTS)


def _memory_cases(size: Size) -> Iterator[Case]:
    for count in pick(size, [10, 200], *[[10, 15_000, _PAPER_CONNECTIONS]] * 2):
        yield Case(
            name=f"memory-{count}",
            description=f"{count:,} DoT clients ask once and stay.",
            rounds=pick(size, 1, 1, 3),
            seconds=0.5,
            setup=Setup(slots=count * 5 // 4 + 100, options=_ROOM_FOR_SLOTS),
            workload=Workload(names=_NAMES),
            clients=[Clients(mode="idle", connections=count, source="127.16.0.0/12")],
            optional=True,
            headline=["rss_mb", "kept_percent"],
        )


def _linked(size: Size, name: str, why: str, clients: Clients, seconds: float) -> Case:
    return Case(
        name=name,
        description=why,
        servers=pick(size, ["ours"], [], []),
        seconds=seconds,
        warmup=pick(size, 0.2, 0.4, 1),
        round_trip=_ROUND_TRIP,
        optional=True,
        workload=Workload(names=_NAMES),
        clients=[clients],
        headline=["p50_ms", "mean_ms"],
    )


def _set_up_cases(size: Size) -> Iterator[Case]:
    def new(**keys: object) -> Clients:
        return Clients.model_validate({"mode": "per-query", "connections": 4, **keys})

    kinds = {
        "udp": Clients(transport="udp", connections=4),
        "tcp-new": new(transport="tcp"),
        "tcp-fast-open": new(transport="tcp", fast_open=True),
        "tcp-reused": Clients(transport="tcp", connections=4),
        "tls12-new": new(tls_version="1.2"),
        "tls12-resumed": new(tls_version="1.2", resume=True),
        "tls-new": new(),
        "tls-resumed": new(resume=True),
        "tls-fast-open": new(resume=True, fast_open=True),
        "tls-reused": Clients(connections=4),
    }
    for name, clients in kinds.items():
        why = "Cached answers over a link with a round trip of 35 ms."
        yield _linked(size, f"link-{name}", why, clients, pick(size, 0.3, 1.5, 10))


def _ordering_cases(size: Size) -> Iterator[Case]:
    """Unbound no longer answers in order, so a dnsdist that is told to stands in for it."""
    mixed = Workload(zone="far.lab", names=_NAMES, miss_share=0.1, count=20_000)
    kinds = {
        "udp": Clients(transport="udp", in_flight=_WINDOW),
        "stop-and-wait": Clients(in_flight=1),
        "in-order": Clients(in_flight=_WINDOW),
        "out-of-order": Clients(in_flight=_WINDOW),
    }
    for name, clients in kinds.items():
        why = "The same link. One name in ten is on a server that takes 100 ms."
        case = _linked(size, f"order-{name}", why, clients, pick(size, 0.6, 6, 60))
        servers = ["in-order"] if name == "in-order" else case.servers
        yield case.model_copy(update={"workload": mixed, "servers": servers})


def scenario(size: Size) -> Scenario:
    return Scenario(
        description="Study: T-DNS's connection reuse, memory and latency, and settings to paste.",
        servers=["ours", "stock"],
        rounds=1,
        server={"in-order": Server(base="dnsdist", in_order=True)},
        zone=[Zone(name="far.lab", names=_NAMES, delay=0.1)],
        case=[*_memory_cases(size), *_set_up_cases(size), *_ordering_cases(size)],
    )
