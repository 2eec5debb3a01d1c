"""A client that was promised its connection, or is in the middle of a request, keeps it."""

from itertools import islice

import pytest

from harness.clients import connect, every_transport, open_stream, query, was_closed
from harness.doh import WITHOUT_TLS, HttpClient
from harness.mixes import KEEPALIVE
from harness.modes import MODES, with_admission
from harness.newcomers import PATIENT, spread
from harness.resolver import wait_for

TEN_SLOTS = ("incoming-num-tcp: 10", "edns-tcp-keepalive: yes", PATIENT)
WHOLE_TIMEOUT = 1200  # in tenths of a second
# It would hold a large part of the slots, and so be the first to give way.
HOME = "127.1.0.1"


def promise_to(client):
    (option,) = client.ask(use_edns=0, options=[KEEPALIVE]).options
    return int.from_bytes(option.data, "big")


def arrive(resolver, keep, transport, sources):
    """Each client stays, with what it was promised."""
    clients = (keep(open_stream(resolver, transport, source=source)) for source in sources)
    return {client: promise_to(client) for client in clients}


def assert_promises_outlast_newcomers(resolver, keep, transport, promises):
    newcomers = arrive(resolver, keep, transport, spread(12))
    assert set(newcomers.values()) == {0}
    promised = [client for client, timeout in promises.items() if timeout == WHOLE_TIMEOUT]
    assert [promise_to(client) for client in promised] == [WHOLE_TIMEOUT] * 5


@with_admission
@every_transport
def test_half_of_the_slots_are_promised_and_kept(start, keep, transport, mode):
    resolver = start(mode, *TEN_SLOTS)
    promises = arrive(resolver, keep, transport, [HOME] * 10)
    assert list(promises.values()) == [WHOLE_TIMEOUT] * 5 + [0] * 5
    resolver.reload("fast_reload")
    assert_promises_outlast_newcomers(resolver, keep, transport, promises)


@pytest.mark.parametrize("before", ["off", "dry-run", "no-admission"])
def test_a_promise_from_before_admission_was_turned_on_is_kept(start, keep, before):
    resolver = start(MODES[before], *TEN_SLOTS)
    promises = arrive(resolver, keep, "dot", [HOME] * 6)
    assert list(promises.values()) == [WHOLE_TIMEOUT] * 5 + [12]
    resolver.configure(*TEN_SLOTS)
    resolver.reload("fast_reload")
    assert_promises_outlast_newcomers(resolver, keep, "dot", promises)


def test_stock_promises_the_whole_timeout_to_as_many(start, keep):
    resolver = start(*TEN_SLOTS[:2], flavour="stock")
    promises = arrive(resolver, keep, "dot", [HOME] * 6)
    assert list(promises.values()) == [WHOLE_TIMEOUT] * 5 + [12]


def test_a_promise_passes_on_when_its_holder_leaves(start, keep):
    resolver = start(*TEN_SLOTS)
    first, *_, last = arrive(resolver, keep, "tcp", [HOME] * 10)
    first.socket.close()
    wait_for(lambda: resolver.count("connections") == 9, "the client to leave")
    assert promise_to(last) == WHOLE_TIMEOUT


def begin_a_post(client):
    assert client.post(query()).status == 200
    number = client.begin("POST")
    client.flush()
    return number


def finish_the_post(client, number):
    client.http.send_data(number, query(), end_stream=True)
    return client.response(number).status


@with_admission
@pytest.mark.parametrize("tls", [True, False], ids=["tls", "plain"])
def test_a_post_is_not_idle_between_its_headers_and_its_body(start, keep, mode, tls):
    resolver = start(mode, "incoming-num-tcp: 3", PATIENT, *([] if tls else [WITHOUT_TLS]))
    clients = (keep(HttpClient(resolver, tls=tls, source=source)) for source in spread(6))
    posts = [(client, begin_a_post(client)) for client in islice(clients, 2)]
    idle = []
    for newcomer in clients:
        assert newcomer.post(query()).status == 200
        assert all(was_closed(client.socket, 20) for client in idle)
        idle.append(newcomer)
    assert resolver.count("closed.idle") == 3
    assert [finish_the_post(*post) for post in posts] == [200, 200]


def test_stock_waits_for_the_body_too(start, keep):
    resolver = start("incoming-num-tcp: 3", flavour="stock")
    client = keep(HttpClient(resolver))
    number = begin_a_post(client)
    assert was_closed(keep(connect(resolver.https_port)), 20)
    assert finish_the_post(client, number) == 200
