"""The client-hello callback: a level is a preference, and never a filter."""

import base64

import pytest

from harness.clients import (
    AES128,
    AES256,
    CHACHA20,
    SUITE_AT,
    Stream,
    kdig,
    query,
    s_client,
    system_policy,
)
from harness.libraries import needs_policy, openssl_only
from harness.relayed import Relayed
from harness.resolver import ENVIRONMENT, ON_AWS_LC, free_ports, run, wait_for

# Masks AES-NI and PCLMULQDQ on x86, and then their vector forms. With no second word, ChaCha20
# would lose AVX2 as well.
WITHOUT_AES = {"OPENSSL_ia32cap": "~0x200000200000000:~0x60000000000"}
FIXED_FAST = f"adtls-suites-fast: {AES128}"


@pytest.fixture(params=SUITE_AT)
def level(request):
    return request.param


def test_each_level_has_its_suite_on_dot_and_doh(start, level):
    resolver = start(f"adtls-level: {level}", FIXED_FAST)
    handshake = s_client(resolver)
    assert (handshake.suite, handshake.answered) == (SUITE_AT[level], True)

    gnutls_name = {AES256: "AES-256-GCM", CHACHA20: "CHACHA20-POLY1305", AES128: "AES-128-GCM"}
    assert gnutls_name[SUITE_AT[level]] in kdig(resolver)
    assert gnutls_name[SUITE_AT[level]] in kdig(resolver, "+https")
    encoded = base64.urlsafe_b64encode(query()).decode().rstrip("=")
    url = f"https://127.0.0.1:{resolver.https_port}/dns-query?dns={encoded}"
    curl = run("curl", "-skv", "--noproxy", "*", "--http2", "-o", "/dev/null", url).stdout
    assert SUITE_AT[level] in curl
    assert "HTTP/2 200" in curl


def test_no_level_locks_a_client_out(start, level):
    resolver = start(f"adtls-level: {level}", FIXED_FAST)
    for suite in SUITE_AT.values():
        handshake = s_client(resolver, "-ciphersuites", suite)
        assert (handshake.suite, handshake.answered) == (suite, True)
    old = s_client(resolver, "-tls1_2")
    assert old.answered
    assert old.suite.startswith("ECDHE-")
    assert resolver.count("suite.tls12") == 1


def test_a_client_that_needs_a_retry_connects(start, level, tmp_path):
    policy = system_policy(tmp_path, "Groups = P-256")
    resolver = start(f"adtls-level: {level}", FIXED_FAST, environment=policy)
    handshake = s_client(resolver, "-groups", "X448:P-256")
    assert (handshake.hellos, handshake.suite, handshake.answered) == (2, SUITE_AT[level], True)


@pytest.mark.parametrize("pieces", [1, 5])
def test_the_suite_stands_when_the_level_changes_during_a_retry(start, pieces):
    resolver = start(FIXED_FAST)
    resolver.set_level("fast")
    with Relayed(resolver, "-groups", "P-384:X25519") as relay:
        relay.server.sendall(relay.client.recv(65536))
        relay.client.sendall(relay.server.recv(65536))
        resolver.set_level("strong")
        second_hello = relay.client.recv(65536)
        size = len(second_hello) // pieces + 1
        for at in range(0, len(second_hello), size):
            relay.server.sendall(second_hello[at : at + size])
            resolver.status()  # the worker has seen this piece by the time that it answers
        handshake = relay.finish()
    assert (handshake.hellos, handshake.suite, handshake.answered) == (2, AES128, True)


def test_a_ticket_from_any_level_resumes_at_any_other(start, level, tmp_path):
    resolver = start()
    resolver.set_level(level)
    s_client(resolver, "-sess_out", tmp_path / "ticket")
    for other in SUITE_AT:
        resolver.set_level(other)
        again = s_client(resolver, "-sess_in", tmp_path / "ticket")
        assert (again.resumed, again.answered, again.tickets) == (True, True, 1), other
        keeps_hash = AES256 if level == "strong" else CHACHA20 if other == "strong" else None
        assert again.suite == (keeps_hash or SUITE_AT[other])
    assert resolver.count("handshakes.resumed") == 3


@pytest.mark.parametrize(
    "by", ["tls-ciphersuites", pytest.param("the system's policy", marks=needs_policy)]
)
def test_the_operators_list_is_never_exceeded(start, tmp_path, by):
    allowed = f"{CHACHA20}:{AES256}"
    if by == "tls-ciphersuites":
        resolver = start("adtls-level: fast", f'tls-ciphersuites: "{allowed}"')
    else:
        policy = system_policy(tmp_path, f"Ciphersuites = {allowed}")
        resolver = start("adtls-level: fast", environment=policy)
    assert s_client(resolver).suite == CHACHA20
    assert not s_client(resolver, "-tls1_3", "-ciphersuites", AES128).answered
    resolver.set_level("strong")
    assert s_client(resolver).suite == AES256


@openssl_only("CCM")
def test_a_suite_outside_the_ladder_still_connects(start):
    ccm = "TLS_AES_128_CCM_SHA256"
    resolver = start("adtls-level: fast", f'tls-ciphersuites: "{AES256}:{ccm}"')
    assert s_client(resolver, "-ciphersuites", ccm).suite == ccm


def test_a_levels_suites_can_be_configured(start):
    resolver = start("adtls-level: strong", f'adtls-suites-strong: "{CHACHA20}:{AES128}"')
    assert s_client(resolver).suite == CHACHA20
    assert s_client(resolver, "-ciphersuites", f"{AES256}:{AES128}").suite == AES128


@pytest.mark.skipif("x86" not in run("uname", "-m").stdout, reason="masks x86 instructions")
def test_without_aes_instructions_fast_uses_chacha20(start):
    resolver = start("adtls-level: fast", environment=WITHOUT_AES)
    status = resolver.status()
    costs = {suite: status[suite] for suite in (CHACHA20, AES128)}
    assert s_client(resolver).suite == status["suite at fast"] == CHACHA20, costs


def test_the_first_rule_that_matches_wins(start):
    resolver = start(
        FIXED_FAST,
        "adtls-floor: balanced",
        "adtls-rule: 127.1.0.0/16 floor strong",
        "adtls-rule: Cheap.Example. level fast",
        "adtls-rule: *.bank.example floor strong",
        "adtls-rule: 127.2.0.1 floor fast",
        "adtls-rule: ::/0 level strong",
    )

    def suite(source, name="dns.test"):
        return s_client(resolver, "-bind", source, "-servername", name).suite

    assert resolver.command("adtls_level fast") == "ok\nadtls-floor keeps the level at balanced\n"
    assert suite("127.9.0.1") == CHACHA20
    assert suite("127.1.2.3", "cheap.example") == AES256
    assert suite("127.9.0.1", "cheap.EXAMPLE") == AES128
    assert suite("127.9.0.1", "a.b.bank.example") == AES256
    assert suite("127.9.0.1", "notbank.example") == CHACHA20
    assert suite("127.2.0.1") == AES128
    resolver.set_level("strong")
    assert suite("127.9.0.1", "cheap.example") == AES128
    assert suite("127.2.0.1") == AES256


def test_a_dry_run_counts_and_logs_and_changes_nothing(start):
    resolver = start("adtls-dry-run: yes", "verbosity: 2", FIXED_FAST)
    resolver.set_level("fast")
    handshake = s_client(resolver)
    assert (handshake.suite, handshake.tickets) == (AES256, 2)
    assert resolver.count("dry_run.suite.aes128") == 1
    assert f"dry run: level fast, suite {AES128}" in resolver.log
    assert "strong -> fast (override" in resolver.log
    assert "dry run, not applied" in resolver.log


def test_off_is_stock(start):
    resolver = start("adtls-enable: no", "adtls-level: fast", 'adtls-shm-file: "{directory}/shm"')
    ours, stock = s_client(resolver), s_client(start(flavour="stock"))
    assert (ours.suite, ours.tickets) == (stock.suite, stock.tickets)
    assert not [name for name in resolver.stats() if "adtls" in name]
    assert not (resolver.directory / "shm").exists()
    assert "adtls:" not in resolver.log
    assert resolver.control("adtls_status").stdout.startswith("error adtls is off")


def test_the_ladder_has_an_off_switch(start):
    assert s_client(start("adtls-level: fast", "adtls-ladder: no")).suite == AES256


def test_remote_control_and_upstream_tls_are_untouched(start):
    forwarder = start("adtls-ladder: no", f'tls-ciphersuites: "{AES256}:{AES128}"')
    (port,) = free_ports(1)
    resolver = start(
        "adtls-level: fast",
        clauses=f"""forward-zone:
            name: "tls.example"
            forward-tls-upstream: yes
            forward-addr: 127.0.0.1@{forwarder.tls_port}
        """,
    )
    with Stream(resolver, "tcp") as client:
        assert client.ask("a.tls.example").answer
    # On AWS-LC the client's order decides, and there its own favourite is AES-128.
    assert forwarder.count("suite.aes128" if ON_AWS_LC else "suite.aes256") == 1

    pair = '{0}-key-file: "{{directory}}/first.key"\n{0}-cert-file: "{{directory}}/first.pem"\n'
    resolver.stop()
    resolver.config.write_text(
        resolver.config.read_text().replace(
            f'control-interface: "{resolver.control_socket}"',
            f"control-interface: 127.0.0.1@{port}\n"
            + (pair.format("server") + pair.format("control")).format_map(vars(resolver)),
        )
    )
    resolver.launch()
    wait_for(lambda: "level: fast" in resolver.control("adtls_status").stdout, "the resolver")
    key, pem = (resolver.directory / f"first.{kind}" for kind in ("key", "pem"))
    control = ("openssl", "s_client", "-connect", f"127.0.0.1:{port}", "-key", key, "-cert", pem)
    assert f"Cipher is {AES256}" in run(*control, input="", environment=ENVIRONMENT).stdout
