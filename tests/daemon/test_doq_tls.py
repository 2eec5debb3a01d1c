"""The client-hello callback, tickets and tokens on DNS over QUIC."""

import os

import pytest
from aioquic.tls import CipherSuite

from harness.certificates import SECOND
from harness.clients import AES256, SUITE_AT
from harness.doq import QuicClient, needs_doq, quic_go
from harness.reloads import TICKET_FILE

pytestmark = needs_doq
AES128 = "TLS_AES_128_GCM_SHA256"


def served(resolver, **how):
    with QuicClient(resolver, **how) as client:
        assert client.works()
        client.wait_for_ticket()
        return client


def certificate_of(client):
    return client.quic.tls._peer_certificate


def test_each_level_has_its_suite_and_keeps_tickets(start):
    resolver = start("adtls-level: strong", doq=True)
    for issued_at, suite in SUITE_AT.items():
        resolver.set_level(issued_at)
        first = served(resolver)
        assert first.suite == suite
        for used_at in SUITE_AT:
            resolver.set_level(used_at)
            later = served(resolver, after=first)
            assert (later.resumed, later.suite) == (True, suite), used_at
    counts = [resolver.count(name) for name in ("handshakes.full", "handshakes.resumed")]
    assert (*counts, resolver.count("doq.handshakes")) == (3, 9, 12)


def test_without_our_tickets_a_change_of_level_still_locks_nobody_out(start):
    resolver = start("adtls-level: balanced", "adtls-tickets: no", doq=True)
    first = served(resolver)
    resolver.set_level("fast")
    assert served(resolver, after=first).resumed


def test_a_client_with_one_suite_is_served_at_any_level(start):
    resolver = start("adtls-level: fast", doq=True)
    assert served(resolver, cipher_suites=[CipherSuite.AES_256_GCM_SHA384]).suite == AES256


@pytest.mark.parametrize(
    "option",
    [
        "adtls-floor: strong",
        "adtls-rule: 127.0.0.0/8 level strong",
        f'tls-ciphersuites: "{AES256}"',
        "adtls-dry-run: yes",
    ],
)
def test_the_operator_outranks_the_level(start, option):
    assert served(start("adtls-level: fast", option, doq=True)).suite == AES256


def test_a_changed_tls_ciphersuites_holds_after_a_fast_reload(start):
    resolver = start("adtls-level: strong", doq=True)
    resolver.configure("adtls-level: strong", f'tls-ciphersuites: "{AES128}"')
    resolver.reload("fast_reload")
    assert served(resolver).suite == AES128


def test_it_is_served_though_dot_has_no_tls13(start):
    assert served(start('tls-protocols: "TLSv1.2"', doq=True))


def test_a_post_quantum_share_is_kept_at_the_lowest_level(start):
    (report,) = quic_go(start("adtls-level: fast", doq=True))
    assert (report["error"], report["group"]) == ("", "X25519MLKEM768")


@pytest.mark.parametrize("how", ["adtls_reload_keys", "fast_reload", "reload"])
def test_the_cheaper_certificate_is_served_and_renewed(new_resolver, certificates, how):
    resolver = new_resolver(*SECOND, "num-threads: 2", doq=True)
    for name in ("old", "renewed"):
        for kind, place in (("rsa2048", "first"), ("p256", "second")):
            resolver.install(certificates.fresh(kind, common_name=name), place)
        resolver.start() if name == "old" else resolver.reload(how)
        for _ in range(3):
            certificate = certificate_of(served(resolver))
            assert certificate.subject.rfc4514_string() == f"CN={name}"
            assert certificate.public_key().key_size == 256


def test_nodes_with_the_same_keys_take_each_others_tickets_and_tokens(new_resolver):
    shared = os.urandom(80)
    one, two, other = nodes = [new_resolver(TICKET_FILE, doq=True) for _ in range(3)]
    for node in nodes:
        (node.directory / "tickets").write_bytes(os.urandom(80) if node is other else shared)
        node.start().set_level("fast")
    first = served(one)
    at_two, at_other = served(two, after=first), served(other, after=first)
    assert (first.retried, at_two.retried, at_two.resumed) == (True, False, True)
    assert (at_other.retried, at_other.resumed) == (True, False)
    assert served(two, after=first, source="127.0.0.2").retried


def test_early_data_is_not_taken_and_its_query_is_still_answered(start, keep):
    resolver = start("adtls-enable: no", doq=True)
    first = served(resolver)
    resolver.configure()
    resolver.reload("fast_reload")
    for earlier in (first, served(resolver)):
        client = keep(QuicClient(resolver, after=earlier, wait=False))
        assert client.works()
        assert not client.handshake.early_data_accepted


def test_refusals_and_noise_leave_the_log_alone(start, keep):
    resolver = start("verbosity: 1", doq=True)
    before = resolver.log
    for _ in range(5):
        with pytest.raises(ConnectionResetError):
            QuicClient(resolver, alpn_protocols=["h3"])
    client = keep(QuicClient(resolver))
    for size in (1, 30, 1200):
        client.socket.send(b"\x40" + os.urandom(size))
    assert client.works()
    assert (resolver.log, resolver.count("handshakes.failed")) == (before, 5)
