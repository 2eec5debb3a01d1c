"""DoQ clients that are not ours: aioquic, driven by hand, and a program on quic-go."""

import contextlib
import json
import select
import socket
import ssl
import time

import dns.message
import pytest
from aioquic.quic import events
from aioquic.quic.configuration import QuicConfiguration
from aioquic.quic.connection import QuicConnection

from harness.certificates import NAME
from harness.clients import PATIENCE, frame, query
from harness.resolver import DOQ_FLAVOUR, LOCAL_ADDRESS, LOCAL_NAME, ROOT, run

QUIC_GO = ROOT / "build/quic-go/client"
needs_doq = pytest.mark.skipif(
    not (ROOT / "build" / DOQ_FLAVOUR / "sbin/unbound").exists(), reason="needs `make aws-lc`"
)


class QuicClient:
    """One connection, which only moves while a test waits on it. It uses the ticket and token of
    the earlier client `after`. `loses` is asked about each datagram, in either direction. Other
    settings go to aioquic's QuicConfiguration."""

    def __init__(self, resolver, *, source="127.0.0.1", after=None, loses=None, wait=True, **how):
        if after:
            how = {"session_ticket": after.ticket, "token": after.token or b"", **how}
        how = {"alpn_protocols": ["doq"], "server_name": NAME, "verify_mode": ssl.CERT_NONE, **how}
        self.server = ("::1" if ":" in source else "127.0.0.1", resolver.quic_port)
        self.loses = loses or (lambda _: False)
        self.socket = socket.socket(
            socket.AF_INET6 if ":" in source else socket.AF_INET, socket.SOCK_DGRAM
        )
        self.socket.bind((source, 0))
        self.socket.connect(self.server)
        self.ticket = self.token = self.handshake = self.ending = None
        self.bytes_sent = self.bytes_received = 0
        self.partial, self.finished = {}, []
        self.quic = QuicConnection(
            configuration=QuicConfiguration(**how),
            session_ticket_handler=lambda ticket: setattr(self, "ticket", ticket),
            token_handler=lambda token: setattr(self, "token", token),
        )
        self.quic.connect(self.server, time.monotonic())
        if wait:
            self.shake_hands()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.quic.close()
        with contextlib.suppress(ConnectionRefusedError):
            self.flush()
        self.socket.close()

    def due_datagrams(self):
        return [datagram for datagram, _ in self.quic.datagrams_to_send(time.monotonic())]

    def flush(self):
        for datagram in self.due_datagrams():
            if not self.loses(datagram):
                self.bytes_sent += self.socket.send(datagram)

    def step(self, seconds=0.05):
        """Sends what is due, and takes one datagram or one timeout."""
        self.flush()
        timer = self.quic.get_timer()
        if timer is not None:
            seconds = max(0, min(seconds, timer - time.monotonic()))
        if select.select([self.socket], [], [], seconds)[0]:
            datagram = self.socket.recv(65536)
            self.bytes_received += len(datagram)
            if not self.loses(datagram):
                self.quic.receive_datagram(datagram, self.server, time.monotonic())
        timer = self.quic.get_timer()
        if timer is not None and timer <= time.monotonic():
            self.quic.handle_timer(time.monotonic())
        while event := self.quic.next_event():
            self.take(event)

    def take(self, event):
        if isinstance(event, events.HandshakeCompleted):
            self.handshake = event
        elif isinstance(event, events.ConnectionTerminated):
            self.ending = event
        elif isinstance(event, events.StreamReset):
            self.finished.append(event)
        elif isinstance(event, events.StreamDataReceived):
            self.partial[event.stream_id] = self.partial.get(event.stream_id, b"") + event.data
            if event.end_stream:
                self.finished.append(self.partial.pop(event.stream_id))

    def wait_for(self, condition, what):
        deadline = time.monotonic() + PATIENCE
        while not condition():
            if self.ending:
                raise ConnectionResetError(f"the connection ended: {self.ending}")
            assert time.monotonic() < deadline, f"waited {PATIENCE} s in vain for {what}"
            self.step()
        self.flush()

    def shake_hands(self):
        self.wait_for(lambda: self.handshake, "the handshake")

    def wait_for_ticket(self):
        self.wait_for(lambda: self.ticket and self.token, "a ticket and a token")

    @property
    def resumed(self):
        return self.handshake.session_resumed

    @property
    def retried(self):
        return self.quic._retry_count > 0

    @property
    def suite(self):
        return f"TLS_{self.quic.tls.key_schedule.cipher_suite.name}"

    def submit(self, *queries):
        for message in queries:
            self.quic.send_stream_data(
                self.quic.get_next_available_stream_id(), frame(message), end_stream=True
            )
        self.flush()

    def answer(self):
        self.wait_for(lambda: self.finished, "an answer")
        stream = self.finished.pop(0)
        assert isinstance(stream, bytes), stream
        assert frame(stream[2:]) == stream
        return dns.message.from_wire(stream[2:])

    def ask(self, name=LOCAL_NAME, **settings):
        self.submit(query(name, 0, **settings))
        return self.answer()

    def works(self):
        return self.ask().answer[0][0].address == LOCAL_ADDRESS


def quic_go(resolver, *flags, name=LOCAL_NAME):
    """What each connection saw. tests/quic-go/main.go has the flags and the fields."""
    if not QUIC_GO.exists():
        pytest.skip("needs Go 1.21 or later: see `make quic-go`")
    done = run(QUIC_GO, "-port", resolver.quic_port, "-query", query(name, 0).hex(), *flags)
    assert done.returncode == 0, done.stdout
    # quic-go may warn of the socket's buffer.
    reports = [json.loads(line) for line in done.stdout.splitlines() if line.startswith("{")]
    for report in reports:
        answers = filter(None, report["answers"] or [])
        report["answers"] = [dns.message.from_wire(bytes.fromhex(text)) for text in answers]
    return reports
