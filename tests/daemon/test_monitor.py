"""The monitor, the fallback without one, and the shared file."""

import contextlib
import os
import pwd
import stat
import subprocess
from pathlib import Path

import pytest

from harness.clients import AES128, AES256, CHACHA20, s_client
from harness.resolver import ENVIRONMENT, LOCAL_NAME, ON_AWS_LC, ROOT, run, wait_for

SHM = 'adtls-shm-file: "{directory}/shm"'
# Stock's choice is then told apart from level strong.
# Left to itself, OpenSSL goes by the server's order and AWS-LC by the client's.
OFFERING_AES128_FIRST = ("-ciphersuites", f"{AES128}:{AES256}:{CHACHA20}") if ON_AWS_LC else ()
AES128_FIRST = f'tls-ciphersuites: "{AES128}:{AES256}:{CHACHA20}"'
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root to chroot")


def build_monitor(directory, *flags):
    library = directory / "monitor.so"
    source = Path(__file__).with_name("fixed_monitor.c")
    built = run("cc", "-shared", "-fPIC", f"-I{ROOT}/plugin", *flags, source, "-o", library)
    assert built.returncode == 0, built.stdout
    return f'adtls-monitor: "{library}"'


@contextlib.contextmanager
def dnsperf(resolver, *flags):
    queries = resolver.directory / "queries"
    queries.write_text(f"{LOCAL_NAME} A\n")
    command = ["dnsperf", "-m", "dot", "-s", "127.0.0.1", "-p", str(resolver.tls_port), "-l", "60"]
    with subprocess.Popen(
        [*command, "-d", queries, *flags], stdout=subprocess.DEVNULL, env=ENVIRONMENT
    ) as load:
        try:
            yield
        finally:
            load.kill()


def rides_a_load(resolver):
    with dnsperf(resolver, "-Q", "500"):
        resolver.wait_for_level("fast")
        assert s_client(resolver).suite != AES256
    resolver.wait_for_level("strong")
    assert s_client(resolver).suite == AES256


THROUGHPUT = ("adtls-signal: throughput", "adtls-capacity: 100", "adtls-window: 0.5")


@pytest.mark.alone
def test_cpu_load_on_one_worker_moves_the_level_down_and_back(start):
    # Each query costs the server a signature or more, so it is the server that saturates.
    resolver = start("num-threads: 2", "adtls-window: 1", "adtls-hold: 1", key="rsa4096")
    command = [ROOT / "build/adtls/bin/adtls-loadgen", "--seconds", "60", "--population", "surge"]
    command += ["--port", str(resolver.tls_port), "--mode", "per-query", "--connections", "64"]
    queries = resolver.directory / "queries"
    queries.write_text(f"{LOCAL_NAME} A\n")
    with subprocess.Popen(
        [*command, "--queries", queries], stdout=subprocess.DEVNULL, env=ENVIRONMENT
    ) as load:
        try:
            resolver.wait_for_level("fast", 40)
        finally:
            load.kill()
    resolver.wait_for_level("strong", 40)
    assert "-> fast (auto, load " in resolver.log


def test_throughput_moves_the_level(start):
    rides_a_load(start(*THROUGHPUT, "adtls-hold: 0"))


@pytest.mark.parametrize("how", ["reload", "fast_reload"])
def test_the_monitors_level_survives_a_reload(start, how):
    resolver = start(*THROUGHPUT, "adtls-hold: 600")
    with dnsperf(resolver, "-Q", "500"):
        resolver.wait_for_level("fast")
    resolver.reload(how)
    wait_for(lambda: resolver.count("load") == 0, "the load to fade")
    assert (resolver.status()["level"], resolver.status()["why"]) == ("fast", "auto")


@as_root
@pytest.mark.parametrize("enabled_by", ["start", "reload"])
def test_it_works_daemonized_chrooted_and_unprivileged(new_resolver, enabled_by):
    jail = (
        *("num-threads: 3", "do-daemonize: yes", 'username: "nobody"', 'chroot: "{directory}"'),
        *('logfile: "{directory}/log"', SHM, *THROUGHPUT, "adtls-hold: 0"),
    )
    resolver = new_resolver(*jail, f"adtls-enable: {'yes' if enabled_by == 'start' else 'no'}")
    nobody = pwd.getpwnam("nobody")
    os.chown(resolver.directory, nobody.pw_uid, nobody.pw_gid)
    resolver.environment["ASAN_OPTIONS"] = "detect_leaks=0"  # that needs /proc
    resolver.start()
    resolver.configure(*jail)
    resolver.reload("reload")
    assert Path(f"/proc/{resolver.pid}/root").readlink() == resolver.directory
    assert f"Uid:\t{nobody.pw_uid}\t" in Path(f"/proc/{resolver.pid}/status").read_text()
    rides_a_load(resolver)
    file = (resolver.directory / "shm").stat()
    assert (stat.S_IMODE(file.st_mode), file.st_gid) == (0o640, nobody.pw_gid)


def test_another_monitor_can_take_its_place_and_go_stale(start, tmp_path):
    resolver = start(build_monitor(tmp_path), "adtls-monitor-timeout: 0.5", AES128_FIRST)
    resolver.wait_for_level("balanced")
    assert s_client(resolver).suite == CHACHA20

    (resolver.directory / "freeze").touch()
    resolver.wait_for_level("stock")
    assert resolver.status()["why"] == "fallback"
    assert s_client(resolver, *OFFERING_AES128_FIRST).suite == AES128
    assert "heartbeat is stale" in resolver.log

    (resolver.directory / "freeze").unlink()
    resolver.wait_for_level("balanced")


def test_a_monitor_that_talks_nonsense_counts_as_stale(start, tmp_path):
    start(build_monitor(tmp_path, "-DLEVEL=77"), "adtls-monitor-timeout: 0.5").wait_for_level(
        "stock"
    )


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (None, "No such file"),
        (["-DABI=99"], "has ABI version 99"),
        (["-Dadtls_monitor=other"], "does not export adtls_monitor"),
    ],
)
def test_without_a_monitor_the_suite_is_stocks(start, tmp_path, flags, cause):
    monitor = build_monitor(tmp_path, *flags) if flags else 'adtls-monitor: "/no/such.so"'
    resolver = start(monitor, AES128_FIRST, "adtls-rule: 127.7.0.1 floor strong")
    assert resolver.status()["why"] == "fallback"
    assert cause in resolver.status()["monitor"]
    assert s_client(resolver, *OFFERING_AES128_FIRST).suite == AES128
    assert s_client(resolver, "-bind", "127.7.0.1").suite == AES256
    resolver.set_level("balanced")
    assert s_client(resolver).suite == CHACHA20
    resolver.reload("reload")
    assert resolver.log.count("no working monitor") == 1


def test_nothing_done_to_the_shared_file_moves_the_level(start):
    resolver = start(SHM, "adtls-signal: throughput", "adtls-capacity: 1000000")
    file = resolver.directory / "shm"

    def wait_for_a_sound_copy(size=None):
        def is_sound():
            with contextlib.suppress(FileNotFoundError):
                content = file.read_bytes()
                return content.startswith(b"adtlsfig") and size in (None, len(content)) and content

        return len(wait_for(is_sound, "the file to be written"))

    size = wait_for_a_sound_copy()
    assert stat.S_IMODE(file.stat().st_mode) == 0o640
    for content in (b"", b"\x02" * size, b"\xff" * 3 * size, None):
        if content is None:
            file.unlink()
        else:
            file.write_bytes(content)
        wait_for_a_sound_copy(size)
        assert s_client(resolver).suite == AES256
    assert resolver.count("level_changes") == 0


def test_the_shared_file_never_follows_a_link(new_resolver, tmp_path):
    precious = tmp_path / "precious"
    precious.write_text("keep")
    for link in (Path.symlink_to, Path.hardlink_to):
        resolver = new_resolver(SHM)
        file = resolver.directory / "shm"
        with contextlib.suppress(OSError):  # hard links do not cross file systems
            link(file, precious)
        resolver.start()
        wait_for(lambda f=file: f.read_bytes().startswith(b"adtlsfig"), "the file")
        assert precious.read_text() == "keep"


def test_a_shared_file_that_cannot_be_made_is_reported_once(start):
    resolver = start('adtls-shm-file: "{directory}/missing/shm"')
    wait_for(lambda: "missing/shm: No such file" in resolver.log, "the warning")
    assert s_client(resolver).answered
    (resolver.directory / "missing").mkdir()
    wait_for((resolver.directory / "missing/shm").exists, "the file")
    assert resolver.log.count("adtls-shm-file") == 1
