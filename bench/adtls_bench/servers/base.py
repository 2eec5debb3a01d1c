"""What every kind of server is given, and what it gives back."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from adtls_bench import certificates, zones
from adtls_bench.lab import Lab
from adtls_bench.network import LOOPBACK, LOOPBACK_6, SOURCES_6, TUNNEL_CLIENTS, TUNNEL_SERVER
from adtls_bench.process import Child
from adtls_bench.scenario import LOCAL_ZONE, KeyType, Transport

# The lab's key for TSIG. It guards nothing, and only has to cost what a real one does.
TSIG_ALGORITHM, TSIG_NAME, TSIG_SECRET = "hmac-sha256", "lab", "A" * 43 + "="


@dataclass(frozen=True)
class Site:
    """Where a server runs for one sample."""

    lab: Lab
    folder: Path
    cpus: list[int]
    ports: dict[Transport, int]
    transports: set[Transport]  # those that the case uses
    local_name_count: int
    held: zones.ZoneFile | None = None  # what an authoritative server serves
    takes_updates: bool = False
    ipv6: bool = False  # some clients come from network.SOURCES_6
    has_sources: bool = False  # each population has addresses of its own, and not just LOOPBACK
    ipsec: bool = False  # the clients come through the tunnel

    @property
    def addresses(self) -> list[str]:
        return [LOOPBACK, *[LOOPBACK_6] * self.ipv6, *[TUNNEL_SERVER] * self.ipsec]

    @property
    def client_networks(self) -> list[str]:
        ipv6 = [f"{LOOPBACK_6}/128", SOURCES_6] if self.ipv6 else []
        return ["127.0.0.0/8", *ipv6, *[f"{TUNNEL_CLIENTS}/32"] * self.ipsec]

    def endpoints(self, transport: Transport) -> list[str]:
        port = self.ports[transport]
        return [f"[{host}]:{port}" if ":" in host else f"{host}:{port}" for host in self.addresses]

    @property
    def local_names(self) -> list[str]:
        return list(zones.host_names(LOCAL_ZONE, self.local_name_count))

    def certificate(self, kind: KeyType) -> certificates.Certificate:
        return certificates.provide(kind, self.lab.folder)

    def write(self, name: str, lines: Sequence[str]) -> Path:
        path = self.folder / name
        path.write_text("".join(f"{line}\n" for line in lines))
        return path


@dataclass(frozen=True)
class Launch:
    """One process. It is ready once it answers on `port`, which is served by `transport`."""

    command: Sequence[str | Path]
    port: int
    configuration: str
    env: dict[str, str] = field(default_factory=dict)
    control: Path | None = None
    transport: Transport = "udp"


@dataclass(frozen=True)
class Running:
    address: str
    ports: dict[Transport, int]
    children: Sequence[Child] = ()
    control: Path | None = None
    configuration: str = ""
    warm_up_transport: Transport | None = None  # None: the case's own

    @property
    def pids(self) -> list[int]:
        return [child.pid for child in self.children]

    def check_alive(self) -> None:
        for child in self.children:
            child.check_alive()
