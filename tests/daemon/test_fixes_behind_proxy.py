"""The fixes to Unbound also hold after a PROXYv2 header before the hello, which stock refuses."""

import pytest
from h2.errors import ErrorCodes

from harness.clients import AES128, AES256, Stream, kdig, open_stream, query, s_client, was_closed
from harness.doh import ENDPOINT, Ending, HttpClient, base64url, curl
from harness.modes import when_enabled, with_admission
from harness.newcomers import PATIENT
from harness.proxy import BEHIND_PROXY, Proxy


@pytest.fixture
def behind_proxy(start, keep):
    def make(*options):
        resolver = start(*BEHIND_PROXY, *options)
        return resolver, keep(Proxy(resolver))

    return make


def used(client):
    assert client.post(query()).status == 200
    client.flush()
    return client


def goaway(last_stream, error=ErrorCodes.NO_ERROR):
    return Ending((last_stream, error), close_notify=True)


@when_enabled
def test_requests(behind_proxy, keep, mode):
    _, proxy = behind_proxy(mode)
    response = curl(proxy, target=f"{ENDPOINT}?ct=&dns={base64url(query(number=0xFBFF))}&a=b")
    assert response.startswith("HTTP/2 200") and "max-age=300\n" in response
    assert curl(proxy, target=f"{ENDPOINT}?dns=!").startswith("HTTP/2 400")
    assert curl(proxy, "--http1.1").startswith("HTTP/1.1 505 ")
    assert keep(HttpClient(proxy)).post(query()[:5], query()[5:]).status == 200
    kdig(proxy, "+https", "+https-get")


@when_enabled
@pytest.mark.parametrize("command", ["reload", "stop"])
def test_goaway(behind_proxy, keep, mode, command):
    resolver, proxy = behind_proxy(mode, 'local-zone: "denied.test." deny')
    idle, dropped = (used(keep(HttpClient(proxy))) for _ in range(2))
    dropped.post_later(query("denied.test."))
    dropped.flush()
    assert dropped.ending() == goaway(3)
    garbled = keep(HttpClient(proxy))
    garbled.send(b"no preface, and as long as one")
    assert garbled.ending() == goaway(0, ErrorCodes.PROTOCOL_ERROR)
    resolver.reload(command)
    assert idle.ending() == goaway(1)
    if command == "stop":
        resolver.process.wait(30)


@with_admission
def test_goaway_at_an_eviction(behind_proxy, keep, mode):
    _, proxy = behind_proxy(mode, "incoming-num-tcp: 1", PATIENT)
    first, _ = (used(keep(HttpClient(proxy))) for _ in range(2))
    assert first.ending() == goaway(1)


@when_enabled
def test_the_idle_timer(behind_proxy, keep, upstream, mode):
    _, proxy = behind_proxy(mode, "tcp-idle-timeout: 500", "infra-cache-min-rtt: 20000")
    waiting = []
    for transport in ("tcp", "dot", "doh"):
        waiting.append(keep(open_stream(proxy, transport)))
        waiting[-1].submit(query("held.example.", 9))
    assert used(keep(HttpClient(proxy))).ending() == goaway(1)
    assert was_closed(keep(Stream(proxy)).socket, 20)
    upstream.release()
    assert [client.answer().id for client in waiting] == [9, 9, 9]


@when_enabled
def test_a_ticket_that_fits_no_common_suite(behind_proxy, tmp_path, mode):
    _, proxy = behind_proxy(mode)
    ticket = tmp_path / "ticket"
    s_client(proxy, "-ciphersuites", AES256, "-sess_out", ticket)
    flags = ("-ciphersuites", AES128, "-sess_in", ticket, "-sess_out", ticket)
    assert [s_client(proxy, *flags).resumed for _ in range(2)] == [False, True]
