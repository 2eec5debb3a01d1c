import contextlib
import os

from harness.clients import s_client

FAST_RELOADS = ["fast_reload", "fast_reload +p"]
RELOADS = ["reload", *FAST_RELOADS]
TICKET_FILE = 'tls-session-ticket-keys: "{directory}/tickets"'


def subject(resolver, *flags):
    """The common name of the certificate that a new client gets."""
    handshake = s_client(resolver, *flags)
    assert handshake.answered, handshake.output
    return handshake.find(r"subject=CN ?= ?(\S+)")


@contextlib.contextmanager
def held_in_its_reading(resolver, pool, *options):
    """Gives the future reply of a fast_reload that has loaded the keys and waits for root hints."""
    pipe = resolver.directory / "hints"
    os.mkfifo(pipe)
    resolver.configure(*options, f'root-hints: "{pipe}"')
    reply = pool.submit(resolver.command, "fast_reload")
    with pipe.open("w") as hints:
        resolver.configure(*options)
        hints.write(". NS root.test.\nroot.test. A 127.0.0.1\n")
        yield reply
