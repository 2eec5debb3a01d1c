"""The process that delays a link, inside the lab's network namespace.

Packets for FAR are routed to a TUN device. This holds each for half a round trip and sends it
back with its addresses swapped, which leaves every checksum right. The server then sees a client
at FAR. Unlike a proxy's, this delay also applies to TCP's own handshake, and so to Fast Open.

Run as `python -m adtls_bench.link_relay ONE_WAY_SECONDS IP_PROGRAM`.
"""

import fcntl
import os
import select
import struct
import subprocess
import sys
import time
from collections import deque
from contextlib import suppress
from pathlib import Path

FAR = "127.54.0.1"
_DEVICE = "delayed"
TUN = "/dev/net/tun"
_TUNSETIFF, _IFF_TUN, _IFF_NO_PI = 0x400454CA, 0x0001, 0x1000
_FAST_OPEN_BOTH_WAYS = "3"
READY = "ready"


def _open_device(ip: str) -> int:
    """The device and its route go when this process ends."""
    if _has_other_links(ip):
        sys.exit("this is not the lab's namespace, so its routes are not ours to change")
    device = os.open(TUN, os.O_RDWR)
    fcntl.ioctl(device, _TUNSETIFF, struct.pack("16sH22x", _DEVICE.encode(), _IFF_TUN | _IFF_NO_PI))
    settings = Path("/proc/sys/net/ipv4")  # each namespace has its own
    (settings / f"conf/{_DEVICE}/route_localnet").write_text("1")
    with suppress(OSError):  # the result counts the connections that did open fast
        (settings / "tcp_fastopen").write_text(_FAST_OPEN_BOTH_WAYS)
    subprocess.run([ip, "link", "set", _DEVICE, "txqueuelen", "10000", "up"], check=True)
    route = [f"{FAR}/32", "dev", _DEVICE, "table", "local", "src", "127.0.0.1"]
    subprocess.run([ip, "route", "add", *route], check=True)
    return device


def _has_other_links(ip: str) -> bool:
    """Besides loopback and the lab's IPsec tunnel."""
    links = subprocess.run([ip, "-oneline", "link", "show", "up"], capture_output=True, check=True)
    return sum(b": ipsec" not in line for line in links.stdout.splitlines()) > 1


def _relay(device: int, delay: float) -> None:
    held: deque[tuple[float, bytes]] = deque()
    while True:
        wait = max(held[0][0] - time.monotonic(), 0) if held else None
        if select.select([device], [], [], wait)[0]:
            packet = os.read(device, 65535)
            if packet[0] >> 4 == 4:
                swapped = packet[:12] + packet[16:20] + packet[12:16] + packet[20:]
                held.append((time.monotonic() + delay, swapped))
        while held and held[0][0] <= time.monotonic():
            os.write(device, held.popleft()[1])


def main() -> None:
    delay, ip = sys.argv[1:]
    device = _open_device(ip)
    print(READY, flush=True)
    _relay(device, float(delay))


if __name__ == "__main__":
    main()
