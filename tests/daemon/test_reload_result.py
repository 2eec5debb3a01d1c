"""A reload succeeds only if all of it is in force. These are plain fixes, so adtls is off."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.clients import AES128, kdig, s_client
from harness.network import in_own_network
from harness.ports import free_ports
from harness.reloads import FAST_RELOADS, RELOADS, TICKET_FILE, held_in_its_reading, subject
from harness.resolver import wait_for

OFF = "adtls-enable: no"
BAD_ZONE = 'auth-zone:\n name: "bad.test"\n zonefile: "{directory}/zone"\nserver:'


@pytest.mark.parametrize("how", [*FAST_RELOADS, "fast_reload +vv"])
def test_a_refused_fast_reload_fails_and_logs_why(start, how):
    resolver = start(OFF, 'logfile: "{directory}/log"')
    (resolver.directory / "zone").write_text("this is no zone\n")
    for option, cause in (
        ("num-threads: 3", "or restart: num-threads"),
        ("no-such-option: 1", "unknown keyword 'no-such-option'"),
        ("access-control: 10.0.0.0/99 allow", "10.0.0.0/99"),
        (BAD_ZONE, "bad.test"),
        ('tls-ciphers: "NONSENSE"', "NONSENSE"),
        ("dnstap:\n dnstap-enable: yes\nserver:", "or restart: dnstap-enable"),
        ('tls-service-key: "{directory}/absent"', "/absent"),
    ):
        resolver.configure(OFF, option)
        assert "\nerror: " in "\n" + resolver.command(how), option
        assert cause in (resolver.directory / "log").read_text()
        resolver.fail_to_reload(how)
    resolver.configure(OFF, 'logfile: "{directory}/log"')
    assert resolver.control(*how.split()).returncode == 0


@pytest.mark.parametrize("how", RELOADS)
def test_a_bad_key_fails_the_reload_and_the_old_one_serves(start, certificates, how):
    resolver = start(OFF)
    renewed = certificates.fresh("p256", common_name="renewed")
    (resolver.directory / "first.key").unlink()
    resolver.fail_to_reload(how)
    (resolver.directory / "first.key").write_bytes(renewed.key.read_bytes())
    for _ in range(2):
        resolver.fail_to_reload(how)
    assert subject(resolver) == "dns.test"
    resolver.install(renewed, "first")
    assert resolver.control(*how.split()).stdout == "ok\n"
    assert subject(resolver) == "renewed"


def test_a_reload_that_ends_the_daemon_is_no_success(start):
    resolver = start(OFF)
    resolver.configure(OFF, "access-control: 10.0.0.0/99 allow")
    assert "see the log" in resolver.fail_to_reload("reload")
    assert resolver.process.wait(30) == 1
    resolver.process = None


@in_own_network
def test_a_reload_without_its_config_file_is_no_success(start):
    resolver = start(OFF)
    resolver.config.unlink()
    assert resolver.command("fast_reload").startswith("error")
    assert resolver.command("reload").startswith("error: reloaded only in part: the config file")


@pytest.mark.parametrize("how", [*RELOADS, "reload_keep_cache"])
@pytest.mark.parametrize("mode", [OFF, "adtls-enable: yes"])
def test_changed_tls_settings_take_effect(start, mode, how):
    resolver = start(mode, "num-threads: 2")
    cipher = "ECDHE-ECDSA-AES128-GCM-SHA256"
    resolver.configure(mode, "num-threads: 2", f"tls-ciphersuites: {AES128}")
    resolver.reload(how)
    assert s_client(resolver).suite == AES128
    assert "AES-128-GCM" in kdig(resolver, "+https")
    resolver.configure(mode, "num-threads: 2", f"tls-ciphers: {cipher}")
    resolver.reload(how)
    assert s_client(resolver, "-tls1_2").suite == cipher
    resolver.configure(mode, "num-threads: 2", f"tls-ciphers: {cipher}", "tls-protocols: TLSv1.3")
    resolver.reload(how)
    assert (s_client(resolver, "-tls1_2").answered, s_client(resolver).answered) == (False, True)


@pytest.mark.parametrize("how", RELOADS)
def test_ticket_keys_are_added_and_changed(start, tmp_path, how):
    resolver = start(OFF)
    file, ticket = resolver.directory / "tickets", tmp_path / "ticket"
    resolver.configure(OFF, TICKET_FILE)
    resolver.fail_to_reload(how)
    assert s_client(resolver).answered
    file.write_bytes(os.urandom(80))
    resolver.reload(how)
    s_client(resolver, "-sess_out", ticket)
    file.write_bytes(b"short")
    assert "tls-session-ticket-keys" in resolver.fail_to_reload(how)
    assert s_client(resolver, "-sess_in", ticket).resumed
    file.write_bytes(os.urandom(80))
    resolver.reload(how)
    again = s_client(resolver, "-sess_in", ticket)
    assert (again.answered, again.resumed) == (True, False)


def test_a_first_key_needs_a_full_reload(start):
    resolver = start(OFF, 'tls-service-key: ""')
    resolver.configure(OFF)
    assert "or restart: tls-service-key" in resolver.fail_to_reload("fast_reload")
    resolver.reload("reload")
    assert s_client(resolver).answered


def test_a_full_reload_says_what_it_has_left_out(start):
    resolver = start(OFF)
    resolver.configure(OFF, "tls-additional-port: {port}")
    assert "only on restart" in resolver.fail_to_reload("reload")
    (resolver.directory / "zone").write_text("this is no zone\n")
    resolver.configure(OFF, BAD_ZONE)
    assert "zonefile is bad" in resolver.fail_to_reload("reload_keep_cache")
    resolver.configure(OFF)
    resolver.reload("reload")


@pytest.mark.parametrize("how", FAST_RELOADS)
def test_an_option_that_a_fast_reload_ignores_fails_it_until_a_full_one(start, how):
    resolver = start(OFF)
    resolver.configure(OFF, 'module-config: "validator iterator"', "verbosity: 0", "identity: new")
    for _ in range(2):
        reply = resolver.fail_to_reload(how)
        assert all(
            f"{name} changes only on a full" in reply for name in ("module-config", "verbosity")
        )
    assert resolver.command("get_option identity") == "new\n"
    resolver.reload("reload_keep_cache")
    resolver.reload(how)


def test_what_only_a_restart_changes_fails_a_full_reload(start):
    resolver = start(OFF, "num-threads: 2")
    for option in ("so-rcvbuf: 100k", "interface: 127.0.0.2@{port}", 'username: "nobody"'):
        resolver.configure(OFF, "num-threads: 2", option)
        name = option.partition(":")[0]
        assert f"part: {name} changes only on restart\n" in resolver.fail_to_reload("reload")
    resolver.configure(OFF)
    assert "num-threads falls only on restart" in resolver.fail_to_reload("reload")


def test_the_verdict_also_comes_over_a_control_port_with_tls(new_resolver, certificates):
    resolver, pair = new_resolver(OFF), certificates.pair("p256")
    (port,) = free_ports(1)
    text = resolver.config.read_text()
    files = "".join(
        f' {side}-key-file: "{pair.key}"\n {side}-cert-file: "{pair.pem}"\n'
        for side in ("server", "control")
    )
    resolver.config.write_text(
        text.replace(f'"{resolver.control_socket}"', f"127.0.0.1\n control-port: {port}\n{files}")
    )
    resolver.launch()
    wait_for(lambda: resolver.control("status").returncode == 0, "the control port")
    for how in ("reload", "fast_reload"):
        assert resolver.control(how).stdout == "ok\n"
    (resolver.directory / "first.pem").write_text("")
    for how in ("reload", "fast_reload"):
        assert resolver.fail_to_reload(how).startswith("error: ")


def test_fast_reloads_take_turns_and_too_many_are_told(start):
    resolver = start(OFF)
    with ThreadPoolExecutor(8) as pool, held_in_its_reading(resolver, pool, OFF) as first:
        others = [pool.submit(resolver.command, "fast_reload") for _ in range(6)]
        wait_for(lambda: any(other.done() for other in others), "one to be turned away")
        assert resolver.is_up()
    replies = {reply.result() for reply in (first, *others)}
    assert replies == {"ok\n", "error: too many reloads wait for the one that is running\n"}


def test_a_signal_to_reload_lets_a_fast_reload_end(start):
    options = (OFF, "num-threads: 3")
    resolver = start(*options)
    with ThreadPoolExecutor(1) as pool, held_in_its_reading(resolver, pool, *options):
        resolver.process.send_signal(signal.SIGHUP)
    wait_for(lambda: resolver.log.count("start of service") == 2, "the reload")
    assert s_client(resolver).answered
