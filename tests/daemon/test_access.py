"""Access control and tcp-connection-limit act first, and their clients cost the others nothing."""

import re
import time

import dns.rcode
import pytest

from harness.clients import (
    Stream,
    connect,
    every_transport,
    open_stream,
    proxy_header,
    query,
    was_closed,
)
from harness.newcomers import PATIENT, is_served, spread
from harness.resolver import wait_for

DENY, REFUSE = "access-control: 127.8.0.0/16 deny", "access-control: 127.9.0.0/16 refuse"
PAST_IDLE = 0.25


@pytest.mark.parametrize("port", ["port", "tls_port", "https_port"])
def test_a_denied_address_is_closed_before_it_sends_anything(start, keep, port):
    resolver = start(DENY, "verbosity: 4")
    assert was_closed(keep(connect(getattr(resolver, port), "127.8.0.1")), 20)
    assert (resolver.count("access.denied"), resolver.count("handshakes.failed")) == (1, 0)
    assert re.search(r"denied by access control, after 0 ms: .*127\.8\.0\.1", resolver.log)


@pytest.mark.parametrize("client", ["192.0.2.1", "2001:db8::1"])
def test_a_denied_client_of_a_proxy_gets_no_handshake(start, client):
    resolver = start("proxy-protocol-port: {tls_port}", f"access-control: {client} deny")
    with pytest.raises(ConnectionError):
        Stream(resolver, before=proxy_header(client))
    assert (resolver.count("access.denied"), resolver.count("handshakes.full")) == (1, 0)


def test_a_dry_run_only_counts_a_denied_address(start, keep):
    resolver = start(DENY, "adtls-dry-run: yes")
    client = keep(Stream(resolver, source="127.8.0.1"))
    client.submit(query())
    assert client.answers_until_closed() == []
    assert (resolver.count("dry_run.denied"), resolver.count("access.denied")) == (1, 0)


@pytest.mark.parametrize("action", ["deny_non_local", "refuse_non_local"])
def test_an_address_that_may_ask_for_local_data_is_served(start, keep, action):
    resolver = start(f"access-control: 127.8.0.0/16 {action}")
    assert keep(Stream(resolver, source="127.8.0.1")).works()


@every_transport
def test_a_refused_address_gets_refused_while_there_is_room_and_goes_first(start, keep, transport):
    resolver = start(REFUSE, "incoming-num-tcp: 2", PATIENT)
    refused = keep(open_stream(resolver, transport, source="127.9.0.1"))
    assert refused.ask().rcode() == dns.rcode.REFUSED
    others = [keep(open_stream(resolver, transport, source=source)) for source in spread(2)]
    assert all(client.works() for client in others)
    assert was_closed(refused.socket, 20)


def test_a_refused_address_evicts_nobody(start, keep, greet):
    resolver = start(REFUSE, "incoming-num-tcp: 4", "adtls-max-wait: 0.6")
    idle = [keep(Stream(resolver, source="127.1.0.1")) for _ in range(4)]
    assert all(client.works() for client in idle)
    assert not is_served(greet(resolver, "127.9.0.1"))
    assert all(client.works() for client in idle)
    assert resolver.count("access.no_room") == 1


@pytest.mark.alone
@pytest.mark.parametrize(("source", "moves"), [("127.9.0.1", False), ("127.1.0.1", True)])
def test_work_for_refused_clients_does_not_move_the_level(start, source, moves):
    thresholds = ("adtls-strong-below: 0.2", "adtls-balanced-at: 0.3", "adtls-window: 0.5")
    resolver = start(REFUSE, *thresholds, key="rsa4096")
    wait_for(lambda: resolver.status()["why"].startswith("auto"), "the monitor")
    resolver.wait_for_level("strong")
    end = time.monotonic() + 1.5
    while time.monotonic() < end:
        with Stream(resolver, source=source) as client:
            client.ask()
    assert (resolver.status()["level"] != "strong") == moves


@every_transport
def test_an_exempt_client_is_never_evicted_for_one_that_is_not(start, keep, transport):
    resolver = start("incoming-num-tcp: 4", "adtls-exempt: 127.1.0.0/16", "adtls-max-wait: 0.6")
    exempt = [keep(open_stream(resolver, transport, source="127.1.0.1")) for _ in range(4)]
    assert all(client.works() for client in exempt)
    with pytest.raises(ConnectionError):
        open_stream(resolver, transport, source="127.2.0.1").works()
    assert all(client.works() for client in exempt)
    time.sleep(PAST_IDLE)
    assert keep(open_stream(resolver, transport, source="127.1.0.2")).works()


@pytest.mark.parametrize("port", ["port", "tls_port", "https_port"])
def test_the_connection_limit_closes_at_once_as_on_stock(both, keep, port):
    for resolver in both("tcp-connection-limit: 127.8.0.0/16 2"):
        held = [keep(connect(getattr(resolver, port), "127.8.0.1")) for _ in range(2)]
        assert was_closed(keep(connect(getattr(resolver, port), "127.8.0.2")), 5)
        assert not any(map(was_closed, held))


def test_a_closed_connection_no_longer_counts_against_the_limit(start):
    resolver = start("tcp-connection-limit: 127.8.0.0/16 1")
    for finish in (False, True, False):
        with Stream(resolver, source="127.8.0.1", wait=False) as client:
            assert not finish or is_served(client)
            resolver.wait_for_count("connections" if finish else "waiting", 1)
        wait_for(lambda: resolver.count("waiting") + resolver.count("connections") == 0, "a close")
    assert resolver.count("access.connection_limit") == 0
