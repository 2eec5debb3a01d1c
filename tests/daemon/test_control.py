"""The control commands, and what survives a reload."""

import re

import psutil
import pytest

from harness.clients import AES256, CHACHA20, SUITE_AT, Stream, s_client
from harness.resolver import SANITIZED, run

RELOADS = ["reload", "fast_reload", "fast_reload +p"]
# The machine's own load must not move the level.
CALM = ("adtls-signal: throughput", "adtls-capacity: 1000000000")


def test_status_says_what_is_going_on(start):
    resolver = start("num-threads: 2", *CALM)
    s_client(resolver)
    assert resolver.control("adtls_status").returncode == 0
    status = resolver.status()
    assert (status["level"], status["why"]) == ("strong", "auto")
    assert {"load of worker 0", "load of worker 1", "thresholds"} <= set(status)
    for suite in SUITE_AT.values():
        count, cost = re.match(r"(\d+) handshakes, cost (\d+) ns", status[suite]).groups()
        assert int(count) == (suite == AES256)
        assert int(cost) > 0


def test_an_override_holds_until_its_time_is_up(start):
    resolver = start(*CALM)
    assert resolver.control("adtls_level", "balanced", "600").stdout == "ok\n"
    assert re.fullmatch(r"override, (600|59\d) s left", resolver.status()["why"])
    assert s_client(resolver).suite == CHACHA20
    resolver.set_level("fast 1")
    resolver.wait_for_level("strong")
    expected = [
        "strong -> balanced (override",
        "balanced -> fast (override",
        "fast -> strong (auto",
    ]
    history = resolver.control("adtls_history").stdout.splitlines()
    assert [re.fullmatch(r"\d{4}-\S+Z (.*), load .*", line)[1] for line in history] == expected
    assert re.findall(r"adtls: level (.*), load", resolver.log) == expected


def test_auto_ends_an_override_and_with_seconds_suspends_a_pin(start):
    resolver = start("adtls-level: balanced", *CALM)
    resolver.set_level("fast")
    assert resolver.status()["why"] == "override, no time limit"
    resolver.set_level("auto")
    assert (resolver.status()["level"], resolver.status()["why"]) == ("balanced", "pinned")
    resolver.set_level("auto 600")
    assert resolver.status()["level"] == "strong"


def test_history_keeps_the_newest_changes(start):
    resolver = start(*CALM)
    for _ in range(40):
        resolver.set_level("balanced")
        resolver.set_level("fast")
    history = resolver.command("adtls_history").splitlines()
    assert len(history) == 64
    assert "balanced -> fast" in history[-1]


def test_a_bad_command_is_an_error_and_changes_nothing(start):
    resolver = start()
    resolver.set_level("balanced")
    for arguments in ("", "quick", "fast 0", "fast -1", "fast 1.5", "fast 5 6", "fast " + "9" * 30):
        result = resolver.control("--", "adtls_level", *arguments.split())
        assert (result.returncode, result.stdout[:6]) == (1, "error "), arguments
    for line in ("adtls_status now", "adtls_history 5", "adtls_levels fast", "adtls_level \x1b[2J"):
        assert resolver.command(line).startswith("error "), line
    assert "\x1b" not in resolver.command("adtls_level \x1b[2J")
    assert (resolver.status()["level"], resolver.count("level_changes")) == ("balanced", 1)


def test_the_commands_are_in_the_help(new_resolver):
    usage = run(new_resolver().programs / "unbound-control", "-h").stdout
    for command in ("adtls_status", "adtls_level LEVEL|auto [SECONDS]", "adtls_history"):
        assert command in usage


def test_stats_does_not_reset_our_counters(start):
    resolver = start()
    s_client(resolver)
    resolver.command("stats")
    stats = resolver.stats()
    assert stats["total.num.queries"] == 0
    assert stats["adtls.queries"] == stats["adtls.handshakes.full"] == 1
    assert stats["adtls.group.x25519"] + stats["adtls.group.pq"] == 1


@pytest.mark.parametrize("how", RELOADS)
def test_override_and_counters_survive_a_reload_with_a_new_certificate(start, certificates, how):
    resolver = start("num-threads: 2")
    resolver.set_level("balanced 600")
    for _ in range(4):
        s_client(resolver)
    resolver.install(certificates.fresh("p256", common_name="renewed"), "first")
    resolver.configure("num-threads: 2", "adtls-hold: 9", "adtls-rule: 127.7.0.1 level strong")
    resolver.reload(how)

    for _ in range(4):
        handshake = s_client(resolver)
        assert (handshake.suite, "renewed" in handshake.output) == (CHACHA20, True)
        assert s_client(resolver, "-bind", "127.7.0.1").suite == AES256
    assert resolver.count("handshakes.full") == 12
    assert resolver.status()["why"].startswith("override")
    assert resolver.status()["thresholds"].endswith("hold=9")
    assert resolver.command("get_option adtls-hold") == "9\n"
    assert len(resolver.command("adtls_history").splitlines()) == 1


def test_counters_survive_fewer_threads(start):
    resolver = start("num-threads: 4", "so-reuseport: no")
    for _ in range(8):
        s_client(resolver)
    resolver.configure("num-threads: 1", "so-reuseport: no")
    resolver.reload("reload")
    assert resolver.count("handshakes.full") == 8


@pytest.mark.parametrize("how", RELOADS)
def test_a_reload_turns_adtls_on_and_off(start, how):
    resolver = start("adtls-enable: no")
    for enable, suite in (("yes", CHACHA20), ("no", AES256), ("yes", CHACHA20)):
        with Stream(resolver) as established:
            resolver.configure(f"adtls-enable: {enable}", "adtls-level: balanced")
            resolver.reload(how)
            assert how == "reload" or established.works()
        handshake = s_client(resolver)
        assert (handshake.suite, handshake.answered) == (suite, True)


@pytest.mark.parametrize("bad", ["adtls-level: quick", "adtls-fast-at: 0.1"])
def test_a_bad_option_leaves_the_running_policy_in_force(start, bad):
    resolver = start("adtls-level: balanced")
    resolver.configure("adtls-level: strong", bad)
    assert "failed" in resolver.command("fast_reload")
    assert s_client(resolver).suite == CHACHA20


@pytest.mark.parametrize("how", RELOADS[:2])
def test_a_reload_says_which_paths_need_a_restart(start, how):
    resolver = start()
    resolver.configure('adtls-shm-file: "{directory}/shm"', 'adtls-monitor: "/elsewhere.so"')
    reply = resolver.fail_to_reload(how)
    for option in ("adtls-shm-file", "adtls-monitor"):
        assert all(f"{option} changes only on restart" in text for text in (reply, resolver.log))
    assert resolver.status()["why"] == "auto"


@pytest.mark.skipif(SANITIZED, reason="a sanitizer holds on to memory")
def test_full_reloads_leave_no_more_memory_resident(start):
    resolver = start("num-threads: 3", *CALM)
    sizes = []
    for _ in range(55):
        resolver.reload("reload")
        s_client(resolver)
        sizes.append(psutil.Process(resolver.pid).memory_info().rss)
    # The heap grows once by a megabyte, at any of the first reloads.
    assert min(sizes[-5:]) - max(sizes[:5]) < 2 << 20, sizes
