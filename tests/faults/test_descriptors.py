"""The process runs out of descriptors."""

import contextlib
import resource
import time

import dns.rcode
import psutil
import pytest

from harness.clients import Stream, connect, query
from harness.resolver import wait_for
from harness.upstream import ADDRESS

LIMIT = 150
RESERVE = 32


@pytest.mark.alone
def test_with_no_descriptor_left_the_daemon_serves_on_and_does_not_spin(start):
    resolver = start()
    daemon = psutil.Process(resolver.pid)
    limits = daemon.rlimit(resource.RLIMIT_NOFILE)
    with Stream(resolver) as established:
        assert established.works()
        daemon.rlimit(resource.RLIMIT_NOFILE, (3, limits[1]))
        with Stream(resolver, wait=False) as newcomer:
            newcomer.socket.sendall(newcomer.hello())
            # The listener is readable all this while, and accept fails.
            cpu, began = sum(daemon.cpu_times()[:2]), time.monotonic()
            for _ in range(20):
                assert established.works()
                time.sleep(0.05)
            assert sum(daemon.cpu_times()[:2]) - cpu < 0.2 * (time.monotonic() - began)
            assert established.ask("upstream.example.").rcode() == dns.rcode.SERVFAIL
            assert resolver.log.count("accept failed") == 1

            daemon.rlimit(resource.RLIMIT_NOFILE, limits)
            newcomer.shake_hands()
            assert newcomer.works()
            assert resolver.count("errors.accept") > 0
        assert established.works()


def test_waves_of_connections_leave_descriptors_for_control_and_for_lookups(start):
    resolver = start()
    daemon = psutil.Process(resolver.pid)
    daemon.rlimit(resource.RLIMIT_NOFILE, (LIMIT, LIMIT))
    resolver.reload("fast_reload")

    def turned_away():
        return resolver.count("closed.stalled") + resolver.count("refused.no_descriptor")

    with contextlib.ExitStack() as held:
        # With a query outstanding, it is not closed to make room.
        established = held.enter_context(Stream(resolver))
        established.submit(query("never.example."))
        for wave in range(4):
            before = turned_away()
            for number in range(LIMIT):
                held.enter_context(connect(resolver.tls_port, f"127.2.{wave}.{number + 1}"))
            wait_for(lambda least=before: turned_away() > least, "descriptors to run short")
            assert daemon.num_fds() <= LIMIT - RESERVE + 2  # one being accepted, one for control
        assert established.ask("upstream.example.").answer[0][0].address == ADDRESS
    assert "slow down accept" not in resolver.log


def test_a_reset_after_half_a_hello_frees_its_descriptor(start):
    resolver = start("tcp-idle-timeout: 600000")
    client = Stream(resolver, wait=False)
    client.socket.sendall(client.hello()[:50])
    resolver.wait_for_count("waiting", 1)
    client.reset()
    wait_for(lambda: resolver.count("waiting") == 0, "the newcomer to be forgotten", 10)
