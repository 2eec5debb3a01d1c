import contextlib

import pytest

from harness.clients import Stream


@pytest.fixture
def keep():
    with contextlib.ExitStack() as stack:
        yield stack.enter_context


@pytest.fixture
def greet(keep):
    """Connects and sends a hello, without waiting for the reply."""

    def send(resolver, source, **settings):
        client = keep(Stream(resolver, wait=False, source=source, **settings))
        client.socket.sendall(client.hello())
        return client

    return send
