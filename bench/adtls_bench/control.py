"""Figures from the control sockets of Unbound and NSD, which speak nearly the same protocol."""

import contextlib
import math
import re
import socket
import time
from pathlib import Path

UNBOUND, NSD = "UBCT1", "NSDCT1"


def _ask(path: Path, protocol: str, command: str, timeout: float) -> str:
    """Empty if the server does not finish in time, as one that is overloaded may not."""
    deadline = time.monotonic() + timeout
    reply = b""
    try:
        with socket.socket(socket.AF_UNIX) as client:
            client.settimeout(timeout)
            client.connect(str(path))
            client.sendall(f"{protocol} {command}\n".encode())
            while chunk := client.recv(65536):
                reply += chunk
                client.settimeout(max(deadline - time.monotonic(), 0.001))
    except OSError:
        return ""
    return reply.decode(errors="replace")


def suite_costs(path: Path, timeout: float) -> dict[str, int]:
    """Nanoseconds to seal 532 bytes, as the patched daemon timed each suite when it started."""
    status = _ask(path, UNBOUND, "adtls_status", timeout)
    found = re.findall(r"(?m)^(TLS_\w+): .*cost (\d+) ns per 532 bytes", status)
    return {suite: int(cost) for suite, cost in found}


def stats(path: Path, protocol: str, timeout: float) -> dict[str, float]:
    values = {}
    for line in _ask(path, protocol, "stats_noreset", timeout).splitlines():
        key, _, text = line.partition("=")
        with contextlib.suppress(ValueError):
            if math.isfinite(float(text)):
                values[key] = float(text)
    return values
