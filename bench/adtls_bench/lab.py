"""The world that the servers under test resolve in: one NSD for each zone, on loopback."""

import os
import socket
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import psutil

from adtls_bench import control, network, packages, zones
from adtls_bench.process import Child
from adtls_bench.scenario import Zone
from adtls_bench.zones import ZoneFile

_STATS_SECONDS = 10


@dataclass(frozen=True)
class Cores:
    """The server gets the last cores, and the load and the lab all others."""

    server: list[int]
    load: list[int]

    @classmethod
    def split(cls, available: Sequence[int], workers: int) -> "Cores":
        return cls(list(available[-workers:]), list(available[:-workers] or available))

    @property
    def shared(self) -> bool:
        return bool(set(self.server) & set(self.load))

    def server_busy_seconds(self) -> float:
        """The time so far that any process has run on the server's cores."""
        times = psutil.cpu_times(percpu=True)
        own = [times[core] for core in self.server if core < len(times)]
        return float(sum(core.user + core.nice + core.system for core in own))


@dataclass(frozen=True)
class Served:
    queries: int
    nxdomains: int


@dataclass(frozen=True)
class Lab:
    folder: Path
    zones: list[zones.ZoneFile]  # the root, the TLD, then the leaves
    port: int
    daemons: list[Child]

    @property
    def uses_stubs(self) -> bool:
        """Referrals always lead to port 53, so on another port each zone must be named."""
        return self.port != 53

    @property
    def stubs(self) -> list[ZoneFile]:
        return zones.with_members(self.zones) if self.uses_stubs else []

    @property
    def root_hints(self) -> Path:
        return self.folder / "root.hints"

    def queries_served(self) -> dict[str, Served]:
        """So far, by leaf zone. A zone whose server does not tell is left out."""
        counts = {}
        for zone in self.zones[2:]:
            path = self.folder / f"{zone.address}.control"
            if stats := control.stats(path, control.NSD, _STATS_SECONDS):
                counts[zone.name.rstrip(".")] = Served(
                    int(stats.get("num.queries", 0)), int(stats.get("num.rcode.NXDOMAIN", 0))
                )
        return counts


def available_cores() -> list[int]:
    return sorted(os.sched_getaffinity(0))


@contextmanager
def running(
    leaves: Sequence[Zone],
    folder: Path,
    cpus: list[int],
    *,
    signed: bool,
    isolated: bool,
    annex: zones.Annex | None = None,
) -> Iterator[Lab]:
    nsd = packages.find("nsd")
    files = zones.build(leaves, folder, signed=signed, annex=annex)
    lab = Lab(folder, files, 53 if isolated else network.free_port(), [])
    lab.root_hints.write_text(
        f". {zones.TTL} NS {zones.ROOT_SERVER}\n"
        f"{zones.ROOT_SERVER} {zones.TTL} A {files[0].address}\n"
    )
    delays = {f"{zone.name}.": zone.delay for zone in leaves if zone.delay}
    silent = {f"{zone.name}." for zone in leaves if zone.silent}
    with ExitStack() as stack:
        for zone in files:
            conf = folder / f"{zone.address}.conf"
            address = _behind_relay(zone) if zone.name in {*delays, *silent} else zone.address
            conf.write_text(_nsd_conf(zone, address, lab))
            command = [str(nsd.program), "-d", "-c", str(conf)]
            child = Child(f"NSD for {zone.name}", command, conf.with_suffix(".log"), cpus, nsd.env)
            lab.daemons.append(stack.enter_context(child))
        relays = []
        for zone, child in zip(files, lab.daemons, strict=True):
            if zone.name in silent:
                # Without a socket the kernel would reply, with an ICMP error.
                unread = stack.enter_context(socket.socket(type=socket.SOCK_DGRAM))
                unread.bind((zone.address, lab.port))
                continue
            if zone.name in delays:
                child = stack.enter_context(_relay(zone, delays[zone.name], lab, cpus))
                relays.append(child)
            _await_zone(child, zone, lab.port, delays.get(zone.name, 0))
        lab.daemons.extend(relays)
        yield lab


def _behind_relay(zone: zones.ZoneFile) -> str:
    return zone.address.replace("127.53.0.", "127.53.1.")


def _relay(zone: zones.ZoneFile, delay: float, lab: Lab, cpus: list[int]) -> Child:
    arguments = [zone.address, str(lab.port), _behind_relay(zone), str(delay)]
    command = [sys.executable, "-m", "adtls_bench.relay", *arguments]
    return Child(f"the relay for {zone.name}", command, lab.folder / f"{zone.address}.relay", cpus)


def _await_zone(child: Child, zone: zones.ZoneFile, port: int, delay: float) -> None:
    def answers() -> bool:
        reply = network.ask(zone.address, port, zone.name, "SOA", 0.5 + delay)
        return bool(reply and reply.answer)

    child.wait_until(answers, zone.load_seconds)


def _nsd_conf(zone: zones.ZoneFile, address: str, lab: Lab) -> str:
    stem = lab.folder / zone.address
    served = "".join(
        f'zone:\n  name: "{entry.name}"\n  zonefile: "{entry.path}"\n'
        for entry in (zone, *zone.members)
    )
    return f"""\
server:
  ip-address: {address}@{lab.port}
  do-ip6: no
  username: ""
  chroot: ""
  zonesdir: "{lab.folder}"
  database: ""
  pidfile: ""
  zonelistfile: "{stem}.list"
  xfrdfile: ""
  xfrdir: "{lab.folder}"
  cookie-secret-file: "{stem}.cookies"
  logfile: "/dev/stderr"
  server-count: 1
  rrl-ratelimit: 0
  rrl-whitelist-ratelimit: 0
  rrl-size: 1000
remote-control:
  control-enable: yes
  control-interface: "{stem}.control"
{served}"""
