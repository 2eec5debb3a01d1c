"""adtls_reload_keys, the checks of key files, and the random ticket key's rotation."""

import os
import pwd
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from cryptography import x509

from harness.certificates import RSA_ONLY, SECOND
from harness.clients import Stream, kdig, open_stream, s_client
from harness.reloads import RELOADS, TICKET_FILE, held_in_its_reading, subject
from harness.resolver import FLAVOUR, wait_for

KEYS = "adtls_reload_keys"
THREADS = "num-threads: 3"
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")


@pytest.fixture(scope="module")
def renewed(certificates):
    return [certificates.fresh(kind, common_name="renewed") for kind in ("rsa2048", "p256")]


@pytest.fixture
def with_all_keys(with_second):
    def make(*options):
        resolver = with_second(TICKET_FILE, *options)
        (resolver.directory / "tickets").write_bytes(os.urandom(80))
        return resolver

    return make


def renew(resolver, renewed):
    for pair, name in zip(renewed, ("first", "second"), strict=True):
        resolver.install(pair, name)


def subjects(resolver):
    return {subject(resolver, *RSA_ONLY), subject(resolver)}


def test_every_worker_has_the_new_pairs_and_nobody_is_disturbed(with_second, renewed, keep):
    resolver = with_second(THREADS).start()
    clients = [keep(open_stream(resolver, transport)) for transport in ("dot", "doh")]
    assert all(client.works() for client in clients)
    renew(resolver, renewed)
    assert resolver.control(KEYS).stdout == "ok\n"
    for _ in range(30):
        with Stream(resolver) as client:
            leaf = x509.load_der_x509_certificate(client.tls.getpeercert(True))
            assert leaf.subject.rfc4514_string() == "CN=renewed"
    kdig(resolver, "+https", f"+tls-ca={renewed[1].pem}", "+tls-hostname=dns.test")
    assert all(client.works() for client in clients)
    with Stream(resolver, session=clients[0].tls.session) as resuming:
        assert (resuming.works(), resuming.tls.session_reused) == (True, True)
    for how in RELOADS:
        resolver.reload(how)
        assert subjects(resolver) == {"renewed"}


@pytest.mark.parametrize(
    "pending", ["num-threads: 4", "no-such-option: 1", 'tls-service-key: "x', 'directory: "/" ]']
)
def test_it_ignores_whatever_is_pending(with_second, renewed, pending):
    resolver = with_second().start()
    resolver.configure("adtls-level: fast", pending)
    resolver.fail_to_reload("fast_reload")
    assert resolver.command("fast_reload").startswith("error")
    renew(resolver, renewed)
    result = resolver.control(KEYS)
    assert (result.returncode, result.stdout.splitlines()[-1]) == (0, "ok")
    assert (subjects(resolver), resolver.status()["why"]) == ({"renewed"}, "auto")


def test_one_bad_file_is_named_and_changes_nothing(with_all_keys, renewed, certificates, tmp_path):
    resolver = with_all_keys().start()
    ticket = tmp_path / "ticket"
    s_client(resolver, "-sess_out", ticket)
    for name, contents, cause in (
        ("first.key", certificates.pair("rsa2048").key.read_bytes(), "does not match"),
        ("first.key", None, "No such file"),
        ("first.pem", renewed[0].pem.read_bytes()[:400], "a whole certificate chain"),
        ("second.key", certificates.pair("p256").key.read_bytes(), "does not match"),
        ("second.pem", None, "No such file"),
        ("tickets", b"short", "has 5 bytes"),
        ("tickets", None, "No such file"),
    ):
        renew(resolver, renewed)
        (resolver.directory / "tickets").write_bytes(os.urandom(80))
        (resolver.directory / name).unlink()
        if contents:
            (resolver.directory / name).write_bytes(contents)
        checked, reply = resolver.checkconf(), resolver.fail_to_reload(KEYS)
        assert (checked.returncode, reply[:5]) == (1, "error")
        for text in (checked.stdout, reply, resolver.log.splitlines()[-1]):
            assert name in text
            assert cause in text
        assert subjects(resolver) == {"dns.test"}
        assert s_client(resolver, "-sess_in", ticket).resumed


@pytest.mark.parametrize("mode", ["adtls-tickets: yes", "adtls-tickets: no", "adtls-dry-run: yes"])
def test_it_takes_new_ticket_keys(with_all_keys, tmp_path, mode):
    resolver = with_all_keys(mode).start()
    s_client(resolver, "-sess_out", tmp_path / "ticket")
    resolver.reload(KEYS)
    assert s_client(resolver, "-sess_in", tmp_path / "ticket").resumed
    (resolver.directory / "tickets").write_bytes(os.urandom(80))
    resolver.reload(KEYS)
    again = s_client(resolver, "-sess_in", tmp_path / "ticket")
    assert (again.answered, again.resumed) == (True, False)


def test_a_fast_reload_that_has_read_the_old_key_does_not_bring_it_back(start, certificates):
    resolver = start(THREADS)
    resolver.install(certificates.fresh("p256", common_name="earlier"), "first")
    with ThreadPoolExecutor(2) as pool, held_in_its_reading(resolver, pool, THREADS) as reload:
        resolver.install(certificates.fresh("p256", common_name="later"), "first")
        renewal = pool.submit(resolver.command, KEYS)
        assert subject(resolver) == "dns.test"
    assert (reload.result(), renewal.result(), subject(resolver)) == ("ok\n", "ok\n", "later")


def test_renewals_and_reloads_run_side_by_side_under_clients(with_all_keys):
    resolver = with_all_keys(THREADS).start()
    with ThreadPoolExecutor(2) as pool, Stream(resolver) as first:
        assert first.works()
        runs = [
            pool.submit(lambda how=how: [resolver.reload(how) for _ in range(10)])
            for how in (KEYS, "fast_reload +p")
        ]
        while not all(run.done() for run in runs):
            with Stream(resolver, session=first.tls.session) as resuming, Stream(resolver) as new:
                assert all([resuming.works(), resuming.tls.session_reused, new.works()])
        assert first.works()
    assert (resolver.count("reloads.applied"), resolver.count("reloads.failed")) == (20, 0)


@as_root
def test_it_works_in_a_chroot_and_needs_files_that_the_user_can_read(with_all_keys, renewed):
    resolver = with_all_keys(THREADS, 'username: "nobody"', 'chroot: "{directory}"')
    os.chown(resolver.directory, pwd.getpwnam("nobody").pw_uid, -1)
    resolver.environment["ASAN_OPTIONS"] = "detect_leaks=0"  # that needs /proc
    resolver.start()
    renew(resolver, renewed)
    (resolver.directory / "first.key").chmod(0o600)
    assert "first.key: Permission denied" in resolver.fail_to_reload(KEYS)
    (resolver.directory / "first.key").chmod(0o644)
    resolver.reload(KEYS)
    assert subjects(resolver) == {"renewed"}


@as_root
def test_a_key_that_only_root_can_reach_does_not_stop_other_changes(start, certificates):
    pair = certificates.pair("p256")
    resolver = start(
        f'tls-service-key: "{pair.key}"', f'tls-service-pem: "{pair.pem}"', 'username: "nobody"'
    )
    for how in RELOADS[1:]:
        result = resolver.control(*how.split())
        assert (result.returncode, "only a restart reads it" in result.stdout) == (0, True), (
            resolver.log
        )
    assert "Permission denied" in resolver.fail_to_reload(KEYS)


@as_root
@pytest.mark.parametrize("root", ["", "{directory}"])
def test_root_is_warned_of_files_that_the_daemon_cannot_renew(with_all_keys, certificates, root):
    outside = certificates.directory.with_name("outside.pem")
    resolver = with_all_keys('username: "nobody"', f'chroot: "{root}"')
    assert "only a restart" not in resolver.checkconf().stdout
    outside.write_bytes((resolver.directory / "first.pem").read_bytes())
    resolver.configure(
        'username: "nobody"', f'chroot: "{root}"', *SECOND, f"tls-service-pem: {outside}"
    )
    (resolver.directory / "second.key").chmod(0o600)
    os.chown(resolver.directory, pwd.getpwnam("nobody").pw_uid, -1)
    resolver.environment["ASAN_OPTIONS"] = "detect_leaks=0"  # that needs /proc
    checked = resolver.checkconf()
    assert checked.returncode == 0
    for text in (checked.stdout, resolver.start().log):
        named = re.findall(r"only a restart can renew .*/(\S+): the", text)
        assert named == ["outside.pem", "second.key"]


def test_checkconf_takes_every_file_that_the_daemon_takes(start, certificates):
    resolver = start('tls-service-key: "first.key"')
    pair = certificates.fresh("p256", common_name="renewed")
    key, pem = pair.key.read_bytes(), pair.pem.read_bytes()
    for both in (
        key + pem,
        pem + key,
        b"a remark\n" + (pem + key).replace(b"\n", b"\r\n").rstrip(),
    ):
        for name in ("first.key", "first.pem"):
            (resolver.directory / name).write_bytes(both)
        assert resolver.checkconf().returncode == 0
        resolver.reload(KEYS)
        assert subject(resolver) == "renewed"


def test_without_a_certificate_there_is_nothing_to_renew(start):
    assert "there is no tls-service-key" in start('tls-service-key: ""').fail_to_reload(KEYS)


@pytest.mark.skipif(FLAVOUR.endswith("san"), reason="the sanitizer must load first")
def test_the_random_key_rotates_by_itself_and_a_ticket_lives_out_its_time(with_second, tmp_path):
    offset = tmp_path / "offset"
    offset.write_text("+0")
    resolver = with_second(THREADS)
    resolver.environment |= {
        "LD_PRELOAD": str(next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"))),
        "FAKETIME_TIMESTAMP_FILE": str(offset),
        "FAKETIME_NO_CACHE": "1",
        "FAKETIME_DONT_FAKE_MONOTONIC": "0",
    }
    resolver.start()

    def go_to(seconds):
        (tmp_path / "next").write_text(f"+{seconds}")
        (tmp_path / "next").replace(offset)

    def key_name(ticket="other"):
        handshake = s_client(resolver, "-sess_out", tmp_path / ticket)
        assert handshake.signature == "ECDSA"
        return handshake.find(r"TLS session ticket:\s+0000 - (.{47})")

    go_to(7100)
    names = [key_name("late")]
    for seconds in (7300, 14600):
        go_to(seconds)
        wait_for(lambda: key_name() not in names, "a new key")
        names.append(key_name())
        if seconds == 7300:
            go_to(7100 + 7150)
            assert all(s_client(resolver, "-sess_in", tmp_path / "late").resumed for _ in range(5))
    assert (resolver.status()["ticket keys"], resolver.count("reloads.applied")) == ("2", 0)
