"""`protect` on zones whose denials cannot be reused."""

import time

import pytest
from topdomains_clients import (
    NOERROR,
    NXDOMAIN,
    SERVFAIL,
    ask,
    is_authenticated,
    is_refusal,
    random_label,
    throttle,
    wait_for_peace,
    wait_for_zone,
)
from topdomains_lab import ADDRESS, HOSTS

from harness.clients import open_stream
from harness.resolver import wait_for

BUDGET = 20
SMALL_BUDGET = f"adtls-topdomains-budget: {BUDGET}"
NO_BUDGET = "adtls-topdomains-budget: 1"


def address_of(reply):
    assert reply.rcode() == NOERROR, reply
    return reply.answer[0][0].address


def assert_budget_holds(attack, upstream, zone):
    # Until it proves heavy a source has room for a burst, which it must then pay back.
    wait_for(lambda: NXDOMAIN in attack.next_replies(50), "the flood to get its share again")
    started = time.monotonic()
    replies = attack.next_replies(500)
    reached = upstream.count(zone, started)
    assert set(replies) == {SERVFAIL, NXDOMAIN}
    # Lookups that were granted just before may still have queries to send.
    assert replies[NXDOMAIN] <= reached <= BUDGET * (time.monotonic() - started) + 15


@pytest.mark.parametrize("zone", ["plain.test", "nsec3.test"])
@pytest.mark.parametrize("route", ["stub", "forward"])
def test_unknown_names_share_a_budget_and_known_ones_resolve(
    resolver_in, flood, upstream, zone, route
):
    resolver = resolver_in("protect", SMALL_BUDGET, stubs=[zone] if route == "stub" else [])
    for host in ("b0", "brief", "short"):
        assert address_of(ask(resolver, f"{host}.{zone}")) == ADDRESS
    attack = throttle(resolver, flood, zone)
    assert_budget_holds(attack, upstream, zone)

    # Nothing of the zone is left in the cache, its keys included.
    assert resolver.command(f"flush_zone {zone}").startswith("ok")
    assert resolver.command(f"flush short.{zone}").startswith("ok")
    for host in ("b0", "brief", "short"):
        reply = ask(resolver, f"{host}.{zone}")
        assert address_of(reply) == ADDRESS
        assert is_authenticated(reply) == (zone == "nsec3.test")
        assert ask(resolver, f"{host}.{zone}", "MX").rcode() == NOERROR
    assert ask(resolver, zone, "SOA").answer
    for _ in range(20):
        assert address_of(ask(resolver, f"{random_label()}.wild.other.test")) == ADDRESS


def test_workers_and_minimised_lookups_share_one_budget(resolver_in, flood, upstream):
    resolver = resolver_in("protect", SMALL_BUDGET, "num-threads: 3", stubs=["plain.test"])
    attack = throttle(resolver, flood, "plain.test", depth=3, rdtype=28)
    assert_budget_holds(attack, upstream, "plain.test")


def test_a_refusal_is_an_explained_servfail_that_is_not_cached(resolver_in, flood):
    resolver = resolver_in("protect", NO_BUDGET, "adtls-topdomains-hold: 1")
    attack = throttle(resolver, flood, "plain.test")
    names = [f"{host}.plain.test" for host in HOSTS]
    replies = {name: ask(resolver, name) for name in names[:6]}
    for transport, some in zip(
        ("tcp", "dot", "doh"), (names[6:12], names[12:18], names[18:24]), strict=True
    ):
        with open_stream(resolver, transport) as stream:
            own = {name: stream.ask(name, use_edns=0) for name in some}
            assert any(map(is_refusal, own.values()))
            assert stream.works()
            replies |= own
    assert all(is_refusal(reply) or address_of(reply) for reply in replies.values())
    assert sum(map(is_refusal, replies.values())) >= 20

    attack.stop()
    wait_for_peace(resolver)
    wait_for(lambda: not is_refusal(ask(resolver, names[-1])), "the worker to hear of it")
    assert all(address_of(ask(resolver, name)) == ADDRESS for name in replies)


@pytest.mark.alone
def test_a_new_name_that_is_asked_again_gets_through(resolver_in, flood):
    resolver = resolver_in("protect", SMALL_BUDGET)
    throttle(resolver, flood, "plain.test")
    for host in HOSTS[:3]:
        assert any(ask(resolver, f"{host}.plain.test").answer for _ in range(2))
        time.sleep(0.3)  # the reserve is four names a second


def test_odd_types_of_a_known_name_are_no_way_round_the_budget(resolver_in, flood):
    resolver = resolver_in("protect", NO_BUDGET)
    ask(resolver, "b0.plain.test")
    throttle(resolver, flood, "plain.test")
    for name in ("b0.plain.test", "plain.test"):
        assert sum(is_refusal(ask(resolver, name, rdtype)) for rdtype in range(1000, 1020)) >= 15


@pytest.mark.alone
def test_a_lone_client_hears_of_a_dead_server_in_time(resolver_in, flood, upstream):
    resolver = resolver_in(
        "protect", "adtls-topdomains-hold: 600", "infra-cache-min-rtt: 8000", stubs=["plain.test"]
    )
    attack = throttle(resolver, flood, "plain.test")
    attack.stop()
    wait_for(lambda: ask(resolver, f"{random_label()}.plain.test").rcode() == NXDOMAIN, "budget")
    time.sleep(0.2)  # for the budget to fill again
    upstream.slow_zone, upstream.delay = "plain.test", None
    started = time.monotonic()
    with open_stream(resolver, "tcp") as stream:
        assert is_refusal(stream.ask("b0.plain.test", use_edns=0))
    assert upstream.was_asked("b0.plain.test")
    assert time.monotonic() - started < 6


def test_a_zone_below_the_attacked_one_is_not_throttled(resolver_in, flood):
    resolver = resolver_in("protect", NO_BUDGET, stubs=["plain.test", "child.plain.test"])
    throttle(resolver, flood, "plain.test")
    assert all(address_of(ask(resolver, f"{host}.child.plain.test")) for host in HOSTS)


def test_an_alias_is_no_way_round_the_budget(resolver_in, flood, upstream):
    resolver = resolver_in("protect", SMALL_BUDGET, stubs=["plain.test", "other.test"])
    attack = flood(resolver, "into.other.test")
    wait_for_zone(resolver, "plain.test", action="throttle")
    resolver.wait_for_count("zones.refused", 100)
    assert_budget_holds(attack, upstream, "plain.test")


def test_an_nsec_zone_without_a_chain_of_trust_gets_the_budget(resolver_in, flood):
    resolver = resolver_in("protect", SMALL_BUDGET)
    throttle(resolver, flood, "island.test")
    assert resolver.count("zones.synthesized") == 0


def test_known_names_resolve_while_the_server_is_slow(resolver_in, flood, upstream):
    resolver = resolver_in("protect", SMALL_BUDGET, stubs=["plain.test"])
    ask(resolver, "brief.plain.test")
    upstream.slow_zone, upstream.delay = "plain.test", 0.3
    attack = throttle(resolver, flood, "plain.test")
    assert set(attack.next_replies(300)) <= {SERVFAIL, NXDOMAIN}
    assert address_of(ask(resolver, "brief.plain.test")) == ADDRESS


@pytest.mark.alone
def test_a_dead_server_neither_fills_the_request_list_nor_leaves_clients_waiting(
    resolver_in, flood, upstream
):
    resolver = resolver_in(
        "protect", "num-queries-per-thread: 400", "discard-timeout: 0", stubs=["plain.test"]
    )
    upstream.slow_zone, upstream.delay = "plain.test", None
    attack = throttle(resolver, flood, "plain.test")
    started = time.monotonic()
    assert attack.next_replies(300) == {SERVFAIL: 300}
    assert time.monotonic() - started < 8  # Unbound's own retries go on for over 10 s
    assert resolver.stats()["total.requestlist.current.user"] <= 200
    assert address_of(ask(resolver, "b0.other.test")) == ADDRESS


def test_a_busy_zone_is_freed_when_its_server_is_back(resolver_in, flood, upstream):
    resolver = resolver_in("protect", "adtls-topdomains-hold: 600", stubs=["plain.test"])
    upstream.slow_zone, upstream.delay = "plain.test", None
    traffic = flood(resolver, "wild.plain.test")
    wait_for_zone(resolver, "plain.test", action="throttle")
    upstream.delay = 0
    wait_for_peace(resolver)
    traffic.next_replies(100)
    assert traffic.next_replies(200) == {NOERROR: 200}


@pytest.mark.alone
def test_the_defaults_stop_a_flood(start, flood):
    resolver = start('local-zone: "test." nodefault', "adtls-topdomains: protect", "so-rcvbuf: 1m")
    attack = throttle(resolver, flood, "plain.test", rate=4000)
    # At this rate a busy machine may lose a datagram, so not every reply is awaited.
    started, first = time.monotonic(), len(attack.rcodes)
    wait_for(lambda: attack.rcodes[first:].count(SERVFAIL) >= 2000, "2,000 refusals")
    assert attack.rcodes[first:].count(NXDOMAIN) <= 100 * (time.monotonic() - started) + 10
