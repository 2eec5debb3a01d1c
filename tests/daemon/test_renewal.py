"""A second certificate is served only while it can stand in for the first."""

import pytest

from harness.certificates import NAME
from harness.clients import kdig, s_client
from harness.modes import MODES

NEW_NAMES = (NAME, "new.test")
reloads = pytest.mark.parametrize("how", ["reload", "fast_reload"])


def signature_for(resolver, name, pair):
    """Of a handshake in which the client trusts only this pair, and checks the name."""
    handshake = s_client(
        resolver, "-CAfile", pair.pem, "-verify_hostname", name, "-verify_return_error"
    )
    return handshake.answered and handshake.signature


@reloads
@pytest.mark.parametrize("mode", ["on", "no-stream", "no-admission"])
def test_after_a_new_name_the_first_serves_alone_until_the_pair_matches(
    with_second, certificates, how, mode
):
    resolver = with_second(MODES[mode]).start()
    assert s_client(resolver).signature == "ECDSA"
    first, second = (certificates.fresh(kind, NEW_NAMES) for kind in ("rsa2048", "p256"))
    resolver.install(first, "first")
    resolver.fail_to_reload(how)
    assert "only tls-service-pem has 'new.test'; going on with one certificate" in resolver.log
    assert signature_for(resolver, "new.test", first) == "RSA"
    kdig(resolver, "+https", f"+tls-ca={first.pem}", "+tls-hostname=new.test")
    resolver.install(second, "second")
    resolver.reload(how)
    assert signature_for(resolver, "new.test", second) == "ECDSA"


@reloads
@pytest.mark.parametrize("mode", ["dry-run", "off"])
def test_the_renewed_first_serves_where_the_second_never_does(with_second, certificates, how, mode):
    resolver = with_second(MODES[mode]).start()
    first = certificates.fresh("rsa2048", NEW_NAMES)
    resolver.install(first, "first")
    assert (resolver.command(how) == "ok\n") == (mode == "off")
    assert signature_for(resolver, "new.test", first) == "RSA"


@reloads
def test_the_old_second_does_not_displace_a_first_of_its_own_type(with_second, certificates, how):
    resolver = with_second().start()
    first = certificates.fresh("p256")
    resolver.install(first, "first")
    resolver.fail_to_reload(how)
    assert "going on with one certificate" in resolver.log
    assert signature_for(resolver, NAME, first) == "ECDSA"


@reloads
def test_the_old_second_stays_when_only_its_file_has_a_new_name(with_second, certificates, how):
    resolver = with_second().start()
    resolver.install(certificates.fresh("p256", NEW_NAMES), "second")
    resolver.fail_to_reload(how)
    assert signature_for(resolver, NAME, certificates.pair("p256")) == "ECDSA"
