"""Faults of stock on TCP, TLS and PROXYv2, which the patched daemon has in no mode."""

import socket
import time

import dns.message
import pytest

from harness.clients import (
    AES128,
    AES256,
    Stream,
    frame,
    open_stream,
    proxy_header,
    query,
    s_client,
    was_closed,
)
from harness.modes import every_mode, when_enabled, with_admission
from harness.resolver import wait_for

TRANSPORTS = ("tcp", "dot", "doh")
IMPATIENT = "tcp-idle-timeout: 500"
# Else Unbound gives up on the held query before the test releases it.
SLOW_UPSTREAM = "infra-cache-min-rtt: 20000"


def wait_past_the_idle_timeout(resolver):
    with Stream(resolver, "tcp") as idle:
        assert was_closed(idle.socket, 20)


def waiting_clients(resolver, keep, transports=TRANSPORTS):
    clients = []
    for transport in transports:
        clients.append(keep(open_stream(resolver, transport)))
        clients[-1].submit(query("held.example.", 9))
    return clients


@every_mode
def test_the_idle_timer_spares_a_client_that_waits_for_its_answer(start, keep, upstream, mode):
    resolver = start(mode, IMPATIENT, SLOW_UPSTREAM)
    clients = waiting_clients(resolver, keep)
    for _ in range(2):
        wait_past_the_idle_timeout(resolver)
    upstream.release()
    assert [client.answer().id for client in clients] == [9] * len(clients)
    assert all(was_closed(client.socket, 20) for client in clients)


@with_admission
def test_with_admission_it_does_so_however_full_the_slots_are(start, keep, upstream, mode):
    resolver = start(mode, IMPATIENT, SLOW_UPSTREAM, "incoming-num-tcp: 1")
    clients = waiting_clients(resolver, keep, ["dot", "doh"])
    for _ in range(2):
        wait_past_the_idle_timeout(resolver)
    upstream.release()
    assert [client.answer().id for client in clients] == [9, 9]


def test_stock_closes_on_a_client_that_waits(start, keep):
    for client in waiting_clients(start(IMPATIENT, SLOW_UPSTREAM, flavour="stock"), keep):
        assert client.answers_until_closed() == []


@every_mode
def test_clients_that_wait_cannot_keep_a_newcomer_out(start, keep, mode):
    resolver = start(mode, IMPATIENT, SLOW_UPSTREAM, "incoming-num-tcp: 4")
    waiting_clients(resolver, keep, ["tcp"] * 4)
    with Stream(resolver, "tcp", source="127.2.0.1") as newcomer:
        newcomer.socket.settimeout(10)
        assert newcomer.works()


def second_answer_is_held_back(client, number):
    """Linux delays an ACK by at least 40 ms, and Nagle's algorithm waits for that ACK."""
    began = time.monotonic()
    client.submit(query(number=1), query(f"host{number}.example.", 2))
    client.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 0)
    assert {client.answer().id, client.answer().id} == {1, 2}
    return time.monotonic() - began > 0.035


def prompt_rounds(resolver):
    with Stream(resolver, "tcp") as client:
        # A new connection acknowledges at once.
        assert all(client.works() for _ in range(20))
        return sum(not second_answer_is_held_back(client, number) for number in range(20))


@every_mode
def test_a_miss_after_a_hit_does_not_wait_for_an_acknowledgement(start, mode):
    assert prompt_rounds(start(mode)) > 2


def test_on_stock_it_waits(start):
    assert prompt_rounds(start(flavour="stock")) <= 2


def after_a_change_of_hash(resolver, directory):
    """The tickets that a client gets when its own no longer fits, and whether it then resumes."""
    ticket = directory / "ticket"
    assert s_client(resolver, "-ciphersuites", AES256, "-sess_out", ticket).tickets
    flags = ("-ciphersuites", AES128, "-sess_in", ticket, "-sess_out", ticket)
    full, again = s_client(resolver, *flags), s_client(resolver, *flags)
    assert (full.answered, full.resumed, again.answered) == (True, False, True)
    return bool(full.tickets), again.resumed


@every_mode
def test_a_ticket_that_fits_no_common_suite_is_replaced(start, tmp_path, mode):
    assert after_a_change_of_hash(start(mode), tmp_path) == (True, True)


@every_mode
def test_a_tls12_ticket_still_resumes(start, tmp_path, mode):
    resolver = start(mode, 'tls-protocols: "TLSv1.2 TLSv1.3"')
    s_client(resolver, "-tls1_2", "-sess_out", tmp_path / "ticket")
    assert s_client(resolver, "-tls1_2", "-sess_in", tmp_path / "ticket").resumed


def test_stock_never_replaces_that_ticket(start, tmp_path):
    assert after_a_change_of_hash(start(flavour="stock"), tmp_path) == (False, False)


PROXIED = ("proxy-protocol-port: {port}", "proxy-protocol-port: {tls_port}")
SIGNATURE = proxy_header("192.0.2.9")[:12]
LOCAL_HEADERS = [
    SIGNATURE + b"\x20" + bytes([family]) + frame(body)
    for family, body in ((0x11, b""), (0x21, bytes(12)), (0x31, bytes(216)), (0xFF, b""))
]


@every_mode
def test_a_local_proxy_header_needs_no_address(start, mode):
    resolver = start(mode, *PROXIED)
    for header in LOCAL_HEADERS:
        for transport in ("tcp", "dot"):
            with Stream(resolver, transport) as client:
                client.send(header)
                assert client.works()
        with socket.socket(type=socket.SOCK_DGRAM) as client:
            client.settimeout(20)
            client.sendto(header + query(), ("127.0.0.1", resolver.port))
            assert dns.message.from_wire(client.recv(512)).answer
    with Stream(resolver, "tcp") as client:
        client.send(SIGNATURE + b"\x21\x11\0\0" + frame(query()))
        assert client.answers_until_closed() == []


@pytest.mark.parametrize("transport", ["dot", "doh"])
@when_enabled
def test_a_local_proxy_header_may_come_before_the_hello(start, transport, mode):
    resolver = start(mode, *PROXIED, "proxy-protocol-port: {https_port}")
    for header in LOCAL_HEADERS:
        with open_stream(resolver, transport, before=header) as client:
            assert client.works()


@every_mode
def test_a_query_may_share_a_record_with_the_proxy_header(start, mode):
    with Stream(start(mode, *PROXIED)) as client:
        client.send(proxy_header("127.0.0.9") + frame(query()))
        assert client.answer().answer


def test_stock_answers_neither(start):
    resolver = start(*PROXIED, IMPATIENT, flavour="stock")
    for transport, header in (("tcp", LOCAL_HEADERS[0]), ("dot", proxy_header("127.0.0.9"))):
        with Stream(resolver, transport) as client:
            client.send(header + frame(query()))
            assert client.answers_until_closed() == []


def pair_named(name):
    return [f'tls-service-{part}: "{{directory}}/{name}.{part}"' for part in ("key", "pem")]


def with_two_pairs(new_resolver, certificates, *options, **settings):
    resolver = new_resolver(*options, *pair_named("other"), **settings)
    resolver.install(certificates.pair("rsa2048"), "other")
    return resolver


@every_mode
def test_two_service_pairs_get_a_warning(new_resolver, certificates, mode):
    resolver = with_two_pairs(new_resolver, certificates, mode).start()
    place = f"{resolver.config}:{resolver.line_of(pair_named('other')[0])}"
    warning = (
        f"warning: {place}: tls-service-key replaces {resolver.directory}/first.key: only the last"
        " tls-service-key and tls-service-pem are used; for a second type of key, use"
        " adtls-second-key\n"
    )
    checked = resolver.checkconf()
    assert (checked.returncode, checked.stdout.count(warning)) == (0, 1)
    assert resolver.log.count(warning) == 1
    assert s_client(resolver).signature == "RSA"
    assert "warning" not in resolver.control("status").stdout


@pytest.mark.parametrize("how", ["reload", "fast_reload"])
def test_the_warning_comes_at_a_reload_and_not_for_the_same_pair(start, certificates, how):
    resolver = start(*pair_named("first"))
    assert "only the last" not in resolver.log + resolver.checkconf().stdout
    resolver.install(certificates.pair("p256"), "other")
    resolver.configure(*pair_named("other"))
    resolver.reload(how)
    wait_for(lambda: "only the last" in resolver.log, "the warning")


def test_stock_is_silent_about_two_pairs(new_resolver, certificates):
    resolver = with_two_pairs(new_resolver, certificates, flavour="stock").start()
    assert "tls-service-key" not in resolver.log + resolver.checkconf().stdout
