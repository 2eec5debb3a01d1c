"""Servers for the generator's tests: a real Unbound with local data, and scripted mocks."""

import contextlib
import os
import socket
import socketserver
import subprocess
import threading
import time
from dataclasses import dataclass
from pathlib import Path

import dns.message

from harness.ports import free_ports

ROOT = Path(__file__).resolve().parents[2]
UNBOUND = ROOT / "build/stock/sbin/unbound"
GENERATORS = {
    "OpenSSL": ROOT / "build/adtls/bin/adtls-loadgen",
    "AWS-LC": ROOT / "build/aws-lc/bin/adtls-loadgen",
}
ADDRESS = "192.0.2.1"
SERVER_NAME = "dns.test"
EMPTY_OPENSSL_CONF = {**os.environ, "OPENSSL_CONF": os.devnull}


@dataclass(frozen=True)
class Unbound:
    pid: int
    ports: dict
    certificate: Path


def make_certificate(directory, key="ec -pkeyopt ec_paramgen_curve:P-256"):
    command = (
        f"openssl req -x509 -newkey {key} -nodes -days 2 -subj /CN={SERVER_NAME} "
        f"-addext subjectAltName=DNS:{SERVER_NAME} -keyout key.pem -out cert.pem"
    )
    subprocess.run(
        command.split(), cwd=directory, env=EMPTY_OPENSSL_CONF, check=True, capture_output=True
    )
    return directory / "cert.pem"


@contextlib.contextmanager
def running_unbound(directory, options="", program=UNBOUND, **certificate_options):
    """Answers *.wild.test with ADDRESS, refuses refuse.test, drops drop.test, and else NXDOMAIN."""
    certificate = make_certificate(directory, **certificate_options)
    plain, dot, doh = free_ports(3)
    (directory / "unbound.conf").write_text(f"""
server:
    interface: 127.0.0.1@{plain}
    interface: 127.0.0.1@{dot}
    interface: 127.0.0.1@{doh}
    tls-port: {dot}
    https-port: {doh}
    tls-service-key: key.pem
    tls-service-pem: cert.pem
    directory: "{directory}"
    chroot: ""
    username: ""
    pidfile: ""
    use-syslog: no
    verbosity: 0
    so-reuseport: no
    incoming-num-tcp: 1000
    module-config: iterator
    do-not-query-address: 0.0.0.0/0
    do-not-query-address: ::/0
    local-zone: . static
    local-zone: wild.test. redirect
    local-data: "wild.test. A {ADDRESS}"
    local-zone: refuse.test. always_refuse
    local-zone: drop.test. deny
    {options}
""")
    log = directory / "unbound.log"
    with log.open("w") as output:
        process = subprocess.Popen(
            [program, "-d", "-c", "unbound.conf"],
            cwd=directory,
            env=EMPTY_OPENSSL_CONF,
            stderr=output,
        )
    try:
        while "start of service" not in log.read_text():
            assert process.poll() is None, log.read_text()
            time.sleep(0.01)
        ports = {"udp": plain, "tcp": plain, "dot": dot, "doh": doh}
        yield Unbound(process.pid, ports, certificate)
    finally:
        process.kill()
        process.wait()


def reply_to(wire):
    return dns.message.make_response(dns.message.from_wire(wire)).to_wire()


def framed(message):
    return len(message).to_bytes(2, "big") + message


def read_queries(stream):
    while len(prefix := stream.read(2)) == 2:
        yield stream.read(int.from_bytes(prefix, "big"))


class _StreamServer(socketserver.ThreadingTCPServer):
    request_queue_size = 1024


@contextlib.contextmanager
def _serving(server):
    with server:
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()
            thread.join()


def udp_mock(answer):
    """Gives a port on which `answer(query)` yields the datagrams to send back."""

    def handle(request, client, _server):
        wire, server_socket = request
        for message in answer(wire):
            server_socket.sendto(message, client)

    server = socketserver.UDPServer(("127.0.0.1", 0), handle)
    server.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 22)
    return _serving(server)


def tcp_mock(converse):
    """Gives a port on which `converse(socket, reader)` handles each connection."""

    def handle(connection, _client, _server):
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with contextlib.suppress(OSError), connection.makefile("rb") as reader:
            converse(connection, reader)

    return _serving(_StreamServer(("127.0.0.1", 0), handle))
