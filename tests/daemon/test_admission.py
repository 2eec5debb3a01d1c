"""Who gets a handshake or a slot. The bench's surge scenario measures the same at full size."""

import contextlib
import os
import socket
import time
from pathlib import Path

import dns.message
import dns.query
import dns.rcode
import pytest

from harness.clients import (
    AES256,
    CHACHA20,
    Stream,
    connect,
    frame,
    open_stream,
    proxy_header,
    query,
    was_closed,
)
from harness.resolver import wait_for

every_transport = pytest.mark.parametrize("transport", ["tcp", "dot", "doh"])
PROXIED = ("proxy-protocol-port: {tls_port}", "access-control: 192.0.2.0/24 allow")
PATIENT = "adtls-max-wait: 20"


@pytest.fixture
def keep():
    with contextlib.ExitStack() as stack:
        yield stack.enter_context


@pytest.fixture
def greet(keep):
    """Connects and sends a hello, without waiting for the reply."""

    def send(resolver, source, **settings):
        client = keep(Stream(resolver, wait=False, source=source, **settings))
        client.socket.sendall(client.hello())
        return client

    return send


def is_served(client):
    try:
        client.shake_hands()
        return client.works()
    except ConnectionError:
        return False


def spread(count):
    return [f"127.{10 + n // 250}.{n % 250}.1" for n in range(count)]


def test_below_capacity_a_burst_is_served_whole(start, greet):
    resolver = start("incoming-num-tcp: 300", PATIENT)
    with resolver.stopped():
        clients = [greet(resolver, "127.1.0.1") for _ in range(200)]
    assert all(map(is_served, clients))
    assert resolver.count("handshakes.refused") == 0


def test_those_who_cannot_be_served_in_time_are_refused_before_any_tls(start, greet):
    resolver = start("incoming-num-tcp: 400", "adtls-max-wait: 0.1", key="rsa4096")
    with Stream(resolver) as established:
        with resolver.stopped():
            clients = [greet(resolver, source) for source in spread(300)]
        assert established.works()
        served = sum(map(is_served, clients))
    assert 0 < served < 250
    assert resolver.count("refused.overload") == 300 - served
    assert resolver.count("handshakes.full") == served + 1
    wait_for(lambda: "started refusing newcomers" in resolver.log, "the log line")
    assert resolver.log.count("refusing") == 1


@pytest.mark.parametrize("heavy", ["127.1.0.1", "127.1.0.{}"], ids=["address", "prefix"])
def test_a_light_source_goes_before_a_heavy_one(start, greet, heavy):
    resolver = start("incoming-num-tcp: 400", "adtls-max-wait: 0.3", key="rsa4096")
    with resolver.stopped():
        crowd = [greet(resolver, heavy.format(1 + n % 250)) for n in range(150)]
        light = [greet(resolver, source) for source in spread(5)]
        crowd += [greet(resolver, heavy.format(1 + n % 250)) for n in range(150)]
    assert all(map(is_served, light))
    assert not all(map(is_served, crowd))


def test_an_exempt_netblock_goes_first(start, greet):
    options = ("incoming-num-tcp: 400", "adtls-max-wait: 0.3", "adtls-exempt: 127.1.0.0/16")
    resolver = start(*options, key="rsa4096")
    with resolver.stopped():
        exempt = [greet(resolver, "127.1.0.1") for _ in range(8)]
        crowd = [greet(resolver, source) for source in spread(300)]
    assert all(map(is_served, exempt))
    assert not all(map(is_served, crowd))


def ticket_from(resolver):
    with Stream(resolver) as client:
        assert client.works()
        return client.tls.session


def test_resumption_goes_first_and_a_false_ticket_buys_nothing(start, greet):
    resolver = start("incoming-num-tcp: 500", "adtls-max-wait: 0.2", key="rsa4096")
    good, false = ticket_from(resolver), ticket_from(start())
    for _ in range(20):
        ticket_from(resolver)  # so that it has learnt what a full handshake costs
    sources = iter(spread(450))
    with resolver.stopped():
        resuming = [greet(resolver, next(sources), session=good) for _ in range(10)]
        forging = [greet(resolver, next(sources), session=false) for _ in range(100)]
        for source in sources:
            greet(resolver, source)
    assert all(map(is_served, resuming))
    assert all(client.tls.session_reused for client in resuming)
    assert sum(map(is_served, forging)) < 80
    assert resolver.count("steered.ticket") > 50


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


@pytest.mark.parametrize(
    "option", ["adtls-admission: yes", "adtls-admission: no", "adtls-stream: no"]
)
def test_doh_takes_a_proxy_header_before_the_hello(new_resolver, keep, option):
    options = ("proxy-protocol-port: {https_port}", "access-control: 192.0.2.0/24 allow", option)
    assert "not supported" in new_resolver(*options, "adtls-enable: no").checkconf().stdout
    resolver = new_resolver(*options)
    assert resolver.checkconf().returncode == 0
    resolver.start()
    assert keep(open_stream(resolver, "doh", before=proxy_header("192.0.2.1"))).works()
    outsider = keep(open_stream(resolver, "doh", before=proxy_header("198.51.100.1")))
    assert outsider.ask().rcode() == dns.rcode.REFUSED
    with pytest.raises(ConnectionError):
        open_stream(resolver, "doh")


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


@pytest.mark.parametrize("admission", ["yes", "no"])
def test_a_proxy_header_before_the_hello_shows_the_real_client(start, keep, admission):
    resolver = start(
        *PROXIED,
        f"adtls-admission: {admission}",
        "adtls-level: balanced",
        "adtls-rule: 192.0.2.9 level strong",
        "access-control: 127.6.0.1 refuse",
    )
    header = proxy_header("192.0.2.9", b"\x04\x00\x03abc")
    for cut in range(len(header)):
        with Stream(resolver, wait=False, before=header[:cut]) as client:
            resolver.command("status")
            client.socket.sendall(header[cut:] + client.hello())
            assert is_served(client)
            assert client.tls.cipher()[0] == AES256
    assert keep(Stream(resolver, before=proxy_header("192.0.2.8"))).tls.cipher()[0] == CHACHA20
    outsider = keep(Stream(resolver, before=proxy_header("2001:db8::1")))
    assert outsider.ask().rcode() == dns.rcode.REFUSED

    bad = [
        {"before": header, "source": "127.6.0.1"},
        {"before": header.replace(b"QUIT", b"QUIP")},
        {"before": proxy_header("192.0.2.9", bytes(5000))},
    ]
    for settings in bad:
        assert not is_served(keep(Stream(resolver, wait=False, **settings)))
    assert resolver.count("refused.proxy") == len(bad)


def test_fairness_sees_the_client_behind_the_proxy(start, keep):
    resolver = start(*PROXIED, "access-control: ::/0 allow", "incoming-num-tcp: 4", PATIENT)

    def open_for(address):
        client = keep(Stream(resolver, before=proxy_header(address)))
        assert client.works()
        return client

    modest = open_for("2001:db8:0:1::1")
    hoarded = [open_for(f"2001:db8:0:2::{n}") for n in range(3)]
    open_for("192.0.2.1")
    assert sum(was_closed(client.socket) for client in hoarded) == 1
    assert modest.works()


def test_a_header_inside_tls_is_not_charged_to_the_proxy(start, keep, upstream):
    resolver = start(*PROXIED, "incoming-num-tcp: 3", PATIENT)
    direct = keep(Stream(resolver, before=proxy_header("192.0.2.1")))
    for number in range(3):
        client = keep(Stream(resolver))
        client.send(proxy_header("192.0.2.2") + frame(query(f"held{number}.example.")))
        wait_for(lambda n=number: len(upstream.asked) > n, "the query to go out")
    assert was_closed(direct.socket)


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
