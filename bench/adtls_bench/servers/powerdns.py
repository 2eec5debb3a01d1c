"""PowerDNS Authoritative Server on SQLite, behind a dnsdist that has no cache of its own."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from adtls_bench import network, packages, process, zones
from adtls_bench.errors import BenchError
from adtls_bench.network import LOOPBACK
from adtls_bench.scenario import Server
from adtls_bench.servers import dnsdist
from adtls_bench.servers.base import Launch, Site

_PACKAGE = "pdns-backend-sqlite3"


def version(_: Server) -> str:
    pdns = packages.find(_PACKAGE)
    text = process.output_of([pdns.program, "--version"], pdns.env)
    own = text[text.find("PowerDNS") :].partition(" (")[0]
    return f"{own}, behind {dnsdist.own_version()}"


def launches(server: Server, site: Site) -> list[Launch]:
    if site.held is None:
        raise BenchError("PowerDNS resolves nothing, so it needs authoritative = true")
    pdns, port = packages.find(_PACKAGE), network.free_port(site.ports.values())
    lines = [
        f"local-address={LOOPBACK}:{port}",
        f"socket-dir={site.folder}",
        f"module-dir={_file(pdns, 'usr/lib/*/pdns/libgsqlite3backend.so').parent}",
        "launch=gsqlite3",
        f"gsqlite3-database={_database(pdns, site.held)}",
        f"gsqlite3-dnssec={'yes' if site.held.ds else 'no'}",
        f"receiver-threads={server.workers}",
        "distributor-threads=1",
        f"max-tcp-connections={server.slots}",
        "security-poll-suffix=",
        "disable-syslog=yes",
    ]
    site.write("pdns.conf", lines)
    command = [str(pdns.program), f"--config-dir={site.folder}"]
    backend = Launch(command, port, "\n".join(lines), pdns.env)
    return [backend, dnsdist.in_front_of(port, server, site, cache=False)]


def _file(pdns: packages.Package, pattern: str) -> Path:
    for found in pdns.root.glob(pattern):
        return found
    raise BenchError(f"PowerDNS lacks {pattern}; run `adtls-bench fetch {_PACKAGE}`")


def _database(pdns: packages.Package, zone: zones.ZoneFile) -> Path:
    """Made once in a run. A signed zone keeps the signatures that the other servers serve."""
    path = zone.path.with_name(f"{zone.name}sqlite")
    if path.exists():
        return path
    schema = _file(pdns, f"usr/share/{_PACKAGE}/schema/schema.sqlite3.sql")
    with closing(sqlite3.connect(path)) as database, database:
        database.executescript(f"PRAGMA synchronous = OFF; {schema.read_text()}")
        database.execute(
            "INSERT INTO domains (id, name, type) VALUES (1, ?, 'NATIVE')", [zone.name[:-1]]
        )
        if zone.ds:
            database.execute(
                "INSERT INTO domainmetadata (domain_id, kind, content) VALUES (1, 'PRESIGNED', '1')"
            )
        database.executemany(
            "INSERT INTO records (domain_id, name, ttl, type, content, ordername) "
            "VALUES (1, ?, ?, ?, ?, ?)",
            _rows(zone),
        )
    return path


def _rows(zone: zones.ZoneFile) -> Iterator[tuple[str, int, str, str, str | None]]:
    """Reads the lab's own files, which have one record a line. PowerDNS makes NSEC itself."""
    with zone.path.open() as file:
        for line in file:
            name, *rest = line.partition(";")[0].split() or ["$"]
            if name.startswith("$"):
                continue
            ttl = int(rest.pop(0)) if rest[0].isdigit() else zones.TTL
            kind, *data = rest[1:] if rest[0] == "IN" else rest
            if kind == "NSEC3":
                raise BenchError(f"{zone.name} has NSEC3, and the lab's PowerDNS serves only NSEC")
            if kind != "NSEC":
                order = " ".join(reversed(name.removesuffix(zone.name).split(".")[:-1]))
                content = " ".join(word.removesuffix(".") for word in data)
                yield name[:-1], ttl, kind, content, None if kind == "RRSIG" else order
