"""Starts a server under test, whatever its kind, and waits until it answers."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from adtls_bench import network
from adtls_bench.errors import BenchError
from adtls_bench.process import Child
from adtls_bench.scenario import Server, Transport
from adtls_bench.servers import bind, dnsdist, knot, powerdns, recursor, unbound
from adtls_bench.servers.base import Launch, Running, Site

_WELL_KNOWN_PORTS: dict[Transport, int] = {"udp": 53, "tcp": 53, "dot": 853, "doh": 443, "doq": 853}
_KINDS = {
    "unbound": unbound,
    "bind": bind,
    "dnsdist": dnsdist,
    "knot": knot,
    "powerdns": powerdns,
    "recursor": recursor,
}


def version(server: Server) -> str:
    """Also finds out, before any load, that the server is there to be run."""
    return f"at {server.address}" if server.address else str(_KINDS[server.kind].version(server))


def choose_ports(server: Server) -> dict[Transport, int]:
    """Plain TCP shares UDP's port."""
    ports = dict(server.ports)
    if plain := ports.get("udp") or ports.get("tcp"):
        ports["udp"] = plain
    for port in ports.values():
        network.require_free(port)
    for transport in ("udp", "dot", "doh", "doq"):
        ports.setdefault(transport, network.free_port(ports.values()))
    return ports | {"tcp": ports["udp"]}


def ports_by_address(server: Server) -> dict[Transport, int]:
    return _WELL_KNOWN_PORTS | server.ports


def _listens(address: str, port: int, transport: Transport) -> bool:
    return (network.speaks_quic if transport == "doq" else network.accepts)(address, port)


def reach(server: Server, transports: set[Transport]) -> Running:
    """A server that someone else started."""
    assert server.address
    ports = ports_by_address(server)
    for transport in sorted(transports - {"udp"}):
        if not _listens(server.address, ports[transport], transport):
            raise BenchError(
                f"nothing accepts {transport} at {server.address}, port {ports[transport]}"
            )
    return Running(server.address, ports)


@contextmanager
def started(name: str, server: Server, site: Site) -> Iterator[Running]:
    launches: list[Launch] = _KINDS[server.kind].launches(server, site)
    with ExitStack() as stack:
        children = []
        for index, launch in enumerate(launches):
            log = site.folder / f"server-{index}.log"
            child = Child(name, launch.command, log, site.cpus, launch.env | server.env)
            children.append(stack.enter_context(child))
            if launch.transport == "udp":
                _await_answer(child, launch.port, site)
            else:
                _await_listener(child, launch.port, launch.transport)
        if server.kind != "unbound":  # which binds all before it answers, and would log the probe
            for transport in site.transports - {"udp"}:
                _await_listener(children[-1], site.ports[transport], transport)
        configuration = "\n".join(launch.configuration for launch in launches)
        front = launches[-1]
        yield Running(
            network.LOOPBACK, site.ports, children, front.control, configuration, front.transport
        )


def _await_answer(child: Child, port: int, site: Site) -> None:
    zone = site.held or site.lab.zones[1]

    def answers() -> bool:
        reply = network.ask(network.LOOPBACK, port, zone.name, "SOA")
        return bool(reply and reply.answer)

    child.wait_until(answers, zone.load_seconds)


def _await_listener(child: Child, port: int, transport: Transport) -> None:
    child.wait_until(lambda: _listens(network.LOOPBACK, port, transport))
