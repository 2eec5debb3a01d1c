"""PowerDNS Recursor, which speaks only UDP and TCP to its clients."""

import re

from adtls_bench import packages, process
from adtls_bench.errors import BenchError
from adtls_bench.network import LOOPBACK
from adtls_bench.scenario import Server
from adtls_bench.servers.base import Launch, Site


def version(_: Server) -> str:
    recursor = packages.find("pdns-recursor")
    text = process.output_of([recursor.program, "--version"], recursor.env)
    return text[text.find("PowerDNS") :].partition(" (")[0]


def launches(server: Server, site: Site) -> list[Launch]:
    if site.transports - {"udp", "tcp"} or site.local_name_count:
        raise BenchError("the lab's PowerDNS Recursor has no DoT, no DoH and no local data")
    recursor = packages.find("pdns-recursor")
    anchor = " ".join(site.lab.zones[0].ds.split()[-4:])
    lua = ["clearTA()", *([f"addTA('.', '{anchor}')"] if server.dnssec else [])]
    stubs = [f"{zone.name}={zone.address}:{site.lab.port}" for zone in site.lab.stubs]
    lines = [
        f"local-address={','.join(site.endpoints('udp'))}",
        f"allow-from={','.join([*site.client_networks, *(f'!{net}' for net in server.deny)])}",
        f"query-local-address={LOOPBACK}",  # no packet from this address can leave the machine
        "dont-query=",
        f"hint-file={site.lab.root_hints}",
        f"forward-zones-file={site.write('stubs', stubs)}",
        f"lua-config-file={site.write('anchors.lua', lua)}",
        f"socket-dir={site.folder}",
        f"dnssec={'validate' if server.dnssec else 'off'}",
        f"threads={server.workers}",
        "pdns-distributes-queries=no",
        "reuseport=yes",
        f"max-tcp-clients={server.slots}",
        "security-poll-suffix=",
        "disable-syslog=yes",
        "quiet=yes",
    ]
    site.write("recursor.conf", lines)
    command = [str(recursor.program), f"--config-dir={site.folder}"]
    release = re.search(r"(\d+)\.(\d+)", version(server))
    if release and (int(release[1]), int(release[2])) >= (5, 2):
        command.append("--enable-old-settings")
    return [Launch(command, site.ports["udp"], "\n".join([*lines, *lua]), recursor.env)]
