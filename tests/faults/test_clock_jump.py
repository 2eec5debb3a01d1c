"""The daemon's wall clock jumps. libfaketime does that for one process."""

import datetime
from pathlib import Path

import pytest

from faults.watching import SHM, figures, wait_for_file
from harness.clients import CHACHA20, Stream, s_client
from harness.resolver import SANITIZED, wait_for

pytestmark = pytest.mark.skipif(SANITIZED, reason="the sanitizer must load first")


@pytest.mark.parametrize("days", [+400, -400])
def test_a_clock_jump_ends_no_override_connection_or_monitor(start, tmp_path, days):
    offset = tmp_path / "offset"
    offset.write_text("+0")
    environment = {
        "LD_PRELOAD": str(next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"))),
        "FAKETIME_TIMESTAMP_FILE": str(offset),
        "FAKETIME_NO_CACHE": "1",
        "FAKETIME_DONT_FAKE_MONOTONIC": "1",
    }
    resolver = start(SHM, environment=environment)
    resolver.set_level("balanced 600")
    with Stream(resolver) as client:
        assert client.works()
        (tmp_path / "next").write_text(f"{days:+}d")
        (tmp_path / "next").replace(offset)

        # Two more copies of the file show that its thread neither sleeps on nor has died.
        file = resolver.directory / "shm"
        for asked in (2, 3):
            assert client.works()
            wait_for(
                lambda n=asked: figures(file).get("counters", {}).get("queries") == n, "a copy"
            )
        assert s_client(resolver).suite == CHACHA20
        why, left = resolver.status()["why"].split(", ")
        assert why == "override" and 500 < int(left.split()[0]) <= 600

        # A timed override still ends, and it takes longer than the monitor's timeout.
        resolver.set_level("fast 3")
        wait_for(lambda: resolver.status()["why"] == "auto", "the override to end")
        assert client.works()
    assert "no working monitor" not in resolver.log
    wait_for_file(file, "ok")

    last_change = resolver.command("adtls_history").splitlines()[-1]
    jump = datetime.date.fromisoformat(last_change[:10]) - datetime.date.today()
    assert abs(jump.days - days) <= 1
