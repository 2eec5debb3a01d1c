"""The second certificate, the price of groups, and tickets."""

import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.certificates import RSA_ONLY, SECOND
from harness.clients import Stream, kdig, s_client, system_policy
from harness.libraries import needs_finite_fields, needs_policy, post_quantum_openssl
from harness.resolver import ON_AWS_LC, run

TICKET_KEYS = [f'tls-session-ticket-keys: "{{directory}}/{name}"' for name in ("new", "old")]
RELOADS = ["reload", "fast_reload", "fast_reload +p"]
LEVELS = ["strong", "balanced", "fast"]
ECDSA_ONLY = ("-sigalgs", "ecdsa_secp256r1_sha256:ecdsa_secp384r1_sha384")
# OpenSSL 3.5 does not accept the large groups unless it is told to.
ALL_GROUPS = "Groups = X25519:P-256:P-384:ffdhe2048:ffdhe3072:ffdhe4096:ffdhe8192"


@pytest.mark.parametrize(("first", "second"), [("rsa2048", "p256"), ("p256", "rsa2048")])
def test_each_client_gets_the_cheapest_certificate_it_supports(with_second, first, second):
    resolver = with_second(first=first, second=second)
    assert resolver.checkconf().returncode == 0
    resolver.start()
    for level in LEVELS:
        resolver.set_level(level)
        for version in ("-tls1_3", "-tls1_2"):
            assert s_client(resolver, version).signature == "ECDSA"
            assert s_client(resolver, version, *RSA_ONLY).signature == "RSA"
    assert s_client(resolver, "-tls1_2", "-cipher", "ECDHE-RSA-AES128-GCM-SHA256").answered
    assert "ECDSA" in kdig(resolver, "+https")
    assert resolver.count("steered.certificate") == 7


def test_rsa_is_chosen_where_it_is_the_cheaper(with_second):
    resolver = with_second(first="p384", second="rsa2048").start()
    cheaper = "RSA" if "no cheaper" not in resolver.status()["second certificate"] else "ECDSA"
    assert s_client(resolver).signature == cheaper
    assert s_client(resolver, *ECDSA_ONLY).signature == "ECDSA"
    assert s_client(resolver, *RSA_ONLY).signature == "RSA"


def test_choosing_by_level_is_opt_in_and_locks_nobody_out(with_second):
    resolver = with_second("adtls-second-by-level: yes", "adtls-level: strong").start()
    for version in ("-tls1_3", "-tls1_2"):
        assert s_client(resolver, version).signature == "RSA"
        assert s_client(resolver, version, *ECDSA_ONLY).signature == "ECDSA"
    resolver.set_level("balanced")
    assert s_client(resolver).signature == "ECDSA"


def test_the_second_certificate_comes_with_its_own_chain(with_second, certificates):
    resolver = with_second()
    for name in ("first", "second"):
        issuer = certificates.fresh("p256", common_name=f"{name}-issuer")
        with (resolver.directory / f"{name}.pem").open("ab") as pem:
            pem.write(issuer.pem.read_bytes().replace(b"\n", b"\r\n"))
    resolver.start()
    for flags, issuer, other in (((), "second", "first"), (RSA_ONLY, "first", "second")):
        output = s_client(resolver, *flags).output
        assert f"{issuer}-issuer" in output
        assert f"{other}-issuer" not in output


def test_a_dry_run_keeps_to_the_first_certificate(with_second):
    resolver = with_second("adtls-dry-run: yes").start()
    assert s_client(resolver).signature == "RSA"
    assert resolver.count("dry_run.certificate") == 1


def wrong_key(resolver, certificates):
    (resolver.directory / "second.key").write_bytes(certificates.fresh("p256").key.read_bytes())


def cut_short(resolver, _):
    pem = resolver.directory / "second.pem"
    pem.write_bytes(pem.read_bytes() + pem.read_bytes()[:200])


FAULTS = {
    "does not match the certificate": wrong_key,
    "does not hold a whole certificate chain": cut_short,
    "No such file": lambda resolver, _: (resolver.directory / "second.key").unlink(),
    "another type of key": lambda resolver, made: resolver.install(made.pair("rsa4096"), "second"),
    "only adtls-second-pem has 'more.test'": lambda resolver, made: resolver.install(
        made.fresh("p256", ["DNS.test", "more.test"]), "second"
    ),
    "only tls-service-pem has 'dns.test'": lambda resolver, made: resolver.install(
        made.fresh("p256", [], "other.test"), "second"
    ),
}


@pytest.mark.parametrize("cause", FAULTS)
def test_a_bad_second_pair_stops_start_up_and_checkconf(with_second, certificates, cause):
    resolver = with_second()
    FAULTS[cause](resolver, certificates)
    resolver.environment["ASAN_OPTIONS"] = "detect_leaks=0"
    daemon = run(
        resolver.programs / "unbound", "-c", resolver.config, environment=resolver.environment
    )
    for result in (resolver.checkconf(), daemon):
        assert result.returncode == 1
        assert f"{resolver.config}:{resolver.line_of(SECOND[1])}: " in result.stdout
        assert cause in result.stdout


def test_the_common_name_counts_where_there_are_no_others(with_second, certificates):
    assert with_second(second=certificates.fresh("p256", [])).checkconf().returncode == 0


@pytest.mark.parametrize("how", RELOADS)
def test_a_reload_takes_a_renewed_second_pair_and_keeps_the_old_over_a_bad_one(
    with_second, certificates, how
):
    resolver = with_second("num-threads: 2").start()
    resolver.install(certificates.fresh("p256", common_name="renewed"), "second")
    resolver.reload(how)
    assert "renewed" in s_client(resolver).output
    wrong_key(resolver, certificates)
    assert "the old second certificate stays" in resolver.fail_to_reload(how)
    assert "the old second certificate stays" in resolver.log
    handshake = s_client(resolver)
    assert ("renewed" in handshake.output, handshake.answered) == (True, True)


@pytest.fixture
def all_groups(start, tmp_path):
    return lambda *options: start(*options, environment=system_policy(tmp_path, ALL_GROUPS))


def outcome(resolver, groups, *flags, **settings):
    handshake = s_client(resolver, "-tls1_3", "-groups", groups, *flags, **settings)
    return handshake.answered and (handshake.group, handshake.hellos)


def test_below_strong_a_dear_share_is_traded_for_a_cheap_group(all_groups):
    resolver = all_groups("adtls-level: strong", "adtls-rule: 127.7.0.1 floor strong")
    assert outcome(resolver, "P-384:X25519") == ("P-384", 1)
    for level in LEVELS[1:]:
        resolver.set_level(level)
        assert outcome(resolver, "P-384:X25519") == ("X25519", 2)
        assert outcome(resolver, "ffdhe3072:P-256") == ("P-256", 2)
        assert outcome(resolver, "P-384:ffdhe2048") == ("P-384", 1)
        assert outcome(resolver, "P-256:X25519") == ("P-256", 1)
        assert outcome(resolver, "P-384:X25519", "-bind", "127.7.0.1") == ("P-384", 1)
    assert resolver.count("steered.group") == (2 if ON_AWS_LC else 4)  # it has no ffdhe3072


def test_a_ticket_still_resumes_after_a_trade_of_group(all_groups, tmp_path):
    resolver = all_groups("adtls-level: fast")
    s_client(resolver, "-sess_out", tmp_path / "ticket")
    again = s_client(resolver, "-sess_in", tmp_path / "ticket", "-groups", "P-384:X25519")
    assert (again.resumed, again.hellos, again.answered) == (True, 2, True)


@needs_policy
def test_no_group_is_asked_for_that_the_systems_policy_forbids(start, tmp_path):
    resolver = start("adtls-level: fast", environment=system_policy(tmp_path, "Groups = P-384"))
    assert resolver.status()["groups accepted"] == "P-384"
    assert outcome(resolver, "P-384:X25519") == ("P-384", 1)


@needs_finite_fields
@pytest.mark.parametrize("level", LEVELS)
def test_large_finite_fields_are_off_at_every_level(all_groups, level):
    resolver = all_groups(f"adtls-level: {level}", 'adtls-monitor: "/no/such.so"')
    assert outcome(resolver, "ffdhe8192:X25519") == ("X25519", 2)
    assert outcome(resolver, "ffdhe8192:ffdhe2048") == ("DH", 2)
    assert outcome(resolver, "ffdhe3072") == ("DH", 1)
    assert not outcome(resolver, "ffdhe4096:ffdhe8192")
    assert not outcome(resolver, "X448:ffdhe4096")
    assert (resolver.count("refused.group"), resolver.count("handshakes.failed")) == (2, 0)


def test_the_switches_for_pricing(all_groups):
    unpriced = all_groups("adtls-level: fast", "adtls-group-pricing: no")
    assert outcome(unpriced, "P-384:X25519") == ("P-384", 1)
    rehearsal = all_groups("adtls-level: fast", "adtls-dry-run: yes")
    plain = all_groups("adtls-enable: no")
    assert outcome(rehearsal, "P-384:X25519") == outcome(plain, "P-384:X25519")
    assert rehearsal.count("dry_run.group") == 1


@needs_finite_fields
def test_the_switches_for_large_finite_fields(all_groups):
    assert outcome(all_groups("adtls-allow-large-ffdhe: yes"), "ffdhe4096") == ("DH", 1)
    rehearsal = all_groups("adtls-level: fast", "adtls-dry-run: yes")
    assert outcome(rehearsal, "ffdhe4096") == ("DH", 1)
    assert rehearsal.count("dry_run.refused_group") == 1


@pytest.mark.parametrize("level", LEVELS)
def test_a_post_quantum_hybrid_is_never_traded_away(start, tmp_path, level):
    openssl, newer = post_quantum_openssl()
    hybrid = "X25519MLKEM768"
    resolver = start(f"adtls-level: {level}", environment=newer)
    assert outcome(resolver, f"*{hybrid}:*X25519", openssl=openssl) == (hybrid, 1)
    assert outcome(resolver, f"*P-384:X25519:{hybrid}", openssl=openssl) == (hybrid, 2)
    assert resolver.count("group.pq") == 2

    policy = system_policy(tmp_path, "Groups = ffdhe8192:SecP384r1MLKEM1024:X25519")
    resolver = start(f"adtls-level: {level}", environment=newer | policy)
    offer = "*ffdhe8192:*SecP384r1MLKEM1024:*X25519"
    assert outcome(resolver, offer, openssl=openssl) == ("SecP384r1MLKEM1024", 1)


def with_ticket_keys(new_resolver, *options, **settings):
    resolver = new_resolver(*TICKET_KEYS, *options, **settings)
    for name in ("new", "old"):
        (resolver.directory / name).write_bytes(name.encode().ljust(80, b"k"))
    return resolver.start()


def resumes(resolver, ticket, *flags):
    return s_client(resolver, "-sess_in", ticket, *flags).resumed


@pytest.mark.parametrize("version", ["-tls1_3", "-tls1_2"])
def test_every_resumption_gets_a_fresh_ticket(new_resolver, tmp_path, version):
    for resolver in (new_resolver().start(), with_ticket_keys(new_resolver)):
        s_client(resolver, version, "-sess_out", tmp_path / "ticket")
        again = s_client(resolver, version, "-sess_in", tmp_path / "ticket")
        keeps_the_old = ON_AWS_LC and version == "-tls1_2"
        assert (again.resumed, again.tickets) == (True, 0 if keeps_the_old else 1)


@pytest.mark.parametrize("version", ["-tls1_3", "-tls1_2"])
def test_stocks_tickets_resume_on_openssl_and_get_a_full_handshake_otherwise(
    new_resolver, tmp_path, version
):
    ours, stock = with_ticket_keys(new_resolver), with_ticket_keys(new_resolver, flavour="stock")
    ticket = tmp_path / "ticket"
    for issuer, other in ((ours, stock), (stock, ours)):
        s_client(issuer, version, "-sess_out", ticket)
        again = s_client(other, version, "-sess_in", ticket)
        assert (again.answered, again.resumed) == (True, not ON_AWS_LC)


def test_nodes_with_the_same_keys_take_each_others_tickets(new_resolver, tmp_path):
    s_client(with_ticket_keys(new_resolver), "-sess_out", tmp_path / "ticket")
    assert resumes(with_ticket_keys(new_resolver), tmp_path / "ticket")


@pytest.mark.parametrize("how", RELOADS)
def test_tickets_survive_a_renewal(start, certificates, tmp_path, how):
    resolver = start()
    s_client(resolver, "-sess_out", tmp_path / "ticket")
    resolver.install(certificates.fresh("p256"), "first")
    resolver.reload(how)
    assert resumes(resolver, tmp_path / "ticket")


@pytest.mark.parametrize("how", RELOADS)
def test_a_reload_rotates_ticket_keys_and_keeps_them_over_a_bad_file(
    new_resolver, certificates, tmp_path, how
):
    resolver = with_ticket_keys(new_resolver, "num-threads: 2")
    new, old, ticket = resolver.directory / "new", resolver.directory / "old", tmp_path / "ticket"
    s_client(resolver, "-sess_out", ticket)

    def rotate():
        new.rename(old)
        new.write_bytes(os.urandom(80))
        resolver.reload(how)

    rotate()
    assert resumes(resolver, ticket)
    rotate()
    assert not resumes(resolver, ticket)

    s_client(resolver, "-sess_out", ticket)
    new.write_bytes(b"short")
    resolver.install(certificates.fresh("p256"), "first")
    assert "reloaded only in part" in resolver.fail_to_reload(how)
    assert "has 5 bytes, and needs 80; the old keys stay" in resolver.log
    assert resumes(resolver, ticket)


def test_keys_and_certificates_are_swapped_under_running_workers(with_second, certificates):
    resolver = with_second(TICKET_KEYS[0], "num-threads: 3")
    (resolver.directory / "new").write_bytes(os.urandom(80))
    resolver.start()
    with ThreadPoolExecutor(1) as pool:
        reloads = pool.submit(lambda: [resolver.reload("fast_reload +p") for _ in range(15)])
        with Stream(resolver) as first:
            assert first.works()
        while not reloads.done():
            with Stream(resolver, session=first.tls.session) as resuming, Stream(resolver) as new:
                assert resuming.works()
                assert resuming.tls.session_reused
                assert new.works()
        reloads.result()
