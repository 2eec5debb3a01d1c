"""What depends on the daemon's TLS library."""

import pytest

from harness.resolver import ON_AWS_LC, ROOT, run

NEWER_OPENSSL = ROOT / "build/openssl35"


def openssl_only(lack):
    return pytest.mark.skipif(ON_AWS_LC, reason=f"AWS-LC has no {lack}")


needs_policy = openssl_only("system policy")
needs_security_levels = openssl_only("security levels")
needs_finite_fields = openssl_only("finite-field groups")


def post_quantum_openssl():
    """The program, and the environment in which a daemon on OpenSSL gets the same library."""
    newer = {"LD_LIBRARY_PATH": str(NEWER_OPENSSL / "lib")} if NEWER_OPENSSL.exists() else {}
    openssl = NEWER_OPENSSL / "bin/openssl" if newer else "openssl"
    if "MLKEM" not in run(openssl, "list", "-kem-algorithms").stdout:
        pytest.skip("needs OpenSSL 3.5: see `make openssl35`")
    return openssl, newer
