"""BIND as a resolver, or as the primary server of one zone."""

import shutil

from adtls_bench import packages, process, zones
from adtls_bench.network import LOOPBACK
from adtls_bench.scenario import LOCAL_ZONE, Server
from adtls_bench.servers.base import TSIG_ALGORITHM, TSIG_NAME, TSIG_SECRET, Launch, Site

_LEAST_INITIAL_TIMEOUT = 2.5  # seconds that BIND waits for a connection's first query
# One slow or flooded zone may take a quarter of the 2048 recursive clients.
_DEFENCES = ("  fetches-per-zone 512;", "  fetches-per-server 512;")


def _package(server: Server) -> packages.Package:
    return packages.find("bind920" if server.newer else "bind9")


def version(_: Server) -> str:  # the parameter's name is released
    named = _package(_)
    return process.output_of([*named.command(), "-v"], named.env).partition(" (")[0].strip()


def launches(server: Server, site: Site) -> list[Launch]:
    named, certificate = _package(server), site.certificate(server.certificate)
    listeners = {"udp": "", "dot": "tls lab", "doh": "tls lab http default"}
    connections = server.slots * server.workers
    initial_timeout = max(0 if server.newer else server.idle_timeout, _LEAST_INITIAL_TIMEOUT)
    lines = [
        f'tls lab {{ key-file "{certificate.key}"; cert-file "{certificate.pem}"; }};',
        f'key {TSIG_NAME} {{ algorithm {TSIG_ALGORITHM}; secret "{TSIG_SECRET}"; }};',
        "controls { };",
        "options {",
        f'  directory "{site.folder}";',
        "  pid-file none;",
        "  session-keyfile none;",
        f"  port {site.lab.port};",
        f"  query-source address {LOOPBACK};",
        *([] if site.ipv6 else ["  listen-on-v6 { none; };"]),
        *([f"  blackhole {_list(server.deny)};"] if server.deny else []),
        *(
            f"  listen-on{'-v6' * (':' in host)} port {port} {listeners[transport]} {{ {host}; }};"
            for host in site.addresses
            for transport, port in site.ports.items()
            if transport == "udp" or transport in site.transports - {"tcp"}
        ),
        "  recursion no;" if site.held else f"  allow-recursion {_list(site.client_networks)};",
        f"  dnssec-validation {'yes' if server.dnssec else 'no'};",
        "  minimal-responses yes;",
        "  answer-cookie no;",
        f"  max-cache-size {server.cache_mb}m;",
        "  recursive-clients 2048;",
        f"  tcp-clients {connections};",
        f"  http-listener-clients {connections};",
        "  tcp-listen-queue 4096;",
        f"  tcp-idle-timeout {min(server.idle_timeout, 120) * 10:.0f};",
        f"  tcp-initial-timeout {min(initial_timeout, 120) * 10:.0f};",
        *(_DEFENCES if server.newer else ()),
        "};",
        f'zone "." {{ type hint; file "{site.lab.root_hints}"; }};',
    ]
    if server.dnssec:
        tag, algorithm, digest_type, digest = site.lab.zones[0].ds.split()[-4:]
        lines.append(
            f'trust-anchors {{ . static-ds {tag} {algorithm} {digest_type} "{digest}"; }};'
        )
    if site.local_name_count:
        records = [f"{name}. A {zones.ANSWER}" for name in site.local_names]
        file = site.write("local.zone", [*zones.apex(f"{LOCAL_ZONE}.", LOOPBACK), *records])
        lines.append(f'zone "{LOCAL_ZONE}" {{ type primary; notify no; file "{file}"; }};')
    if site.held:
        lines += _primary(site.held, site)
    conf = site.write("named.conf", lines)
    families = [] if site.ipv6 else ["-4"]
    command = [*named.command(), "-g", *families, "-n", str(server.workers), "-c", str(conf)]
    return [Launch(command, site.ports["udp"], "\n".join(lines), named.env)]


def _list(networks: list[str]) -> str:
    return "{ " + "".join(f"{network}; " for network in networks) + "}"


def _primary(zone: zones.ZoneFile, site: Site) -> list[str]:
    """Updates go to a copy. BIND signs them with the zone's key, if it has one."""
    file = shutil.copy(zone.path, site.folder) if site.takes_updates else zone.path
    lines = [f'zone "{zone.name}" {{', "  type primary;", "  notify no;", f'  file "{file}";']
    if site.takes_updates:
        lines.append(f"  allow-update {_list(site.client_networks)};")
        lines.append(f'  key-directory "{site.lab.folder}";')
    return [*lines, "};"]
