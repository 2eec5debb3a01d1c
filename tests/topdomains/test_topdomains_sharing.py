"""A throttled zone's budget is shared by source."""

import random
import socket
import time

import dns.message
import pytest
from topdomains_clients import (
    SERVFAIL,
    ask,
    datagram_header,
    is_refusal,
    random_label,
    throttle,
    wait_for_zone,
)

from harness.clients import open_stream, proxy_header, query

NAMES = 20
PROXIED = [
    "proxy-protocol-port: {port}",
    "access-control: 0.0.0.0/0 allow",
    "access-control: ::/0 allow",
]


def real_name():
    return f"{random_label()}.wild.plain.test"


def ask_proxied(resolver, client, transport):
    if transport == "tcp":
        with open_stream(resolver, "tcp", before=proxy_header(client)) as stream:
            return stream.ask(real_name())
    with socket.socket(type=socket.SOCK_DGRAM) as udp:
        udp.settimeout(20)
        udp.sendto(datagram_header(client) + query(real_name()), ("127.0.0.1", resolver.port))
        return dns.message.from_wire(udp.recv(4096))


def share_resolved(ask_one):
    """At a pace that the budget has room for."""
    resolved = 0
    for number in range(NAMES):
        resolved += bool(ask_one(number).answer)
        time.sleep(0.04)
    return resolved / NAMES


def in_ipv4_network():
    return f"10.0.{random.randrange(16)}.{random.randrange(256)}"


def in_ipv6_network():
    return f"2001:db8:1:{random.randrange(65536):x}::1"


def anywhere():
    return socket.inet_ntoa(random.randint(11 << 24, 126 << 24).to_bytes(4, "big"))


@pytest.mark.parametrize(
    ("modules", "rdtype"), [("validator iterator", "A"), ("dns64 validator iterator", "AAAA")]
)
def test_one_address_leaves_its_neighbours_their_names(
    resolver_in, flood, upstream, modules, rdtype
):
    resolver = resolver_in("protect", "num-threads: 3", f'module-config: "{modules}"')
    attack = throttle(resolver, flood, "plain.test", repeats=2)
    resolver.wait_for_count("zones.refused", 700)
    started, asked = time.monotonic(), len(attack.rcodes)
    share = share_resolved(
        lambda number: ask(resolver, real_name(), rdtype, source=f"127.0.0.{2 + number % 4}")
    )
    assert share >= 0.95
    assert resolver.count("zones.preferred") > 0
    assert attack.rcodes[asked:].count(SERVFAIL) > (len(attack.rcodes) - asked) / 2
    assert upstream.count("plain.test", started) <= 100 * (time.monotonic() - started) + 50
    assert resolver.count("zones.attacks") == 1


@pytest.mark.parametrize(
    ("flooder", "other"),
    [(in_ipv4_network, "10.0.16.1"), (in_ipv6_network, "2001:db8:2::1")],
    ids=["/20", "/48"],
)
def test_one_network_behind_a_proxy_leaves_others_their_names(resolver_in, flood, flooder, other):
    resolver = resolver_in("protect", "num-threads: 2", *PROXIED)
    throttle(resolver, flood, "plain.test", repeats=2, proxied=flooder)
    resolver.wait_for_count("zones.refused", 700)
    transports = ["udp", "tcp"]
    assert share_resolved(lambda n: ask_proxied(resolver, other, transports[n % 2])) >= 0.95


def test_udp_in_its_name_does_not_harm_a_stream(resolver_in, flood):
    resolver = resolver_in("protect")
    throttle(resolver, flood, "plain.test", repeats=2)
    for transport in ("dot", "doh"):
        with open_stream(resolver, transport) as stream:
            assert share_resolved(lambda _, stream=stream: stream.ask(real_name())) >= 0.95


def test_streams_and_exempt_clients_get_through_a_flood_from_everywhere(resolver_in, flood):
    resolver = resolver_in("protect", "adtls-exempt: 10.9.0.0/16", *PROXIED)
    throttle(resolver, flood, "plain.test", proxied=anywhere)
    assert share_resolved(lambda _: ask_proxied(resolver, "10.1.0.1", "tcp")) >= 0.95
    assert share_resolved(lambda _: ask_proxied(resolver, "10.9.0.1", "udp")) >= 0.95


def test_class_any_is_no_way_round_the_budget(resolver_in, flood):
    resolver = resolver_in("protect", "adtls-topdomains-budget: 1")
    throttle(resolver, flood, "plain.test", rdclass=255)
    replies = [ask(resolver, real_name(), rdclass="ANY") for _ in range(10)]
    assert sum(map(is_refusal, replies)) >= 5


def test_a_dry_run_refuses_and_prefers_nobody(resolver_in, flood):
    resolver = resolver_in("protect", "adtls-dry-run: yes")
    attack = flood(resolver, "plain.test")
    wait_for_zone(resolver, "plain.test", attack="yes")
    assert ask(resolver, real_name(), source="127.0.9.1").answer
    assert SERVFAIL not in attack.next_replies(200)
    assert resolver.count("zones.refused") == resolver.count("zones.preferred") == 0
