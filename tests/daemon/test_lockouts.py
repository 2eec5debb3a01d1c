"""Whoever stock serves is served, also with rare certificates, policies and hellos."""

import re
import ssl

import pytest

from harness.certificates import NAME, RSA_ONLY
from harness.clients import AES128, AES256, Stream, client_context, s_client, system_policy
from harness.libraries import needs_policy, needs_security_levels, openssl_only
from harness.resolver import run

HANDSHAKE_RECORD = 22
# Stands for stock, whose build may have another OpenSSL.
OFF = "adtls-enable: no"
P256 = ("-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256")
BRAINPOOL = ("-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:brainpoolP256r1")


def openssl(*arguments):
    done = run("openssl", *arguments)
    assert done.returncode == 0, done.stdout


def replace_pair(resolver, name, *how):
    key, pem = (resolver.directory / f"{name}.{kind}" for kind in ("key", "pem"))
    names = ("-subj", f"/CN={NAME}", "-addext", f"subjectAltName=DNS:{NAME}")
    openssl("req", "-x509", "-nodes", *names, *how, "-keyout", key, "-out", pem)


@needs_policy
def test_a_second_key_that_the_systems_policy_forbids_locks_nobody_out(with_second, tmp_path):
    resolver = with_second()
    resolver.environment |= system_policy(tmp_path, f"SignatureAlgorithms = {RSA_ONLY[1]}")
    resolver.start()
    for version in ("-tls1_3", "-tls1_2"):
        assert s_client(resolver, version).signature == "RSA"


def test_a_second_key_with_a_compressed_point_is_refused(with_second):
    resolver = with_second()
    key, pem = resolver.directory / "second.key", resolver.directory / "second.pem"
    openssl("ec", "-in", key, "-conv_form", "compressed", "-out", key)
    openssl("x509", "-in", pem, "-signkey", key, "-out", pem)
    result = resolver.checkconf()
    assert result.returncode == 1
    assert "compressed point" in result.stdout


@needs_policy
def test_a_client_with_no_curve_in_common_keeps_the_first_certificate(with_second, tmp_path):
    without_curve = "AES128-GCM-SHA256"
    resolver = with_second(f'tls-ciphers: "ECDHE-ECDSA-AES128-GCM-SHA256:{without_curve}"')
    resolver.environment |= system_policy(tmp_path, "Groups = X25519")
    resolver.start()
    handshake = s_client(resolver, "-tls1_2", "-groups", "P-256")
    assert (handshake.answered, handshake.suite) == (True, without_curve)


@needs_security_levels
def test_a_second_key_below_the_security_level_is_left_out(with_second):
    resolver = with_second('tls-ciphers: "DEFAULT:@SECLEVEL=2"', first="p384")
    replace_pair(resolver, "second", "-newkey", "rsa:1024")
    resolver.start()
    assert s_client(resolver).answered
    assert "security level" in resolver.log


def test_a_second_certificate_that_may_not_sign_is_refused(with_second):
    resolver = with_second()
    replace_pair(resolver, "second", *P256, "-addext", "keyUsage=keyAgreement")
    result = resolver.checkconf()
    assert result.returncode == 1
    assert "digitalSignature" in result.stdout


@needs_security_levels
def test_a_suite_below_the_security_level_does_not_choose_the_certificate(with_second):
    suites = "ECDHE-ECDSA-NULL-SHA:ECDHE-RSA-AES128-GCM-SHA256"
    resolver = with_second(f'tls-ciphers: "{suites}:@SECLEVEL=1"').start()
    assert s_client(resolver, "-tls1_2", "-cipher", f"{suites}:@SECLEVEL=0").answered


@needs_security_levels
def test_a_level_does_not_choose_a_suite_below_the_security_level(start):
    resolver = start("adtls-level: fast", 'tls-ciphers: "DEFAULT:@SECLEVEL=4"', key="p384")
    handshake = s_client(resolver, "-groups", "P-384", "-ciphersuites", f"{AES256}:{AES128}")
    assert (handshake.answered, handshake.suite) == (True, AES256)


@openssl_only("Brainpool")
@pytest.mark.parametrize("second", [False, True])
def test_a_key_unfit_for_tls13_is_served_over_tls12(new_resolver, with_second, second):
    resolver = with_second(second="rsa2048") if second else new_resolver()
    replace_pair(resolver, "first", *BRAINPOOL)
    plain = new_resolver(OFF)
    replace_pair(plain, "first", *BRAINPOOL)
    flags = ("-groups", "X25519:brainpoolP256r1", "-sigalgs", "ECDSA+SHA256")
    if not s_client(plain.start(), *flags).answered:
        pytest.skip("this OpenSSL does not turn to TLS 1.2")
    assert s_client(resolver.start(), *flags).answered
    resolver.configure(OFF)
    resolver.command("fast_reload")
    assert s_client(resolver, *flags).answered


@openssl_only("Brainpool")
def test_the_second_certificate_serves_those_who_cannot_use_such_a_key(with_second):
    resolver = with_second(second="rsa2048")
    replace_pair(resolver, "first", *BRAINPOOL)
    resolver.start()
    for version in ("-tls1_3", "-tls1_2"):
        assert s_client(resolver, version, "-groups", "X25519").signature == "RSA"


@pytest.mark.parametrize(("first", "second"), [("rsa2048", "p256"), ("p384", "rsa2048")])
@pytest.mark.parametrize("by_level", ["yes", "no"])
def test_a_second_certificate_loses_no_client_of_the_first(
    start, with_second, first, second, by_level
):
    alone = start(OFF, key=first)
    both = with_second(f"adtls-second-by-level: {by_level}", first=first, second=second).start()
    schemes = ["RSA+SHA384", "RSA-PSS+SHA512", "ECDSA+SHA384", "ECDSA+SHA256:RSA-PSS+SHA384"]
    hellos = [
        *((version, "-sigalgs", each) for version in ("-tls1_3", "-tls1_2") for each in schemes),
        ("-tls1_2", "-groups", "X25519"),
        ("-tls1_2", "-groups", "P-384"),
        ("-tls1_2", "-cipher", "ECDHE-RSA-AES256-GCM-SHA384"),
        ("-tls1_2", "-cipher", "ECDHE-ECDSA-AES256-GCM-SHA384"),
    ]
    served = [hello for hello in hellos if s_client(alone, *hello).answered]
    assert len(served) >= 4
    assert [hello for hello in served if not s_client(both, *hello).answered] == []


def accepting_only_rsa_issuers(hello):
    """Adds signature_algorithms_cert, and mends the lengths around it."""
    extension = bytes.fromhex("0032 0004 0002 0401")
    grown = bytearray(hello + extension)
    at = 5 + 4 + 2 + 32
    for width in (1, 2, 1):  # session, suites and compression
        at += width + int.from_bytes(hello[at : at + width], "big")
    for start in (3, 7, at):
        length = int.from_bytes(hello[start : start + 2], "big") + len(extension)
        grown[start : start + 2] = length.to_bytes(2, "big")
    return grown


def without_uncompressed_points(hello):
    edited, count = re.subn(rb"(\x00\x0b\x00[\x02\x04][\x01\x03])\x00", b"\\1\x01", hello)
    assert count == 1
    return edited


def takes_tls12_hello(resolver, edit):
    context = client_context()
    context.maximum_version = ssl.TLSVersion.TLSv1_2
    with Stream(resolver, wait=False, context=context) as client:
        client.socket.sendall(edit(client.hello()))
        return client.receive_raw()[0] == HANDSHAKE_RECORD


@pytest.mark.parametrize("edit", [accepting_only_rsa_issuers, without_uncompressed_points])
def test_a_tls12_hello_that_rules_out_the_second_certificate_is_taken(start, with_second, edit):
    if not takes_tls12_hello(start(OFF, key="rsa2048"), edit):
        pytest.skip("this OpenSSL refuses the hello itself")
    assert takes_tls12_hello(with_second().start(), edit)


def test_limits_on_issuers_hold_nobody_to_a_first_key_that_it_cannot_use(with_second):
    resolver = with_second(first="p384", second="rsa2048").start()
    assert takes_tls12_hello(resolver, accepting_only_rsa_issuers)  # it lists P-256 alone
