"""Two resolvers behind a real HAProxy."""

import os
import signal

import dns.rcode
import pytest
from fleet_lab import ticket_keys

from harness.clients import SUITE_AT, Stream, s_client
from harness.resolver import wait_for


def visit(balancer, node, *flags):
    balancer.send_all_to(node)
    before = node.resolver.count("queries")
    handshake = s_client(balancer, *flags)
    assert handshake.answered, handshake.output
    assert node.resolver.count("queries") == before + 1
    return handshake


def test_nodes_see_the_address_of_the_client(fleet):
    balancer, *nodes = fleet("access-control: 127.9.0.0/16 refuse")
    for node in nodes:
        balancer.send_all_to(node)
        with Stream(balancer, source="127.8.0.1") as allowed:
            assert allowed.works()
        with Stream(balancer, source="127.9.0.1") as refused:
            assert refused.ask().rcode() == dns.rcode.REFUSED
        assert node.resolver.count("handshakes.full") == 2
        assert node.resolver.count("refused.proxy") == 0  # nor were the health checks


def test_a_ticket_from_one_resumes_on_the_other_at_any_level(fleet, tmp_path):
    balancer, one, two = fleet()
    ticket = tmp_path / "ticket"
    for issued_at in SUITE_AT:
        one.resolver.set_level(issued_at)
        assert not visit(balancer, one, "-sess_out", ticket).resumed
        for used_at in SUITE_AT:
            two.resolver.set_level(used_at)
            assert visit(balancer, two, "-sess_in", ticket).resumed, (issued_at, used_at)
    visit(balancer, two, "-tls1_2", "-sess_out", ticket)
    assert visit(balancer, one, "-tls1_2", "-sess_in", ticket).resumed


@pytest.mark.parametrize("how", ["adtls_reload_keys", "fast_reload", "reload"])
def test_tickets_outlive_one_rotation_and_not_two(fleet, keys, tmp_path, how):
    balancer, one, two = fleet()
    old, new = tmp_path / "old", tmp_path / "new"
    visit(balancer, two, "-sess_out", old)

    # Halfway through a rotation, each node opens the tickets of the other.
    assert ticket_keys("rotate", keys).returncode == 0
    one.take_keys(keys, how)
    visit(balancer, one, "-sess_out", new)
    assert visit(balancer, two, "-sess_in", new).resumed
    assert visit(balancer, one, "-sess_in", old).resumed
    two.take_keys(keys, how)

    assert ticket_keys("rotate", keys).returncode == 0
    for node in (one, two):
        node.take_keys(keys, how)
        assert visit(balancer, node, "-sess_in", new).resumed
        assert not visit(balancer, node, "-sess_in", old).resumed


@pytest.mark.alone
def test_new_connections_move_to_the_idler_node_before_any_is_refused(fleet):
    # The longer wait is for a test machine that is itself overloaded.
    balancer, busy, idle = fleet("adtls-max-wait: 10", key="rsa4096")
    # These clients go round HAProxy, so only the agent can tell it of the load. They use DoH, whose
    # port wants no PROXYv2 header. Each returns at once, which saturates a processor of any speed.
    port = busy.resolver.https_port
    with balancer.load("direct", port, transport="doh", connections=16, deadline=20) as generator:
        wait_for(lambda: balancer.weight(busy) * 4 < balancer.weight(idle), "weights to part", 40)
        for _ in range(40):
            with Stream(balancer) as stream:
                assert stream.works()
        generator.stop()
        direct = generator.wait().populations["direct"].counts
    assert direct.answered > 0 and direct.refused == 0
    assert balancer.connections(idle) >= 2 * balancer.connections(busy)
    for node in (busy, idle):
        assert node.resolver.count("handshakes.refused") == 0, node.resolver.status()["refused"]
    wait_for(lambda: balancer.weight(busy) > 60, "the weight to come back")


@pytest.mark.alone
def test_new_connections_are_answered_while_a_node_dies_and_returns(fleet):
    balancer, doomed, other = fleet()
    crowd = 8
    with balancer.load("crowd", balancer.tls_port, connections=crowd, deadline=20) as generator:
        for node in (doomed, other):
            node.resolver.wait_for_count("queries", 100)
        doomed.kill()
        # At once, before any health check can have noticed.
        for _ in range(20):
            with Stream(balancer) as stream:
                assert stream.works()
        wait_for(lambda: balancer.view_of(doomed)["status"] == "DOWN", "the node to be taken out")
        other.resolver.wait_for_count("queries", other.resolver.count("queries") + 100)
        doomed.resolver.start().wait_for_count("queries", 100)
        generator.stop()
        counts = generator.wait().populations["crowd"].counts
    # Only what the node held as it died is lost.
    assert counts.refused <= 2 * crowd and counts.timeouts == counts.wrong == counts.failed == 0
    assert counts.answered >= 400


def test_a_drained_node_gets_no_newcomers_until_the_drain_is_called_off(fleet):
    balancer, drained, other = fleet()
    assert drained.resolver.control("adtls_drain").returncode == 0
    # At once, before the agent has been asked.
    for _ in range(10):
        with Stream(balancer) as stream:
            assert stream.works()
    assert other.resolver.count("queries") == 10
    wait_for(lambda: balancer.weight(drained) == 0, "the weight to fall")
    assert drained.resolver.control("adtls_drain", "off").returncode == 0
    wait_for(lambda: balancer.view_of(drained)["status"] == "UP", "the node to come back")
    wait_for(lambda: balancer.weight(drained) > 0, "its weight")


def test_a_hung_node_loses_its_share(fleet):
    balancer, hung, _ = fleet()
    os.kill(hung.resolver.pid, signal.SIGSTOP)
    try:
        wait_for(lambda: balancer.weight(hung) == 1, "the hung node's weight to fall")
    finally:
        os.kill(hung.resolver.pid, signal.SIGCONT)
    wait_for(lambda: balancer.weight(hung) > 60, "the weight to come back")
