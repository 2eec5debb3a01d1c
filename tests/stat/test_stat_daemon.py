"""adtls-stat beside the real daemon."""

import calendar
import fcntl
import os
import pty
import re
import signal
import struct
import subprocess
import termios
import time

import pytest
from cryptography import x509
from stat_tools import promtool, samples

from adtls_bench.loadgen import Generator, Load, Population
from harness.certificates import SECOND
from harness.clients import Stream, s_client
from harness.flood import AWKWARD_ZONE_TEXT, FLOOD_OPTIONS, flooding
from harness.resolver import LOCAL_NAME, wait_for
from harness.services import SHM_OPTION, STAT, Service, figures, fresh_figures, stat


def test_counts_are_exact_and_outlive_stats_and_reloads(start, tmp_path):
    resolver = start(SHM_OPTION, "num-threads: 2", "adtls-level: strong")
    ticket = tmp_path / "ticket"
    for _ in range(3):
        assert s_client(resolver, "-groups", "X25519", "-sess_out", ticket).answered
    assert "total.num.queries=3\n" in resolver.control("stats").stdout
    for _ in range(2):
        assert s_client(resolver, "-groups", "X25519", "-sess_in", ticket).resumed
    assert not s_client(resolver, "-groups", "ffdhe8192").answered
    resolver.reload("reload")
    resolver.set_level("balanced")
    resolver.control("stats")
    with Stream(resolver) as stream:
        assert stream.works()
        report = fresh_figures(
            resolver, lambda found: (found["counters"]["queries"], found["connections"]) == (6, 1)
        )
        metrics = stat(resolver.directory / "figures", "--prometheus").stdout
        summary = stat(resolver.directory / "figures").stdout

    expected = {
        'adtls_handshakes_total{result="full"}': 4,
        'adtls_handshakes_total{result="resumed"}': 2,
        'adtls_handshakes_total{result="refused"}': 1,
        'adtls_handshake_suites_total{suite="aes256"}': 5,
        'adtls_handshake_suites_total{suite="chacha20"}': 1,
        'adtls_handshake_groups_total{group="x25519"}': 5,
        'adtls_handshake_groups_total{group="p256"}': 1,
        'adtls_refusals_total{cause="group"}': 1,
        'adtls_level_cause{cause="override"}': 1,
        "adtls_level": 1,
        "adtls_queries_total": 6,
        "adtls_connections": 1,
    }
    assert {series: samples(metrics)[series] for series in expected} == expected
    promtool("check", "metrics", input=metrics)
    assert report["counters"] == {name: resolver.count(name) for name in report["counters"]}
    assert (report["format"], report["version"], report["pid"]) == ("adtls-stat", 1, resolver.pid)
    for row in ("level +balanced .override", "handshakes +full 4, resumed 2", "refused +group 1"):
        assert re.search(f"^{row}", summary, re.MULTILINE), summary


def test_reloads_are_counted_and_the_expiry_is_that_of_the_certificate_served(start, certificates):
    resolver = start(SHM_OPTION)

    def expiry(pair):
        leaf = x509.load_pem_x509_certificate(pair.pem.read_bytes())
        return calendar.timegm(leaf.not_valid_after_utc.timetuple())

    def check(applied, failed, last_failed, first, second):
        def has_counted(found):
            counts = [found["counters"][f"reloads.{name}"] for name in ("applied", "failed")]
            return (*counts, found["last_reload_failed"]) == (applied, failed, last_failed)

        dates = {"first": expiry(first), "second": second and expiry(second)}
        assert fresh_figures(resolver, has_counted)["certificate_expiry"] == dates
        metrics = stat(resolver.directory / "figures", "--prometheus").stdout
        promtool("check", "metrics", input=metrics)
        found, status = samples(metrics), resolver.status()
        names = ("reloads_applied_total", "reloads_failed_total", "last_reload_failed")
        assert [found[f"adtls_{name}"] for name in names] == [applied, failed, last_failed]
        assert status["last reload failed"] == ("yes" if last_failed else "no")
        for name, date in dates.items():
            assert (
                found.get(f'adtls_certificate_expiry_time_seconds{{certificate="{name}"}}') == date
            )
            text = date and time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(date))
            assert status.get(f"{name} certificate expires") == text

    old, new = certificates.pair("p256"), certificates.fresh("p256", days=90)
    fresh_figures(resolver, lambda found: found["enabled"])
    check(0, 0, False, old, None)
    (resolver.directory / "first.pem").write_bytes(new.pem.read_bytes())
    resolver.fail_to_reload("adtls_reload_keys")
    resolver.fail_to_reload("fast_reload")
    resolver.process.send_signal(signal.SIGHUP)
    check(0, 3, True, old, None)
    resolver.install(new, "first")
    resolver.reload("adtls_reload_keys")
    check(1, 3, False, new, None)
    resolver.install(certificates.pair("rsa2048"), "second")
    resolver.configure(SHM_OPTION, *SECOND)
    resolver.reload("reload_keep_cache")
    check(2, 3, False, new, certificates.pair("rsa2048"))


@pytest.mark.alone
def test_it_reads_a_saturated_daemon(start, tmp_path):
    resolver = start(SHM_OPTION, "adtls-window: 0.5", key="rsa4096")
    (tmp_path / "queries").write_text(f"{LOCAL_NAME} A\n")
    crowd = Population(
        name="crowd",
        port=resolver.tls_port,
        mode="per-query",
        connections=64,
        queries=tmp_path / "queries",
    )
    with Generator(Load(populations=[crowd], seconds=30), tmp_path / "result"):
        report = fresh_figures(resolver, lambda found: found["level"] == "fast")
    assert report["load"] > 0.7 and report["weight"] < 35


def test_a_stopped_daemon_is_stale_with_its_last_figures(start):
    resolver = start(SHM_OPTION)
    fresh_figures(resolver)
    os.kill(resolver.pid, signal.SIGSTOP)
    try:
        wait_for(lambda: figures(resolver)["status"] == "stale", "the file to go stale")
        summary = stat(resolver.directory / "figures")
        metrics = samples(stat(resolver.directory / "figures", "--prometheus").stdout)
    finally:
        os.kill(resolver.pid, signal.SIGCONT)
    assert summary.returncode == 1 and "stale: last written" in summary.stderr
    assert f"pid {resolver.pid}" in summary.stdout
    assert metrics["adtls_file_age_seconds"] > 2 and "adtls_level" not in metrics
    fresh_figures(resolver)


def test_watch_shows_rates_and_follows_a_restart(start, tmp_path):
    resolver = start(SHM_OPTION)
    command = [STAT, "--shm", resolver.directory / "figures", "--watch", "--interval=0.25"]
    with Service([*command, "--stale-after=1"], tmp_path / "screen") as watch:
        with Stream(resolver) as stream:
            rate = re.compile(r"queries +\d+ \([1-9]\d*/s\)")
            watch.wait_for(lambda: stream.works() and rate.search(watch.log), "a rate")
        assert resolver.stop() is None
        seen = len(watch.log)
        watch.wait_for(lambda: "stale: " in watch.log[seen:], "word of the stop")
        resolver.start()
        watch.wait_for(lambda: f"\n\ndaemon       pid {resolver.pid}," in watch.log, "the new one")
    assert "\x1b" not in watch.log


def test_watch_redraws_a_terminal_within_its_rows(start):
    resolver = start(SHM_OPTION)
    fresh_figures(resolver)
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 5, 80, 0, 0))
    flags = ["--shm", resolver.directory / "figures", "--watch", "--count=2", "--interval=0.25"]
    subprocess.run([STAT, *flags, "--stale-after=60"], stdout=theirs, check=True, timeout=30)
    os.write(theirs, b"END")
    screen = b""
    while not screen.endswith(b"END"):
        screen += os.read(ours, 4096)
    os.close(ours)
    os.close(theirs)
    frames = screen.split(b"\x1b[H\x1b[J")[1:]
    assert [(frame[:6], frame.count(b"\n")) for frame in frames] == [(b"daemon", 4)] * 2


def test_a_flooded_zone_is_named_as_text(start):
    resolver = start(SHM_OPTION, *FLOOD_OPTIONS)
    assert fresh_figures(resolver)["flooded_zones"] == []
    with flooding(resolver):
        (zone,) = fresh_figures(resolver, lambda found: found["flooded_zones"])["flooded_zones"]
        summary = stat(resolver.directory / "figures").stdout
    assert (zone["name"], zone["action"]) == (AWKWARD_ZONE_TEXT, "report") and zone["rate"] > 0
    assert f"\n  {AWKWARD_ZONE_TEXT}  " in summary
