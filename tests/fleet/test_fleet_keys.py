import os

from fleet_lab import RECIPE, ticket_keys

from harness.clients import s_client
from harness.resolver import ENVIRONMENT, run


def contents(directory):
    return {file.name: file.read_bytes() for file in directory.iterdir()}


def test_a_rotation_moves_each_key_on_and_keeps_them_private(keys):
    before = contents(keys)
    assert ticket_keys("rotate", keys).returncode == 0
    after = contents(keys)
    assert (after["previous"], after["current"]) == (before["current"], before["next"])
    assert len({*before.values(), *after.values()}) == 4
    modes = {(file.stat().st_size, file.stat().st_mode & 0o777) for file in keys.iterdir()}
    assert modes == {(80, 0o640)}


def test_a_mistake_is_named_and_changes_no_key(keys, tmp_path):
    (keys / "next").write_bytes(b"short")
    before = contents(keys)
    for words, status, message in [
        (("init", keys), 1, f"{keys}/previous exists already"),
        (("rotate", keys), 1, f"{keys}/next is not 80 bytes long"),
        (("rotate", tmp_path), 1, f"{tmp_path}/current is missing"),
        (("rotate", tmp_path / "absent"), 1, "cannot enter"),
        (("spin", keys), 2, "usage:"),
    ]:
        done = ticket_keys(*words)
        assert done.returncode == status and message in done.stdout
    assert contents(keys) == before


def test_a_push_has_the_keys_read_and_says_if_they_were_not(start, keys, tmp_path):
    resolver = start(f'tls-session-ticket-keys: "{keys}/current"')
    control, ticket = tmp_path / "unbound-adtls-control", tmp_path / "ticket"
    control.write_text(f'#!/bin/sh\n{resolver.programs}/unbound-control -c {resolver.config} "$@"')
    control.chmod(0o755)
    environment = ENVIRONMENT | {"PATH": f"{tmp_path}:{os.environ['PATH']}"}

    def push():
        return run(
            RECIPE / "adtls-ticket-keys.sh", "push", keys, "localhost", environment=environment
        )

    s_client(resolver, "-sess_out", ticket)
    (keys / "current").write_bytes(b"short")
    failed = push()
    assert failed.returncode == 1 and "old keys: localhost" in failed.stdout
    assert s_client(resolver, "-sess_in", ticket).resumed
    (keys / "current").write_bytes(os.urandom(80))
    assert push().returncode == 0
    assert not s_client(resolver, "-sess_in", ticket).resumed
