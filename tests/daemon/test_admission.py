"""What a newcomer sees on the wire. tests/unit/test_simulation.c has who goes first, and when."""

import socket
import struct
from types import SimpleNamespace

import pytest

from harness.clients import (
    Stream,
    connect,
    frame,
    query,
    s_client,
    was_closed,
)
from harness.newcomers import PATIENT, SO_TIMESTAMPNS, is_served, spread
from harness.relayed import Relayed
from harness.resolver import wait_for


def test_below_capacity_a_burst_is_served_whole(start, greet):
    resolver = start("incoming-num-tcp: 300", PATIENT)
    with resolver.stopped():
        clients = [greet(resolver, "127.1.0.1") for _ in range(200)]
    assert all(map(is_served, clients))
    assert resolver.count("handshakes.refused") == 0


def test_those_who_cannot_be_served_in_time_are_refused_before_any_tls(start, greet):
    # More than 50 ms of work on any machine, as no signature with this key takes under 0.2 ms.
    resolver = start("incoming-num-tcp: 400", "adtls-max-wait: 0.05", key="rsa4096")
    with Stream(resolver) as established:
        with resolver.stopped():
            clients = [greet(resolver, source) for source in spread(300)]
        assert established.works()
        refused = [client for client in clients if is_closed_unanswered(client)]
    assert 0 < len(refused) == resolver.count("refused.overload")
    assert resolver.count("handshakes.refused") == len(refused)
    wait_for(lambda: "started refusing newcomers" in resolver.log, "the log line")
    assert resolver.log.count("refusing") == 1


def is_closed_unanswered(client):
    try:
        return not client.socket.recv(1, socket.MSG_PEEK)
    except ConnectionError:
        return True


def greeted_at(client):
    """When the kernel got the server's hello."""
    _, ((_, _, stamp),), _, _ = client.socket.recvmsg(1, 64, socket.MSG_PEEK)
    return struct.unpack("ll", stamp)


def place_of(client, others):
    own = greeted_at(client)
    return sum(greeted_at(other) < own for other in others)


@pytest.mark.parametrize("heavy", ["127.1.0.1", "127.1.0.{}"], ids=["address", "prefix"])
def test_a_light_source_goes_before_a_heavy_one(start, greet, heavy):
    resolver = start("incoming-num-tcp: 400", PATIENT)
    with resolver.stopped():
        crowd = [greet(resolver, heavy.format(1 + n)) for n in range(250)]
        light = greet(resolver, "127.2.0.1")
    assert place_of(light, crowd) < 200


def test_an_exempt_netblock_goes_first(start, greet):
    resolver = start("incoming-num-tcp: 400", PATIENT, "adtls-exempt: 127.1.0.0/16")
    with resolver.stopped():
        crowd = [greet(resolver, source) for source in spread(250)]
        exempt = [greet(resolver, "127.1.0.1") for _ in range(8)]
    assert place_of(exempt[-1], crowd) < 200


def test_a_second_hello_queues_as_a_first_one_does(start, greet):
    resolver = start("adtls-level: fast", PATIENT, "adtls-exempt: 127.1.0.0/16")
    with Relayed(resolver, "-groups", "P-384:X25519") as relay:
        relay.server.setsockopt(socket.SOL_SOCKET, SO_TIMESTAMPNS, 1)
        relay.server.sendall(relay.client.recv(65536))
        relay.client.sendall(relay.server.recv(65536))
        second_hello = relay.client.recv(65536)
        with resolver.stopped():
            relay.server.sendall(second_hello)
            exempt = [greet(resolver, "127.1.0.1") for _ in range(8)]
        assert place_of(SimpleNamespace(socket=relay.server), exempt) == len(exempt)
        assert relay.finish().answered


def ticket_from(resolver):
    with Stream(resolver) as client:
        assert client.works()
        return client.tls.session


def test_resumption_goes_first_and_a_false_ticket_buys_nothing(start, greet):
    resolver = start("incoming-num-tcp: 500", PATIENT, key="rsa4096")
    good, false = ticket_from(resolver), ticket_from(start())
    for _ in range(20):
        ticket_from(resolver)  # so that it has learnt what a full handshake costs
    *sources, forger, holder = spread(62)
    with resolver.stopped():
        crowd = [greet(resolver, source) for source in sources]
        forging = greet(resolver, forger, session=false)
        resuming = greet(resolver, holder, session=good)
    assert place_of(resuming, crowd) < 30
    assert place_of(forging, crowd) == len(crowd)
    assert (is_served(resuming), resuming.tls.session_reused) == (True, True)
    assert (is_served(forging), forging.tls.session_reused) == (True, False)
    assert resolver.count("steered.ticket") == 1


def test_a_retry_does_not_launder_a_false_ticket(start, greet, tmp_path):
    resolver = start("incoming-num-tcp: 500", "adtls-level: fast", PATIENT, key="rsa4096")
    s_client(start(), "-sess_out", tmp_path / "ticket")
    for _ in range(20):
        ticket_from(resolver)
    flags = ("-sess_in", tmp_path / "ticket", "-groups", "P-384:X25519")
    with Relayed(resolver, *flags, source="127.9.0.1") as relay:
        hello = relay.client.recv(65536)
        with resolver.stopped():
            crowd = [greet(resolver, source) for source in spread(60)]
            relay.server.sendall(hello)
        handshake = relay.finish()
    assert (handshake.answered, handshake.resumed, handshake.hellos) == (True, False, 2)
    assert resolver.count("steered.ticket") == 1
    assert all(map(is_served, crowd))


def test_a_stale_ticket_gets_a_full_handshake_when_there_is_time(start, greet):
    resolver = start(PATIENT)
    stale = ticket_from(start())
    with resolver.stopped():
        clients = [greet(resolver, source, session=stale) for source in spread(10)]
    assert all(map(is_served, clients))


@pytest.mark.parametrize("part", [0, 0.5], ids=["silent", "half a hello"])
def test_stalled_clients_take_no_slot(start, keep, part):
    resolver = start("incoming-num-tcp: 2", "adtls-waiting-room: 16")
    established = keep(Stream(resolver))
    for source in spread(60):
        stalled = keep(Stream(resolver, wait=False, source=source))
        hello = stalled.hello()
        stalled.socket.sendall(hello[: int(len(hello) * part)])
    assert keep(Stream(resolver)).works()
    assert established.works()
    assert resolver.count("closed.stalled") >= 44
    assert resolver.count("waiting") <= 16


def test_a_silent_client_times_out_and_garbage_is_closed_at_once(start, keep):
    resolver = start("tcp-idle-timeout: 500")
    assert was_closed(keep(connect(resolver.tls_port)), 20)
    resolver = start("incoming-num-tcp: 1")
    established, garbage = keep(Stream(resolver)), keep(connect(resolver.tls_port))
    garbage.sendall(b"GET / HTTP/1.1\r\n\r\n")
    assert was_closed(garbage, 20)
    assert established.works()


def test_a_hello_in_many_records_and_segments_is_waited_for(start, keep):
    resolver = start()
    client = keep(Stream(resolver, wait=False))
    hello = client.hello()
    for at in range(5, len(hello), 3):
        record = hello[:3] + frame(hello[at : at + 3])
        client.socket.sendall(record[:4])
        resolver.command("status")
        client.socket.sendall(record[4:])
    assert is_served(client)


@pytest.mark.parametrize("option", ["adtls-admission: no", "adtls-dry-run: yes"])
def test_without_admission_nobody_is_refused(start, greet, option):
    resolver = start(option, "incoming-num-tcp: 400", "adtls-max-wait: 0.05", key="rsa4096")
    with resolver.stopped():
        clients = [greet(resolver, source) for source in spread(60)]
    assert all(map(is_served, clients))
    assert (resolver.count("dry_run.queued") > 0) == ("dry" in option)


def test_waiting_newcomers_survive_admission_being_turned_off(start, keep, greet, upstream):
    resolver = start("incoming-num-tcp: 1", PATIENT)
    holder = keep(Stream(resolver))
    holder.submit(query("never.example."))
    wait_for(lambda: upstream.asked, "the query to go out")
    waiting = greet(resolver, "127.1.0.1")
    resolver.wait_for_count("waiting", 1)
    resolver.configure("incoming-num-tcp: 1", PATIENT, "adtls-admission: no")
    resolver.reload("fast_reload")
    holder.reset()
    assert is_served(waiting)
