"""What a full request list does to a query on a stream."""

import socket
import time

import dns.message
import dns.query
import dns.rcode
import pytest

from harness.clients import (
    Stream,
    every_transport,
    open_stream,
    query,
)
from harness.resolver import wait_for

SMALL_LIST = ("num-queries-per-thread: 4", "outgoing-range: 100")


def assert_shed(answer):
    assert answer.rcode() == dns.rcode.SERVFAIL
    assert [option.text for option in answer.options] == ["too many queries are being resolved"]


@every_transport
@pytest.mark.parametrize("stream", ["yes", "no"])
def test_a_full_request_list_costs_a_query_and_not_the_connection(start, keep, transport, stream):
    resolver = start(*SMALL_LIST, "jostle-timeout: 100000", f"adtls-stream: {stream}")
    client = keep(open_stream(resolver, transport))
    client.submit(*(query(f"never{n}.example.", n, use_edns=0) for n in range(6)))
    answers = [client.answer() for _ in range(2)]
    assert [answer.id for answer in answers] == [4, 5]
    assert_shed(answers[0])
    # The limit on replies that wait for one name.
    client.submit(*(query("never0.example.", 100 + n, use_edns=0) for n in range(62)))
    assert_shed(client.answer())
    assert client.works()

    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as udp:
        udp.settimeout(20)
        udp.connect(("127.0.0.1", resolver.port))
        udp.send(query("never-udp.example.", 1))
        udp.send(query(number=2))
        assert udp.recv(512)[:2] == b"\0\2"


@every_transport
@pytest.mark.parametrize("stream", ["yes", "no"])
@pytest.mark.parametrize("by", ["itself", "another", "udp"])
def test_a_jostled_query_gets_servfail(start, keep, upstream, transport, stream, by):
    resolver = start(*SMALL_LIST, "jostle-timeout: 1", f"adtls-stream: {stream}")
    victim = keep(open_stream(resolver, transport))
    victim.submit(*(query(f"never{n}.Example.", n, use_edns=0) for n in range(4)))
    wait_for(lambda: len(upstream.asked) == 4, "the queries to go out")
    time.sleep(0.01)
    if by == "udp":
        answer = dns.query.udp(
            dns.message.make_query("a.example.", "A"), "127.0.0.1", 20, resolver.port
        )
    else:
        jostler = victim if by == "itself" else keep(open_stream(resolver, transport))
        jostler.submit(query("a.example.", 50))
    shed = victim.answer()
    assert (shed.id, shed.question[0].name.to_text()) == (2, "never2.Example.")
    assert_shed(shed)
    if by != "udp":
        answer = jostler.answer()
    assert answer.answer[0].name.to_text() == "a.example."
    assert victim.works()


@pytest.mark.parametrize("option", ["adtls-stream-servfail: no", "adtls-dry-run: yes"])
def test_without_servfail_a_full_list_closes_as_on_stock(start, keep, option):
    resolver = start(*SMALL_LIST, "jostle-timeout: 100000", option)
    client = keep(Stream(resolver))
    client.submit(*(query(f"never{n}.example.", n) for n in range(5)))
    assert client.answers_until_closed() == []
    assert resolver.count("dry_run.servfail") == ("dry" in option)


FAIR_LIST = ("num-queries-per-thread: 32", "outgoing-range: 200", "jostle-timeout: 100000")


def fill_the_list(resolver, keep, upstream, transport, source):
    for number in range(8):
        heavy = keep(open_stream(resolver, transport, source=source.format(number + 1)))
        heavy.submit(*(query(f"never{number}-{n}.example.", n, use_edns=0) for n in range(4)))
    wait_for(lambda: len(upstream.asked) == 32, "the list to fill")
    return heavy


@every_transport
@pytest.mark.parametrize("source", ["127.8.0.1", "127.8.{}.1"], ids=["address", "network"])
def test_the_source_that_filled_the_list_is_the_one_that_fails(
    start, keep, upstream, transport, source
):
    resolver = start(*FAIR_LIST)
    heavy = fill_the_list(resolver, keep, upstream, transport, source)
    light = keep(open_stream(resolver, transport, source="127.1.0.1"))
    light.submit(*(query(f"held{n}.example.", n) for n in range(3)))
    resolver.wait_for_count("requestlist.evicted", 3)
    heavy.submit(query("more.example.", 99, use_edns=0))
    assert_shed(heavy.answer())
    upstream.release()
    assert [light.answer().rcode() for _ in range(3)] == [dns.rcode.NOERROR] * 3


def test_a_heavy_source_does_not_jostle_out_the_slow_lookups_of_others(start, keep, upstream):
    resolver = start(*FAIR_LIST, "jostle-timeout: 1")
    heavy, light = (keep(Stream(resolver, source=f"127.{n}.0.1")) for n in (8, 1))
    # Unbound never jostles the first half of the list.
    heavy.submit(*(query(f"never{n}.example.", n) for n in range(16)))
    wait_for(lambda: len(upstream.asked) == 16, "the first half to fill")
    light.submit(query("held.example."))
    wait_for(lambda: "held.example." in upstream.asked, "the query to go out")
    time.sleep(0.01)
    heavy.submit(*(query(f"never{n}.example.", n) for n in range(16, 100)))
    resolver.wait_for_count("queries", 101)
    upstream.release()
    assert light.answer().rcode() == dns.rcode.NOERROR


def test_datagrams_forged_in_a_clients_name_cost_its_stream_nothing(start, keep, upstream):
    resolver = start(*FAIR_LIST)
    udp = keep(socket.socket(type=socket.SOCK_DGRAM))
    udp.bind(("127.1.0.1", 0))
    for number in range(32):
        udp.sendto(query(f"never{number}.example."), ("127.0.0.1", resolver.port))
    wait_for(lambda: len(upstream.asked) == 32, "the list to fill")
    assert keep(Stream(resolver, source="127.1.0.1")).ask("a.example.").answer


def test_a_light_source_joins_a_lookup_past_the_limit_that_another_has_reached(
    start, keep, upstream
):
    resolver = start(*SMALL_LIST)
    heavy, light = (keep(Stream(resolver, source=f"127.{n}.0.1")) for n in (8, 1))
    heavy.submit(*(query("held.example.", n, use_edns=0) for n in range(70)))
    assert_shed(heavy.answer())
    light.submit(query("held.example."))
    resolver.wait_for_count("requestlist.joined", 1)
    upstream.release()
    assert light.answer().answer


def test_a_dry_run_only_counts_who_would_give_way(start, keep, upstream):
    resolver = start(*FAIR_LIST, "adtls-dry-run: yes")
    fill_the_list(resolver, keep, upstream, "dot", "127.8.0.1")
    light = keep(Stream(resolver, source="127.1.0.1"))
    light.submit(query("a.example."))
    assert light.answers_until_closed() == []
    assert (resolver.count("dry_run.request_list"), resolver.count("requestlist.evicted")) == (1, 0)
