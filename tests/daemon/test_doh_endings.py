"""A DoH client is told why its connection ends: by GOAWAY, or by status 505."""

import contextlib

import pytest
from h2.errors import ErrorCodes
from h2.settings import SettingCodes

from harness.clients import Stream, client_context, frame, query, was_closed
from harness.doh import WITHOUT_TLS, Ending, HttpClient, curl, read_to_end
from harness.modes import every_mode, with_admission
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


@with_admission
def test_goaway_at_an_eviction(start, keep, mode):
    resolver = start(mode, "incoming-num-tcp: 2", PATIENT)
    oldest, _ = (used_twice(keep(HttpClient(resolver, source="127.1.0.1"))) for _ in range(2))
    used_twice(keep(HttpClient(resolver, source="127.2.0.1")))
    assert oldest.ending() == goaway(3)


def waiting(client):
    used_twice(client).post_later(query("held.example."))
    client.flush()
    return client


@with_admission
def test_goaway_names_the_request_that_an_eviction_cuts_off(start, keep, mode):
    resolver = start(mode, "incoming-num-tcp: 2", PATIENT)
    hoarded = [waiting(keep(HttpClient(resolver, source="127.1.0.1"))) for _ in range(2)]
    used_twice(keep(HttpClient(resolver, source="127.2.0.1")))
    assert resolver.count("closed.busy") == 1
    assert [client.ending() for client in hoarded if was_closed(client.socket)] == [goaway(5)]


@with_admission
def test_goaway_for_a_refused_client_that_gives_way(start, keep, mode):
    resolver = start(mode, "incoming-num-tcp: 1", "access-control: 127.1.0.1 refuse", PATIENT)
    refused = used_twice(keep(HttpClient(resolver, source="127.1.0.1")))
    used_twice(keep(HttpClient(resolver)))
    assert refused.ending() == goaway(3)


def test_goaway_for_a_client_that_holds_the_buffers(start):
    resolver = start("http-response-buffer-size: 500")
    with HttpClient(resolver) as client:
        client.http.update_settings({SettingCodes.INITIAL_WINDOW_SIZE: 0})
        numbers = [client.post_later(query()) for _ in range(12)]
        client.flush()
        assert client.ending() in map(goaway, numbers)
    assert resolver.count("closed.unread") == 1


def test_goaway_for_a_client_that_sends_much_and_asks_nothing(start):
    unknown_frame = b"\0\x40\0\xee" + bytes(5 + 0x4000)
    resolver = start()
    with used_twice(HttpClient(resolver)) as client:
        client.send(unknown_frame * 10)
        assert client.ending() == goaway(3)
    assert resolver.count("closed.no_query") == 1


@with_admission
@pytest.mark.parametrize("tls", [True, False], ids=["tls", "plain"])
def test_goaway_for_a_client_that_gets_no_slot(start, keep, upstream, mode, tls):
    options = [] if tls else [WITHOUT_TLS]
    resolver = start(mode, "incoming-num-tcp: 1", "adtls-max-wait: 0.5", *options)
    if tls:
        late = keep(HttpClient(resolver, wait=False))
        late.socket.sendall(late.hello())
        late.incoming.write(late.receive_raw())
    waiting(keep(HttpClient(resolver, tls=tls)))
    wait_for(lambda: upstream.asked, "the query to go out")
    if tls:
        late.shake_hands()
    else:
        late = keep(HttpClient(resolver, tls=False))
    late.post_later(query())
    late.flush()
    assert late.ending() == goaway(0, tls=tls)
    assert resolver.count("refused.no_slot") == 1


@every_mode
def test_goaway_after_a_dropped_query_spares_the_later_ones(start, mode):
    resolver = start(mode, DENY)
    with used_twice(HttpClient(resolver)) as client:
        _, dropped, later = map(client.post_later, [query(), query("denied.test."), query()])
        client.flush()
        assert client.ending() == goaway(dropped)
        assert not {dropped, later} & client.finished
    assert resolver.stats()["total.num.queries"] == 4


@every_mode
def test_goaway_after_a_bad_preface(start, mode):
    with HttpClient(start(mode)) as client:
        client.send(REQUEST)
        assert client.ending() == goaway(0, ErrorCodes.PROTOCOL_ERROR)


@every_mode
def test_a_dropped_query_on_dot_ends_with_close_notify(start, mode):
    with Stream(start(mode, DENY)) as client:
        client.send(frame(query("denied.test.")))
        assert read_to_end(client) == (b"", True)


def test_stock_sends_close_notify_and_no_goaway(start, keep):
    resolver = start("tcp-idle-timeout: 700", DENY, flavour="stock")
    idle, dropped = (used_twice(keep(HttpClient(resolver))) for _ in range(2))
    dropped.post_later(query("denied.test."))
    dropped.flush()
    garbled = keep(HttpClient(resolver))
    garbled.send(REQUEST)
    endings = [client.ending() for client in (idle, dropped, garbled)]
    stopped = used_twice(keep(HttpClient(resolver)))
    resolver.stop()
    assert [*endings, stopped.ending()] == [Ending(None, close_notify=True)] * 4


def is_refusal(text):
    return text.startswith("HTTP/1.1 505 ") and text.endswith("\n" + REASON)


@every_mode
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


@every_mode
def test_an_http1_client_is_told_so_without_tls_too(start, mode):
    resolver = start(mode, WITHOUT_TLS, "incoming-num-tcp: 1", PATIENT)
    for flags in (["--http1.1"], ["--http1.0", "--data", "a"]):
        assert is_refusal(curl(resolver, *flags, scheme="http")), flags
        assert curl(resolver, "--http2-prior-knowledge", scheme="http").startswith("HTTP/2 400")


@every_mode
def test_a_refused_http1_client_is_not_read_from_forever(start, mode):
    resolver = start(mode, WITHOUT_TLS)
    with HttpClient(resolver, tls=False) as client:
        client.send(REQUEST)
        assert is_refusal(read_to_end(client)[0].decode())
        with contextlib.suppress(ConnectionError):
            client.send(bytes(300_000))
        wait_for(lambda: resolver.stats()["total.tcpusage"] == 0, "the slot to be freed")


def test_stock_leaves_an_http1_client_without_a_reply(start):
    assert curl(start(flavour="stock"), "--http1.1").startswith("curl: (")
