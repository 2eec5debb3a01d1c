"""Blocks, exemptions and zones by hand."""

import contextlib
import select
import socket

import dns.rcode
import pytest

from harness.clients import Stream, every_transport, open_stream, proxy_header, query, was_closed
from harness.modes import when_enabled
from harness.proxy import BEHIND_PROXY, CLIENT
from harness.resolver import wait_for

BAD, NEIGHBOUR = "127.7.0.9", "127.7.1.9"
HEALTH_CHECK = proxy_header(CLIENT)[:12] + b"\x20\0\0\0"


def order(resolver, line):
    assert resolver.command(line) == "ok\n"


def is_served(resolver, transport, **settings):
    with contextlib.suppress(OSError), open_stream(resolver, transport, **settings) as client:
        return client.works()
    return False


def answered_over_udp(resolver, sources):
    """The last source must be served, and shows that the others' turn has passed."""
    with contextlib.ExitStack() as stack:
        clients = [stack.enter_context(socket.socket(type=socket.SOCK_DGRAM)) for _ in sources]
        for client, source in zip(clients, sources, strict=True):
            client.bind((source, 0))
            client.sendto(query(), ("127.0.0.1", resolver.port))
        assert select.select(clients[-1:], [], [], 20)[0]
        resolver.stats()  # every worker has had a turn
        return [client.getsockname()[0] for client in select.select(clients, [], [], 0)[0]]


@when_enabled
def test_a_block_closes_what_is_open_and_refuses_before_tls(start, keep, mode):
    resolver = start(mode, "num-threads: 2")
    transports = ["tcp", "dot", "doh"] * 2
    blocked = [keep(open_stream(resolver, kind, source=BAD)) for kind in transports]
    spared = keep(Stream(resolver, source=NEIGHBOUR))
    assert all(client.works() for client in [*blocked, spared])
    order(resolver, "adtls_block 127.7.0.0/24")
    assert all(was_closed(client.socket, 5) for client in blocked)
    assert not any(is_served(resolver, kind, source=BAD) for kind in transports)
    assert resolver.count("handshakes.full") == 5
    assert resolver.count("access.blocked") == 12
    assert answered_over_udp(resolver, [BAD, NEIGHBOUR]) == [NEIGHBOUR]
    assert spared.works()
    order(resolver, "adtls_unblock 127.7.0.0/24")
    assert all(is_served(resolver, kind, source=BAD) for kind in transports)


def test_a_block_closes_a_client_in_mid_hello_or_mid_lookup(start, keep, upstream):
    resolver = start()
    greeting = keep(Stream(resolver, wait=False, source=BAD))
    greeting.socket.sendall(greeting.hello()[:50])
    waiting = [keep(open_stream(resolver, kind, source=BAD)) for kind in ("dot", "doh")]
    for client in waiting:
        client.submit(query("held.example."))
    wait_for(lambda: "held.example." in upstream.asked, "the lookup")
    order(resolver, f"adtls_block {BAD}")
    upstream.release()
    assert all(was_closed(client.socket, 5) for client in [greeting, *waiting])
    assert keep(Stream(resolver)).ask("held.example.").answer


@every_transport
def test_a_block_sees_the_client_behind_a_proxy_and_spares_the_proxy(start, keep, transport):
    resolver = start(*BEHIND_PROXY, "access-control: 198.51.100.0/24 allow")
    earlier = keep(open_stream(resolver, transport, before=proxy_header(CLIENT)))
    assert earlier.works()
    order(resolver, "adtls_block 192.0.2.0/24")
    order(resolver, "adtls_block 127.0.0.0/8")
    assert was_closed(earlier.socket, 5)
    assert not is_served(resolver, transport, before=proxy_header(CLIENT))
    assert is_served(resolver, transport, before=proxy_header("198.51.100.1"))
    assert is_served(resolver, transport, before=HEALTH_CHECK)


@pytest.mark.parametrize("how", ["reload", "fast_reload", "fast_reload +p"])
def test_orders_are_listed_and_outlast_a_reload(start, how):
    resolver = start("num-threads: 2")
    for line in ("block 127.7.0.77/24 600", "block 2001:DB8::/32", "exempt 127.9.0.0/16"):
        order(resolver, f"adtls_{line}")
    order(resolver, "adtls_zone Shop.Example protect")
    resolver.reload(how)
    status = resolver.status()
    assert status["blocked"].startswith("2 of 1024, 127.7.0.0/24 (")
    assert status["blocked"].endswith(" s left), 2001:db8::/32")
    assert status["exempt by hand"] == "1 of 1024, 127.9.0.0/16"
    assert status["zones by hand"] == "1 of 64, shop.example. protect"
    assert not any(is_served(resolver, "dot", source=BAD) for _ in range(6))


def test_orders_end_in_time(start):
    resolver = start("num-threads: 2")
    for line in (f"block {BAD} 1", f"exempt {NEIGHBOUR} 1", "zone a.example exempt 1"):
        order(resolver, f"adtls_{line}")
    assert not is_served(resolver, "tcp", source=BAD)
    wait_for(lambda: resolver.log.count("has ended") == 3, "the orders to end")
    wait_for(lambda: is_served(resolver, "tcp", source=BAD), "service")
    status = resolver.status()
    assert [status[key][0] for key in ("blocked", "exempt by hand", "zones by hand")] == ["0"] * 3


def test_with_adtls_off_no_order_holds(start):
    resolver = start()
    order(resolver, f"adtls_block {BAD}")
    resolver.configure("adtls-enable: no")
    resolver.reload("fast_reload")
    assert is_served(resolver, "dot", source=BAD)


def test_an_exemption_reaches_open_connections(start, keep):
    resolver = start("incoming-num-tcp: 4", "adtls-max-wait: 0.6")
    favoured = [keep(Stream(resolver, "tcp", source=BAD)) for _ in range(4)]
    assert all(client.works() for client in favoured)
    order(resolver, f"adtls_exempt {BAD}")
    assert not is_served(resolver, "tcp", source="127.8.0.1")
    assert all(client.works() for client in favoured)
    order(resolver, f"adtls_unexempt {BAD}")
    assert is_served(resolver, "tcp", source="127.8.0.1")


def test_the_lists_have_their_stated_limits(start):
    resolver = start()
    for number in range(1024):
        order(resolver, f"adtls_block 10.{number // 256}.{number % 256}.0/24")
    assert "at most 1024" in resolver.control("adtls_block", "192.0.2.0/24").stdout
    order(resolver, "adtls_block 10.0.0.0/24 60")
    assert resolver.control("adtls_status").stdout.count("/24") == 1024
    for number in range(64):
        order(resolver, f"adtls_zone z{number}.example exempt")
    assert "at most 64" in resolver.control("adtls_zone", "more.example", "protect").stdout


def test_a_bad_order_fails_and_changes_nothing(start):
    resolver = start()
    order(resolver, "adtls_block 192.0.2.0/24")
    before = resolver.status()
    for line, words in {
        "adtls_block": "usage",
        "adtls_block 192.0.2.0/33": "not a netblock",
        "adtls_block example.org": "not a netblock",
        "adtls_block 10.0.0.0/8 0": "seconds",
        "adtls_block 10.0.0.0/8 5m": "seconds",
        "adtls_block 10.0.0.0/8 5 6": "usage",
        "adtls_unblock 192.0.2.7": "not on the list, which has 192.0.2.0/24",
        "adtls_unexempt 192.0.2.0/24": "not on the list",
        "adtls_zone a.example": "usage",
        "adtls_zone a..example protect": "not a zone",
        "adtls_zone . protect": "root",
        "adtls_drain soon": "seconds",
    }.items():
        done = resolver.control(*line.split())
        assert (done.returncode, done.stdout[:5], words in done.stdout) == (1, "error", True), line
    keys = ("blocked", "exempt by hand", "zones by hand", "drain")
    assert [resolver.status()[key] for key in keys] == [before[key] for key in keys]


def servfails_among(client, zone, first, count=60):
    client.submit(*(query(f"nx{first + number}.{zone}", number) for number in range(count)))
    return sum(client.answer().rcode() == dns.rcode.SERVFAIL for _ in range(count))


def test_a_zone_is_protected_at_once_though_floods_are_only_reported(start, keep):
    resolver = start("adtls-topdomains-budget: 5", "qname-minimisation: no")
    client = keep(Stream(resolver))
    order(resolver, "adtls_zone shop.example protect")
    assert servfails_among(client, "shop.example.", 0) > 30
    assert servfails_among(client, "other.example.", 0) == 0
    assert "throttle" in resolver.command("adtls_zones")
    order(resolver, "adtls_zone shop.example auto")
    assert servfails_among(client, "shop.example.", 100) == 0
