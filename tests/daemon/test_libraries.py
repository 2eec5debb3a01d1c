"""What each TLS library does its own way, and must come out the same."""

import json
import re
import ssl

import pytest

from harness.clients import Stream, s_client
from harness.libraries import post_quantum_openssl
from harness.resolver import ON_AWS_LC, ROOT, run, wait_for

STAT = ROOT / "build/adtls/bin/adtls-stat"


def test_the_status_and_the_metrics_name_the_library(start):
    resolver = start('adtls-shm-file: "{directory}/figures"')
    name, version = resolver.status()["tls library"].split()
    assert name == ("AWS-LC" if ON_AWS_LC else "OpenSSL")
    assert f"{name} {version}" in run(resolver.programs / "unbound", "-V").stdout
    file = resolver.directory / "figures"
    line = f'adtls_tls_library_info{{library="{name}",version="{version}"}} 1'
    wait_for(lambda: line in run(STAT, "--prometheus", "--shm", file).stdout, line)
    figures = json.loads(run(STAT, "--json", "--shm", file).stdout)
    assert (figures["tls_library"], figures["tls_library_version"]) == (name, version)


@pytest.mark.skipif(not ON_AWS_LC, reason="with OpenSSL, that depends on its version")
def test_a_post_quantum_client_gets_a_hybrid_by_default(start):
    openssl, _ = post_quantum_openssl()
    resolver = start("adtls-level: fast")
    handshake = s_client(resolver, openssl=openssl)
    assert (handshake.group, handshake.hellos) == ("X25519MLKEM768", 1)
    assert resolver.status()["groups accepted"].startswith("X25519MLKEM768 ")


@pytest.mark.parametrize("groups", ["P-256:X25519", "X25519:P-256", "P-384:P-256:X25519"])
def test_a_usable_share_costs_no_round_trip(start, groups):
    handshake = s_client(start("adtls-level: strong"), "-groups", groups)
    assert (handshake.group, handshake.hellos) == (groups.split(":")[0], 1)


def test_a_client_with_p521_alone_is_served(start):
    resolver = start("adtls-level: fast", key="rsa2048")
    for version in ("-tls1_3", "-tls1_2"):
        assert s_client(resolver, version, "-groups", "P-521").answered


@pytest.mark.parametrize("stream", ["yes", "no"])
def test_the_ticket_comes_without_a_query(start, stream):
    """It carries the ACK for which a client with Nagle's algorithm holds back its first query."""
    with Stream(start(f"adtls-stream: {stream}")) as client:
        client.incoming.write(client.receive_raw())
        with pytest.raises(ssl.SSLWantReadError):
            client.tls.read(1)
        assert (client.tls.session.has_ticket, client.tls.session.timeout) == (True, 7200)


def test_a_query_takes_one_read_and_one_write(traced):
    resolver, trace = traced(["trace=recvfrom,sendto,read,write"])
    with Stream(resolver) as client:
        assert client.works()
        descriptor = re.findall(r"recvfrom\((\d+), .*MSG_PEEK", trace.read_text())[-1]
        resolver.status()
        before = len(trace.read_text())
        assert all(client.works() for _ in range(10))
        resolver.status()
        calls = re.findall(rf"(?m)^(\w+)\({descriptor},", trace.read_text()[before:])
    assert calls == ["recvfrom", "sendto"] * 10
