"""One NSD with a signed hierarchy under `test`, and a relay in front of it that a test can slow."""

import contextlib
import os
import re
import select
import socket
import subprocess
import threading
import time
from collections import deque

import dns.name

from adtls_bench import network, packages
from harness.resolver import free_ports, run, wait_for

ADDRESS, IPV6_ADDRESS = "192.0.2.53", "2001:db8::53"
ODD_ZONE = r"a\010b\034c\027.co.test"
HOSTS = [f"{letter}{digit}" for letter in "bdfhkmprtx" for digit in "048"]

_COMMON = [
    *(f"{host} A {ADDRESS}" for host in HOSTS),
    *(f"{host} 1 A {ADDRESS}" for host in ("brief", "short")),
    f"*.wild A {ADDRESS}",
]
_AWKWARD = [
    f"leaf.ent.empty A {ADDRESS}",
    f"below.*.starred A {ADDRESS}",
    "*.aliased CNAME b0",
    "dangling CNAME missing",
    "renamed DNAME wild.nsec.test.",
    "lame NS nowhere",
]
# Each zone's signing and records. A child follows its parent.
_ZONES = {
    "": ("nsec", []),
    "test": ("nsec", []),
    "co.test": ("none", []),
    "victim.co.test": ("none", _COMMON),
    "neighbour.co.test": ("none", _COMMON),
    "plain.test": ("none", [*_COMMON, f"*.dual A {ADDRESS}", f"*.dual AAAA {IPV6_ADDRESS}"]),
    "child.plain.test": ("none", _COMMON),
    "other.test": ("none", [*_COMMON, "into DNAME plain.test."]),
    "nsec3.test": ("nsec3", _COMMON),
    "nsec.test": ("nsec", _COMMON + _AWKWARD),
    "signed.nsec.test": ("nsec", _COMMON),
    "unsigned.nsec.test": ("none", _COMMON),
    "bogus.test": ("nsec", _COMMON),
    "island.test": ("nsec", _COMMON),
    ODD_ZONE: ("none", []),
}
# Served, but denied by the public nsec.test, as a company's internal zone is.
PRIVATE_ZONE = "private.nsec.test"
# In bogus.test, the signatures of these addresses and of the NSEC record after m4 are wrong.
_SPOILED = re.compile(
    r"^((?:[bd]\d\.bogus\.test\.\s.*RRSIG\sA|m4\.bogus\.test\.\s.*RRSIG\sNSEC) .* )(\S{8})", re.M
)
# And this one's names a signer below the zone.
_FORGED_SIGNER = re.compile(r"^(x0\.bogus\.test\.\s.*RRSIG\sA .* )bogus\.test\. ", re.M)


class Authority:
    def __init__(self, folder):
        self.folder = folder
        (self.port,) = free_ports(1)
        self.files, self.ds = {}, {}
        for zone, (signing, records) in reversed(_ZONES.items()):
            self._write(zone, signing, [*records, *self._delegations(zone)])
        self._write(PRIVATE_ZONE, "none", _COMMON)
        spoiled, count = _SPOILED.subn(r"\1AAAAAAAA", self.files["bogus.test"].read_text())
        spoiled, forged = _FORGED_SIGNER.subn(r"\1x0.bogus.test. ", spoiled)
        assert (count, forged) == (7, 1)
        self.files["bogus.test"].write_text(spoiled)

    @property
    def trust_anchor(self):
        return f'trust-anchor: "{self.ds[""]}"'

    def _delegations(self, parent):
        for child in _ZONES:
            if child and child.partition(".")[2] == parent:
                yield f"{child}. NS ns.invalid."
                if child in self.ds and child != "island.test":
                    yield self.ds[child]

    def _write(self, zone, signing, records):
        path = self.folder / f"{len(self.files)}.zone"
        head = [f"$ORIGIN {zone}.", "$TTL 3600", "@ SOA ns.invalid. a.invalid. 1 1 1 1 3600"]
        path.write_text("\n".join([*head, "@ NS ns.invalid.", *records, ""]))
        self.files[zone] = path
        if signing == "none":
            return
        keygen = ["ldns-keygen", "-a", "ECDSAP256SHA256", "-k", f"{zone}."]
        key = run(*keygen, cwd=self.folder, check=True).stdout.strip()
        hashed = ["-n", "-t", "0"] if signing == "nsec3" else []
        run("ldns-signzone", *hashed, path.name, key, cwd=self.folder, check=True)
        self.files[zone] = path.with_suffix(".zone.signed")
        self.ds[zone] = " ".join((self.folder / f"{key}.ds").read_text().split())

    def __enter__(self):
        empty = ("username", "chroot", "database", "pidfile", "xfrdfile")
        lines = ["server:", f"ip-address: 127.0.0.1@{self.port}", "rrl-ratelimit: 0"]
        lines += [f'{key}: ""' for key in empty]
        lines += [f'{key}: "{self.folder}"' for key in ("zonesdir", "xfrdir")]
        lines += [f'{key}: "{self.folder / key}"' for key in ("zonelistfile", "logfile")]
        lines += [f'cookie-secret-file: "{self.folder}/cookies"']
        lines += ["remote-control:", "control-enable: no"]
        for zone, path in self.files.items():
            lines += ["zone:", f'name: "{zone}."', f'zonefile: "{path}"']
        (self.folder / "nsd.conf").write_text("\n".join([*lines, ""]))
        nsd = packages.find("nsd")
        self.process = subprocess.Popen(
            [nsd.program, "-d", "-c", self.folder / "nsd.conf"], env={**os.environ, **nsd.env}
        )
        try:
            wait_for(lambda: network.ask("127.0.0.1", self.port, "test.", "SOA"), "NSD")
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.process.terminate()
        self.process.wait(30)


class Relay:
    """Notes each query's time, name and type. Replies for `slow_zone` are `delay` seconds late,
    or lost if that is None. A `subnet` option is added to the replies to queries that have it."""

    def __init__(self, authority):
        (self.port,) = free_ports(1)
        self.front, self.back = (socket.socket(type=socket.SOCK_DGRAM) for _ in range(2))
        self.front.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 22)
        self.back.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 22)
        self.front.bind(("127.0.0.1", self.port))
        self.back.connect(("127.0.0.1", authority.port))
        self.seen = []
        self.slow_zone, self.delay = None, 0
        self.subnet = None
        self.stopping = threading.Event()
        self.thread = threading.Thread(target=self._serve)

    def __enter__(self):
        self.thread.start()
        return self

    def __exit__(self, *_):
        self.stopping.set()
        self.thread.join()
        self.front.close()
        self.back.close()

    def stub(self, *zones):
        return "".join(
            f'stub-zone:\n name: "{zone}"\n stub-addr: 127.0.0.1@{self.port}\n' for zone in zones
        )

    def count(self, zone, since=0):
        return sum(when >= since and name.endswith(f".{zone}.") for when, name, _ in self.seen)

    def was_asked(self, name, rdtype=1):
        return any(query[1:] == (f"{name}.", rdtype) for query in self.seen)

    def _serve(self):
        askers, held = {}, deque()
        while not self.stopping.is_set():
            ready, _, _ = select.select([self.front, self.back], [], [], 0.01)
            if self.front in ready:
                self._pass_on(askers)
            if self.back in ready:
                reply = self.back.recv(65535)
                with contextlib.suppress(KeyError):
                    number, client, delay, option = askers.pop(reply[:2])
                    if option:  # NSD's reply ends with an OPT record that has no options
                        reply = reply[:-2] + len(option).to_bytes(2, "big") + option
                    if delay:
                        held.append((time.monotonic() + delay, number + reply[2:], client))
                    else:
                        self.front.sendto(number + reply[2:], client)
            while held and held[0][0] <= time.monotonic():
                self.front.sendto(*held.popleft()[1:])

    def _pass_on(self, askers):
        query, client = self.front.recvfrom(65535)
        owner, size = dns.name.from_wire(query, 12)
        name = owner.to_text().lower()
        self.seen.append((time.monotonic(), name, int.from_bytes(query[12 + size :][:2], "big")))
        delay = self.delay if self.slow_zone and name.endswith(f".{self.slow_zone}.") else 0
        if delay is not None:
            own = (len(self.seen) % 65536).to_bytes(2, "big")
            option = self.subnet if self.subnet and self.subnet in query else None
            askers[own] = (query[:2], client, delay, option)
            self.back.send(own + query[2:])
