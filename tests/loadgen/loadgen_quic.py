"""A scripted DoQ server on aioquic, and a link that loses datagrams."""

import asyncio
import contextlib
import functools
import select
import socket
import threading

from aioquic.asyncio import QuicConnectionProtocol, serve
from aioquic.quic import events
from aioquic.quic.configuration import QuicConfiguration
from loadgen_servers import make_certificate

from harness.ports import free_ports


class _Protocol(QuicConnectionProtocol):
    def __init__(self, *arguments, answer, heard, **settings):
        super().__init__(*arguments, **settings)
        self.answer, self.heard, self.requests = answer, heard, {}

    def quic_event_received(self, event):
        self.heard.append(event)
        if isinstance(event, events.StreamDataReceived):
            self.requests[event.stream_id] = self.requests.get(event.stream_id, b"") + event.data
            if event.end_stream:
                self.answer(self._quic, event.stream_id, self.requests.pop(event.stream_id))


@contextlib.contextmanager
def doq_mock(directory, answer, **settings):
    """Gives a port, and aioquic's events. `answer(quic, stream, bytes)` gets each request."""
    configuration = QuicConfiguration(is_client=False, **{"alpn_protocols": ["doq"], **settings})
    configuration.load_cert_chain(make_certificate(directory), directory / "key.pem")
    [port], heard, loop = free_ports(), [], asyncio.new_event_loop()
    protocol = functools.partial(_Protocol, answer=answer, heard=heard)
    server = loop.run_until_complete(
        serve("127.0.0.1", port, configuration=configuration, create_protocol=protocol)
    )
    thread = threading.Thread(target=loop.run_forever)
    thread.start()
    try:
        yield port, heard
    finally:
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        server.close()
        loop.run_until_complete(asyncio.sleep(0))
        loop.close()


@contextlib.contextmanager
def lossy_link(server_port, loses):
    """Gives a port for one client. `loses(datagram)` is asked in either direction."""
    done = threading.Event()

    def relay():
        client = None
        while not done.is_set():
            for end in select.select([near, far], [], [], 0.02)[0]:
                datagram, sender = end.recvfrom(65536)
                client = sender if end is near else client
                if not loses(datagram):
                    far.send(datagram) if end is near else near.sendto(datagram, client)

    with (
        socket.socket(type=socket.SOCK_DGRAM) as near,
        socket.socket(type=socket.SOCK_DGRAM) as far,
    ):
        near.bind(("127.0.0.1", 0))
        far.connect(("127.0.0.1", server_port))
        thread = threading.Thread(target=relay)
        thread.start()
        try:
            yield near.getsockname()[1]
        finally:
            done.set()
            thread.join()
