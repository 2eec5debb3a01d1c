"""The generator is the same client on OpenSSL and on AWS-LC."""

import io
import select
import shutil
import socket
import subprocess
import sys

import pytest
from loadgen_servers import ROOT, running_unbound, tcp_mock

NEWCOMERS = {"mode": "per-query", "rate": 100, "even_arrivals": True}
SUPPORTED_GROUPS, KEY_SHARE = 10, 51
X25519, X25519MLKEM768 = 0x001D, 0x11EC
POST_QUANTUM = "X25519MLKEM768:X25519"
AWS_LC_DAEMON = ROOT / "build/aws-lc/sbin/unbound"
FIRST_HELLOS = """
import socket, subprocess, sys
subprocess.run("ip link set lo up && ip address add 10.0.0.1/32 dev lo", shell=True, check=True)
for address in ("127.0.0.1", "10.0.0.1"):
    with socket.create_server((address, 853)) as listener:
        flags = "--allow-remote --seconds 0.1 --population p --mode idle --deadline 0.1 --port 853"
        command = [sys.argv[1], *flags.split(), "--address", address]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL), listener.accept()[0] as client:
            print(client.recv(4096).hex())
"""


def vector(stream, length_size):
    return stream.read(int.from_bytes(stream.read(length_size), "big"))


def numbers(data):
    return [int.from_bytes(data[at : at + 2], "big") for at in range(0, len(data), 2)]


def by_type(data):
    stream, found = io.BytesIO(data), {}
    while kind := stream.read(2):
        found[int.from_bytes(kind, "big")] = vector(stream, 2)
    return found


class Hello:
    def __init__(self, record):
        stream = io.BytesIO(record[4 + 2 + 32 :])
        vector(stream, 1)
        self.suites = numbers(vector(stream, 2))
        vector(stream, 1)
        extensions = by_type(vector(stream, 2))
        self.groups = numbers(extensions[SUPPORTED_GROUPS][2:])
        self.shares = by_type(extensions[KEY_SHARE][2:])


@pytest.fixture
def hellos(seen, clients):
    def capture(**fields):
        found = []

        def listen(_connection, reader):
            reader.read(3)
            found.append(Hello(vector(reader, 2)))

        with tcp_mock(listen) as port:
            seen(clients(port=port, **NEWCOMERS, **fields), seconds=0.05)
        assert len(found) == 5
        return found

    return capture


def test_the_default_hello_is_classical_and_has_openssls_order(hellos, use_generator):
    use_generator("OpenSSL")
    usual = hellos()[0]
    use_generator("AWS-LC")
    hello = hellos()[0]
    assert hello.suites[:3] == [0x1302, 0x1303, 0x1301]
    assert hello.suites == [suite for suite in usual.suites if suite in hello.suites]
    assert (hello.groups, list(hello.shares)) == ([X25519, 23, 25, 24], [X25519])


@pytest.mark.parametrize(
    ("library", "groups", "offered"),
    [
        ("OpenSSL", "X25519", [X25519]),
        ("AWS-LC", "X25519", [X25519]),
        ("AWS-LC", POST_QUANTUM, [X25519MLKEM768, X25519]),
    ],
)
def test_a_share_is_reused_unless_the_server_is_verified(
    hellos, use_generator, stock, library, groups, offered
):
    use_generator(library)
    cheap, secure = hellos(groups=groups), hellos(groups=groups, ca_file=stock.certificate)
    assert list(cheap[0].shares) == offered
    for group in offered:
        assert len({hello.shares[group] for hello in cheap}) == 1
        for end in (slice(32), slice(-32, None)):  # a hybrid has two keys
            assert len({hello.shares[group][end] for hello in secure}) == len(secure)


def test_only_on_loopback_is_the_share_no_secret(use_generator):
    """In a namespace, an address outside loopback can be the test's own."""
    generator = use_generator("AWS-LC")
    namespace = ["unshare", "--net", "--map-root-user"]
    if not shutil.which("ip") or subprocess.run([*namespace, "true"]).returncode:
        pytest.skip("needs iproute2 and a network namespace")
    command = [*namespace, sys.executable, "-c", FIRST_HELLOS, generator]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    near, far = (Hello(bytes.fromhex(line)[5:]).shares[X25519] for line in lines)
    assert near == bytes([9, *[0] * 31]) != far


@pytest.mark.parametrize(
    ("fields", "suite", "group"),
    [
        ({}, "TLS_AES_256_GCM_SHA384", "x25519"),
        ({"groups": "P-256"}, "TLS_AES_256_GCM_SHA384", "secp256r1"),
        ({"groups": "P-521"}, "TLS_AES_256_GCM_SHA384", "secp521r1"),
        (
            {"tls_version": "1.2", "ciphers": "ECDHE-ECDSA-AES128-GCM-SHA256"},
            "TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256",
            "x25519",
        ),
    ],
)
def test_the_result_has_the_same_names_and_tells_the_library(
    play, clients, each_library, fields, suite, group
):
    result = play(clients(**{"groups": "X25519:P-256"} | fields), seconds=0.01)
    own = result.populations["p"]
    assert (own.suites, own.groups, own.signatures) == ({suite: 1}, {group: 1}, {"ECDSA": 1})
    assert result.openssl.startswith(each_library)


@pytest.mark.usefixtures("each_library")
def test_a_ticket_outlives_a_change_of_suite(seen, clients, tmp_path):
    """A second server has the first one's ticket key, and another suite."""
    for name in ("first", "second"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "ticket.key").write_bytes(bytes(range(80)))
    options = "tls-session-ticket-keys: ticket.key\ntls-ciphersuites: "
    suites = ["TLS_CHACHA20_POLY1305_SHA256", "TLS_AES_128_GCM_SHA256"]
    with (
        running_unbound(tmp_path / "first", options + suites[0]) as first,
        running_unbound(tmp_path / "second", options + suites[1]) as second,
    ):
        ports = [first.ports["dot"]]

        def relay(client, _reader):
            port = ports.pop() if ports else second.ports["dot"]
            with socket.create_connection(("127.0.0.1", port)) as server:
                other = {client: server, server: client}
                while data := (ready := select.select(other, [], [])[0][0]).recv(1 << 16):
                    other[ready].sendall(data)

        with tcp_mock(relay) as port:
            result = seen(clients(port=port, resume=True, **NEWCOMERS), seconds=0.1)
    assert result.suites == {suites[0]: 1, suites[1]: 10}
    assert (result.counts.answered, result.signatures) == (10, {"ECDSA": 1})


@pytest.mark.skipif(not AWS_LC_DAEMON.is_file(), reason="the daemon on AWS-LC is not built")
@pytest.mark.parametrize("resume", [False, True])
def test_a_post_quantum_handshake(seen, clients, use_generator, tmp_path, resume):
    use_generator("AWS-LC")
    with running_unbound(tmp_path, program=AWS_LC_DAEMON) as server:
        fields = {"port": server.ports["dot"], "groups": POST_QUANTUM, "resume": resume}
        result = seen(clients(**fields, **NEWCOMERS), seconds=0.1)
    assert (result.counts.answered, list(result.groups)) == (10, ["X25519MLKEM768"])
    assert result.signatures == {"ECDSA": 1 if resume else 10}


def test_libldns_cannot_find_aws_lcs_functions(use_generator):
    command = ["nm", "--dynamic", "--defined-only", use_generator("AWS-LC")]
    symbols = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert [line for line in symbols.splitlines() if " T " in line] == []
