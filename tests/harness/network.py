"""For a test that listens on every address, or needs more than loopback has."""

import functools
import os
import socket
import sys

import pytest

from harness.resolver import ROOT, run

NAMESPACE = ["unshare", "--net", "--map-root-user"]
OTHER_IPV6 = ["fd00::1", "fd00::2"]
INSIDE = "ADTLS_IN_OWN_NETWORK"


def has_ipv6():
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        return False
    return True


def in_own_network(test):
    """Runs the test in a second pytest, in a network namespace that has only loopback."""

    @functools.wraps(test)
    def wrapper(**fixtures):
        if INSIDE in os.environ:
            run("ip", "link", "set", "lo", "up", check=True)
            for address in OTHER_IPV6 if has_ipv6() else []:
                run("ip", "address", "add", address, "dev", "lo", "nodad", check=True)
            test(**fixtures)
        elif run(*NAMESPACE, "true").returncode:
            pytest.skip("needs a network namespace")
        else:
            name = os.environ["PYTEST_CURRENT_TEST"].removesuffix(" (call)")
            command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", name]
            done = run(*NAMESPACE, *command, environment={**os.environ, INSIDE: ""}, cwd=ROOT)
            assert "1 passed" in done.stdout and done.returncode == 0, done.stdout

    return wrapper
