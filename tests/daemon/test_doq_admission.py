"""Who is served on DNS over QUIC: proofs of address, the queue, memory, orders and reloads."""

import random
import select

import dns.rcode
import pytest

from harness.clients import Stream, query
from harness.doq import QuicClient, needs_doq, quic_go
from harness.modes import when_enabled
from harness.resolver import wait_for

pytestmark = needs_doq
# The machine's own load must not move the level.
CALM = "adtls-level: strong"
RETRY, CONNECTION_REFUSED, EXCESSIVE_LOAD = 0xF0, 2, 4


def replies(client, seconds=0.0):
    found = []
    while select.select([client.socket], [], [], seconds)[0]:
        found.append(client.socket.recv(65536))
    return found


def is_retry(datagram):
    return datagram[0] & 0xF0 == RETRY


def forger(resolver, source):
    """Sends its hello, and never a proof."""
    client = QuicClient(resolver, source=source, wait=False)
    client.flush()
    return client


def ending_of(client):
    """aioquic itself would report it only after three round trips."""
    client.wait_for(lambda: client.quic._close_event, "the end")
    return client.quic._close_event.error_code


def test_a_proof_is_asked_for_only_under_load(start, keep):
    resolver = start(CALM, doq=True)
    assert not any(keep(QuicClient(resolver)).retried for _ in range(40))
    resolver.set_level("fast")
    assert keep(QuicClient(resolver)).retried
    assert resolver.count("doq.retries") == 1


@pytest.mark.parametrize("mode", ["adtls-dry-run: yes", "adtls-admission: no"])
def test_without_admission_everybody_is_asked_as_on_stock(start, keep, mode):
    client = keep(QuicClient(start(CALM, mode, doq=True)))
    assert client.retried and client.works()


def test_forgers_get_few_signatures_little_traffic_and_no_blame(start, keep):
    resolver = start(CALM, "quic-size: 64m", key="rsa4096", doq=True)
    forgers = [keep(forger(resolver, "127.7.0.1")) for _ in range(100)]
    victim = keep(QuicClient(resolver, source="127.7.0.1"))
    assert victim.retried and victim.works()
    first = [replies(client) for client in forgers]
    signed = [not all(map(is_retry, datagrams)) for datagrams in first]
    assert all(first) and 0 < sum(signed) <= 24 and not any(signed[50:])
    later = replies(forgers[0], 1.2)
    assert sum(map(len, first[0] + later)) <= 3 * forgers[0].bytes_sent
    assert "slots=1 waiting=0" in resolver.command("adtls_source 127.7.0.1")
    assert " handshakes=1 " in resolver.command("adtls_sources")


def test_the_last_piece_of_a_hello_waits_for_the_scheduler_too(start, keep):
    resolver = start(CALM, doq=True)
    client = keep(QuicClient(resolver, alpn_protocols=["doq", *["x" * 200] * 8], wait=False))
    first, second = client.due_datagrams()
    client.socket.send(first)
    wait_for(lambda: resolver.count("doq.bytes") > 20000, "the connection")
    with resolver.stopped():
        client.socket.send(second)
        established = keep(QuicClient(resolver, wait=False))
    assert client.works() and established.works()


def test_a_hello_in_the_wrong_order_is_served(start, keep):
    resolver = start(CALM, doq=True)
    client = keep(QuicClient(resolver, alpn_protocols=["doq", *["x" * 200] * 8], wait=False))
    for datagram in reversed(client.due_datagrams()):
        client.socket.send(datagram)
    assert client.works()


def test_an_answer_goes_before_the_handshakes_that_came_first(start, keep):
    resolver = start(CALM, "quic-size: 64m", key="rsa4096", doq=True)
    established = keep(QuicClient(resolver))
    established.wait_for_ticket()
    newcomers = [keep(QuicClient(resolver, token=established.token, wait=False)) for _ in range(60)]
    with resolver.stopped():
        for client in newcomers:
            client.flush()
        established.submit(query(number=0))
    assert established.answer().answer
    assert len(select.select([client.socket for client in newcomers], [], [], 0)[0]) < 50
    assert all(client.works() for client in newcomers)


def test_access_control_comes_before_any_work(start, keep):
    rules = ("access-control: 127.5.0.0/16 deny", "access-control: 127.4.0.0/16 refuse")
    resolver = start(CALM, *rules, doq=True)
    denied = keep(forger(resolver, "127.5.0.1"))
    refused = keep(QuicClient(resolver, source="127.4.0.1"))
    assert refused.retried and refused.ask().rcode() == dns.rcode.REFUSED
    assert (replies(denied), resolver.count("access.denied")) == ([], 1)


@when_enabled
def test_a_block_closes_and_shuts_out(start, keep, upstream, mode):
    resolver = start(mode, "num-threads: 2", doq=True)
    blocked = [keep(QuicClient(resolver, source="127.7.0.1")) for _ in range(4)]
    spared = keep(QuicClient(resolver))
    blocked[0].submit(query("held.example.", 0))
    wait_for(lambda: upstream.asked, "the lookup")
    assert resolver.command("adtls_block 127.7.0.0/24") == "ok\n"
    upstream.release()
    assert [ending_of(client) for client in blocked] == [EXCESSIVE_LOAD] * 4
    again = keep(forger(resolver, "127.7.0.1"))
    resolver.wait_for_count("access.blocked", 5)
    assert spared.ask("held.example.").answer and replies(again) == []


@when_enabled
def test_a_drain_answers_first_and_refuses_newcomers(start, keep, upstream, mode):
    resolver = start(mode, doq=True)
    idle, waiting = keep(QuicClient(resolver)), keep(QuicClient(resolver))
    waiting.submit(query("held.example.", 0))
    wait_for(lambda: upstream.asked, "the lookup")
    resolver.command("adtls_drain 60")
    assert ending_of(keep(QuicClient(resolver, wait=False))) == CONNECTION_REFUSED
    assert ending_of(idle) == 0
    assert resolver.status()["drain"].startswith("1 connections left")
    upstream.release()
    assert waiting.answer().answer and ending_of(waiting) == 0
    assert resolver.status()["drain"] == "empty"
    resolver.command("adtls_drain off")
    assert keep(QuicClient(resolver)).works()


def test_when_memory_is_full_the_heaviest_source_gives_way(start, keep):
    resolver = start(CALM, "quic-size: 1m", doq=True)
    slots = int(resolver.status()["doq"].split("slots_a_worker=")[1].split()[0])
    light = keep(QuicClient(resolver, source="127.20.0.1"))
    assert light.works()
    for number in range(slots + 3):
        assert keep(QuicClient(resolver, source=f"127.7.0.{1 + number}")).works()
    assert all(keep(QuicClient(resolver, source=f"127.{30 + n}.0.1")).works() for n in range(3))
    assert light.works()
    assert resolver.count("doq.connections") == slots
    assert 0 < resolver.count("doq.bytes") <= 2**20
    wait_for(lambda: 0 < resolver.stats()["mem.quic"] <= 2**20, "Unbound's own figure")


def test_one_that_fills_its_windows_is_the_one_to_go(start, keep):
    resolver = start(CALM, "quic-size: 512k", "adtls-exempt: 127.7.0.1", doq=True)
    modest = keep(QuicClient(resolver, source="127.20.0.1"))
    assert modest.works()
    hog = keep(QuicClient(resolver, source="127.8.0.1"))
    # Each announces a query of 64 kB, and sends none of it.
    for _ in range(10):
        hog.quic.send_stream_data(hog.quic.get_next_available_stream_id(), b"\xff\xf0")
        hog.flush()
    ending_of(hog)
    assert modest.works() and resolver.count("closed.unread") == 1


def test_a_cancelled_query_leaves_the_connection_alone(start, keep):
    resolver = start(doq=True)
    client = keep(QuicClient(resolver))
    assert client.works()
    with resolver.stopped():
        stream = client.quic.get_next_available_stream_id()
        client.submit(query(number=0))
        client.quic.stop_stream(stream, 3)
        client.flush()
    client.wait_for(lambda: client.finished, "the stream's end")
    client.finished.clear()
    assert client.works()


def test_a_stranger_who_knows_the_id_cannot_get_a_client_closed(start, keep):
    resolver = start(doq=True)
    client = keep(QuicClient(resolver))
    stranger = keep(QuicClient(resolver, source="127.9.0.1"))
    for _ in range(5):
        for _ in range(40):
            stranger.socket.send(b"\x40" + client.quic._peer_cid.cid + bytes(1200))
        assert stranger.works()
    assert client.works()


def test_small_memory_and_a_shared_socket_are_warned_of(new_resolver):
    said = new_resolver("num-threads: 2", "so-reuseport: no", doq=True).checkconf().stdout
    assert "about 106 DoQ connections" in said and "one thread serves all of DoQ" in said
    assert "DoQ" not in new_resolver("quic-size: 64m", doq=True).checkconf().stdout


def test_both_families_are_served_by_one_worker(start, keep):
    resolver = start("do-ip6: yes", "interface: ::1@{quic_port}", doq=True)
    assert keep(QuicClient(resolver, source="::1")).works() and keep(QuicClient(resolver)).works()


def test_a_client_gets_streams_for_ever(start, keep):
    client = keep(QuicClient(start(doq=True)))
    assert all(client.works() for _ in range(70))
    client.submit(*[query(number=0)] * 200)
    assert all(client.answer().answer for _ in range(200))


@pytest.mark.parametrize("reuseport", ["yes", "no"])
def test_clients_are_served_or_told_through_every_change_of_mode(start, keep, upstream, reuseport):
    fixed = ("num-threads: 3", f"so-reuseport: {reuseport}")
    resolver = start(*fixed, "adtls-enable: no", doq=True)
    modes = ["enable: yes", "dry-run: yes", "enable: yes", "enable: no", "admission: no"]
    for number, mode in enumerate(f"adtls-{mode}" for mode in modes):
        clients = [keep(QuicClient(resolver)) for _ in range(4)]
        assert all(client.works() for client in clients)
        clients[0].submit(query(f"never{number}.example.", 0))
        wait_for(lambda name=f"never{number}.example.": name in upstream.asked, "the lookup")
        resolver.configure(*fixed, mode)
        resolver.reload("fast_reload")
        if number in (0, 4):
            assert [ending_of(client) for client in clients] == [0] * 4
        else:
            assert all(client.works() for client in clients)
    client = keep(QuicClient(resolver))
    assert client.works()
    resolver.reload("reload")
    assert ending_of(client) == 0
    assert not any(report["error"] for report in quic_go(resolver, "-connections", 4))


def test_damaged_datagrams_do_no_harm(start, keep):
    resolver, chance = start(CALM, doq=True), random.Random(1)
    bystander = keep(QuicClient(resolver, source="127.20.0.1"))
    bystander.wait_for_ticket()
    seen = []
    with QuicClient(resolver, loses=seen.append, token=b"\xb6" + bytes(60), wait=False) as false:
        assert ending_of(false) == 0xB
    client = keep(QuicClient(resolver, loses=seen.append, token=bystander.token))
    assert client.works()
    for number in range(3000):
        datagram = bytearray(chance.choice(seen))
        for _ in range(chance.randrange(4)):
            datagram[chance.randrange(min(len(datagram), 100))] = chance.randrange(256)
        client.socket.send(datagram[: chance.choice([None, None, chance.randrange(100)])])
        if number % 50 == 0:
            assert bystander.works()
    assert keep(QuicClient(resolver)).works() and keep(Stream(resolver)).works()
