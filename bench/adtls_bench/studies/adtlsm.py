"""Ohwo et al., ad-TLSM: does the choice of suite decide whether a server survives a peak?"""

import itertools
import platform
from collections.abc import Iterator
from typing import Any, Literal

from adtls_analysis.adtlsm_paper import (
    DEADLINE_SECONDS,
    OVERLOAD_PER_S,
    PHASES,
    RECORD_BYTES,
    SUITES,
)
from adtls_analysis.model import Size
from adtls_bench.scenario import (
    Case,
    Clients,
    KeyType,
    Phase,
    Scale,
    Scenario,
    Server,
    Setup,
    Workload,
    Zone,
)
from adtls_bench.studies.sizes import pick

_MANY_SOURCES = "127.16.0.0/12"
_BUILDS: dict[str, Literal["ours", "aws-lc"]] = {"openssl": "ours", "aws-lc": "aws-lc"}
_CERTIFICATES: tuple[KeyType, ...] = ("rsa-2048", "ecdsa")
_MECHANISMS = (
    "ladder",
    "stream",
    "stream-servfail",
    "udp-batch",
    "admission",
    "group-pricing",
    "tickets",
    "lean-handshake",
)
# As in the paper: a handshake for each request, and a reply of 532 bytes, which padding makes.
_REQUESTS = Clients(mode="per-query", source=_MANY_SOURCES, padding=128, deadline=DEADLINE_SECONDS)
_FEW_NAMES = Workload(names=100)


def _without_aes() -> dict[str, str]:
    if platform.machine() == "aarch64":
        return {"OPENSSL_armcap": "1"}  # NEON alone
    # AES-NI and carry-less multiplication. OpenSSL 3.0 then hides the later extensions too.
    return {"OPENSSL_ia32cap": "~0x200000200000000"}


def _servers() -> dict[str, Server]:
    stock = {
        f"stock-{name}": Server(base="stock", options=[f'tls-ciphersuites: "{suite}"'])
        for name, suite in SUITES.items()
    }
    return {**stock, "paper": Server(preset="paper"), "ours": Server()}


def _requests(*phases: Phase, connections: int | None = None) -> list[Clients]:
    return [_REQUESTS.model_copy(update={"phases": list(phases), "connections": connections})]


def _paper_cases(size: Size, processor: str, setup: Setup) -> list[Case]:
    scale = Scale(case=f"capacity-{processor}", server="stock-aes256")
    shrink = pick(size, 1250 * 2, 150, 1)
    servers = pick(size, ["stock-aes256", "stock-aes128", "paper"], [], [])
    phases = [Phase(seconds=length / shrink, rate=rate / OVERLOAD_PER_S) for length, rate in PHASES]
    ramp = Phase(seconds=pick(size, 0.4, 2.5, 300), rate=0.3, end_rate=1.4)
    return [
        Case(
            name=scale.case,
            description="A full handshake for each request, as fast as 16 clients can.",
            # Many brief rounds, since a shared machine's speed moves from second to second.
            rounds=pick(size, 1, 15, 100),
            seconds=pick(size, 0.15, 0.15, 0.4),
            warmup=0.03,
            shares_server=processor,
            setup=setup,
            workload=_FEW_NAMES,
            clients=_requests(connections=16),
        ),
        Case(
            name=f"peak-{processor}",
            description="The paper's three phases, in its proportion to capacity with AES-256.",
            servers=servers,
            setup=setup,
            workload=_FEW_NAMES,
            clients=_requests(*phases),
            scale=scale,
            step=pick(size, 0.1, 0.25, 10),
            headline=["answered_percent", "p99_ms"],
        ),
        Case(
            name=f"ramp-{processor}",
            description="From 0.3 to 1.4 times that capacity.",
            servers=servers[:1],
            setup=setup,
            workload=_FEW_NAMES,
            clients=_requests(ramp),
            scale=scale,
            step=pick(size, 0.1, 0.25, 10),
            headline=["answered_percent", "p99_ms"],
        ),
    ]


def _library_servers() -> dict[str, Server]:
    """Ours, since stock is built on OpenSSL alone. The level is pinned, so only suites differ."""
    return {
        f"{library}-{name}": Server(
            build=build, level="fast", options=[f'tls-ciphersuites: "{suite}"']
        )
        for library, build in _BUILDS.items()
        for name, suite in SUITES.items()
    }


def _library_cases(size: Size) -> Iterator[Case]:
    for library, certificate in itertools.product(_BUILDS, _CERTIFICATES):
        name = f"suites-{library}-{certificate}"
        yield Case(
            name=name,
            description="A full handshake for each request, on ours with one suite allowed.",
            servers=[f"{library}-{suite}" for suite in SUITES],
            optional=library == "aws-lc",
            rounds=pick(size, 1, 15, 100),
            seconds=pick(size, 0.1, 0.15, 0.4),
            warmup=0.03,
            shares_server=name,
            setup=Setup(certificate=certificate),
            workload=_FEW_NAMES,
            clients=_requests(connections=16),
            headline=["handshakes_per_cpu_s"],
        )


def _mechanism_cases(size: Size) -> Iterator[Case]:
    """Each mechanism off in turn: on the paper's requests, and on the load that it is for."""

    def case(mechanism: str, load: str, *clients: Clients, **keys: Any) -> Case:
        off = [mechanism] if mechanism in _MECHANISMS else _MECHANISMS
        usual: dict[str, Any] = {
            "servers": ["ours", *(f"no-{name}" for name in off)],
            "rounds": pick(size, 1, 12, 100),
            "seconds": pick(size, 0.1, 0.1, 0.4),
            "warmup": 0.03,
            "shares_server": f"off-{mechanism}",
            "workload": _FEW_NAMES,
            "headline": ["cpu_us_per_answer"],
        }
        return Case(
            name=f"off-{mechanism}", description=load, clients=list(clients), **usual | keys
        )

    pipelined = Clients(connections=20, in_flight=16, padding=128)
    newcomers = Clients(mode="per-query", connections=16, source=_MANY_SOURCES)
    fast = ["adtls-level: fast"]  # a brief sample would end before the monitor stepped down
    yield case("each", "the paper's requests", *_requests(connections=16))
    yield case(
        "ladder",
        "pipelined queries without AES instructions, at level fast",
        pipelined,
        setup=Setup(options=fast, env=_without_aes()),
    )
    yield case("stream", "pipelined queries", pipelined)
    yield case(
        "stream-servfail",
        "one query in ten is slow, and the request list is full",
        Clients(connections=4, rate=2000),
        workload=Workload(zone="slow.lab", names=5, miss_share=0.1),
        setup=Setup(options=["num-queries-per-thread: 8"]),
        rounds=pick(size, 1, 3, 10),
        seconds=0.3,
        headline=["kept_percent", "answered_percent", "cpu_us_per_answer"],
    )
    yield case(
        "udp-batch", "UDP queries, flat out", Clients(transport="udp", connections=20, in_flight=8)
    )
    yield case(
        "admission",
        "established clients, and newcomers at twice capacity",
        Clients(name="established", connections=50, rate=1, source="127.1.0.0/16"),
        Clients(name="newcomers", mode="per-query", rate=2, source=_MANY_SOURCES),
        scale=Scale(case="off-each", server="ours"),
        rounds=pick(size, 1, 2, 10),
        seconds=pick(size, 0.2, 1, 20),
        warmup=pick(size, 0, 3, 5),  # the queue takes 2 s to fill and turn to the newest first
        cooldown=pick(size, 0, 1.5, 2),
        shares_server=None,
        headline=["newcomers.p50_ms", "newcomers.answered_percent", "established.p99_ms"],
    )
    yield case(
        "group-pricing",
        "newcomers that prefer P-384, at level fast",
        newcomers.model_copy(update={"groups": "P-384:X25519"}),
        setup=Setup(options=fast),
    )
    yield case(
        "tickets",
        "clients that use each ticket once, with a ticket key file",
        newcomers.model_copy(update={"resume": True, "single_use_tickets": True}),
        setup=Setup(ticket_key=True),
    )
    yield case(
        "lean-handshake", "newcomers, with ECDSA", newcomers, setup=Setup(certificate="ecdsa")
    )


def scenario(size: Size) -> Scenario:
    servers = _servers()
    ablated = {f"no-{name}": Server(options=[f"adtls-{name}: no"]) for name in _MECHANISMS}
    return Scenario(
        description="Study: the suite ladder of Ohwo et al., and what each of our mechanisms buys.",
        servers=list(servers),
        baseline="stock-aes256",
        rounds=1,
        setup=Setup(certificate="rsa-2048", options=[f"pad-responses-block-size: {RECORD_BYTES}"]),
        server=servers | ablated | _library_servers(),
        zone=[Zone(name="slow.lab", names=10, delay=0.1)],
        case=[
            *_paper_cases(size, "aes", Setup()),
            *_paper_cases(size, "no-aes", Setup(env=_without_aes())),
            *_library_cases(size),
            *_mechanism_cases(size),
        ],
    )
