"""One source takes all it can of the slots or of the worker's time, and is the one to give way."""

import contextlib
import re

import h2.settings
import pytest

from harness.clients import (
    HttpStream,
    Stream,
    every_transport,
    frame,
    open_stream,
    proxy_header,
    query,
    was_closed,
)
from harness.newcomers import PATIENT, is_served, spread
from harness.resolver import wait_for

SLOTS = 20
NETWORKS = {
    "address": "198.18.0.1",
    "24": "198.18.0.{}",
    "20": "198.18.{}.1",
    "56": "2001:db8:0:{}::1",
    "48": "2001:db8:0:{}00::1",
}
PROXIED = (
    *(f"proxy-protocol-port: {{{port}}}" for port in ("port", "tls_port", "https_port")),
    "access-control: 0.0.0.0/0 allow",
    "access-control: ::/0 allow",
)


def stay_idle(client):
    assert client.works()


def ask_in_vain(client):
    client.submit(query("never.example."))


def ask_in_part(client):
    client.send(frame(query())[:-1])


def shut_the_window(client):
    client.http.update_settings({h2.settings.SettingCodes.INITIAL_WINDOW_SIZE: 0})
    client.submit(query())


def share_out(resolver, connect, hold, heavy):
    """Some come before the heavy source has filled the slots, and some after."""
    ordinary = [connect(f"127.{16 + n}.0.1") for n in range(3)]
    assert all(client.works() for client in ordinary)
    for number in range(SLOTS - 3):
        hold(connect(heavy.format(1 + number % 15)))
    wait_for(lambda: resolver.count("connections") == SLOTS, "the slots to fill")
    for number in range(3, 8):
        ordinary.append(connect(f"127.{16 + number}.0.1"))
        assert ordinary[-1].works()
    assert all(client.works() for client in ordinary)


@pytest.mark.parametrize(
    ("transport", "hold"),
    [
        *((transport, ask_in_vain) for transport in ("tcp", "dot", "doh")),
        ("dot", stay_idle),
        ("dot", ask_in_part),
        ("doh", shut_the_window),
    ],
)
@pytest.mark.parametrize("stream", ["yes", "no"])
def test_the_heaviest_holder_gives_way_however_busy_it_looks(start, keep, transport, hold, stream):
    resolver = start(f"incoming-num-tcp: {SLOTS}", PATIENT, f"adtls-stream: {stream}")

    def connect(source):
        return keep(open_stream(resolver, transport, source=source))

    share_out(resolver, connect, hold, "127.8.{}.1")
    assert resolver.count("closed.busy") + resolver.count("closed.idle") == 5


@pytest.mark.parametrize("network", NETWORKS.values(), ids=NETWORKS)
@every_transport
def test_behind_a_proxy_slots_are_counted_by_the_real_clients_prefix(
    start, keep, transport, network
):
    resolver = start(f"incoming-num-tcp: {SLOTS}", PATIENT, *PROXIED)

    def connect(client):
        return keep(open_stream(resolver, transport, before=proxy_header(client)))

    share_out(resolver, connect, ask_in_vain, network)


def test_each_worker_makes_room_by_itself(start, keep, greet):
    resolver = start(
        "num-threads: 3", "so-reuseport: yes", "incoming-num-tcp: 8", "adtls-max-wait: 0.7"
    )
    for client in [greet(resolver, "127.8.0.1") for _ in range(80)]:
        if is_served(client):
            ask_in_vain(client)
    assert resolver.count("connections") == 24
    for source in spread(4):
        assert keep(Stream(resolver, source=source)).works()


@pytest.mark.alone
def test_workers_that_share_a_socket_fill_their_slots_before_anybody_gives_way(start, keep):
    resolver = start("num-threads: 4", "so-reuseport: no", "incoming-num-tcp: 10", PATIENT)
    clients = [keep(Stream(resolver, source=source)) for source in spread(40)]
    # A full worker that looks just as a client arrives takes it for one that the others left.
    assert sum(is_served(client) for client in clients) >= 36
    assert keep(Stream(resolver, source="127.200.0.1")).works()


@every_transport
def test_in_an_upstream_outage_a_newcomer_still_gets_a_local_name(start, keep, transport):
    resolver = start("incoming-num-tcp: 10")
    for number in range(10):
        ask_in_vain(keep(open_stream(resolver, transport, source=f"127.{16 + number}.0.1")))
    resolver.wait_for_count("queries", 10)
    assert keep(open_stream(resolver, transport, source="127.200.0.1")).works()
    assert resolver.count("closed.busy") == 1


def test_a_network_does_not_hide_behind_one_busy_address(start, keep, upstream):
    resolver = start("incoming-num-tcp: 50", PATIENT)
    shared = [keep(Stream(resolver, source="127.1.0.1")) for _ in range(10)]
    spread_out = [keep(Stream(resolver, source=f"127.8.{n % 16}.{n + 1}")) for n in range(40)]
    for client in shared + spread_out:
        client.submit(query("held.example."))
    resolver.wait_for_count("queries", 50)
    for number, source in enumerate(spread(20)):
        keep(Stream(resolver, source=source)).submit(query("held.example."))
        resolver.wait_for_count("queries", 51 + number)
    upstream.release()
    assert all(client.answer().answer for client in shared)


def test_handshakes_that_never_end_keep_nobody_out_of_ten_slots(start, keep, greet):
    resolver = start("incoming-num-tcp: 10", PATIENT)
    for source in spread(100):
        greet(resolver, source).receive_raw()
    assert all(keep(Stream(resolver, source=f"127.{n}.0.1")).works() for n in range(1, 10))
    assert resolver.count("closed.stalled") == 0


def test_an_eviction_and_a_refusal_are_traced_with_address_reason_and_wait(start, keep, greet):
    resolver = start("incoming-num-tcp: 2", "adtls-max-wait: 0.5", "verbosity: 4")
    for _ in range(2):
        ask_in_vain(keep(Stream(resolver, source="127.8.0.1")))
    resolver.wait_for_count("queries", 2)
    assert not is_served(greet(resolver, "127.8.0.1"))
    assert is_served(greet(resolver, "127.1.0.1"))
    traced = re.findall(r"adtls: (.+), after (\d+) ms: .*127\.8\.0\.1", resolver.log)
    assert [reason for reason, _ in traced] == [
        "refused, no slot",
        "evicted, its source holds most",
    ]
    assert all(500 <= int(wait) < 30000 for _, wait in traced)


def pings(client, count):
    client.submit()
    for _ in range(count):
        client.http.ping(b"12345678")
    return client.http.data_to_send()


def unknown_frames(client, count):
    client.submit()
    return bytes([0, 0, 8, 0xEE, 0, 0, 0, 0, 0] + [0] * 8) * count


@pytest.mark.parametrize("filler", [pings, unknown_frames])
def test_a_connection_that_sends_much_and_asks_nothing_is_closed(start, keep, filler):
    resolver = start()
    client = keep(HttpStream(resolver))
    with contextlib.suppress(ConnectionError):
        client.send(filler(client, 20000))
    assert was_closed(client.socket, 20)
    assert resolver.count("closed.no_query") == 1


@pytest.mark.parametrize("option", ["adtls-dry-run: yes", "adtls-exempt: 127.0.0.1"])
def test_in_a_dry_run_or_if_exempt_it_stays(start, keep, option):
    resolver = start(option)
    client = keep(HttpStream(resolver))
    client.send(unknown_frames(client, 20000))
    assert client.works()
    assert resolver.count("dry_run.no_query") == ("dry" in option)


def test_filler_between_queries_is_no_reason_to_close(start, keep):
    client = keep(HttpStream(start()))
    for _ in range(10):
        client.send(unknown_frames(client, 2000))
        assert client.works()


@pytest.mark.alone
@every_transport
def test_a_light_source_is_answered_in_the_midst_of_a_heavy_ones_backlog(start, keep, transport):
    resolver = start('local-zone: "quiet." always_nxdomain', "log-queries: yes")
    heavy = [keep(open_stream(resolver, transport, source="127.8.0.1")) for _ in range(40)]
    light = keep(open_stream(resolver, transport, source="127.1.0.1"))
    batch = [query("heavy.quiet.", number) for number in range(90)]

    def play_a_round():
        sealed = [client.seal(client.encode(*batch)) for client in heavy]
        done = resolver.log.count("heavy.quiet.") + len(heavy) * len(batch)
        with resolver.stopped():
            for client, data in zip(heavy, sealed, strict=True):
                client.socket.sendall(data)
            light.submit(query("light.quiet."))
        light.answer()
        wait_for(lambda: light.works() and resolver.log.count("heavy.quiet.") == done, "all")
        return resolver.count("deferred")

    # On a fast machine it takes several rounds to make the source heavy.
    assert any(play_a_round() for _ in range(20))
    before = play_a_round()
    assert play_a_round() > before
    after_it = resolver.log.rpartition("light.quiet.")[2].count("heavy.quiet.")
    assert after_it > len(heavy) * len(batch) * 3 / 4
