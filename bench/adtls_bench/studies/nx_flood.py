"""Cochavi and Einziger: validating only the zones that are flooded with random names."""

from collections.abc import Iterator

from adtls_analysis.model import Size
from adtls_bench.scenario import (
    Bounds,
    Case,
    Clients,
    Phase,
    Scenario,
    Server,
    Setup,
    Workload,
    Zone,
)
from adtls_bench.studies.sizes import pick

_VICTIM_NAMES = (2796, 4574, 5204)  # the sizes of the paper's three attacked zones
_SIGNED_SHARE = 23_369 / 67_997  # of the paper's data set A
_NXDOMAIN_SHARE = 0.27  # the same
_FLOOD_SHARE = 0.8  # the paper does not say
_PEAK = Bounds(max_loss_percent=100, max_mean_ms=60_000)  # the paper reports it, without bounds
_MAIN = ["off", "on", "selective-32", "protect", "recursor-off", "recursor-on"]


def _servers(size: Size) -> dict[str, Server]:
    def ours(mode: str, *more: str, dnssec: bool = True) -> Server:
        return Server(dnssec=dnssec, options=[f"adtls-topdomains: {mode}", *more])

    return {
        "off": ours("off", dnssec=False),
        "on": ours("off"),
        **{
            f"selective-{k}": ours("selective", f"adtls-topdomains-k: {k}")
            for k in pick(size, [32], [2, 8, 32, 128], [2, 4, 8, 16, 32, 64, 128])
        },
        "protect": ours("protect"),
        "recursor-off": Server(base="recursor"),
        "recursor-on": Server(base="recursor", dnssec=True),
    }


def _load_cases(size: Size) -> Iterator[Case]:
    """Every cache starts empty, as in the paper."""
    seconds, top = pick(size, (0.3, 4000), (4, 80_000), (60, 100_000))
    steady_seconds, rate = pick(size, (0.2, 1000), (2, 3000), (454, 3000))
    peace = Workload(
        zone="web.lab",
        names=2_000_000,
        nxdomain_share=_NXDOMAIN_SHARE,
        count=round(max(seconds * top / 2, steady_seconds * rate) * 1.1),
        warm=False,
    )
    victims = tuple(f"victim{index}.lab" for index in range(len(_VICTIM_NAMES)))
    mixes = {
        "peace": ("Zipf traffic to many zones, a third of them signed.", {}),
        "attack": (
            "The same, but four queries in five are random names in three signed zones.",
            {"flood_share": _FLOOD_SHARE, "flood_zones": victims},
        ),
        "spread": (
            "Only random names, spread evenly over all the signed zones.",
            {"flood_share": 1, "flood_zones": ("web.lab",)},
        ),
    }
    for name, (why, flood) in mixes.items():
        workload = peace.model_copy(update=flood)
        ramp = Phase(seconds=seconds, end_rate=top)
        few: dict[str, tuple[list[str], list[str], list[str]]] = {
            "peace": (_MAIN[1:3], [], []),
            "spread": (_MAIN[1:3], _MAIN[:4], []),
        }
        yield Case(
            name=f"ramp-{name}",
            description=why,
            tool="resperf",
            bounds=_PEAK,
            servers=pick(size, *few[name]) if name in few else [],
            step=pick(size, 0.1, 0.25, 1),
            workload=workload,
            clients=[
                Clients(
                    transport="udp", connections=4, phases=[ramp], deadline=pick(size, 0.5, 1, 5)
                )
            ],
            headline=["max_rate_per_s", "answered_percent"],
        )
        if name != "spread":
            yield Case(
                name=f"steady-{name}",
                description="The same at a steady rate, for latency and for packets upstream.",
                servers=pick(size, _MAIN[:3], _MAIN, []),
                seconds=steady_seconds,
                warmup=0,
                workload=workload,
                clients=[Clients(transport="udp", connections=4, rate=rate, deadline=5)],
                headline=["mean_ms", "wire_packets_per_query", "answered_percent"],
            )


def _reach_case(size: Size) -> Case:
    """The smaller sizes shrink the zone with the flood, since their ratio sets the share."""
    count, rate = pick(size, (1500, 3000), (60_000, 15_000), (600_000, 15_000))
    return Case(
        name="reach",
        description=f"{count:,} random names in one signed zone.",
        servers=pick(size, _MAIN[:3], [name for name in _MAIN if name != "recursor-off"], _MAIN),
        seconds=count / rate,
        warmup=0,
        workload=Workload(zone="single.lab", nxdomain_share=1, warm=False),
        clients=[Clients(transport="udp", connections=4, rate=rate)],
        headline=["reached_percent", "answered_percent"],
    )


def _amplification_cases(size: Size, zones: int) -> Iterator[Case]:
    for rcode, absent in (("noerror", 0), ("nxdomain", 1)):
        for bit, servers in ((0, ["off", "recursor-off"]), (1, ["on", "recursor-on"])):
            yield Case(
                name=f"amplification-{rcode}-do{bit}",
                description="Each query is the resolver's first in its zone.",
                servers=pick(size, servers[:1], servers, servers),
                seconds=pick(size, 0.1, 0.4, 0.4),
                warmup=0,
                workload=Workload(
                    zone="cold.lab", distinct=True, count=zones, nxdomain_share=absent, warm=False
                ),
                clients=[
                    Clients(transport="udp", rate=100, even_arrivals=True, dnssec_ok=bool(bit))
                ],
                headline=["wire_packets_per_query", "wire_bytes_per_query"],
            )


def scenario(size: Size) -> Scenario:
    servers, cold = _servers(size), pick(size, 12, 50, 50)
    shrink = pick(size, 400, 10, 1)
    return Scenario(
        description="Study: TopDomains(k) against validation on and off, in peace and in a flood.",
        servers=list(servers),
        baseline="on",
        rounds=1,
        # resperf books an answer when its query was sent, so a deep queue would look like speed.
        setup=Setup(options=["so-rcvbuf: 0"]),
        server=servers,
        zone=[
            Zone(
                name="web.lab",
                names=5,
                scattered=True,
                signing="nsec",
                copies=pick(size, 30, 3000, 67_997),
                signed_share=_SIGNED_SHARE,
            ),
            *(
                Zone(
                    name=f"victim{index}.lab",
                    names=pick(size, names // 100, names, names),
                    scattered=True,
                    signing="nsec",
                )
                for index, names in enumerate(_VICTIM_NAMES)
            ),
            Zone(
                name="single.lab", names=_VICTIM_NAMES[1] // shrink, scattered=True, signing="nsec"
            ),
            Zone(name="cold.lab", names=1, signing="nsec", copies=cold),
        ],
        case=[*_load_cases(size), _reach_case(size), *_amplification_cases(size, cold)],
    )
