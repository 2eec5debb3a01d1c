"""Knot Resolver 5, or 6 without its manager: a process for each worker, with one cache."""

from adtls_bench import packages, process, zones
from adtls_bench.network import LOOPBACK
from adtls_bench.scenario import Server
from adtls_bench.servers.base import Launch, Site

_SOCKET_KINDS = {"udp": "dns", "dot": "tls", "doh": "doh2", "doq": "doq"}
_MOST_QUIC_CONNECTIONS = 4096  # that it can be given
# These ask the root about things that the lab does not have, or look at each query for nothing.
_IDLE_MODULES = ("ta_update", "ta_signal_query", "ta_sentinel", "priming", "detect_time_skew")


def _program(server: Server) -> tuple[list[str], dict[str, str]]:
    if server.newer:
        return packages.find("knot6").command_in_tree(), {}
    kresd = packages.find("knot-resolver")
    return kresd.command(), kresd.env


def version(_: Server) -> str:  # the parameter's name is released
    command, env = _program(_)
    return process.output_of([*command, "--version"], env).strip()


def launches(server: Server, site: Site) -> list[Launch]:
    (program, env), certificate = _program(server), site.certificate(server.certificate)
    if not server.newer:
        (site.folder / ".usr").symlink_to(packages.find("knot-resolver").root / "usr")
    root = site.lab.zones[0]
    lines = [
        "net.ipv6 = false",
        f"net.outgoing_v4('{LOOPBACK}')",
        f"net.tls('{certificate.pem}', '{certificate.key}')",
        f"net.tcp_in_idle({server.idle_timeout * 1000:.0f})",
        f"cache.size = {server.cache_mb} * MB",
        "option('ALLOW_LOCAL', true)",
        "trust_anchors.remove('.')",
        *([f"trust_anchors.add('{root.ds}')"] if server.dnssec else []),
        *(f"modules.unload('{module}')" for module in _IDLE_MODULES),
        "modules.load('hints > iterate')",
        f"hints.root({{['{zones.ROOT_SERVER}'] = '{root.address}'}})",
    ]
    if site.local_name_count:
        hosts = site.write("hosts", [f"{zones.ANSWER} {name}" for name in site.local_names])
        lines.append(f"hints.add_hosts('{hosts}')")
    else:
        lines.append("modules.unload('hints')")
    if "doq" in site.transports:
        lines.append(f"net.quic_max_conns({_MOST_QUIC_CONNECTIONS})")
    if server.newer:
        lines += _defences(server, site)
    elif server.deny:
        lines.append("modules.load('view')")
        lines += [f"view:addr('{denied}', policy.all(policy.NO_ANSWER))" for denied in server.deny]
    for zone in reversed(site.lab.stubs):
        stub = f"policy.STUB('{zone.address}@{site.lab.port}')"
        lines.append(f"policy.add(policy.suffix({stub}, {{todname('{zone.name}')}}))")
    lines += [
        f"net.listen('{address}', {port}, {{kind = '{_SOCKET_KINDS[transport]}'}})"
        for address in site.addresses
        for transport, port in site.ports.items()
        if transport == "udp" or transport in site.transports - {"tcp"}
    ]
    command = (*program, "--noninteractive", "-c", str(site.write("kresd.conf", lines)), ".")
    env = env | {"KRESD_NO_LISTEN": "1"}
    return [Launch(command, site.ports["udp"], "\n".join(lines), env)] * server.workers


def _defences(server: Server, site: Site) -> list[str]:
    """`defer` serves first the sources that have used the least CPU."""
    return [
        "local C = require('ffi').C",
        f"assert(C.defer_init('{site.folder / 'defer'}', 0, {server.workers}) == 0)",
        *(
            f"assert(C.kr_view_insert_action('{denied}', '', 0, 'policy.NO_ANSWER') == 0)"
            for denied in server.deny
        ),
    ]
