"""A layer-4 proxy that sends a PROXYv2 header first, so that real clients can be behind one."""

import contextlib
import select
import socket
import socketserver
import threading

from harness.clients import connect, proxy_header

CLIENT = "192.0.2.9"
BEHIND_PROXY = (
    "proxy-protocol-port: {port}",
    "proxy-protocol-port: {tls_port}",
    "proxy-protocol-port: {https_port}",
    f"access-control: {CLIENT} allow",
)


class _Forwarder(socketserver.BaseRequestHandler):
    def handle(self):
        with connect(self.server.target) as inner, contextlib.suppress(ConnectionError):
            self.request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            inner.sendall(proxy_header(CLIENT))
            other = {inner: self.request, self.request: inner}
            while True:
                source = select.select(list(other), [], [])[0][0]
                if not (data := source.recv(65536)):
                    return
                other[source].sendall(data)


class Proxy:
    """Has the three ports of a resolver, and so stands in for it with any client."""

    def __init__(self, resolver):
        self.servers = []
        self.port, self.tls_port, self.https_port = map(
            self.forward, (resolver.port, resolver.tls_port, resolver.https_port)
        )

    def forward(self, target):
        server = socketserver.ThreadingTCPServer(("127.0.0.1", 0), _Forwarder)
        server.target, server.daemon_threads = target, True
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        self.servers.append(server)
        return server.server_address[1]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for server in self.servers:
            server.shutdown()
            server.server_close()
