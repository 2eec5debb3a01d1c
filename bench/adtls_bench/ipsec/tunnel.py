"""Puts the clients in a namespace of their own, whose only way to the server is ESP."""

import dataclasses
import functools
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import psutil

from adtls_bench import link_relay, network, packages
from adtls_bench.drivers.base import Job
from adtls_bench.errors import BenchError
from adtls_bench.ipsec import namespace, strongswan
from adtls_bench.ipsec.namespace import ip
from adtls_bench.lab import Cores

_SERVER = strongswan.End("server", "198.18.0.1", network.TUNNEL_SERVER)
_CLIENTS = strongswan.End("clients", "198.18.0.2", network.TUNNEL_CLIENTS)
_DEVICE = "ipsec-link"
_ETHERNET_HEADER_BYTES = 14
_TRIAL_STATE = (
    f"xfrm state add src {_SERVER.outer} dst {_CLIENTS.outer} proto esp spi 256 mode tunnel "
    f"aead rfc4106(gcm(aes)) 0x{'00' * 20} 128"
)
USERSPACE_NOTE = (
    "This kernel has no ESP with AES-GCM, so IPsec ran in strongSwan's userspace ESP. That "
    "copies each packet through a daemon, and says nothing of what a kernel's ESP costs."
)


@dataclass(frozen=True)
class Tunnel:
    clients: namespace.Namespace
    server_end: strongswan.Daemon
    in_kernel: bool

    @property
    def description(self) -> str:
        return f"{self.server_end.version}, {'kernel' if self.in_kernel else 'userspace'} ESP"

    def through(self, job: Job) -> Job:
        """The server's end of the tunnel counts in the server's CPU and memory."""
        children = [*job.server.children, self.server_end.child]
        server = dataclasses.replace(job.server, address=_SERVER.inner, children=children)
        # The address is not loopback's, but it exists only in the lab.
        return dataclasses.replace(job, server=server, allow_remote=True)

    def traffic(self) -> tuple[int, int]:
        """Packets and IP bytes so far, on the link and on the lab's loopback."""
        link = psutil.net_io_counters(pernic=True)[_DEVICE]
        packets = link.packets_sent + link.packets_recv
        size = link.bytes_sent + link.bytes_recv - _ETHERNET_HEADER_BYTES * packets
        local_packets, local_size = network.loopback_traffic()
        return packets + local_packets, size + local_size


@functools.cache
def _kernel_has_esp() -> bool:
    with namespace.created() as trial, trial.entered():
        try:
            ip(_TRIAL_STATE)
        except BenchError:
            return False
    return True


@functools.cache
def obstacle() -> str | None:
    """Only for the lab's own namespace."""
    try:
        packages.find("strongswan").command_in_tree()
        with namespace.created() as trial, trial.entered():
            ip("link add type veth")
        if not _kernel_has_esp():
            os.close(os.open(link_relay.TUN, os.O_RDWR))
    except BenchError as error:
        return f"IPsec cannot be had ({error})"
    except OSError as error:
        return f"IPsec needs the kernel's ESP or {link_relay.TUN} ({error.strerror})"
    return None


@contextmanager
def established(folder: Path, cores: Cores) -> Iterator[Tunnel]:
    start = functools.partial(strongswan.running, parent=folder, in_kernel=_kernel_has_esp())
    with ExitStack() as stack:
        clients = stack.enter_context(namespace.created())
        ip(f"link add {_DEVICE} type veth peer name {_DEVICE} netns {clients.path}")
        _give_addresses(_SERVER)
        server_end = stack.enter_context(start(_SERVER, _CLIENTS, cpus=cores.server))
        with clients.entered():
            _give_addresses(_CLIENTS)
            stack.enter_context(start(_CLIENTS, _SERVER, cpus=cores.load)).connect()
        yield Tunnel(clients, server_end, _kernel_has_esp())


def _give_addresses(end: strongswan.End) -> None:
    ip("link set lo up")
    ip(f"address add {end.inner}/32 dev lo")
    ip(f"address add {end.outer}/30 dev {_DEVICE}")
    ip(f"link set {_DEVICE} up")
