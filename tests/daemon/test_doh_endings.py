"""A DoH client is told why its connection ends: by GOAWAY, or by status 505."""

import pytest
from h2.errors import ErrorCodes

from harness.clients import client_context, query
from harness.doh import WITHOUT_TLS, Ending, HttpClient, curl, read_to_end
from harness.modes import MODES, every_mode
from harness.newcomers import PATIENT
from harness.resolver import wait_for

DENY = 'local-zone: "denied.test." deny'
REQUEST = b"GET /dns-query HTTP/1.1\r\nHost: dns.test\r\n\r\n"
REASON = "This DNS over HTTPS server needs HTTP/2.\n"


def goaway(last_stream, error=ErrorCodes.NO_ERROR, *, tls=True):
    return Ending((last_stream, error), close_notify=tls)


def used_twice(client):
    assert [client.post(query()).status for _ in range(2)] == [200, 200]
    client.flush()
    return client


@every_mode
def test_goaway_at_the_idle_timeout(start, keep, mode):
    resolver, plain = (start(mode, "tcp-idle-timeout: 700", *more) for more in ([], [WITHOUT_TLS]))
    used = used_twice(keep(HttpClient(resolver)))
    without_tls = used_twice(keep(HttpClient(plain, tls=False)))
    unused = keep(HttpClient(resolver))
    unused.flush()
    unfinished = used_twice(keep(HttpClient(resolver)))
    unfinished.begin("POST")
    unfinished.flush()
    assert used.ending() == goaway(3)
    assert without_tls.ending() == goaway(3, tls=False)
    assert unused.ending() == goaway(0)
    assert unfinished.ending() == goaway(3)


@every_mode
@pytest.mark.parametrize("command", ["reload", "stop"])
def test_goaway_at_a_reload_or_stop(start, keep, upstream, mode, command):
    resolver = start(mode, "num-threads: 2")
    waiting, *idle = (used_twice(keep(HttpClient(resolver))) for _ in range(5))
    waiting.post_later(query("never.example."))
    waiting.flush()
    wait_for(lambda: upstream.asked, "the query to go out")
    assert resolver.command(command) == "ok\n"
    assert waiting.ending() == goaway(5)
    assert [client.ending() for client in idle] == [goaway(3)] * 4
    if command == "stop":
        resolver.process.wait(30)
    else:
        wait_for(resolver.is_up, "the reload")


@pytest.mark.parametrize("mode", [MODES["on"], MODES["no-stream"]])
def test_goaway_at_an_eviction(start, keep, mode):
    resolver = start(mode, "incoming-num-tcp: 2", PATIENT)
    oldest, _ = (used_twice(keep(HttpClient(resolver, source="127.1.0.1"))) for _ in range(2))
    used_twice(keep(HttpClient(resolver, source="127.2.0.1")))
    assert oldest.ending() == goaway(3)


@every_mode
def test_goaway_after_a_dropped_query_spares_the_later_ones(start, mode):
    resolver = start(mode, DENY)
    with used_twice(HttpClient(resolver)) as client:
        _, dropped, later = map(client.post_later, [query(), query("denied.test."), query()])
        client.flush()
        assert client.ending() == goaway(dropped)
        assert not {dropped, later} & client.finished
    assert resolver.stats()["total.num.queries"] == 4


@pytest.mark.parametrize("mode", ["adtls-enable: no"])
def test_goaway_after_a_bad_preface(start, mode):
    with HttpClient(start(mode)) as client:
        client.send(REQUEST)
        assert client.ending() == goaway(0, ErrorCodes.PROTOCOL_ERROR)


def test_stock_sends_no_goaway(start):
    with used_twice(HttpClient(start("tcp-idle-timeout: 700", flavour="stock"))) as client:
        assert client.ending() == Ending(None, close_notify=True)


def is_refusal(text):
    return text.startswith("HTTP/1.1 505 ") and text.endswith("\n" + REASON)


@pytest.mark.parametrize("mode", ["adtls-enable: no"])
def test_an_http1_client_is_told_to_use_http2(start, mode, tmp_path):
    resolver = start(mode, "incoming-num-tcp: 1", PATIENT)
    body = tmp_path / "body"
    body.write_bytes(bytes(40000))
    for flags in (["--http1.1"], ["--no-alpn"], ["--http1.1", "--data-binary", f"@{body}"]):
        assert is_refusal(curl(resolver, *flags)), flags
        assert curl(resolver).startswith("HTTP/2 400")
    with HttpClient(resolver, context=client_context("http/1.1")) as client:
        client.send(REQUEST)
        data, close_notify = read_to_end(client)
        assert is_refusal(data.decode()) and close_notify


@pytest.mark.parametrize("mode", ["adtls-enable: no"])
def test_an_http1_client_is_told_so_without_tls_too(start, mode):
    resolver = start(mode, WITHOUT_TLS, "incoming-num-tcp: 1", PATIENT)
    for flags in (["--http1.1"], ["--http1.0", "--data", "a"]):
        assert is_refusal(curl(resolver, *flags, scheme="http")), flags
        assert curl(resolver, "--http2-prior-knowledge", scheme="http").startswith("HTTP/2 400")


def test_stock_leaves_an_http1_client_without_a_reply(start):
    assert curl(start(flavour="stock"), "--http1.1").startswith("curl: (")
