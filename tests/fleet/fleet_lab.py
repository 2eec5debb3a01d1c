"""The files of packaging/fleet, with their addresses and paths moved to loopback."""

import contextlib
import csv
import shutil
import socket

from adtls_bench.loadgen import Generator, Load, Population
from harness.resolver import LOCAL_NAME, free_ports, run
from harness.services import PACKAGING, Service, StatServer, unpacked

RECIPE = PACKAGING / "fleet"
READY = ("UP", "CHECKED")


def ticket_keys(*words):
    return run(RECIPE / "adtls-ticket-keys.sh", *words)


def adapted(name, replacements):
    text = (RECIPE / name).read_text()
    for old, new in replacements.items():
        assert old in text, f"{name} no longer has {old}"
        text = text.replace(old, str(new))
    return text


class Node:
    def __init__(self, name, resolver, keys, options):
        self.name, self.resolver, here = name, resolver, resolver.directory
        (self.port,) = free_ports(1)
        resolver.tls_port = self.port
        replacements = {
            # The harness has these already.
            "interface: 10.0.0.11@853": "",
            "/etc/unbound-adtls/tls.": f"{here}/first.",
            "853": self.port,
            "10.0.0.1/32": "127.0.0.1/32",
            "/run/unbound-adtls": here,
            "/etc/unbound-adtls": here,
        }
        (here / "node.conf").write_text(adapted("node.conf", replacements))
        shutil.copytree(keys, here / "tickets")
        resolver.configure('include: "{directory}/node.conf"', *options)

    def __enter__(self):
        here = self.resolver.start().directory
        self.stat = StatServer(here / "figures", here / "stat.log")
        return self

    def __exit__(self, *details):
        self.stat.__exit__(*details)

    def take_keys(self, keys, how):
        shutil.copytree(keys, self.resolver.directory / "tickets", dirs_exist_ok=True)
        self.resolver.reload(how)

    def kill(self):
        process, self.resolver.process = self.resolver.process, None
        process.kill()
        process.wait()


class Balancer(Service):
    def __init__(self, nodes, directory):
        self.nodes, self.directory = nodes, directory
        # The harness's clients take this for a resolver.
        (self.tls_port,) = free_ports(1)
        self.port = self.https_port = None
        self.admin = nodes[0].resolver.directory / "haproxy"
        replacements = {
            "192.0.2.53:853": f"127.0.0.1:{self.tls_port}",
            "/run/haproxy/admin.sock": self.admin,
            "maxconn 8000": "maxconn 400\n    nbthread 1",
        }
        for address, node in zip(("10.0.0.11", "10.0.0.12"), nodes, strict=True):
            ours = f"127.0.0.1:{node.port} agent-port {node.stat.agent_port}"
            replacements[f"{address}:853 agent-port 9854"] = ours
        (directory / "haproxy.cfg").write_text(adapted("haproxy.cfg", replacements))
        program, environment = unpacked("haproxy", "haproxy")
        command = [program, "-db", "-f", directory / "haproxy.cfg"]
        super().__init__(command, directory / "haproxy.log", environment)

    def command(self, line):
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(30)
            connection.connect(str(self.admin))
            connection.sendall(f"{line}\n".encode())
            return connection.makefile().read()

    def view_of(self, node):
        rows = csv.DictReader(self.command("show stat").strip().splitlines())
        return next(row for row in rows if row["svname"] == node.name)

    def weight(self, node):
        return int(self.view_of(node)["weight"])

    def connections(self, node):
        return int(self.view_of(node)["lbtot"])

    def is_ready(self):
        with contextlib.suppress(OSError):
            views = [self.view_of(node) for node in self.nodes]
            return all((view["status"], view["agent_status"]) == READY for view in views)

    def send_all_to(self, chosen):
        for node in self.nodes:
            state = "ready" if node is chosen else "drain"
            assert self.command(f"set server resolvers/{node.name} state {state}").strip() == ""

    def load(self, name, port, **settings):
        """Clients that connect, ask once and leave, for a minute at most."""
        queries = self.directory / f"{name}.queries"
        queries.write_text(f"{LOCAL_NAME} A\n")
        clients = Population(name=name, port=port, mode="per-query", queries=queries, **settings)
        return Generator(Load(populations=[clients], seconds=60), self.directory / f"{name}.json")
