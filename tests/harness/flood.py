"""One zone under attack, so that the figures about zones show."""

import contextlib
import socket
import threading

import dns.message
import dns.name
import dns.rcode
import dns.rrset

from harness.upstream import Upstream

AWKWARD_ZONE = dns.name.Name([b'a"b\nc\x1b[31m\\', b"example", b""])
AWKWARD_ZONE_TEXT = r"a\034b\010c\027\09131m\092.example."
FLOOD_OPTIONS = ("adtls-topdomains-rate: 20", "qname-minimisation: no")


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
