"""adtls_drain."""

import json
import socket

import dns.edns
import dns.message
import h2.events
import pytest

from harness.clients import Stream, connect, open_stream, query, was_closed
from harness.modes import when_enabled
from harness.resolver import wait_for
from harness.services import SHM_OPTION, stat

KEEPALIVE = dns.edns.GenericOption(11, b"")


def drain(resolver, how=""):
    assert resolver.command(f"adtls_drain {how}").startswith("ok\n")


def refuses(resolver):
    refused = 0
    for port in (resolver.port, resolver.tls_port, resolver.https_port):
        try:
            connect(port).close()
        except ConnectionRefusedError:
            refused += 1
    return refused == 3


def asks_over_udp(port):
    with socket.socket(type=socket.SOCK_DGRAM) as client:
        client.settimeout(10)
        client.sendto(query(), ("127.0.0.1", port))
        return dns.message.from_wire(client.recv(512)).answer


def goaways_until_closed(client):
    events = []
    with pytest.raises(ConnectionError):
        while True:
            events += client.http.receive_data(client.receive())
    return [event for event in events if isinstance(event, h2.events.ConnectionTerminated)]


@when_enabled
def test_answers_come_first_and_then_it_says_that_it_is_empty(start, keep, upstream, mode):
    resolver = start(mode, "num-threads: 2", "discard-timeout: 0")
    idle, dot, doh = (keep(open_stream(resolver, kind)) for kind in ("tcp", "dot", "doh"))
    assert idle.works()
    for client in (dot, doh):
        client.submit(query("held.example."))
    wait_for(lambda: resolver.stats()["total.num.queries"] == 3, "the queries")
    drain(resolver, 60)
    assert refuses(resolver)
    assert asks_over_udp(resolver.port)
    assert was_closed(idle.socket, 10)
    assert resolver.status()["drain"].startswith("2 connections left")
    upstream.release()
    assert dot.answer().answer and doh.answer().answer
    assert [event.error_code for event in goaways_until_closed(doh)] == [0]
    wait_for(lambda: resolver.status()["drain"] == "empty", "the end")
    wait_for(lambda: "no connection is left" in resolver.log, "the log line")
    assert "error" not in resolver.log


def test_a_client_is_told_keepalive_0(start, keep):
    resolver = start("edns-tcp-keepalive: yes")
    client = keep(Stream(resolver))
    assert client.ask(options=[KEEPALIVE]).options[0].to_wire() != b"\0\0"
    client.submit(query("never.example."))
    drain(resolver, 60)
    assert client.ask(options=[KEEPALIVE]).options[0].to_wire() == b"\0\0"


def test_those_who_never_finish_go_at_the_deadline_and_doh_is_warned_before(start, keep):
    resolver = start()
    dot, doh = (keep(open_stream(resolver, kind)) for kind in ("dot", "doh"))
    silent = keep(connect(resolver.tls_port))
    for client in (dot, doh):
        client.submit(query("never.example."))
    wait_for(lambda: resolver.stats()["total.num.queries"] == 2, "the queries")
    drain(resolver, 1)
    drain(resolver, 600)
    assert goaways_until_closed(doh)[0].last_stream_id == 1
    assert was_closed(dot.socket, 10) and was_closed(silent, 10)
    assert resolver.count("closed.drained") == 3


@pytest.mark.parametrize("reuseport", ["yes", "no"])
@pytest.mark.parametrize("how", ["reload", "fast_reload"])
def test_it_outlasts_a_reload_and_can_be_called_off(start, keep, how, reuseport):
    resolver = start("num-threads: 2", f"so-reuseport: {reuseport}")
    drain(resolver)
    resolver.reload(how)
    assert (refuses(resolver), resolver.status()["drain"]) == (True, "empty")
    drain(resolver, "off")
    assert all(keep(open_stream(resolver, kind)).works() for kind in ["tcp", "dot", "doh"] * 4)
    slow = keep(Stream(resolver, "tcp"))
    assert not was_closed(slow.socket, 0.1) and slow.works()
    assert resolver.status()["drain"] == "off"
    assert "error" not in resolver.log


@pytest.mark.parametrize("how", ["reload", "fast_reload"])
def test_turning_adtls_off_opens_the_ports(start, keep, how):
    resolver = start()
    drain(resolver)
    resolver.configure("adtls-enable: no")
    resolver.reload(how)
    wait_for(lambda: not refuses(resolver), "the ports")
    assert keep(Stream(resolver)).works()


def test_the_figures_tell_the_balancer(start):
    resolver = start(SHM_OPTION)

    def figures():
        found = json.loads(stat(resolver.directory / "figures", "--json").stdout)
        return found.get("draining"), found["weight"] == 0

    drain(resolver)
    wait_for(lambda: figures() == (True, True), "a weight of 0")
    drain(resolver, "off")
    wait_for(lambda: figures() == (False, False), "a weight")


def test_a_second_daemon_on_the_same_ports_gets_all_newcomers_and_datagrams(start, new_resolver):
    old, new = start("num-threads: 2"), new_resolver()
    new.port, new.tls_port, new.https_port = old.port, old.tls_port, old.https_port
    new.configure("num-threads: 2")
    new.start()
    drain(old)
    for _ in range(20):
        with Stream(old) as client:
            assert client.works() and asks_over_udp(old.port)
    assert (old.count("queries"), new.count("queries")) == (0, 40)
    assert old.stop() is None
    assert all(asks_over_udp(new.port) for _ in range(20))
