"""Figures from the control sockets of Unbound and NSD, which speak nearly the same protocol."""

import contextlib
import math
import socket
import time
from pathlib import Path

UNBOUND, NSD = "UBCT1", "NSDCT1"


def stats(path: Path, protocol: str, timeout: float) -> dict[str, float]:
    """Empty if the server does not finish in time, as one that is overloaded may not."""
    deadline = time.monotonic() + timeout
    reply = b""
    try:
        with socket.socket(socket.AF_UNIX) as client:
            client.settimeout(timeout)
            client.connect(str(path))
            client.sendall(f"{protocol} stats_noreset\n".encode())
            while chunk := client.recv(65536):
                reply += chunk
                client.settimeout(max(deadline - time.monotonic(), 0.001))
    except OSError:
        return {}
    values = {}
    for line in reply.decode(errors="replace").splitlines():
        key, _, text = line.partition("=")
        with contextlib.suppress(ValueError):
            if math.isfinite(float(text)):
                values[key] = float(text)
    return values
