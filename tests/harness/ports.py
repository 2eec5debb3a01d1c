"""Ports that no other test process takes, be it of this run or of another checkout."""

import collections
import errno
import itertools
import os
import socket

# Below the bench's ports and the ephemeral range, so that nobody takes one between check and bind.
FIRST_PORT, LAST_PORT = 10000, 19999
_BLOCK_SIZE = 50
_BLOCKS = range(FIRST_PORT, LAST_PORT + 1, _BLOCK_SIZE)
# A port stays reserved for the length of a test, also while its server is down.
_BLOCKS_KEPT = 4


def _reserve(block):
    """An abstract socket's name has one owner in a network namespace, and ends with its process."""
    reservation = socket.socket(socket.AF_UNIX)
    try:
        reservation.bind(f"\0adtls-test-ports-{block}")
    except OSError as error:
        reservation.close()
        if error.errno != errno.EADDRINUSE:
            raise
        return None
    return reservation


def _reserved_ports():
    kept = collections.deque()
    for block in itertools.islice(itertools.cycle(_BLOCKS), os.getpid() * 37 % len(_BLOCKS), None):
        if reservation := _reserve(block):
            kept.append(reservation)
            if len(kept) > _BLOCKS_KEPT:
                kept.popleft().close()
            yield from range(block, block + _BLOCK_SIZE)


def _is_free(port):
    try:
        for kind in (socket.SOCK_STREAM, socket.SOCK_DGRAM):
            with socket.socket(socket.AF_INET, kind) as probe:
                probe.bind(("127.0.0.1", port))
    except OSError:
        return False
    return True


_free_ports = filter(_is_free, _reserved_ports())


def free_ports(count=1):
    """Ports that are free for TCP and UDP."""
    return list(itertools.islice(_free_ports, count))
