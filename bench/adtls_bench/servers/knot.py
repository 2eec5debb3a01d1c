"""Knot Resolver 5: one process for each worker, sharing a cache and the ports."""

from adtls_bench import packages, process, zones
from adtls_bench.network import LOOPBACK
from adtls_bench.scenario import Server
from adtls_bench.servers.base import Launch, Site

_SOCKET_KINDS = {"udp": "dns", "dot": "tls", "doh": "doh2"}
# These ask the root about things that the lab does not have, or look at each query for nothing.
_IDLE_MODULES = ("ta_update", "ta_signal_query", "ta_sentinel", "priming", "detect_time_skew")


def version(_: Server) -> str:
    kresd = packages.find("knot-resolver")
    return process.output_of([kresd.program, "--version"], kresd.env).strip()


def launches(server: Server, site: Site) -> list[Launch]:
    kresd, certificate = packages.find("knot-resolver"), site.certificate(server.certificate)
    (site.folder / ".usr").symlink_to(kresd.root / "usr")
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
    if server.deny:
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
    command = (kresd.program, "--noninteractive", "-c", site.write("kresd.conf", lines), ".")
    env = kresd.env | {"KRESD_NO_LISTEN": "1"}
    return [Launch(command, site.ports["udp"], "\n".join(lines), env)] * server.workers
