"""The shared file is deleted or cut short, and its disk fills up."""

import contextlib
import os
from pathlib import Path

import pytest

from faults.watching import SHM, figures, wait_for_file
from harness.clients import AES256, Stream, s_client
from harness.resolver import run, wait_for

OWN_MOUNTS = ["unshare", "--mount", *([] if os.geteuid() == 0 else ["--map-root-user"])]


def cut_to(size):
    return lambda file: os.truncate(file, size)


@pytest.mark.parametrize(
    "damage", [Path.unlink, cut_to(0), cut_to(100)], ids=["deleted", "emptied", "truncated"]
)
def test_a_damaged_file_comes_back_with_every_count(start, damage):
    resolver = start(SHM, "adtls-level: strong")
    file = resolver.directory / "shm"
    with Stream(resolver) as client:
        for asked in range(1, 4):
            wait_for_file(file, "ok")
            damage(file)
            assert client.works()
            wait_for(
                lambda n=asked: figures(file).get("counters", {}).get("queries") == n,
                "the file to hold every query",
            )
    assert s_client(resolver).suite == AES256
    assert "adtls-shm-file" not in resolver.log


@pytest.fixture
def on_small_disk(start, tmp_path):
    """Starts a resolver that alone sees a tiny file system. Gives it, and a way into that."""
    disk = tmp_path / "disk"
    disk.mkdir()
    mount = f"mount -t tmpfs -o size=256k tmpfs {disk}"
    if (tried := run(*OWN_MOUNTS, "sh", "-c", mount)).returncode != 0:
        pytest.skip(f"no mount namespace with a tmpfs: {tried.stdout.strip()}")

    def make(*options, full):
        filling = f"cat /dev/zero >{disk}/filler 2>/dev/null;" if full else ""
        prefix = [*OWN_MOUNTS, "sh", "-c", f'{mount} || exit 1; {filling} exec "$@"', "sh"]
        lines = ('adtls-shm-file: "DISK/shm"', *options)
        resolver = start(*(line.replace("DISK", str(disk)) for line in lines), prefix=prefix)
        return resolver, Path(f"/proc/{resolver.process.pid}/root{disk}")

    return make


def fill(disk):
    with contextlib.suppress(OSError), (disk / "filler").open("ab", buffering=0) as filler:
        for _ in range(1000):
            filler.write(bytes(4096))
    assert os.statvfs(disk).f_bavail == 0


def test_a_full_disk_is_reported_once_and_the_file_returns_with_the_space(on_small_disk):
    resolver, disk = on_small_disk(full=True)
    wait_for(lambda: "No space left" in resolver.log, "the warning")
    assert figures(disk / "shm")["status"] == "truncated"
    assert s_client(resolver).answered
    assert "not working" not in resolver.status()["monitor"]
    (disk / "filler").unlink()
    assert wait_for_file(disk / "shm", "ok")["counters"]["queries"] == 1
    assert resolver.log.count("adtls-shm-file") == 1


def test_service_goes_on_when_the_disk_of_file_and_log_fills_up(on_small_disk):
    resolver, disk = on_small_disk('logfile: "DISK/log"', "log-queries: yes", full=False)
    wait_for_file(disk / "shm", "ok")
    with Stream(resolver) as client:
        fill(disk)
        for _ in range(200):  # more than the log's last block has room for
            assert client.works()
        assert (disk / "log").read_text().count("here.example") < 200
        resolver.set_level("balanced")
        resolver.reload("fast_reload")
        assert client.works()
    wait_for(lambda: figures(disk / "shm").get("level") == "balanced", "the file to be current")
