import contextlib
import http.client
import socket
import struct
import threading

import dns.message
import dns.name
import dns.rcode
import dns.rrset

from harness.resolver import run
from harness.services import unpacked
from harness.upstream import Upstream

AWKWARD_ZONE = dns.name.Name([b'a"b\nc\x1b[31m\\', b"example", b""])
AWKWARD_ZONE_TEXT = r"a\034b\010c\027\09131m\092.example."
FLOOD_OPTIONS = ("adtls-topdomains-rate: 20", "qname-minimisation: no")


def checksum(data):
    total = 0xCBF29CE484222325
    for byte in data:
        total = ((total ^ byte) * 0x100000001B3) % 2**64
    return total


class Forgery:
    """Writes changed copies of a real daemon's file, with a checksum that fits."""

    def __init__(self, original, layout, file):
        self.original, self.layout, self.file = original, layout, file

    def write(self, changes=None, tail=b""):
        data = bytearray(self.original + tail)
        for field, value in {"size": len(data), **(changes or {})}.items():
            if not isinstance(value, bytes):
                value = struct.pack("d" if isinstance(value, float) else "Q", value)
            data[self.layout[field] : self.layout[field] + len(value)] = value
        struct.pack_into("Q", data, self.layout["checksum"], checksum(data[self.layout["pid"] :]))
        self.file.write_bytes(data)
        return self.file


class DenyingUpstream(Upstream):
    """No name exists under AWKWARD_ZONE."""

    def answer(self, query, client):
        if not query.question[0].name.is_subdomain(AWKWARD_ZONE):
            super().answer(query, client)
            return
        response = dns.message.make_response(query, recursion_available=True)
        response.set_rcode(dns.rcode.NXDOMAIN)
        response.authority.append(
            dns.rrset.from_text(AWKWARD_ZONE, 60, "IN", "SOA", ". . 1 1 1 1 60")
        )
        self.socket.sendto(response.to_wire(), client)


@contextlib.contextmanager
def flooding(resolver):
    """Up to 200 new names a second under AWKWARD_ZONE, for two minutes at most."""
    done = threading.Event()

    def flood():
        with socket.socket(type=socket.SOCK_DGRAM) as client:
            for number in range(24000):
                query = dns.message.make_query(dns.name.from_text(f"n{number}", AWKWARD_ZONE), "A")
                client.sendto(query.to_wire(), ("127.0.0.1", resolver.port))
                if done.wait(0.005):
                    return

    thread = threading.Thread(target=flood)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def get(port, path, method="GET", **settings):
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=30)) as client:
        client.request(method, path, **settings)
        response = client.getresponse()
        return response.status, response.read().decode()


def samples(metrics):
    pairs = (line.rsplit(" ", 1) for line in metrics.splitlines() if not line.startswith("#"))
    return {series: float(value) for series, value in pairs}


def promtool(*words, **settings):
    program, environment = unpacked("prometheus", "promtool")
    done = run(program, *words, environment=environment, **settings)
    assert done.returncode == 0, done.stdout
    return done.stdout
