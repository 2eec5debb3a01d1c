"""Zone files of the lab's hierarchy: a root, the TLD `lab`, and leaf zones."""

import dataclasses
import functools
import ipaddress
import itertools
import os
import random
import string
import subprocess
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from adtls_bench import paths
from adtls_bench.answers import records
from adtls_bench.errors import BenchError
from adtls_bench.scenario import Zone
from adtls_bench.workload import Query

TTL = 86400
ANSWER = "192.0.2.1"
_ONE_ADDRESS = (ipaddress.ip_address(ANSWER).packed,)
WILDCARD_LABEL = "any"  # every name below it exists, so a random one misses only the cache
ROOT_SERVER = "ns.root-servers."


@dataclass(frozen=True)
class ZoneFile:
    name: str  # with its final dot
    address: str
    path: Path
    ds: str  # the record for its parent; empty if the zone is unsigned
    members: tuple["ZoneFile", ...] = ()  # further zones on the same server

    @property
    def load_seconds(self) -> float:
        """The longest that a server may take to read it."""
        files = [zone.path for zone in (self, *self.members) if zone.path.exists()]
        return 60 + sum(path.stat().st_size for path in files) / 500_000


@dataclass(frozen=True)
class Annex:
    """What a user's own names add to the lab."""

    root_records: Sequence[str] = ()
    lab_records: Sequence[str] = ()
    servers: Sequence[ZoneFile] = ()


def host_names(zone: str, count: int, *, scattered: bool = False) -> Iterator[str]:
    chance = random.Random(zone)
    for index in range(count):
        start = "".join(chance.choices(string.ascii_lowercase, k=6)) if scattered else "host"
        yield f"{start}{index}.{zone}"


def build(
    leaves: Sequence[Zone], folder: Path, *, signed: bool, annex: Annex | None = None
) -> list[ZoneFile]:
    """The root comes first. `signed` gives a chain of trust from it."""
    files = []
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        for host, zone in enumerate(leaves, start=3):
            write = functools.partial(_write_leaf, host=host, folder=folder)
            first, *members = pool.map(write, [zone, *zone.members])
            files.append(dataclasses.replace(first, members=tuple(members)))
    signing = "nsec" if signed else "none"
    annex = annex or Annex()
    below = _delegations([*with_members(files), *annex.servers])
    tld = _write("lab.", 2, itertools.chain(below, annex.lab_records), signing, folder)
    root = _write(".", 1, itertools.chain(_delegations([tld]), annex.root_records), signing, folder)
    return [root, tld, *files, *annex.servers]


def write_server(name: str, address: str, members: Sequence[ZoneFile], folder: Path) -> ZoneFile:
    """A zone that holds only the name of the server of `members`."""
    path = folder / f"{name}zone"
    path.write_text("".join(f"{line}\n" for line in apex(name, address)))
    return ZoneFile(name, address, path, "", tuple(members))


def with_members(files: Iterable[ZoneFile]) -> list[ZoneFile]:
    return [zone for file in files for zone in (file, *file.members)]


def _write_leaf(zone: Zone, host: int, folder: Path) -> ZoneFile:
    hosts = itertools.chain(
        host_names(zone.name, zone.names, scattered=zone.scattered),
        [f"*.{WILDCARD_LABEL}.{zone.name}"],
    )
    ttl = TTL if zone.ttl is None else zone.ttl
    spelt = functools.lru_cache(1)(lambda data: str(ipaddress.ip_address(data)))
    lines = (
        f"{name}. {ttl} {rdtype} {spelt(data)}"
        for name in hosts
        for rdtype in (("A", "AAAA") if zone.varied else ("A",))
        for data in addresses(zone, name, rdtype)
    )
    return _write(
        f"{zone.name}.", host, itertools.chain(lines, _texts(zone, ttl)), zone.signing, folder
    )


def addresses(zone: Zone, host: str, rdtype: str) -> tuple[bytes, ...]:
    """The data of a host's A or AAAA records."""
    if zone.varied:
        return records.varied_addresses(Query(host, rdtype))
    return _ONE_ADDRESS if rdtype == "A" else ()


def text_parts(index: int) -> list[str]:
    """A record of about 1 kB, since servers limit both their size and their number."""
    return [f"{index:0246}"] * 4


def _texts(zone: Zone, ttl: int) -> Iterator[str]:
    for index in range(zone.txt_kb):
        text = " ".join(f'"{part}"' for part in text_parts(index))
        for name in host_names(zone.name, zone.names, scattered=zone.scattered):
            yield f"{name}. {ttl} TXT {text}"


def apex(name: str, address: str) -> list[str]:
    server = _server_of(name)
    return [
        f"$TTL {TTL}",
        f"{name} SOA {server} hostmaster.lab. 1 7200 3600 1209600 {TTL}",
        f"{name} NS {server}",
        f"{server} A {address}",
    ]


def _server_of(zone: str) -> str:
    return ROOT_SERVER if zone == "." else f"ns.{zone}"


def _delegations(children: Iterable[ZoneFile]) -> Iterator[str]:
    for child in children:
        server = _server_of(child.name)
        yield from (f"{child.name} NS {server}", f"{server} A {child.address}", child.ds)


def _write(name: str, host: int, lines: Iterable[str], signing: str, folder: Path) -> ZoneFile:
    address = f"127.53.0.{host}"
    path = folder / f"{'root.' if name == '.' else name}zone"
    with path.open("w") as file:
        file.writelines(f"{line}\n" for line in itertools.chain(apex(name, address), lines))
    if signing == "none":
        return ZoneFile(name, address, path, "")
    key = _ldns(["ldns-keygen", "-a", "ECDSAP256SHA256", "-k", name], folder)
    hashed = ["-n", "-t", "0"] if signing == "nsec3" else []
    _ldns(["ldns-signzone", *hashed, "-o", name, path.name, key], folder)
    ds = " ".join((folder / f"{key}.ds").read_text().split())
    return ZoneFile(name, address, path.with_name(f"{path.name}.signed"), ds)


def _ldns(command: list[str], folder: Path) -> str:
    program = paths.require_program(command[0])
    done = subprocess.run(
        [program, *command[1:]], cwd=folder, capture_output=True, text=True, check=False
    )
    if done.returncode != 0:
        raise BenchError(f"{command[0]} failed: {done.stderr.strip()}")
    return done.stdout.strip()
