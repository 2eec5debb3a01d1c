import contextlib

import pytest
from fleet_lab import Balancer, Node, ticket_keys


@pytest.fixture
def keys(tmp_path):
    assert ticket_keys("init", tmp_path / "keys").returncode == 0
    return tmp_path / "keys"


@pytest.fixture
def fleet(new_resolver, keys, tmp_path):
    """Starts the shipped recipe, and gives HAProxy and the two nodes."""
    with contextlib.ExitStack() as stack:

        def start(*options, **settings):
            nodes = [
                stack.enter_context(Node(name, new_resolver(**settings), keys, options))
                for name in ("one", "two")
            ]
            balancer = stack.enter_context(Balancer(nodes, tmp_path))
            balancer.wait_for(balancer.is_ready, "HAProxy to find both nodes")
            return balancer, *nodes

        yield start
