"""Clients: the real openssl, kdig and curl, and raw streams for what those cannot do."""

import contextlib
import re
import select
import socket
import ssl
import struct
import subprocess
from dataclasses import dataclass

import dns.message
import h2.connection
import h2.events
import pytest

from harness.resolver import ENVIRONMENT, LOCAL_ADDRESS, LOCAL_NAME, run

AES256 = "TLS_AES_256_GCM_SHA384"
CHACHA20 = "TLS_CHACHA20_POLY1305_SHA256"
AES128 = "TLS_AES_128_GCM_SHA256"
SUITE_AT = {"strong": AES256, "balanced": CHACHA20, "fast": AES128}
PATIENCE = 30


def query(name=LOCAL_NAME, number=1, rdtype="A", **settings):
    return dns.message.make_query(name, rdtype, id=number, **settings).to_wire()


def frame(message):
    return struct.pack("!H", len(message)) + message


def proxy_header(client, extensions=b""):
    ipv6 = ":" in client
    address = socket.inet_pton(socket.AF_INET6 if ipv6 else socket.AF_INET, client)
    body = address + bytes(len(address)) + struct.pack("!HH", 4000, 853) + extensions
    return b"\r\n\r\n\0\r\nQUIT\n\x21" + (b"\x21" if ipv6 else b"\x11") + frame(body)


@dataclass
class Handshake:
    """What `openssl s_client` saw."""

    output: str

    def find(self, pattern):
        match = re.search(pattern, self.output)
        return match and match[1]

    @property
    def answered(self):
        return "\xc0\x00\x02\x01" in self.output

    @property
    def suite(self):
        return self.find(r"Cipher is (\w[\w-]+)")

    @property
    def resumed(self):
        return "\nReused, " in self.output

    @property
    def group(self):
        group = self.find(r"(?:Temp Key: (?:ECDH, )?|Negotiated TLS1.3 group: )(\w+)")
        return {"prime256v1": "P-256", "secp384r1": "P-384"}.get(group, group)

    @property
    def signature(self):
        return self.find(r"Peer signature type: ([A-Za-z]+)").upper()

    @property
    def hellos(self):
        return self.output.count("], ClientHello")

    @property
    def tickets(self):
        return self.output.count("], NewSessionTicket")


def s_client(resolver, *flags, openssl="openssl"):
    """Asks one query over DoT. A length of zero follows it, so that the server closes."""
    done = subprocess.run(
        [openssl, "s_client", "-connect", f"127.0.0.1:{resolver.tls_port}", "-ign_eof", "-msg"]
        + [str(flag) for flag in flags],
        input=frame(query()) + b"\0\0",
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        env=ENVIRONMENT,
        timeout=PATIENCE,
    )
    return Handshake(done.stdout.decode("latin-1"))


def kdig(resolver, *flags):
    port = resolver.https_port if "+https" in flags else resolver.tls_port
    output = run("kdig", "@127.0.0.1", "-p", port, "+tls", "+timeout=20", *flags, LOCAL_NAME).stdout
    assert LOCAL_ADDRESS in output, output
    return output


def system_policy(directory, line):
    """The environment of a daemon on a machine whose OpenSSL configuration has this line."""
    file = directory / "openssl.cnf"
    file.write_text(f"openssl_conf = a\n[a]\nssl_conf = b\n[b]\nsystem_default = c\n[c]\n{line}\n")
    return {"OPENSSL_CONF": str(file)}


def client_context(protocol=None, curve="prime256v1"):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    context.verify_mode = ssl.CERT_NONE
    if curve:
        context.set_ecdh_curve(curve)
    if protocol:
        context.set_alpn_protocols([protocol])
    return context


DOT, DOH = client_context(), client_context("h2")


def connect(port, source="127.0.0.1", receive_buffer=None):
    connection = socket.socket()
    connection.settimeout(PATIENCE)
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    if receive_buffer:
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, receive_buffer)
    connection.bind((source, 0))
    connection.connect(("127.0.0.1", port))
    return connection


def was_closed(connection, seconds=0):
    """Whether the server has closed, without reading."""
    poll = select.poll()
    poll.register(connection, select.POLLRDHUP)
    return bool(poll.poll(seconds * 1000))


class Stream:
    """A TCP, DoT or DoH connection. TLS runs in memory, so a test decides how bytes are cut."""

    def __init__(self, resolver, transport="dot", *, before=b"", session=None, wait=True, **how):
        port = {"tcp": resolver.port, "dot": resolver.tls_port, "doh": resolver.https_port}
        context = how.pop("context", DOH if transport == "doh" else DOT)
        self.socket = connect(port[transport], **how)
        self.socket.sendall(before)
        self.received = bytearray()
        self.tls = None
        if transport != "tcp":
            self.incoming, self.outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
            self.tls = context.wrap_bio(self.incoming, self.outgoing, session=session)
            if wait:
                self.shake_hands()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.socket.close()

    def hello(self):
        with contextlib.suppress(ssl.SSLWantReadError):
            self.tls.do_handshake()
        return self.outgoing.read()

    def shake_hands(self):
        while True:
            try:
                self.tls.do_handshake()
                self.socket.sendall(self.outgoing.read())
                return
            except ssl.SSLWantReadError:
                self.socket.sendall(self.outgoing.read())
                self.incoming.write(self.receive_raw())

    def receive_raw(self):
        data = self.socket.recv(65536)
        if not data:
            raise ConnectionResetError("the server closed")
        return data

    def seal(self, data):
        if not self.tls:
            return data
        self.tls.write(data)
        return self.outgoing.read()

    def send(self, data):
        self.socket.sendall(self.seal(data))

    def receive(self):
        if not self.tls:
            return self.receive_raw()
        while True:
            try:
                if data := self.tls.read(65536):
                    return data
                raise ConnectionResetError("the server closed")
            except ssl.SSLWantReadError:
                self.incoming.write(self.receive_raw())

    def read(self, size):
        while len(self.received) < size:
            self.received += self.receive()
        data = bytes(self.received[:size])
        del self.received[:size]
        return data

    def encode(self, *queries):
        return b"".join(map(frame, queries))

    def submit(self, *queries):
        self.send(self.encode(*queries))

    def answer_bytes(self):
        return self.read(int.from_bytes(self.read(2), "big"))

    def answer(self):
        return dns.message.from_wire(self.answer_bytes())

    def ask(self, name=LOCAL_NAME, **settings):
        self.submit(query(name, **settings))
        return self.answer()

    def works(self):
        return self.ask().answer[0][0].address == LOCAL_ADDRESS

    def answers_until_closed(self):
        answers = []
        with contextlib.suppress(ConnectionError):
            while True:
                answers.append(self.answer())
        return answers

    def reset(self):
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.socket.close()


class HttpStream(Stream):
    def __init__(self, resolver, **settings):
        super().__init__(resolver, "doh", **settings)
        self.http = h2.connection.H2Connection()
        self.http.initiate_connection()
        self.bodies, self.finished = {}, []

    def encode(self, *queries):
        for message in queries:
            number = self.http.get_next_available_stream_id()
            headers = {":method": "POST", ":scheme": "https", ":authority": "dns.test"}
            headers |= {":path": "/dns-query", "content-length": str(len(message))}
            self.http.send_headers(number, headers.items())
            self.http.send_data(number, message, end_stream=True)
        return self.http.data_to_send()

    def answer_bytes(self):
        while not self.finished:
            for event in self.http.receive_data(self.receive()):
                assert not isinstance(event, h2.events.StreamReset), event
                if isinstance(event, h2.events.DataReceived):
                    number = event.stream_id
                    self.bodies[number] = self.bodies.get(number, b"") + event.data
                    self.http.acknowledge_received_data(event.flow_controlled_length, number)
                elif isinstance(event, h2.events.StreamEnded):
                    self.finished.append(self.bodies.pop(event.stream_id))
            if reply := self.http.data_to_send():
                self.send(reply)
        return self.finished.pop(0)


every_transport = pytest.mark.parametrize("transport", ["tcp", "dot", "doh"])


def open_stream(resolver, transport, **settings):
    if transport == "doh":
        return HttpStream(resolver, **settings)
    return Stream(resolver, transport, **settings)
