import contextlib
import socket

import pytest

from harness.certificates import SECOND
from harness.clients import Stream

SO_TIMESTAMPNS = 35
# Cached answers must not differ by the second in which they were fetched.
TIMELESS = ("serve-original-ttl: yes", "rrset-roundrobin: no")


@pytest.fixture
def both(start):
    return lambda *options, **settings: [
        start(*options, *TIMELESS, **settings),
        start(*options, *TIMELESS, **settings, flavour="stock"),
    ]


@pytest.fixture
def keep():
    with contextlib.ExitStack() as stack:
        yield stack.enter_context


@pytest.fixture
def greet(keep):
    """Connects and sends a hello, without waiting for the reply, whose arrival is timed."""

    def send(resolver, source, **settings):
        client = keep(Stream(resolver, wait=False, source=source, **settings))
        client.socket.setsockopt(socket.SOL_SOCKET, SO_TIMESTAMPNS, 1)
        client.socket.sendall(client.hello())
        return client

    return send


@pytest.fixture
def with_second(new_resolver, certificates):
    def make(*options, first="rsa2048", second="p256"):
        resolver = new_resolver(*SECOND, *options, key=first)
        resolver.install(certificates.pair(second) if isinstance(second, str) else second, "second")
        return resolver

    return make
