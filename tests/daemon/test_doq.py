"""DNS over QUIC, on the build under test if it has that, and otherwise on the one on AWS-LC."""

import random

import pytest

from harness.clients import Stream, query
from harness.doq import QuicClient, needs_doq, quic_go
from harness.resolver import DOQ_FLAVOUR, FLAVOUR, LOCAL_ADDRESS

on_and_off = pytest.mark.parametrize("enable", ["adtls-enable: yes", "adtls-enable: no"])
ADVICE = "this build has no DNS over QUIC"


@needs_doq
@on_and_off
def test_local_and_forwarded_names_are_answered(start, keep, enable):
    resolver = start(enable, doq=True)
    client = keep(QuicClient(resolver))
    assert client.works()
    forwarded = client.ask("a.example.")
    assert forwarded.answer
    assert forwarded.answer == keep(Stream(resolver)).ask("a.example.").answer


@needs_doq
@on_and_off
def test_statistics_tell_resumed_connections_from_new_ones(start, keep, enable):
    resolver = start(enable, doq=True)
    first = keep(QuicClient(resolver))
    assert first.works()
    first.wait_for_ticket()
    second = keep(QuicClient(resolver, after=first))
    assert second.works()
    assert (first.resumed, second.resumed, second.retried) == (False, True, False)
    stats = resolver.stats()
    assert (stats["num.query.quic"], stats["num.query.tls.resume"]) == (2, 1)


@needs_doq
def test_without_adtls_early_data_is_taken_as_on_stock(start, keep):
    resolver = start("adtls-enable: no", doq=True)
    first = keep(QuicClient(resolver))
    first.wait_for_ticket()
    second = keep(QuicClient(resolver, after=first, wait=False))
    assert second.works()
    second.shake_hands()
    assert second.handshake.early_data_accepted


@needs_doq
@on_and_off
def test_a_client_that_tries_an_unknown_version_first_is_served(start, keep, enable):
    client = keep(QuicClient(start(enable, doq=True), supported_versions=[0x1A2A3A4A, 1]))
    assert client.works()


@needs_doq
def test_a_lossy_link_loses_no_answer(start, keep):
    chance = random.Random(1)
    client = keep(QuicClient(start(doq=True), loses=lambda _: chance.random() < 0.1))
    names = {f"n{number}.example." for number in range(40)}
    client.submit(*(query(name, 0) for name in sorted(names)))
    assert {client.answer().question[0].name.to_text() for _ in names} == names


@needs_doq
def test_quic_go_is_served_with_a_hello_that_spans_datagrams(start):
    reports = quic_go(start("num-threads: 2", doq=True), "-connections", 2, "-queries", 30)
    seen = [(report["error"], report["group"], report["resumed"]) for report in reports]
    assert seen == [("", "X25519MLKEM768", False), ("", "X25519MLKEM768", True)]
    addresses = [answer.answer[0][0].address for one in reports for answer in one["answers"]]
    assert addresses == [LOCAL_ADDRESS] * 60


@needs_doq
def test_one_port_serves_dot_and_doq(new_resolver, keep):
    resolver = new_resolver(flavour=DOQ_FLAVOUR)
    resolver.quic_port = resolver.tls_port
    resolver.configure("quic-port: {quic_port}")
    resolver.start()
    assert keep(QuicClient(resolver)).works()
    assert keep(Stream(resolver)).works()


@needs_doq
@on_and_off
def test_doq_is_off_until_a_port_is_set(new_resolver, enable):
    """Upstream's default is 853, where it would refuse a proxy that worked without DoQ."""
    behind_proxy = ("interface: 127.0.0.1@853", "proxy-protocol-port: 853")
    resolver = new_resolver(enable, *behind_proxy, flavour=DOQ_FLAVOUR)
    assert resolver.checkconf().returncode == 0
    assert resolver.checkconf("-o", "quic-port").stdout == "0\n"


@pytest.mark.skipif(FLAVOUR == DOQ_FLAVOUR, reason="this build has DoQ")
@pytest.mark.parametrize(
    ("options", "advised"),
    [
        (["quic-port: 853"], True),
        (["quic-port: 8853", "quic-port: 0"], False),
        (["quic-port: 853", "adtls-enable: no"], False),
        ([], False),
    ],
)
def test_a_build_without_doq_says_which_one_to_use(start, options, advised):
    resolver = start(*options)
    checked = resolver.checkconf()
    assert checked.returncode == 0
    for text in (checked.stdout, resolver.log):
        assert (ADVICE in text, "make aws-lc" in text) == (advised, advised)
