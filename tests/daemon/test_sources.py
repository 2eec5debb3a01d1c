"""adtls_sources and adtls_source."""

import re
import socket

import pytest

from harness.clients import Stream, proxy_header, query, was_closed
from harness.proxy import BEHIND_PROXY
from harness.resolver import wait_for
from harness.services import SHM_OPTION


def sources(resolver, count=""):
    rows = map(str.split, resolver.command(f"adtls_sources {count}").splitlines())
    pairs = {name: (figure.split("=") for figure in figures) for name, *figures in rows}
    return {
        name: {key: float(value.rstrip("%")) for key, value in row} for name, row in pairs.items()
    }


def source(resolver, address):
    lines = resolver.command(f"adtls_source {address}").splitlines()
    return dict(line.split(": ", 1) for line in lines)


def test_the_heaviest_come_first_with_the_figures_of_all_workers(start, keep, upstream):
    resolver = start("num-threads: 3")
    heavy = [keep(Stream(resolver, source=f"127.7.3.{1 + number}")) for number in range(24)]
    assert all(client.works() for client in heavy)
    assert keep(Stream(resolver, source="127.20.0.1")).works()
    for number, client in enumerate(heavy[:5]):
        client.submit(query(f"held{number}.example."))
    with socket.socket(type=socket.SOCK_DGRAM) as client:
        client.bind(("127.30.0.1", 0))
        client.sendto(query(), ("127.0.0.1", resolver.port))
        client.recv(512)
    wait_for(lambda: len(upstream.asked) == 5, "the lookups")
    listed = sources(resolver)
    assert list(listed) == ["127.7.3.0/24", "127.20.0.0/24", "127.30.0.0/24"]
    first = listed["127.7.3.0/24"]
    assert (first["handshakes"], first["slots"], first["outstanding"]) == (24, 24, 5)
    assert first["time"] > 50 and listed["127.30.0.0/24"]["udp"] == 1
    assert sum(row["time"] for row in listed.values()) == pytest.approx(100, abs=0.2)
    assert list(sources(resolver, 1)) == ["127.7.3.0/24"]
    assert source(resolver, "127.7.3.1")["holds"] == "slots=1 waiting=0 outstanding=1"


def test_a_spread_network_is_listed_whole_and_ipv6_no_finer_than_56(start, keep):
    resolver = start(*BEHIND_PROXY, "access-control: ::/0 allow")
    for subnet in range(8):
        header = proxy_header(f"2001:db8:5:{subnet}ab::7")
        assert keep(Stream(resolver, "tcp", before=header)).works()
    listed = sources(resolver)
    assert (next(iter(listed)), listed["2001:db8:5::/48"]["slots"]) == ("2001:db8:5::/48", 8)
    assert listed["2001:db8:5:700::/56"]["slots"] == 1
    assert source(resolver, "2001:db8:5:7ab::99")["holds"].startswith("slots=1 ")


def test_a_client_is_told_how_it_stands_and_why_it_was_closed(start, keep):
    resolver = start(
        "num-threads: 2",
        "access-control: 127.5.0.0/16 deny",
        "access-control: 127.4.0.0/16 refuse",
        "adtls-exempt: 127.3.0.0/16",
    )
    resolver.command("adtls_block 127.6.0.0/16")
    for address in ("127.5.0.1", "127.6.0.1", "127.8.0.1"):
        client = keep(Stream(resolver, wait=False, source=address))
        if address == "127.8.0.1":
            client.socket.sendall(b"GET / HTTP/1.1\r\n")
        assert was_closed(client.socket, 10)
    for address, standing, last in [
        ("127.6.0.1", "blocked, by 127.6.0.0/16", "refused, blocked"),
        ("127.5.0.1", "denied by access control", "refused, denied by access control"),
        ("127.8.0.1", "ordinary", "closed, its handshake failed or broke off"),
        ("127.8.0.2", "ordinary", "nothing"),
        ("127.4.0.1", "refused by access control", "nothing"),
        ("127.3.0.1", "exempt, by adtls-exempt", "nothing"),
    ]:
        told = source(resolver, address)
        assert (told["standing"], re.sub(r", \d+ s ago", "", told["last"])) == (standing, last)
    assert sources(resolver)["127.6.0.0/24"]["refusals"] == 1


def test_no_address_leaves_by_another_way(start, keep):
    resolver = start(SHM_OPTION)
    assert keep(Stream(resolver, source="127.77.88.99")).works()
    assert "127.77.88.0/24" in sources(resolver)
    others = [resolver.log, resolver.command("adtls_status"), resolver.command("stats_noreset")]
    assert not any("127.77" in text for text in others)
    assert bytes([127, 77, 88]) not in (resolver.directory / "figures").read_bytes()


def test_one_option_turns_it_off_and_forgets(start):
    resolver = start()
    with Stream(resolver, source="127.7.0.1") as client:
        assert client.works()
    wait_for(lambda: resolver.count("connections") == 0, "the close")
    resolver.configure("adtls-sources: no")
    resolver.reload("fast_reload")
    for words in (["adtls_sources"], ["adtls_source", "127.7.0.1"]):
        done = resolver.control(*words)
        assert (done.returncode, done.stdout) == (1, "error adtls-sources is off\n")
    resolver.configure()
    resolver.reload("fast_reload")
    assert sources(resolver) == {}


def test_bad_arguments_are_refused(start):
    resolver = start()
    for line in (
        "sources 0",
        "sources 1001",
        "sources 1 2",
        "source",
        "source 10.0.0.0/8",
        "source x",
    ):
        assert resolver.control(*f"adtls_{line}".split()).returncode == 1, line
