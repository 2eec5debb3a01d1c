"""--listen and --agent."""

import contextlib
import json
import socket
from pathlib import Path

import pytest
from stat_tools import get, samples

from harness.clients import connect, s_client, was_closed
from harness.resolver import wait_for
from harness.services import SHM_OPTION, STAT, Service, StatServer, stat


@pytest.fixture
def server(tmp_path):
    with StatServer(tmp_path / "absent", tmp_path / "log") as running:
        yield running


def agent_reply(server):
    with connect(server.agent_port) as connection:
        return connection.makefile().read()


def test_scrapes_follow_the_daemon_from_before_its_start_to_after_a_restart(new_resolver, tmp_path):
    resolver = new_resolver(SHM_OPTION)
    with StatServer(resolver.directory / "figures", tmp_path / "log") as server:

        def wait_for_sample(series, value):
            wait_for(
                lambda: samples(get(server.http_port, "/metrics")[1]).get(series) == value, series
            )

        wait_for_sample('adtls_file_status{status="missing"}', 1)
        assert agent_reply(server) == "1%\n"
        assert s_client(resolver.start()).answered
        wait_for_sample('adtls_handshakes_total{result="full"}', 1)
        wait_for(lambda: int(agent_reply(server).rstrip("%\n")) > 60, "an idle node's weight")
        assert resolver.stop() is None
        resolver.start()
        wait_for_sample('adtls_handshakes_total{result="full"}', 0)
        assert json.loads(get(server.http_port, "/json")[1])["pid"] == resolver.pid
        assert server.log.count("missing: ") == 1 and "fresh again" in server.log


def test_only_small_reads_of_two_paths_are_served(server):
    port = server.http_port
    assert get(port, "/metrics?x=1")[0] == 200
    assert get(port, "/metrics", "HEAD") == (200, "")
    status, page = get(port, "/%3Cscript%3E")
    assert status == 404 and "script" not in page
    assert get(port, "/metrics", "DELETE")[0] in (405, 501)
    assert get(port, "/metrics", headers={"Content-Length": "1000000"})[0] == 413
    assert get(port, "/metrics", headers={"Cookie": "x" * 9000})[0] in (400, 413)
    for request in (b"\0\xff\r\n\r\n", b"GET\r\n\r\n", b"GET /metrics HTTP/1.1\r\n\r\n" * 50, b"G"):
        with connect(port) as connection:
            connection.sendall(request)
    assert get(port, "/json")[0] == 200


def test_silent_scrapers_are_bounded_and_do_not_hold_up_the_agent(server):
    def descriptors():
        return len(list(Path(f"/proc/{server.process.pid}/fd").iterdir()))

    at_rest = descriptors()
    with contextlib.ExitStack() as stack:
        silent = [stack.enter_context(connect(server.http_port)) for _ in range(200)]
        wait_for(lambda: descriptors() >= 120, "the scrapers to be accepted")
        assert agent_reply(server) == "1%\n"
        assert descriptors() <= 131
        assert was_closed(silent[0], 20)
    assert get(server.http_port, "/metrics")[0] == 200
    wait_for(lambda: descriptors() <= at_rest, "the descriptors to be given back")


def test_a_port_in_use_is_named(server):
    done = stat("figures", "--agent", "0", "--listen", f"localhost:{server.http_port}")
    assert done.returncode == 1
    assert f"127.0.0.1:{server.http_port}: Address already in use" in done.stderr


def test_it_listens_on_ipv6(tmp_path):
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("this machine has no IPv6 loopback")
    with Service([STAT, "--shm", tmp_path, "--agent=[::1]:0"], tmp_path / "log") as server:
        server.wait_for(lambda: "\n" in server.log, "adtls-stat to listen")
        port = int(server.log.splitlines()[0].partition("[::1]:")[2])
        with socket.create_connection(("::1", port), 30) as connection:
            assert connection.recv(16) == b"1%\n"
