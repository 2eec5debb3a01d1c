import os

from faults.watching import SHM, endless_handshakes, wait_for_file
from harness.clients import Stream


def test_after_sigkill_under_load_a_restart_needs_no_cleaning_up(new_resolver):
    resolver = new_resolver(SHM, "num-threads: 2", 'tls-session-ticket-keys: "{directory}/ticket"')
    (resolver.directory / "ticket").write_bytes(os.urandom(80))
    file = resolver.directory / "shm"
    resolver.start().set_level("fast")
    with Stream(resolver) as client:
        assert client.works()
        ticket = client.tls.session

    with endless_handshakes(resolver):
        resolver.wait_for_count("handshakes.full", 50)
        killed = wait_for_file(file, "ok")["pid"]
        resolver.process.kill()
        resolver.process.wait()
        assert wait_for_file(file, "stale")["pid"] == killed
        assert resolver.control_socket.exists() and resolver.pid == killed

        resolver.start()
        assert wait_for_file(file, "ok")["pid"] == resolver.process.pid
        resolver.wait_for_count("handshakes.full", 50)
    assert resolver.status()["why"] == "auto"
    with Stream(resolver, session=ticket) as client:
        assert client.works() and client.tls.session_reused
