"""What a source tells about one query. A field that the source lacks is None."""

from __future__ import annotations

import functools
import ipaddress
from typing import Literal, NamedTuple

from adtls_bench.workload.query import Query

Transport = Literal["udp", "tcp", "dot", "doh", "doq"]
TRANSPORTS: dict[str, Transport] = {
    "udp": "udp",
    "tcp": "tcp",
    "dot": "dot",
    "doh": "doh",
    "doq": "doq",
}


class Flags(NamedTuple):
    recursion_desired: bool | None = None
    checking_disabled: bool | None = None
    edns: bool | None = None
    dnssec_ok: bool | None = None


class Response(NamedTuple):
    rcode: str  # as in NOERROR
    size: int | None = None  # of the DNS message, in bytes
    ttl: int | None = None  # the answer's lowest, or the time to cache a negative answer
    truncated: bool | None = None
    empty: bool | None = None  # it has no record of the type that was asked for


class Entry(NamedTuple):
    query: Query
    time: float | None = None  # in seconds, since 1970 unless the source counts from its start
    client: str | None = None  # an IP address, or what a table calls the client
    server: str | None = None
    transport: Transport | None = None
    flags: Flags = Flags()
    response: Response | None = None


@functools.lru_cache(maxsize=4096)
def spell_address(address: str | bytes) -> str:
    """Gives one spelling for each address. Raises ValueError for anything else."""
    parsed = ipaddress.ip_address(address)
    return str(getattr(parsed, "ipv4_mapped", None) or parsed)
