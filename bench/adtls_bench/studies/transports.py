"""Gagliarde, Macaro and Montefusco: servers by transports by DNSSEC, on one large zone."""

from collections.abc import Iterator

from adtls_analysis.model import Size
from adtls_bench.scenario import (
    Case,
    Clients,
    Scale,
    Scenario,
    Search,
    Server,
    Setup,
    Transport,
    Workload,
    Zone,
)
from adtls_bench.studies.sizes import pick

_TRANSPORTS: tuple[Transport, ...] = ("udp", "tcp", "dot", "doh")
_OUTSTANDING = 100  # on one connection: dnsperf's defaults, which the paper kept
_ASSUMED_PER_S = 25_000


def _cases(size: Size, signed: bool) -> Iterator[Case]:
    zone, suffix = ("signed.lab", "-dnssec") if signed else ("large.lab", "")
    counts = pick(size, [300], [60_000], [60_000, 120_000, 240_000, 480_000, 960_000])
    sets = [Workload(zone=zone, distinct=True, count=n, nxdomain_share=1 / 6) for n in counts]
    for transport in _TRANSPORTS:
        for data in sets:
            assert data.count
            yield Case(
                name=f"{transport}{suffix}-{data.count}",
                description="One pass through a data set, with one NXDOMAIN in six.",
                # dnsperf loses the DoH answers that share a TLS record. The paper gave it up too.
                tool="loadgen" if transport == "doh" else "dnsperf",
                once=True,
                seconds=max(data.count / _ASSUMED_PER_S, 0.1),
                step=0.1,
                setup=Setup(dnssec=signed),
                shares_server=zone[:-4],
                workload=data,
                clients=[Clients(transport=transport, in_flight=_OUTSTANDING, dnssec_ok=signed)],
                headline=["answers_per_s", "mean_ms", "answered_percent"],
            )
        if not pick(size, transport == "dot" and not signed, not signed, True):
            continue
        # RFC 8219 asks for 60 s and allows 1 s. A short trial needs a short deadline, or a
        # server that is far behind would still catch up in time.
        seconds, deadline = pick(size, (0.1, 0.5), (0.4, 0.05), (60, 1))
        yield Case(
            name=f"search-{transport}{suffix}",
            description="RFC 8219: the highest constant rate at which every answer is in time.",
            seconds=seconds,
            warmup=0.05,
            setup=Setup(dnssec=signed),
            shares_server=zone[:-4],
            workload=sets[0],
            clients=[
                Clients(
                    transport=transport,
                    connections=10,
                    even_arrivals=True,
                    deadline=deadline,
                    dnssec_ok=signed,
                )
            ],
            scale=Scale(case=f"{transport}{suffix}-{counts[0]}"),
            search=Search(
                low=0.125,
                high=4,
                steps=pick(size, 2, 5, 8),
                max_loss_percent=0,
                max_p99_ms=1000 * deadline,
            ),
        )


def scenario(size: Size) -> Scenario:
    names = pick(size, 300, 50_000, 2_000_000)
    return Scenario(
        description="Study: UDP, TCP, DoT and DoH, with and without DNSSEC, on five servers.",
        servers=["ours", "stock", "bind", "knot", "powerdns"],
        rounds=1,
        setup=Setup(certificate="rsa-2048", cache_mb=pick(size, 256, 256, 4096), idle_timeout=600),
        server={"bind": Server(authoritative=True)},
        zone=[
            Zone(name="large.lab", names=names, scattered=True),
            Zone(name="signed.lab", names=names, scattered=True, signing="nsec"),
        ],
        case=[*_cases(size, signed=False), *_cases(size, signed=True)],
    )
