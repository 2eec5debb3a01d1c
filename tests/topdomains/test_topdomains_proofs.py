"""The short path, side by side with stock Unbound, and selective mode."""

import itertools
import time

import dns.flags
import pytest
from topdomains_clients import (
    NOERROR,
    NXDOMAIN,
    SERVFAIL,
    ask,
    essence,
    is_authenticated,
    random_label,
    shield,
    wait_for_zone,
    zones,
)
from topdomains_lab import ADDRESS, HOSTS, PRIVATE_ZONE

from harness.clients import open_stream
from harness.resolver import wait_for

DS = 43
NOTIMP = 4
AWKWARD_NAMES = [
    *("", "b0.", "absent.", "a.b.absent.", "x.b0.", "zzzz.", "0.", "*.", "MiXeD."),
    *("wild.", "x.wild.", "y.x.wild.", "*.wild.", "x.aliased."),
    *("empty.", "ent.empty.", "x.empty.", "x.ent.empty.", "x.leaf.ent.empty."),
    *("starred.", "x.starred.", "below.x.starred.", "x.*.starred."),
    *("dangling.", "renamed.", "x.renamed."),
    *("signed.", "b0.signed.", "x.signed.", "unsigned.", "b0.unsigned.", "x.unsigned."),
    *("root-key-sentinel-is-ta-00001.", "root-key-sentinel-not-ta-00001."),
]
FLAGS = [
    {},
    {"want_dnssec": False},
    {"want_dnssec": False, "use_edns": 0, "flags": dns.flags.AD},
    {"flags": dns.flags.CD},
    {"payload": 512},
]


@pytest.mark.parametrize("mode", ["protect", "selective"])
def test_proofs_answer_a_flood_without_the_server_or_the_message_cache(
    resolver_in, flood, upstream, mode
):
    resolver = resolver_in(mode, stubs=["nsec.test"])
    attack = shield(resolver, flood)
    cached, started = resolver.stats()["msg.cache.count"], time.monotonic()
    assert attack.next_replies(500) == {NXDOMAIN: 500}
    # Only a gap between names that the flood had not yet met.
    assert upstream.count("nsec.test", started) <= 10
    assert resolver.stats()["msg.cache.count"] <= cached + 10

    attack.stop()
    ask(resolver, "absent.nsec.test")
    for transport in ("tcp", "dot", "doh"):
        before = resolver.count("zones.synthesized")
        with open_stream(resolver, transport) as stream:
            reply = stream.ask(f"absent-{transport}.nsec.test", want_dnssec=True)
        assert reply.rcode() == NXDOMAIN and is_authenticated(reply)
        assert all(0 < rrset.ttl <= 3600 for rrset in reply.authority)
        assert resolver.count("zones.synthesized") > before


@pytest.mark.parametrize("stubs", [["nsec.test"], []], ids=["stub", "forward"])
def test_the_short_path_gives_stocks_answers(resolver_in, flood, stubs):
    ours = resolver_in("protect", "adtls-topdomains-hold: 600", stubs=stubs)
    stock = resolver_in(None, stubs=stubs)
    flood(stock, "nsec.test").next_replies(300)
    attack = shield(ours, flood)
    attack.stop()
    attack.close()
    before = ours.count("zones.synthesized")
    types = ["A", "AAAA", "TXT", "DS", "NSEC", "CNAME", "ANY", "RRSIG", "DNSKEY"]
    for (number, rdtype), name in itertools.product(enumerate(types), AWKWARD_NAMES):
        for flags in FLAGS if rdtype == "A" else [FLAGS[number % len(FLAGS)]]:
            replies = [ask(server, f"{name}nsec.test", rdtype, **flags) for server in (ours, stock)]
            assert essence(replies[0]) == essence(replies[1]), "\n\n".join(map(str, replies))
    assert ours.count("zones.synthesized") - before >= 60


def quiet_pair(resolver_in, flood, *options):
    """Ours on the short path and stock, which both hold the proofs around `late.nsec.test`."""
    ours = resolver_in("protect", "adtls-topdomains-hold: 600", *options)
    stock = resolver_in(None, *options)
    attack = shield(ours, flood)
    attack.stop()
    attack.close()
    for server, name in itertools.product((ours, stock), ("last", "later", "lately")):
        assert ask(server, f"{name}.nsec.test").rcode() == NXDOMAIN
    return ours, stock


def test_the_short_path_obeys_deny_any(resolver_in, flood):
    servers = quiet_pair(resolver_in, flood, "deny-any: yes")
    assert [ask(server, "late.nsec.test", "ANY").rcode() for server in servers] == [NOTIMP] * 2


@pytest.mark.parametrize(
    ("owner", "record", "name", "rdtype"),
    [
        ("late", "CNAME b0.nsec.test.", "late", "A"),
        ("late", "DNAME wild.nsec.test.", "x.late", "A"),
        ("late", f"DS 1 13 2 {'ab' * 32}", "late", "DS"),
        ("late", "DNSKEY 256 3 13 AAAA", "late", "DNSKEY"),
        ("late", f"A {ADDRESS}", "late", "ANY"),
        ("*", f"A {ADDRESS}", "late", "A"),
    ],
)
def test_a_record_that_is_newer_than_the_proof_wins_as_on_stock(
    resolver_in, flood, owner, record, name, rdtype
):
    validated = ";rrset 3600 1 0 8 5"
    dump = ["START_RRSET_CACHE", validated, f"{owner}.nsec.test. 3600 IN {record}"]
    dump += ["END_RRSET_CACHE", "START_MSG_CACHE", "END_MSG_CACHE", "EOF"]
    replies = []
    for server in quiet_pair(resolver_in, flood):
        assert server.command("\n".join(["load_cache", *dump])) == "ok\n"
        replies.append(ask(server, f"{name}.nsec.test", rdtype, flags=dns.flags.CD))
    assert replies[1].answer
    assert essence(replies[0]) == essence(replies[1])


def test_flushed_proofs_are_fetched_again(resolver_in, flood, upstream):
    ours, _ = quiet_pair(resolver_in, flood)
    ours.command("flush_zone nsec.test")
    assert ask(ours, "late.nsec.test").rcode() == NXDOMAIN
    assert upstream.was_asked("late.nsec.test")


def test_a_stub_zone_inside_the_attacked_one_is_not_denied(resolver_in, flood):
    resolver = resolver_in("protect", f"domain-insecure: {PRIVATE_ZONE}", stubs=[PRIVATE_ZONE])
    shield(resolver, flood)
    assert ask(resolver, f"b0.{PRIVATE_ZONE}").answer[0][0].address == ADDRESS


def test_names_under_domain_insecure_keep_off_the_short_path(resolver_in, flood, upstream):
    resolver = resolver_in("protect", "domain-insecure: lax.nsec.test")
    shield(resolver, flood)
    for name in ("one.lazy", "two.lazy", "one.lax"):
        assert ask(resolver, f"{name}.nsec.test").rcode() == NXDOMAIN
    assert upstream.was_asked("one.lax.nsec.test")
    assert not upstream.was_asked("two.lazy.nsec.test")


def test_other_modules_are_not_bypassed(resolver_in, flood):
    resolver = resolver_in("protect", 'module-config: "dns64 validator iterator"')
    attack = flood(resolver, "nsec.test")
    wait_for_zone(resolver, "nsec.test", attack="yes")
    assert attack.next_replies(200) == {NXDOMAIN: 200}
    assert resolver.count("zones.synthesized") == 0


@pytest.mark.parametrize("mode", ["report", "protect"])
def test_a_bogus_signature_gets_stocks_answer(resolver_in, flood, mode):
    ours, stock = resolver_in(mode, "ede: yes"), resolver_in(None, "ede: yes")
    flood(ours, "bogus.test")
    wait_for_zone(ours, "bogus.test", attack="yes")
    expected = {"b0": SERVFAIL, "m5": SERVFAIL, "m6": SERVFAIL, "f0": NOERROR, "f1": NXDOMAIN}
    for (host, rcode), flags in itertools.product(expected.items(), (0, dns.flags.CD)):
        replies = [ask(server, f"{host}.bogus.test", flags=flags) for server in (ours, stock)]
        assert essence(replies[0]) == essence(replies[1])
        assert flags or replies[0].rcode() == rcode
        assert is_authenticated(replies[0]) == (rcode != SERVFAIL)


def select(resolver, flood, zone):
    attack = flood(resolver, zone)
    wait_for(lambda: is_authenticated(ask(resolver, f"{random_label()}.{zone}")), "validation")
    return attack


def test_selective_warns_that_other_zones_go_unvalidated(resolver_in):
    resolver = resolver_in("selective")
    checked = resolver.checkconf()
    assert checked.returncode == 0
    assert "go unvalidated" in checked.stdout
    assert "go unvalidated" in resolver.log
    assert "shields no zone" not in resolver.log
    assert "shields no zone" in resolver_in("selective", 'module-config: "iterator"').log


def test_selective_validates_a_zone_only_while_it_is_in_the_top_k(resolver_in, flood, upstream):
    resolver = resolver_in(
        "selective", "adtls-topdomains-half-life: 0.2", "adtls-topdomains-hold: 1"
    )
    for name in ("b0.bogus.test", "f0.bogus.test"):
        reply = ask(resolver, name)
        assert reply.answer and not is_authenticated(reply)
    assert not upstream.was_asked("bogus.test", 48)

    attack = select(resolver, flood, "bogus.test")
    assert ask(resolver, "b4.bogus.test").rcode() == SERVFAIL
    assert ask(resolver, "m5.bogus.test").rcode() == SERVFAIL
    assert is_authenticated(ask(resolver, "f4.bogus.test"))
    assert not is_authenticated(ask(resolver, "b0.bogus.test"))
    assert not is_authenticated(ask(resolver, "f0.nsec.test"))

    attack.stop()
    wait_for(lambda: "bogus.test" not in zones(resolver), "the zone to leave the top k")
    time.sleep(1)  # until its count has faded, one absent name can put it back
    for name in ("b8.bogus.test", "f8.bogus.test", "f41.bogus.test", "f42.bogus.test"):
        assert not is_authenticated(ask(resolver, name))
        assert upstream.was_asked(name)
    assert resolver.count("zones.unvalidated") >= 7


def test_selective_takes_no_unvalidated_record_as_proof(resolver_in, upstream):
    """A referral's NSEC record enters the negative cache unchecked, and stock relies on it."""
    for mode, asks_again in ((None, False), ("selective", True)):
        resolver = resolver_in(mode, stubs=["nsec.test"])
        ask(resolver, "absent.nsec.test")
        ask(resolver, "x.lame.nsec.test")
        upstream.seen.clear()
        assert ask(resolver, "lame.nsec.test", "DS").rcode() == NOERROR
        assert upstream.was_asked("lame.nsec.test", DS) == asks_again


def test_a_selected_zone_brings_its_children_but_a_tld_does_not(resolver_in, flood):
    resolver = resolver_in("selective")
    select(resolver, flood, "test")
    select(resolver, flood, "nsec.test")
    assert ask(resolver, "b0.bogus.test").answer
    assert is_authenticated(ask(resolver, "b0.signed.nsec.test"))
    assert ask(resolver, "b0.unsigned.nsec.test").answer


def test_naming_a_deeper_signer_does_not_escape_validation(resolver_in, flood):
    resolver = resolver_in("selective")
    select(resolver, flood, "bogus.test")
    assert ask(resolver, "x0.bogus.test").rcode() == SERVFAIL


def test_selective_keeps_to_k_zones_and_throttles_none(resolver_in, flood):
    resolver = resolver_in("selective", "adtls-topdomains-k: 1")
    select(resolver, flood, "nsec3.test")
    flood(resolver, "nsec.test", rate=100).next_replies(60)
    assert not any(is_authenticated(ask(resolver, f"{host}.nsec.test")) for host in HOSTS)
    assert resolver.count("zones.refused") == 0


@pytest.mark.parametrize("how", ["fast_reload", "reload_keep_cache"])
def test_leaving_selective_drops_unvalidated_answers(resolver_in, options_for, how):
    resolver = resolver_in("selective")
    assert ask(resolver, "b0.bogus.test").answer
    resolver.configure(*options_for("protect"))
    resolver.reload(how)
    wait_for(lambda: resolver.status()["topdomains"] == "protect", "the new mode")
    assert ask(resolver, "b0.bogus.test").rcode() == SERVFAIL
