"""Makes a lab zone's server slow: passes UDP queries on at once, and holds each reply back.

Run as `python -m adtls_bench.relay ADDRESS PORT SERVER_ADDRESS DELAY_SECONDS`.
"""

import contextlib
import select
import socket
import sys
import time
from collections import deque

_IDS = 1 << 16
_BUFFER_BYTES = 4 << 20


def serve(front: socket.socket, back: socket.socket, delay: float) -> None:
    """Queries get IDs of the relay's own, since all reach the server from one port."""
    askers: dict[bytes, tuple[bytes, tuple[str, int]]] = {}
    held: deque[tuple[float, bytes, tuple[str, int]]] = deque()
    relayed = 0
    while True:
        wait = max(held[0][0] - time.monotonic(), 0.001) if held else None
        ready, _, _ = select.select([front, back], [], [], wait)
        # The server may not be listening yet.
        with contextlib.suppress(ConnectionRefusedError):
            if front in ready:
                query, asker = front.recvfrom(65535)
                relayed += 1
                own_id = (relayed % _IDS).to_bytes(2, "big")
                askers[own_id] = (query[:2], asker)
                back.send(own_id + query[2:])
            if back in ready:
                reply = back.recv(65535)
                if asked := askers.pop(reply[:2], None):
                    held.append((time.monotonic() + delay, asked[0] + reply[2:], asked[1]))
        while held and held[0][0] <= time.monotonic():
            front.sendto(*held.popleft()[1:])


def main() -> None:
    address, port, server, delay = sys.argv[1:]
    with (
        socket.socket(type=socket.SOCK_DGRAM) as front,
        socket.socket(type=socket.SOCK_DGRAM) as back,
    ):
        for end in (front, back):
            end.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _BUFFER_BYTES)
        front.bind((address, int(port)))
        back.connect((server, int(port)))
        serve(front, back, float(delay))


if __name__ == "__main__":
    main()
