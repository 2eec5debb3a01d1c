"""Unbound, patched or not."""

import functools
import os
import re
import resource
import tempfile
from pathlib import Path

from adtls_bench import paths, process, zones
from adtls_bench.errors import BenchError
from adtls_bench.network import LOOPBACK, SOURCES_6, TUNNEL_CLIENTS
from adtls_bench.scenario import LOCAL_ZONE, Server, Transport
from adtls_bench.servers.base import Launch, Site

_OUTGOING_PORTS = 2048
_TICKET_KEY_BYTES = 80
_PORT_OPTIONS: dict[Transport, str] = {"dot": "tls-port", "doh": "https-port", "doq": "quic-port"}
_QUIC_KB_PER_SLOT = 80


def binary(server: Server) -> Path:
    if server.binary:
        return paths.executable(Path(server.binary))
    if server.build == "aws-lc":
        return paths.aws_lc_unbound()
    if server.build == "stock-doq":
        return paths.stock_doq_unbound()
    return paths.patched_unbound() if server.build == "ours" else paths.stock_unbound()


@functools.cache
def is_patched(program: Path) -> bool:
    """Asks the parser. The last line is wrong on purpose, so that no daemon starts."""
    with tempfile.NamedTemporaryFile("w", suffix=".conf") as probe:
        probe.write("server:\nadtls-enable: yes\nend-of-probe: yes\n")
        probe.flush()
        return "'adtls-enable'" not in process.output_of([program, "-d", "-c", probe.name])


def has_doq(server: Server) -> bool:
    text = process.output_of([binary(server), "-V"])
    return bool(re.search(r"--with-libngtcp2(?!=no\b)", text))


def version(server: Server) -> str:
    program = binary(server)
    text = process.output_of([program, "-V"])
    release = re.search(r"^Version (\S+)", text, re.MULTILINE)
    if not release:
        raise BenchError(f"{program} is not Unbound: -V printed no version")
    if not is_patched(program) and (server.level or server.preset):
        raise BenchError(f"{program} is not the patched Unbound, so it has no level or preset")
    if server.preset:
        paths.preset(server.preset, program)
    library = re.search(r"AWS-LC [\w.]+", text) or re.search(r"OpenSSL \S+", text)
    patches = "patched" if is_patched(program) else "unpatched"
    return f"Unbound {release[1]}, {patches}" + (f", {library[0]}" if library else "")


def launches(server: Server, site: Site) -> list[Launch]:
    program, control = binary(server), site.folder / "control"
    enabled = server.adtls and is_patched(program)
    lines = [*_essentials(server, site), *(_tuning(server) if server.tuned else [])]
    if server.tuned and "doq" in site.transports:
        lines.append(f"quic-size: {server.workers * server.slots * _QUIC_KB_PER_SLOT}k")
    if enabled:
        lines += _adaptive(server, site, program)
    lines = ["server:", *(f"  {line}" for line in lines)]
    for zone in site.lab.stubs:
        lines += ["stub-zone:", f'  name: "{zone.name}"']
        lines.append(f"  stub-addr: {zone.address}@{site.lab.port}")
    if site.held:
        lines += ["auth-zone:", f'  name: "{site.held.name}"', f'  zonefile: "{site.held.path}"']
    lines += ["remote-control:", "  control-enable: yes", f'  control-interface: "{control}"']
    # Last, so that they win, and so that one of them may open a clause of its own.
    options = [line for line in server.options if enabled or not line.startswith("adtls-")]
    lines += ["server:", *(f"  {line}" for line in options)] if options else []
    command = (program, "-d", "-c", site.write("unbound.conf", lines))
    first: Transport = "udp" if _serves_plain_dns(server, site) else "dot"
    return [Launch(command, site.ports[first], "\n".join(lines), control=control, transport=first)]


def slot_count(server: Server, configuration: str) -> int:
    """Each worker has `slots` for each address and port that it listens on."""
    ports = re.findall(r"^\s*interface:.*?(\d*)$", configuration, re.MULTILINE)
    without_slots = re.findall(r"^\s*quic-port: (\d+)", configuration, re.MULTILINE)
    return server.workers * server.slots * sum(port not in without_slots for port in ports)


def _serves_plain_dns(server: Server, site: Site) -> bool:
    """Unbound wants a descriptor for each slot of each port, so many slots leave room for one."""
    wanted = server.workers * (2 * server.slots + _OUTGOING_PORTS)
    return site.transports != {"dot"} or wanted < resource.getrlimit(resource.RLIMIT_NOFILE)[0]


def _essentials(server: Server, site: Site) -> list[str]:
    lines = [
        'username: ""',
        'chroot: ""',
        'pidfile: ""',
        f'directory: "{site.folder}"',
        "use-syslog: no",
        f"do-ip6: {'yes' if site.ipv6 else 'no'}",
        "do-not-query-localhost: no",
        f"outgoing-interface: {LOOPBACK}",  # no packet from this address can leave the machine
        f"num-threads: {server.workers}",
    ]
    if _serves_plain_dns(server, site):
        lines += [f"interface: {address}@{site.ports['udp']}" for address in site.addresses]
    if not site.lab.uses_stubs:  # hints would outrank the stub for the root
        lines.append(f'root-hints: "{site.lab.root_hints}"')
    for transport in sorted(site.transports & set(_PORT_OPTIONS)):
        option, port = _PORT_OPTIONS[transport], site.ports[transport]
        lines += [*(f"interface: {host}@{port}" for host in site.addresses), f"{option}: {port}"]
    if site.transports & set(_PORT_OPTIONS):
        certificate = site.certificate(server.certificate)
        lines += [f'tls-service-key: "{certificate.key}"', f'tls-service-pem: "{certificate.pem}"']
    if site.ipv6:
        lines.append(f"access-control: {SOURCES_6} allow")
    if site.ipsec:
        lines.append(f"access-control: {TUNNEL_CLIENTS}/32 allow")
    lines += [f"access-control: {network} deny" for network in server.deny]
    if server.ticket_key:
        (site.folder / "ticket.key").write_bytes(os.urandom(_TICKET_KEY_BYTES))
        lines.append(f'tls-session-ticket-keys: "{site.folder / "ticket.key"}"')
    if server.dnssec:
        lines.append(f'trust-anchor: "{site.lab.zones[0].ds}"')
    if site.local_name_count:
        records = [f'local-data: "{name}. A {zones.ANSWER}"' for name in site.local_names]
        lines.append(f'local-zone: "{LOCAL_ZONE}." static')
        lines.append(f'include: "{site.write("local-data.conf", records)}"')
    return lines


def _tuning(server: Server) -> list[str]:
    slabs = 1 << (2 * server.workers - 1).bit_length()
    return [
        f'module-config: "{"validator iterator" if server.dnssec else "iterator"}"',
        f"incoming-num-tcp: {server.slots}",
        f"tcp-idle-timeout: {server.idle_timeout * 1000:.0f}",
        "so-reuseport: yes",
        "so-rcvbuf: 4m",
        "so-sndbuf: 4m",
        f"msg-cache-size: {server.cache_mb // 2}m",
        f"rrset-cache-size: {server.cache_mb}m",
        *(f"{cache}-cache-slabs: {slabs}" for cache in ("msg", "rrset", "infra", "key")),
        f"outgoing-range: {_OUTGOING_PORTS}",
        "num-queries-per-thread: 2048",
        "stream-wait-size: 64m",
        "http-query-buffer-size: 64m",
        "http-response-buffer-size: 64m",
        "minimal-responses: yes",
        "rrset-roundrobin: no",
    ]


def _adaptive(server: Server, site: Site, program: Path) -> list[str]:
    lines = ["adtls-enable: yes"]
    if server.preset:
        lines += [f'include: "{paths.preset(server.preset, program)}"', "server:"]
    if server.level:
        lines.append(f"adtls-level: {server.level}")
    if server.second_certificate:
        second = site.certificate(server.second_certificate)
        lines += [f'adtls-second-key: "{second.key}"', f'adtls-second-pem: "{second.pem}"']
    return lines
