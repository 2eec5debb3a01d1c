"""Clients that take a server's resources, and give it nothing to finish."""

import collections
import ipaddress
import json
import subprocess
import sys
import time

import dns.message
import pytest
from loadgen_servers import framed, make_certificate, read_queries, reply_to, tcp_mock

from adtls_bench.errors import BenchError
from adtls_bench.loadgen import find_loadgen

SUITES = ["TLS_AES_128_GCM_SHA256", "TLS_AES_256_GCM_SHA384", "TLS_CHACHA20_POLY1305_SHA256"]

# Runs in a network namespace of its own, and prints the addresses that the generator came from.
IPV6_SOURCES = """
import json, socket, subprocess, sys
from adtls_bench import network
subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
if network.provide_ipv6_sources():
    sys.exit(77)
with socket.create_server(("::1", 53), family=socket.AF_INET6) as server:
    subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
    print(json.dumps([server.accept()[1][0] for _ in range(8)]))
"""


def test_each_name_is_repeated(seen, clients, query_file):
    names = []

    def answer(connection, reader):
        for query in read_queries(reader):
            names.append(dns.message.from_wire(query).question[0].name)
            connection.sendall(framed(reply_to(query)))

    with tcp_mock(answer) as port:
        seen(clients("tcp", port=port, repeat=3, random_subdomains=1))
    assert len(names) > 6
    assert set(collections.Counter(names[: len(names) // 3 * 3]).values()) == {3}


def test_a_full_hello_is_whole_and_all_that_is_sent(seen, clients):
    received = []

    def listen(_connection, reader):
        received.append(reader.read())

    with tcp_mock(listen) as port:
        fields = {"mode": "full-hello", "queries": None, "rate": 50, "deadline": 0.1}
        counts = seen(clients(port=port, **fields), seconds=0.6).counts
    assert counts.connect_failures > 0 == counts.full_handshakes
    hellos = list(filter(None, received))
    assert hellos
    assert all(
        data[0] == 22 and len(data) == 5 + int.from_bytes(data[3:5], "big") for data in hellos
    )


@pytest.mark.usefixtures("each_library")
def test_a_real_server_answers_a_full_hello(seen, clients):
    counts = seen(clients(mode="full-hello", queries=None, rate=50), seconds=0.6).counts
    assert counts.bytes_received > 0 == counts.full_handshakes


@pytest.mark.parametrize(("window", "answered"), [(0, False), (16, True)])
def test_only_a_shut_window_holds_answers_back(seen, clients, window, answered):
    counts = seen(clients("doh", doh_window=window, deadline=10 if answered else 0.5)).counts
    assert counts.queries > 0
    assert (counts.answered, counts.timeouts)[not answered] == counts.queries


@pytest.mark.parametrize("transport", ["tcp", "dot", "doh"])
def test_answers_can_be_left_unread(seen, clients, transport):
    counts = seen(clients(transport, never_read=True, in_flight=4, deadline=0.5)).counts
    assert counts.bytes_sent > 0 == counts.responses
    assert counts.timeouts == counts.queries > 0


@pytest.mark.parametrize("suite", SUITES)
@pytest.mark.usefixtures("each_library")
def test_openssl_accepts_every_key_update(seen, clients, tmp_path, suite):
    make_certificate(tmp_path)
    log = tmp_path / "messages"
    command = "stdbuf -oL openssl s_server -accept 127.0.0.1:0 -key key.pem -naccept 1 -msg -cert"
    with (
        log.open("w") as output,
        subprocess.Popen(
            [*command.split(), "cert.pem"], cwd=tmp_path, stdin=subprocess.PIPE, stdout=output
        ) as server,
    ):
        try:
            while "ACCEPT" not in log.read_text():
                assert server.poll() is None
                time.sleep(0.01)
            port = int(log.read_text().rpartition(":")[2])
            fields = {"mode": "idle", "queries": None, "tls_version": "1.3", "suites": suite}
            seen(clients(port=port, key_updates=2500, graceful_close=True, **fields), seconds=0.5)
            server.wait(60)
        finally:
            server.kill()
    assert log.read_text().count("KeyUpdate") == 2500


@pytest.mark.parametrize(
    ("prefix", "bits", "networks"),
    [
        ("fd01::/32", 35, 8),
        ("fd01:0:0:ff::/56", 64, 8),
        ("fd01::/62", 64, 4),
        ("fd01::/120", 64, 1),
    ],
)
def test_ipv6_clients_are_spread_over_their_prefix(prefix, bits, networks):
    namespace = ["unshare", "--net", "--map-root-user"]
    if subprocess.run([*namespace, "true"], capture_output=True).returncode:
        pytest.skip("no network namespace")
    flags = "--seconds 0.5 --population p --address ::1 --port 53 --transport tcp --mode idle"
    generator = [find_loadgen(), *flags.split(), "--connections", "8", "--source", prefix]
    done = subprocess.run(
        [*namespace, sys.executable, "-c", IPV6_SOURCES, *generator], capture_output=True, text=True
    )
    if done.returncode == 77:
        pytest.skip("no IPv6 sources")
    assert done.returncode == 0, done.stderr
    sources = set(map(ipaddress.ip_address, json.loads(done.stdout)))
    assert len(sources) == 8
    assert all(source in ipaddress.ip_network(prefix, strict=False) for source in sources)
    assert len({int(source) >> (128 - bits) for source in sources}) == networks


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"mode": "full-hello"}, "full-hello needs --rate"),
        ({"key_updates": 1}, "--key-updates needs --mode idle"),
        ({"doh_window": 0}, "needs --transport doh"),
        ({"transport": "udp", "never_read": True}, "--never-read needs"),
        ({"once": True, "repeat": 2}, "not both"),
        ({"address": "::1", "source": "fd01::/129"}, "IPv6 prefix of /16 to /128"),
    ],
)
def test_flags_that_do_not_fit_are_refused(play, clients, fields, cause):
    with pytest.raises(BenchError, match=cause):
        play(clients(**fields))
