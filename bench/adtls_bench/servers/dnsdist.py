"""dnsdist with its packet cache, in front of an Unbound that shares its cores and its bill."""

import dataclasses

from adtls_bench import network, packages, process, zones
from adtls_bench.network import LOOPBACK
from adtls_bench.scenario import LOCAL_ZONE, Server
from adtls_bench.servers import unbound
from adtls_bench.servers.base import Launch, Site

_MAX_IN_FLIGHT = 1000


def _backend(server: Server) -> Server:
    return Server(build="stock", adtls=False, binary=server.binary, dnssec=server.dnssec)


def _package(newer: bool) -> packages.Package:
    return packages.find("dnsdist2" if newer else "dnsdist")


def own_version(newer: bool = False) -> str:
    dnsdist = _package(newer)
    text = process.output_of([*dnsdist.command(), "--version"], dnsdist.env)
    return text.partition(" (")[0].strip()


def version(server: Server) -> str:
    return f"{own_version(server.newer)}, in front of {unbound.version(_backend(server))}"


def launches(server: Server, site: Site) -> list[Launch]:
    backend_port = network.free_port(site.ports.values())
    backend_site = dataclasses.replace(
        site, ports={"udp": backend_port}, transports=set(), local_name_count=0, ipv6=False
    )
    front = in_front_of(backend_port, server, site, cache=True)
    return [*unbound.launches(_backend(server), backend_site), front]


def in_front_of(backend_port: int, server: Server, site: Site, *, cache: bool) -> Launch:
    dnsdist, certificate = _package(server.newer), site.certificate(server.certificate)
    keys = f'"{certificate.pem}", "{certificate.key}"'
    limits = (
        "reusePort=true, tcpListenQueueSize=4096, "
        f"maxConcurrentTCPConnections={server.slots * server.workers}"
    )
    stream = f"{limits}, maxInFlight={0 if server.in_order else _MAX_IN_FLIGHT}"
    listeners = [f'addLocal("{place}", {{{stream}}})' for place in site.endpoints("udp")]
    for place in site.endpoints("dot") if "dot" in site.transports else []:
        listeners.append(f'addTLSLocal("{place}", {keys}, {{provider="openssl", {stream}}})')
    for place in site.endpoints("doh") if "doh" in site.transports else []:
        idle = f"idleTimeout={server.idle_timeout:.0f}"
        listeners.append(f'addDOHLocal("{place}", {keys}, "/dns-query", {{{limits}, {idle}}})')
    rules = [*site.client_networks, *(f"!{denied}" for denied in server.deny)]
    access = ", ".join(f'"{rule}"' for rule in rules)
    lines = [
        'setSecurityPollSuffix("")',
        f"setACL({{{access}}})",
        f"setMaxTCPClientThreads({server.workers})",
        "setMaxTCPQueuedConnections(0)",
        f"setTCPRecvTimeout({max(server.idle_timeout, 1):.0f})",
        *(listeners * server.workers),
        f'newServer({{address="{LOOPBACK}:{backend_port}", maxInFlight={_MAX_IN_FLIGHT}}}):setUp()',
        *(['getPool(""):setCache(newPacketCache(500000))'] if cache else []),
    ]
    if server.newer and site.has_sources:  # where one address stands for all, they would stop all
        lines += _limits_by_source(server)
    if site.local_name_count:
        lines += [
            "local names = newSuffixMatchNode()",
            f'names:add("{LOCAL_ZONE}.")',
            f'addAction(SuffixMatchNodeRule(names), SpoofAction("{zones.ANSWER}"))',
        ]
    conf = site.write("dnsdist.conf", lines)
    command = [*dnsdist.command(), "--supervised", "--disable-syslog", "-C", str(conf)]
    return Launch(command, site.ports["udp"], "\n".join(lines), dnsdist.env)


def _limits_by_source(server: Server) -> list[str]:
    """For each /24 and /56. The bench's own warm-up comes from LOOPBACK."""
    return [
        "setTCPConnectionsMaskV4(24)",
        "setTCPConnectionsMaskV6(56)",
        f"setMaxTCPConnectionsPerClient({max(server.slots * server.workers // 5, 2)})",
        "setTCPConnectionRateInterval(1)",
        "setMaxTCPConnectionRatePerClient(50)",
        "setMaxTLSNewSessionRatePerClient(20)",
        "setMaxTLSResumedSessionRatePerClient(50)",
        f'local others = NotRule(NetmaskGroupRule("{LOOPBACK}/32"))',
        "addAction(AndRule({others, MaxQPSIPRule(1000, 24, 56)}), DropAction())",
    ]
