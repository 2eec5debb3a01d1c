import contextlib
import select
import socket
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

from harness.clients import PATIENCE, connect, s_client


class Relayed(contextlib.ExitStack):
    """`openssl s_client` behind a relay, so that a test decides when each flight arrives."""

    def __init__(self, resolver, *flags, source="127.0.0.1"):
        super().__init__()
        pool = self.enter_context(ThreadPoolExecutor(1))
        with socket.create_server(("127.0.0.1", 0)) as listener:
            listener.settimeout(PATIENCE)
            near = SimpleNamespace(tls_port=listener.getsockname()[1])
            self.handshake = pool.submit(s_client, near, *flags)
            self.client = self.enter_context(listener.accept()[0])
        self.server = self.enter_context(connect(resolver.tls_port, source))

    def finish(self):
        """Passes on all the rest, and returns what the client saw."""
        other = {self.client: self.server, self.server: self.client}
        while ready := select.select(list(other), [], [], PATIENCE)[0]:
            if not (data := ready[0].recv(65536)):
                break
            other[ready[0]].sendall(data)
        self.client.close()
        return self.handshake.result()
