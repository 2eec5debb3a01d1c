import contextlib
import socket

import pytest

from harness.certificates import SECOND
from harness.clients import Stream
from harness.newcomers import SO_TIMESTAMPNS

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


@pytest.fixture
def traced(start, tmp_path):
    """Starts a resolver under strace, and gives it with the trace's path."""

    def make(expressions, *options):
        trace = tmp_path / f"trace-{len(list(tmp_path.iterdir()))}"
        strace = ["strace", "-D", "-o", trace, *(f"-e{text}" for text in expressions)]
        # Unbound shuffles its ports with a system call each, which takes seconds under a tracer.
        options = (*options, "outgoing-port-avoid: 1024-64000")
        # The search for leaks cannot run under a tracer.
        return start(*options, prefix=strace, environment={"ASAN_OPTIONS": "detect_leaks=0"}), trace

    return make
