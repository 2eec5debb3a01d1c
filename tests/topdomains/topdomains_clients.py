"""A flood, single queries, and the daemon's list of zones."""

import random
import select
import socket
import string
import struct
import threading
import time
from collections import Counter

import dns.edns
import dns.flags
import dns.message
import dns.name
import dns.query
import dns.rcode

from harness.clients import proxy_header
from harness.resolver import wait_for

NOERROR, SERVFAIL, NXDOMAIN = dns.rcode.NOERROR, dns.rcode.SERVFAIL, dns.rcode.NXDOMAIN
# A tenth of the default threshold, and a flood that a busy machine can keep up with.
THRESHOLD, RATE = 100, 600
_LONGEST_FLOOD_SECONDS = 60


def random_label():
    return "".join(random.choices(string.ascii_lowercase, k=12))


def datagram_header(client):
    """PROXYv2 for UDP."""
    header = bytearray(proxy_header(client))
    header[13] += 1
    return bytes(header)


class Flood:
    """Sends names under the zones in turn, over UDP, until it is stopped. It sends each name
    `repeats` times, and `proxied` returns the client to name in a PROXYv2 header."""

    def __init__(self, resolver, *zones, rate=RATE, depth=1, rdtype=1, **how):
        self.repeats, self.proxied = how.pop("repeats", 1), how.pop("proxied", None)
        self.rdclass = how.pop("rdclass", 1)
        assert not how, how
        self.suffixes = [dns.name.from_text(f"{zone}.").to_wire() for zone in zones]
        self.rate, self.depth, self.rdtype = rate, depth, rdtype
        self.sockets = [socket.socket(type=socket.SOCK_DGRAM) for _ in range(16)]
        for client in self.sockets:
            client.connect(("127.0.0.1", resolver.port))
        self.rcodes = []  # by query; None until its reply comes
        self.sending, self.listening = True, True
        self.thread = threading.Thread(target=self._run)
        self.thread.start()

    def stop(self):
        self.sending = False

    def close(self):
        self.listening = False
        self.thread.join()
        for client in self.sockets:
            client.close()

    def next_replies(self, count):
        """The rcodes of the next queries to be sent. Each must get a reply."""
        first = len(self.rcodes)

        def replies():
            batch = self.rcodes[first : first + count]
            return len(batch) == count and None not in batch and Counter(batch)

        return wait_for(replies, f"replies to {count} queries")

    def _send(self):
        number = len(self.rcodes)
        self.rcodes.append(None)
        if number % self.repeats == 0:
            self.labels = b"".join(b"\x0c" + random_label().encode() for _ in range(self.depth))
        name = self.labels + self.suffixes[number % len(self.suffixes)]
        query = datagram_header(self.proxied()) if self.proxied else b""
        query += struct.pack("!6H", number, 0x100, 1, 0, 0, 0) + name
        random.choice(self.sockets).send(query + struct.pack("!2H", self.rdtype, self.rdclass))

    def _run(self):
        due = started = time.monotonic()
        while self.listening:
            now = time.monotonic()
            due = max(due, now - 0.05)  # a stall is not made up for with a burst
            if now - started > _LONGEST_FLOOD_SECONDS or len(self.rcodes) > 65000:
                self.sending = False
            try:
                while self.sending and due <= now:
                    self._send()
                    due += 1 / self.rate
                for client in select.select(self.sockets, [], [], 0.005)[0]:
                    reply = client.recv(4096)
                    self.rcodes[int.from_bytes(reply[:2], "big")] = reply[3] & 15
            except ConnectionRefusedError:
                continue  # the resolver is reloading


def ask(resolver, name, rdtype="A", flags=0, source=None, **settings):
    query = dns.message.make_query(name, rdtype, **{"want_dnssec": True, **settings})
    query.flags |= flags
    return dns.query.udp(query, "127.0.0.1", timeout=20, port=resolver.port, source=source)


def is_authenticated(reply):
    return bool(reply.flags & dns.flags.AD)


def is_refusal(reply):
    texts = [option.text for option in reply.options if isinstance(option, dns.edns.EDEOption)]
    return reply.rcode() == SERVFAIL and texts == ["zone is under a random-subdomain flood"]


def essence(reply):
    """All of a reply but its ID and TTLs."""
    sections = [
        [(rrset.name, rrset.rdtype, set(rrset)) for rrset in section]
        for section in (reply.answer, reply.authority, reply.additional)
    ]
    return reply.flags, reply.edns, reply.ednsflags, reply.payload, reply.options, sections


def zones(resolver):
    rows = (line.split() for line in resolver.command("adtls_zones").splitlines())
    return {
        row[0].removesuffix("."): dict(field.split("=") for field in row[1:])
        for row in rows
        if row[0].endswith(".")
    }


def wait_for_zone(resolver, zone, **fields):
    def listed():
        row = zones(resolver).get(zone)
        return row if row and fields.items() <= row.items() else None

    return wait_for(listed, f"{zone} to be listed with {fields}")


def wait_until_heavy(resolver, zone):
    """For a zone that must not be declared attacked although it has the rate."""
    wait_for(lambda: int(zones(resolver).get(zone, {}).get("rate", 0)) > 2 * THRESHOLD, "the rate")
    return zones(resolver)[zone]


def wait_for_peace(resolver):
    wait_for(lambda: resolver.count("zones.attacked") == 0, "the attack to end")


def throttle(resolver, flood, zone, **settings):
    attack = flood(resolver, zone, **settings)
    wait_for_zone(resolver, zone, action="throttle")
    resolver.wait_for_count("zones.refused", 100)
    return attack


def shield(resolver, flood, zone="nsec.test"):
    attack = flood(resolver, zone)
    wait_for_zone(resolver, zone, action="synthesize")
    resolver.wait_for_count("zones.synthesized", 100)
    return attack
