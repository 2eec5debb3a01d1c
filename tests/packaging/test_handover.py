"""The heart of adtls-handover, with the test in systemd's place."""

import os

import dns.message
import dns.query
import pytest

from adtls_bench.ipsec import namespace
from commands import ToolError
from harness.clients import s_client
from harness.crowd import nobody_fails
from harness.upstream import ADDRESS
from shared_ports import MIGRATE_REQUESTS, half_open_connections_moving
from succession import Daemon, hand_over

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="needs a network namespace")


class Child(Daemon):
    def __init__(self, resolver):
        self.resolver, self.config = resolver, resolver.config
        self.control_program = resolver.programs / "unbound-control"

    def start(self):
        self.resolver.start()

    def stop(self):
        assert self.resolver.stop() is None

    def pid(self):
        return self.resolver.pid


@pytest.fixture(autouse=True)
def own_network():
    """A handover changes a setting of the kernel."""
    with namespace.created() as network, network.entered():
        namespace.ip("link set lo up")
        yield


@pytest.fixture
def pair(new_resolver, tmp_path):
    (tmp_path / "key").write_bytes(os.urandom(80))
    options = ["num-threads: 2", f'tls-session-ticket-keys: "{tmp_path}/key"']
    old, new = new_resolver(*options).start(), new_resolver()
    new.port, new.tls_port, new.https_port = old.port, old.tls_port, old.https_port
    new.configure(*options)
    return old, new


def ask(resolver, name):
    query = dns.message.make_query(name, "A")
    return dns.query.udp(query, "127.0.0.1", 10, resolver.port).answer[0][0].address


@pytest.mark.alone
def test_no_query_fails_there_and_back_and_the_cache_and_tickets_stay(
    pair, upstream, tmp_path, capsys
):
    old, new = pair
    names = [f"n{number}.example." for number in range(500)]
    assert {ask(old, name) for name in names} == {ADDRESS}
    upstream.asked.clear()
    s_client(old, "-sess_out", tmp_path / "ticket")
    before = old.pid

    with nobody_fails(old, names, tmp_path):
        with half_open_connections_moving():
            hand_over(Child(old), Child(new), 2)
            hand_over(Child(new), Child(old), 2)
        assert capsys.readouterr().out == "" and MIGRATE_REQUESTS.read_text() == "0\n"

    assert old.pid != before and new.process is None
    assert s_client(old, "-sess_in", tmp_path / "ticket").resumed
    assert {ask(old, name) for name in names} == {ADDRESS} and upstream.asked == set()


def test_a_successor_that_cannot_be_controlled_goes_and_the_old_daemon_serves(pair):
    old, new = pair
    successor = Child(new)
    successor.control_program = "false"
    with pytest.raises(ToolError):
        hand_over(Child(old), successor, 2)
    assert new.process is None and old.status()["drain"] == "off"
    assert ask(old, "www.example.") == ADDRESS
