"""Who keeps a slot or a descriptor when they run out."""

import os
from pathlib import Path

import pytest

from harness.clients import (
    Stream,
    connect,
    every_transport,
    open_stream,
    query,
    was_closed,
)
from harness.newcomers import PATIENT, is_served, spread
from harness.resolver import wait_for


def test_a_stalled_handshake_goes_before_an_idle_connection(start, keep, greet):
    resolver = start("incoming-num-tcp: 2", PATIENT)
    idle, stalled = keep(Stream(resolver)), greet(resolver, "127.1.0.1")
    stalled.receive_raw()
    assert keep(Stream(resolver, source="127.2.0.1")).works()
    assert was_closed(stalled.socket, 5)
    assert idle.works()


def enable(resolver, *options):
    resolver.configure(*options)
    resolver.reload("fast_reload")


@pytest.mark.parametrize("transport", ["dot", "doh"])
def test_a_handshake_that_stalled_before_adtls_was_enabled_gives_way(start, keep, transport):
    options = ("incoming-num-tcp: 2", PATIENT)
    resolver = start(*options, "adtls-enable: no")
    stalled = keep(connect(resolver.tls_port if transport == "dot" else resolver.https_port))
    wait_for(lambda: resolver.stats()["total.tcpusage"] == 1, "the slot to be taken")
    enable(resolver, *options)
    idle = keep(open_stream(resolver, transport, source="127.1.0.1"))
    assert idle.works()
    assert keep(open_stream(resolver, transport, source="127.2.0.1")).works()
    assert was_closed(stalled, 5)
    assert idle.works()


@every_transport
def test_a_source_that_hoarded_before_adtls_was_enabled_gives_way(start, keep, upstream, transport):
    options = ("incoming-num-tcp: 6", PATIENT)
    resolver = start(*options, "adtls-enable: no")
    busy, *hoarded = (keep(open_stream(resolver, transport, source="127.1.0.1")) for _ in range(3))
    assert all(client.works() for client in hoarded)
    busy.submit(query("held.example.", 9))
    wait_for(lambda: "held.example." in upstream.asked, "the query to go out")
    enable(resolver, *options)
    modest = []
    for source in spread(4):
        modest.append(keep(open_stream(resolver, transport, source=source)))
        assert modest[-1].works()
    assert sum(was_closed(client.socket) for client in hoarded) == 1
    assert all(client.works() for client in modest)
    assert resolver.count("connections") == 6
    upstream.release()
    assert busy.answer().id == 9


def test_a_handshake_that_ends_after_adtls_was_enabled_is_not_stalled(start, keep, upstream):
    options = ("incoming-num-tcp: 2", "adtls-max-wait: 1")
    resolver = start(*options, "adtls-enable: no")
    early = keep(Stream(resolver, wait=False))
    wait_for(lambda: resolver.stats()["total.tcpusage"] == 1, "the slot to be taken")
    enable(resolver, *options)
    early.shake_hands()
    for client in (early, keep(Stream(resolver, source="127.1.0.1"))):
        client.submit(query("held.example.", 9))
    resolver.wait_for_count("queries", 2)
    assert not is_served(keep(Stream(resolver, wait=False, source="127.2.0.1")))
    upstream.release()
    assert early.answer().id == 9


def test_a_handshake_that_ends_after_adtls_was_enabled_leaves_an_idle_client(start, keep):
    options = ("incoming-num-tcp: 2", PATIENT)
    resolver = start(*options, "adtls-enable: no")
    early = keep(Stream(resolver, wait=False))
    wait_for(lambda: resolver.stats()["total.tcpusage"] == 1, "the slot to be taken")
    enable(resolver, *options)
    early.shake_hands()
    for source in spread(2):
        assert keep(Stream(resolver, source=source)).works()
    assert (resolver.count("closed.stalled"), resolver.count("closed.idle")) == (0, 1)


@every_transport
@pytest.mark.parametrize("stream", ["yes", "no"])
def test_the_source_that_holds_most_gives_way_but_not_with_a_query_out(
    start, keep, upstream, transport, stream
):
    resolver = start("incoming-num-tcp: 5", PATIENT, f"adtls-stream: {stream}")

    def open_from(source):
        client = keep(open_stream(resolver, transport, source=source))
        assert client.works()
        return client

    modest, busy = open_from("127.1.0.1"), open_from("127.2.0.1")
    busy.submit(query("held.example.", 9))
    wait_for(lambda: "held.example." in upstream.asked, "the query to go out")
    hoarded = [open_from("127.2.0.1") for _ in range(3)]
    open_from("127.3.0.1")
    assert sum(was_closed(client.socket) for client in hoarded) == 1
    assert resolver.count("closed.idle") == 1
    upstream.release()
    assert busy.answer().id == 9
    assert modest.works()


def test_nobody_gives_way_to_a_source_that_holds_more(start, keep, upstream):
    resolver = start("incoming-num-tcp: 3", "adtls-max-wait: 0.6")
    modest = keep(Stream(resolver, source="127.1.0.1"))
    for number in range(2):
        keep(Stream(resolver, source="127.2.0.1")).submit(query(f"held{number}.example."))
    wait_for(lambda: len(upstream.asked) == 2, "the queries to go out")
    with pytest.raises(ConnectionError):
        Stream(resolver, source="127.2.0.1")
    assert modest.works()
    assert resolver.count("refused.no_slot") == 1


def test_while_slots_are_free_idle_connections_keep_their_whole_timeout(start, keep):
    ours, stock = start("incoming-num-tcp: 10"), start("incoming-num-tcp: 10", flavour="stock")
    kept = [keep(Stream(ours)) for _ in range(10)]
    cut = [keep(Stream(stock)) for _ in range(10)]
    assert was_closed(cut[-1].socket, 20)
    assert all(client.works() for client in kept)


def test_the_control_socket_answers_when_clients_want_every_descriptor(start, keep):
    limit = ["prlimit", "--nofile=150:150", "setpriv", "--bounding-set=-sys_resource", "--"]
    small = ("incoming-num-tcp: 10", "outgoing-range: 10", "adtls-waiting-room: 500")
    resolver = start(*small, prefix=limit if os.geteuid() == 0 else limit[:2])
    for source in spread(400):
        keep(connect(resolver.tls_port, source))
        assert "is running" in resolver.command("status")
    wait_for(lambda: is_served(keep(Stream(resolver, wait=False))), "a newcomer to be served")
    assert "slow down accept" not in resolver.log
    assert len(list(Path(f"/proc/{resolver.pid}/fd").iterdir())) <= 150 - 30


def test_a_low_soft_limit_does_not_shrink_the_waiting_room(start):
    options = ("outgoing-range: 1000", "adtls-waiting-room: 2000")
    resolver = start(*options, "adtls-dry-run: yes", prefix=["prlimit", "--nofile=1024:"])
    resolver.configure(*options)
    resolver.reload("fast_reload")
    assert resolver.status()["connections"].endswith("waiting_room=2000")


def test_nobody_gives_way_to_a_source_at_its_connection_limit(start, keep):
    resolver = start("incoming-num-tcp: 2", "tcp-connection-limit: 127.2.0.0/16 1", PATIENT)
    established = [keep(Stream(resolver, source=source)) for source in ("127.1.0.1", "127.2.0.1")]
    with pytest.raises(ConnectionError):
        Stream(resolver, source="127.2.0.2")
    assert all(client.works() for client in established)
