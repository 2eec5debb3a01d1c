"""PROXYv2 headers, before the hello and inside TLS."""

import dns.message
import dns.query
import dns.rcode
import pytest

from harness.clients import (
    AES256,
    CHACHA20,
    Stream,
    frame,
    open_stream,
    proxy_header,
    query,
    was_closed,
)
from harness.newcomers import PATIENT, is_served
from harness.resolver import wait_for

PROXIED = ("proxy-protocol-port: {tls_port}", "access-control: 192.0.2.0/24 allow")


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


@pytest.mark.parametrize("how", ["reload", "fast_reload"])
def test_turning_adtls_off_under_proxied_doh_is_reported(start, how):
    resolver = start("proxy-protocol-port: {https_port}")
    assert "PROXYv2 on a DoH port" not in resolver.log
    resolver.configure("proxy-protocol-port: {https_port}", "adtls-enable: no")
    resolver.reload(how)
    wait_for(lambda: "PROXYv2 on a DoH port needs adtls-enable" in resolver.log, "the error")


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


def test_a_header_inside_tls_is_charged_to_the_client_that_it_names(start, keep, upstream):
    resolver = start(*PROXIED, "incoming-num-tcp: 4", PATIENT)

    def ask_slowly_for(address, number):
        client = keep(Stream(resolver))
        client.send(proxy_header(address) + frame(query(f"held{number}.example.")))
        wait_for(lambda: len(upstream.asked) > number, "the query to go out")
        return client

    modest = ask_slowly_for("192.0.2.1", 0)
    hoarded = [ask_slowly_for("192.0.2.2", number) for number in range(1, 5)]
    assert sum(was_closed(client.socket) for client in hoarded) == 1
    upstream.release()
    assert modest.answer().answer
