"""A cgroup gives the daemon a fifth of a core, so its CPU share never looks like saturation."""

import contextlib
import os
import time
from pathlib import Path

import psutil
import pytest

from faults.watching import endless_handshakes
from harness.clients import Stream

QUOTA_US, PERIOD_US = 20000, 100000


def own_cgroup():
    """The directory of this process's cgroup for the CPU, in version 1 or else version 2."""
    lines = [line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines()]
    for _, controllers, path in lines:
        if "cpu" in controllers.split(","):
            return Path(f"/sys/fs/cgroup/{controllers}{path}")
    return Path(f"/sys/fs/cgroup{lines[-1][2]}")


def set_quota(group):
    if (group / "cpu.max").exists():
        (group / "cpu.max").write_text(f"{QUOTA_US} {PERIOD_US}")
    elif (group / "cpu.cfs_quota_us").exists():
        (group / "cpu.cfs_period_us").write_text(str(PERIOD_US))
        (group / "cpu.cfs_quota_us").write_text(str(QUOTA_US))
    else:
        raise OSError("the cpu controller is not delegated to it")


@pytest.fixture
def small_cgroup():
    with contextlib.ExitStack() as cleanup:
        try:
            group = own_cgroup() / f"adtls-test-{os.getpid()}"
            group.mkdir()
            cleanup.callback(group.rmdir)
            set_quota(group)
        except OSError as error:
            pytest.skip(f"cannot make a cgroup with a CPU quota: {error}")
        yield group


# The cgroup comes first, so that it is removed last, when the daemon has left it.
@pytest.mark.alone
def test_saturation_under_a_quota_moves_the_level_down_and_back(small_cgroup, start):
    resolver = start("adtls-hold: 1", key="rsa2048")
    daemon = psutil.Process(resolver.pid)
    (small_cgroup / "cgroup.procs").write_text(str(daemon.pid))
    with Stream(resolver) as established:
        cpu, began = sum(daemon.cpu_times()[:2]), time.monotonic()
        with endless_handshakes(resolver):
            resolver.wait_for_level("fast")
            share = (sum(daemon.cpu_times()[:2]) - cpu) / (time.monotonic() - began)
            assert established.works()
        assert share < 0.35, "the quota was not in force"
        resolver.wait_for_level("strong", 40)
        assert established.works()
    assert "no working monitor" not in resolver.log
