"""The lab's network: a namespace that holds only loopback, and ports to listen on."""

import errno
import fcntl
import functools
import os
import random
import resource
import socket
import struct
import subprocess
import sys
from collections.abc import Collection, Sequence
from pathlib import Path

import dns.exception
import dns.message
import dns.query

from adtls_bench import paths
from adtls_bench.errors import BenchError

LOOPBACK = "127.0.0.1"
LOOPBACK_6 = "::1"
SOURCES_6 = "fd00::/8"  # what clients in the lab's namespace may send from
TUNNEL_SERVER, TUNNEL_CLIENTS = "198.19.0.1", "198.19.0.2"  # inside the IPsec tunnel
_ENTERED = "ADTLS_BENCH_NAMESPACE"  # holds the pid that entered, so that no child inherits it
_SIOCSIFFLAGS, _IFF_UP = 0x8914, 1
_PORTS = range(20_000, 32_000)  # below the ephemeral range, so no client takes one meanwhile
_MAX_DESCRIPTORS = 1 << 20
_QUIC_FIRST_DATAGRAM = 1200  # a server ignores a smaller one


def enter_namespace(arguments: Sequence[str]) -> bool:
    """Starts this command again in a new network namespace. False where none is allowed."""
    if os.environ.get(_ENTERED) == str(os.getpid()):
        with socket.socket() as handle:
            fcntl.ioctl(handle, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _IFF_UP))
        return True
    unshare = paths.find_program("unshare")
    for flags in (["--net"], ["--net", "--map-root-user"]) if unshare else ():
        prefix = [str(unshare), *flags]
        if subprocess.run([*prefix, "true"], capture_output=True, check=False).returncode == 0:
            os.environ[_ENTERED] = str(os.getpid())
            sys.stdout.flush()
            os.execv(prefix[0], [*prefix, sys.executable, "-m", "adtls_bench", *arguments])
    return False


@functools.cache
def provide_ipv6_sources() -> str | None:
    """Makes SOURCES_6 local, as 127.0.0.0/8 is. Only for the lab's own namespace.

    Gives the cause if that cannot be done.
    """
    route = [paths.require_program("ip"), "-6", "route", "add", "local", SOURCES_6, "dev", "lo"]
    try:
        Path("/proc/sys/net/ipv6/ip_nonlocal_bind").write_text("1")
        subprocess.run(route, capture_output=True, text=True, check=True)
    except OSError as error:
        return f"{error.filename}: {error.strerror}"
    except subprocess.CalledProcessError as error:
        return str(error.stderr).strip()
    return None


def loopback_traffic() -> tuple[int, int]:
    """Packets and IP bytes so far. They are the lab's own only in its namespace."""
    for line in Path("/proc/net/dev").read_text().splitlines():
        name, _, counters = line.partition(":")
        if name.strip() == "lo":
            size, packets = counters.split()[:2]
            return int(packets), int(size)
    raise BenchError("/proc/net/dev lists no loopback interface")


def raise_descriptor_limit() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, _MAX_DESCRIPTORS)), hard))


def require_free(port: int) -> None:
    """A server with SO_REUSEPORT would share a busy port in silence, so look first."""
    for kind in (socket.SOCK_STREAM, socket.SOCK_DGRAM):
        with socket.socket(type=kind) as probe:
            if kind == socket.SOCK_STREAM:
                probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            try:
                probe.bind((LOOPBACK, port))
            except OSError as error:
                cause = "it is in use" if error.errno == errno.EADDRINUSE else error.strerror
                raise BenchError(f"cannot listen on port {port}: {cause}") from None


def free_port(taken: Collection[int] = ()) -> int:
    for port in random.sample(_PORTS, 100):
        try:
            require_free(port)
        except BenchError:
            continue
        if port not in taken:
            return port
    raise BenchError(f"found no free port between {_PORTS.start} and {_PORTS.stop}")


def ask(
    address: str, port: int, name: str, rdtype: str, timeout: float = 0.5
) -> dns.message.Message | None:
    """One query over UDP; None if nothing listens there, or no answer comes soon."""
    with socket.socket(type=socket.SOCK_DGRAM) as client:
        client.setblocking(False)
        client.connect((address, port))
        try:
            query = dns.message.make_query(name, rdtype)
            return dns.query.udp(query, address, timeout=timeout, port=port, sock=client)
        except (OSError, dns.exception.DNSException):
            return None


def accepts(address: str, port: int) -> bool:
    try:
        socket.create_connection((address, port), timeout=2).close()
    except OSError:
        return False
    return True


def speaks_quic(address: str, port: int) -> bool:
    """Offers a version that RFC 9000 reserves, to which a server replies with its own."""
    ids = (bytes([8]) + os.urandom(8)) * 2
    offer = (b"\xc0\x1a\x2a\x3a\x4a" + ids).ljust(_QUIC_FIRST_DATAGRAM, b"\0")
    family = socket.AF_INET6 if ":" in address else socket.AF_INET
    with socket.socket(family, socket.SOCK_DGRAM) as probe:
        probe.settimeout(1)
        try:
            probe.connect((address, port))
            probe.send(offer)
            return probe.recv(_QUIC_FIRST_DATAGRAM)[1:].startswith(bytes(4) + ids)
        except OSError:
            return False
