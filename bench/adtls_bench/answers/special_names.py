"""Domains that resolvers answer for themselves, each in its own way (RFC 6303 and RFC 6761)."""

from adtls_bench.answers.key import ancestors

_REVERSE_4 = (
    *("0", "10", "127", "254.169", "168.192", "255.255.255.255"),
    *("2.0.192", "100.51.198", "113.0.203", "170.0.0.192", "171.0.0.192"),
    *(f"{second}.172" for second in range(16, 32)),
    *(f"{second}.100" for second in range(64, 128)),
)
_REVERSE_6 = (
    *("d.f", "8.e.f", "9.e.f", "a.e.f", "b.e.f", "8.b.d.0.1.0.0.2"),
    *(last + ".0" * 31 for last in "01"),
)
DOMAINS = frozenset(
    {"localhost", "local", "test", "invalid", "onion", "use-application-dns.net"}
    | {f"{name}.arpa" for name in ("home", "resolver", "service", "ipv4only", "empty.as112")}
    | {f"{name}.in-addr.arpa" for name in _REVERSE_4}
    | {f"{name}.ip6.arpa" for name in _REVERSE_6}
)


def is_special(name: str) -> bool:
    return name in DOMAINS or not DOMAINS.isdisjoint(ancestors(name))
