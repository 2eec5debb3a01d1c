"""TopDomains with Unbound's other features. During a flood an answer is either stock's, or our
SERVFAIL with its extended error and nothing cached."""

import itertools
import struct

import dns.edns
import pytest
from topdomains_clients import (
    NOERROR,
    NXDOMAIN,
    SERVFAIL,
    ask,
    essence,
    is_authenticated,
    is_refusal,
    random_label,
    shield,
    throttle,
    wait_for_peace,
    wait_for_zone,
)
from topdomains_lab import ADDRESS, IPV6_ADDRESS

from harness.clients import open_stream
from harness.resolver import wait_for

NO_BUDGET = "adtls-topdomains-budget: 1"
DNS64 = 'module-config: "dns64 validator iterator"'
RESPIP = 'module-config: "respip validator iterator"'
SOA = "@ 3600 SOA ns.invalid. a.invalid. 1 3600 3600 3600 3600"


def zone_clause(folder, kind, name, records, *settings):
    path = folder / f"{name}.zone"
    path.write_text("\n".join([f"$ORIGIN {name}.", "$TTL 3600", SOA, *records, ""]))
    return "\n ".join([f"{kind}:", f'name: "{name}"', f'zonefile: "{path}"', *settings]) + "\n"


def rpz(folder, *rules):
    return zone_clause(folder, "rpz", "policy", rules)


def features(folder):
    """The options and clauses of each, which act on names in both flooded zones."""
    both = ("plain.test", "nsec.test")
    rules = [f"*.blocked.{zone} CNAME ." for zone in both]
    rules += [f"*.local.{zone} A 192.0.2.9" for zone in both]
    rules += [f"*.moved.{zone} CNAME d0.plain.test." for zone in both]
    view = "".join(f' local-data: "x.local.{zone}. A 192.0.2.9"\n' for zone in both)
    view += ' local-zone: "test." transparent\n'
    served = ["@ NS ns.invalid.", "* A 192.0.2.9"]
    return {
        "dns64": ([DNS64], ""),
        "dns64-synthall": ([DNS64, "dns64-synthall: yes"], ""),
        "rpz": ([RESPIP], rpz(folder, *rules, "32.53.2.0.192.rpz-ip CNAME *.")),
        "views": (["access-control-view: 127.0.0.0/8 inside"], f"view:\n name: inside\n{view}"),
        "response-ip": (
            [
                RESPIP,
                f"response-ip: {ADDRESS}/32 redirect",
                f'response-ip-data: {ADDRESS}/32 "A 192.0.2.9"',
                f"response-ip: {IPV6_ADDRESS}/128 redirect",
                f'response-ip-data: {IPV6_ADDRESS}/128 "CNAME target.wild.plain.test."',
            ],
            "",
        ),
        "serve-expired": (["serve-expired: yes", "cache-max-ttl: 1", "ede: yes"], ""),
        "auth-zone": (
            [f"domain-insecure: local.{zone}" for zone in both],
            zone_clause(folder, "auth-zone", "local.plain.test", served, "for-downstream: no")
            + zone_clause(folder, "auth-zone", "local.nsec.test", served),
        ),
    }


FEATURES = ["dns64", "dns64-synthall", "rpz", "views", "response-ip", "serve-expired", "auth-zone"]
QUESTIONS = [
    (f"{name}.{zone}", rdtype)
    for name in ("b0", "brief", "absent", "x.wild", "x.dual", "x.blocked", "x.local", "x.moved")
    for zone in ("plain.test", "nsec.test")
    for rdtype in ("AAAA", "A", "TXT")
]


def answer_of(reply):
    """Without the authority and additional sections, which depend on what is cached."""
    flags, *_, options, (answer, _, _) = essence(reply)
    return flags, options, answer


@pytest.mark.parametrize("feature", FEATURES)
def test_an_answer_is_stocks_or_a_refusal_that_leaves_nothing(
    resolver_in, flood, tmp_path, feature
):
    options, clauses = features(tmp_path)[feature]
    ours = resolver_in("protect", NO_BUDGET, "adtls-topdomains-hold: 1", *options, clauses=clauses)
    stock = resolver_in(None, *options, clauses=clauses)
    expected = {question: answer_of(ask(stock, *question)) for question in QUESTIONS}
    # Some lookups need no budget, so that a refusal can come halfway through an answer.
    for name in ("b0.plain.test", "brief.plain.test", "x.dual.plain.test"):
        ask(ours, name, "MX")
    attacks = [flood(ours, "nsec.test", rate=300), throttle(ours, flood, "plain.test", rate=300)]
    wait_for_zone(ours, "nsec.test", attack="yes")

    refused = 0
    for question in QUESTIONS * 2:
        reply = ask(ours, *question)
        refused += is_refusal(reply)
        assert is_refusal(reply) or answer_of(reply) == expected[question], reply
    assert 0 < refused < 1.5 * len(QUESTIONS)

    for attack in attacks:
        attack.stop()
    wait_for_peace(ours)
    wait_for(lambda: not any(is_refusal(ask(ours, real_name())) for _ in range(5)), "the worker")
    assert {question: answer_of(ask(ours, *question)) for question in QUESTIONS} == expected


def real_name(parent="wild"):
    return f"{random_label()}.{parent}.plain.test"


@pytest.mark.parametrize("modules", ["dns64 validator", "dns64 validator cachedb"])
def test_dns64_takes_no_refusal_for_a_missing_aaaa(resolver_in, flood, modules):
    ours = resolver_in("protect", NO_BUDGET, f'module-config: "{modules} iterator"')
    stock = resolver_in(None, DNS64)
    throttle(ours, flood, "plain.test")
    # With one query in the budget the AAAA lookup passes, and the A lookup after it is refused.
    for parent, source in itertools.product(("dual", "wild"), ("127.0.0.1", "127.9.0.1")):
        names = [real_name(parent) for _ in range(8)]
        replies = {name: ask(ours, name, "AAAA", source=source) for name in names * 2}
        assert any(map(is_refusal, replies.values()))
        for name, reply in replies.items():
            assert is_refusal(reply) or answer_of(reply) == answer_of(ask(stock, name, "AAAA"))


def test_dns64_takes_no_time_out_for_a_missing_aaaa(resolver_in, flood, upstream):
    resolver = resolver_in(
        "protect", DNS64, "adtls-topdomains-hold: 600", "infra-cache-min-rtt: 8000"
    )
    throttle(resolver, flood, "plain.test").stop()
    upstream.slow_zone, upstream.delay = "dual.plain.test", None
    name = real_name("dual")
    with open_stream(resolver, "tcp") as stream:
        assert is_refusal(stream.ask(name, rdtype="AAAA", use_edns=0))
        assert upstream.was_asked(name, 28) and not upstream.was_asked(name)
        upstream.delay = 0
        assert stream.ask(name, rdtype="AAAA").answer[0][0].address == IPV6_ADDRESS


def test_a_refusal_does_not_bring_an_expired_denial_back(resolver_in, flood):
    resolver = resolver_in("protect", NO_BUDGET, "serve-expired: yes", "cache-max-negative-ttl: 1")
    names = [f"gone{number}.plain.test" for number in range(10)]
    assert all(ask(resolver, name).rcode() == NXDOMAIN for name in names)
    throttle(resolver, flood, "plain.test")
    wait_for(lambda: is_refusal(ask(resolver, names[-1])), "the last denial to expire")
    replies = [ask(resolver, name) for name in names]
    assert sum(map(is_refusal, replies)) >= 5
    assert not any(reply.options for reply in replies if reply.rcode() != SERVFAIL)


def named_server(upstream):
    """A stub zone whose server's address the resolver must first look up."""
    return f'stub-zone:\n name: "plain.test"\n stub-host: ns.servers@{upstream.port}\n'


TRIGGERS = {"nsip": "32.1.0.0.127.rpz-nsip", "nsdname": "ns.servers.rpz-nsdname"}


@pytest.mark.parametrize("trigger", TRIGGERS)
def test_a_name_server_trigger_answers_and_is_no_sign_of_a_flood(
    resolver_in, flood, upstream, tmp_path, trigger
):
    passed = "32.1.0.0.127.rpz-client-ip CNAME rpz-passthru."
    address = ["@ NS ns", "ns A 127.0.0.1"]
    clauses = named_server(upstream) + zone_clause(
        tmp_path, "auth-zone", "servers", address, "for-downstream: no"
    )
    options = [RESPIP, "domain-insecure: servers", "domain-insecure: plain.test"]
    rule = f"{TRIGGERS[trigger]} CNAME *."

    resolver = resolver_in("protect", NO_BUDGET, *options, clauses=clauses + rpz(tmp_path, rule))
    answered = flood(resolver, "plain.test")
    assert answered.next_replies(500) == {NOERROR: 500}
    answered.stop()
    assert resolver.count("zones.attacks") == 0

    # A client that the policy passes can still get the zone throttled.
    clauses += rpz(tmp_path, rule, passed)
    ours = resolver_in("protect", NO_BUDGET, *options, clauses=clauses)
    stock = resolver_in(None, *options, clauses=clauses)
    throttle(ours, flood, "plain.test")
    for name in (real_name() for _ in range(20)):
        replies = [ask(server, name, source="127.0.0.2") for server in (ours, stock)]
        assert essence(replies[0]) == essence(replies[1])
        assert replies[0].rcode() == NOERROR and not replies[0].answer


def test_the_short_path_obeys_a_qname_trigger_under_tcp_only(resolver_in, flood, tmp_path):
    rules = ["32.2.0.0.127.rpz-client-ip CNAME rpz-tcp-only.", "*.late.nsec.test A 192.0.2.9"]
    clauses = rpz(tmp_path, *rules)
    ours, stock = (resolver_in(mode, RESPIP, clauses=clauses) for mode in ("protect", None))
    shield(ours, flood)
    replies = []
    for server in (ours, stock):
        assert ask(server, "last.nsec.test").rcode() == NXDOMAIN
        with open_stream(server, "tcp", source="127.0.0.2") as stream:
            replies.append(stream.ask("x.late.nsec.test"))
    assert replies[1].answer
    assert essence(replies[0]) == essence(replies[1])


@pytest.mark.parametrize("how", ["auth_zone_reload nsec.test", "reload_keep_cache"])
@pytest.mark.parametrize("mode", [None, "selective"], ids=["stock", "selective"])
def test_zonemd_rejects_an_altered_zone_after_a_client_asked_for_its_ds(
    resolver_in, authority, mode, how
):
    unsigned = authority.files["nsec.test"].with_suffix("")
    clause = f'auth-zone:\n name: nsec.test\n zonefile: "{unsigned}"\n zonemd-check: yes\n'
    resolver = resolver_in(mode, clauses=f"{clause} for-downstream: no\n for-upstream: no\n")

    def rejections():
        return resolver.log.count("ZONEMD verification failed")

    wait_for(rejections, "the first check")
    resolver.command("flush_zone nsec.test")
    reply = ask(resolver, "nsec.test", "DS")
    assert reply.answer and is_authenticated(reply) == (mode is None)
    before = rejections()
    resolver.command(how)
    wait_for(lambda: rejections() > before, "the second check to fail too")


def test_leaving_selective_empties_the_subnet_cache(resolver_in, options_for, upstream):
    subnet = ['module-config: "subnetcache validator iterator"', "send-client-subnet: 127.0.0.1"]
    resolver = resolver_in("selective", *subnet)
    network = dns.edns.ECSOption("192.0.2.0", 24)
    upstream.subnet = struct.pack("!2H", network.otype, len(network.to_wire())) + network.to_wire()
    for _ in range(2):
        assert ask(resolver, "b0.bogus.test", options=[network]).answer
    assert resolver.stats()["num.query.subnet_cache"] == 1
    resolver.configure(*options_for("protect", *subnet))
    resolver.reload("fast_reload")
    wait_for(lambda: resolver.status()["topdomains"] == "protect", "the new mode")
    assert ask(resolver, "b0.bogus.test", options=[network]).rcode() == SERVFAIL
