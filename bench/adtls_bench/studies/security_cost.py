"""Migault: what DNSSEC, TSIG, IPsec and TLS each cost over plain DNS."""

from collections.abc import Iterator
from typing import Any

from adtls_analysis.model import Size
from adtls_bench.scenario import Case, Clients, Phase, Scale, Scenario, Setup, Workload, Zone
from adtls_bench.studies.sizes import pick

# "cd" is DNSSEC with checking disabled. "ref" is plain DNS again, sent by the tool that has TSIG.
_SINGLE = ("dns", "tls", "ipsec", "dnssec", "dnssec-tls", "dnssec-ipsec", "ref", "tsig")
_RESOLVER = (*_SINGLE[:4], "cd", "dnssec-tls", "cd-tls", "dnssec-ipsec", "cd-ipsec", "ref", "tsig")
_UPDATES = ("dns", "tsig", "ipsec", "dnssec", "dnssec-tsig", "ref", "tls")
# With one query outstanding dnsperf stalls, so it sends at rates that leave each one alone.
_PACED_QUERIES, _PACED_UPDATES = 1500, 200


def _is_signed(variant: str) -> bool:
    return variant.startswith(("dnssec", "cd"))


def _channel(variant: str) -> dict[str, Any]:
    return {"ipsec": True, "optional": True} if variant.endswith("ipsec") else {}


def _clients(variant: str, **more: Any) -> list[Clients]:
    """Names only the keys that differ from the defaults, since dnsperf lacks some."""
    flags = {
        "dnssec_ok": _is_signed(variant),
        "checking_disabled": variant.startswith("cd"),
        "tsig": variant.endswith("tsig"),
    }
    keys = {key: True for key, wanted in flags.items() if wanted} | more
    return [Clients(transport="dot" if variant.endswith("tls") else "udp", **keys)]


def _query_cases(size: Size, place: str, variant: str) -> Iterator[Case]:
    signed, by_dnsperf = _is_signed(variant), variant in ("ref", "tsig")
    zone = "signed.lab" if signed else "unsigned.lab"
    common: dict[str, Any] = {
        "servers": ["bind"] if by_dnsperf else pick(size, ["ours"], [], []),
        "warmup": 0,
        "setup": Setup(authoritative=place == "single", dnssec=signed and place == "resolver"),
        "shares_server": f"{place}-{variant}",
        "workload": Workload(zone=zone, distinct=True, count=_names(size), warm=False),
        **_channel(variant),
    }
    yield Case(
        name=f"unit-{place}-{variant}",
        description="One query at a time.",
        tool="dnsperf" if by_dnsperf else "loadgen",
        rounds=pick(size, 1, 8, 100),
        seconds=pick(size, 0.1, 0.1, 1),
        clients=_clients(variant, rate=_PACED_QUERIES) if by_dnsperf else _clients(variant),
        headline=["mean_ms", "cpu_us_per_answer"],
        **common,
    )
    if size == "tiny" and variant not in ("dns", "dnssec"):
        return
    yield Case(
        name=f"load-{place}-{variant}",
        description="As fast as the server answers, with 100 queries outstanding.",
        tool="dnsperf" if by_dnsperf else "loadgen",
        rounds=pick(size, 1, 6, 100),
        seconds=pick(size, 0.1, 0.15, 1),
        clients=_clients(variant, connections=10, in_flight=10),
        **common,
    )
    ramp = Phase(seconds=pick(size, 0.3, 2.4, 120), rate=0, end_rate=2.5)
    yield Case(
        name=f"ramp-{place}-{variant}",
        description="From nothing to 2.5 times that rate, to find both breaking points.",
        tool="resperf" if by_dnsperf else "loadgen",
        clients=_clients(
            variant, connections=10, phases=[ramp], deadline=pick(size, 0.2, 0.025, 1)
        ),
        scale=Scale(case=f"load-{place}-{variant}"),
        step=pick(size, 0.05, 0.1, 2),
        headline=["answered_percent"],
        **common,
    )


def _update_case(size: Size, variant: str) -> Case:
    by_dnsperf = variant in ("ref", "tls")
    return Case(
        name=f"update-{variant}",
        description="Dynamic updates that each add one host, one at a time.",
        tool="dnsperf" if by_dnsperf else "nsupdate",
        servers=["bind"],
        rounds=pick(size, 1, 5, 10),
        seconds=pick(size, 0.1, 0.5, 20),
        updates=pick(size, 10, 100, 5000),
        setup=Setup(authoritative=True),
        shares_server=f"update-{variant}",
        workload=Workload(zone="keyed.lab" if _is_signed(variant) else "dynamic.lab", names=1),
        clients=_clients(variant, rate=_PACED_UPDATES) if by_dnsperf else _clients(variant),
        headline=["mean_ms", "cpu_us_per_answer", "answered_percent"],
        **_channel(variant),
    )


def _names(size: Size) -> int:
    """Enough that none comes twice within a second, for which a TTL of 0 may still be cached."""
    return pick(size, 500, 20_000, 100_000)


def scenario(size: Size) -> Scenario:
    places = {"single": _SINGLE, "resolver": _RESOLVER}
    return Scenario(
        description="Study: the cost of DNSSEC, TSIG, IPsec and TLS, by query and update.",
        servers=["ours", "bind"],
        baseline="bind",
        rounds=1,
        zone=[
            # As in the paper, a TTL of 0 makes the resolver ask upstream each time.
            Zone(name="unsigned.lab", names=_names(size), ttl=0),
            Zone(name="signed.lab", names=_names(size), ttl=0, signing="nsec"),
            Zone(name="dynamic.lab", names=100),
            Zone(name="keyed.lab", names=100, signing="nsec"),
        ],
        case=[
            *(
                case
                for place, variants in places.items()
                for variant in variants
                for case in _query_cases(size, place, variant)
            ),
            *(_update_case(size, variant) for variant in _UPDATES),
        ],
    )
