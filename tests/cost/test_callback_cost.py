"""Counts instructions with callgrind, which gives the same figure on a busy machine."""

import re

import pytest

from harness.clients import AES128, Stream
from harness.resolver import run

HANDSHAKES = 40
# Our functions in a handshake, each with all that it calls in OpenSSL.
OURS = (
    *("on_client_hello", "on_certificate", "adtls_handshake_agreement"),
    *("adtls_count_handshake", "adtls_hook_query"),
)


@pytest.mark.parametrize("level", ["strong", "fast"])
def test_the_callback_and_counters_add_under_one_percent(start, tmp_path, level):
    profile = tmp_path / "profile"
    resolver = start(
        f"adtls-level: {level}",
        f"adtls-suites-fast: {AES128}",
        flavour="adtls",
        prefix=["valgrind", "--tool=callgrind", "-q", f"--callgrind-out-file={profile}"],
    )

    def shake_hands(count, then):
        for _ in range(count):
            with Stream(resolver) as client:
                assert client.works()
        assert run("callgrind_control", then, resolver.pid).returncode == 0

    shake_hands(3, "--zero")
    shake_hands(HANDSHAKES, "--dump")
    report = run(
        "callgrind_annotate", "--inclusive=yes", "--threshold=100", "--auto=no", f"{profile}.1"
    )

    def instructions(function):
        counts = re.findall(rf"^\s*([\d,]+) .*:{function} ", report.stdout, re.MULTILINE)
        assert counts, function
        return max(int(count.replace(",", "")) for count in counts) / HANDSHAKES

    ours, handshake = sum(map(instructions, OURS)), instructions("SSL_do_handshake")
    print(f"\n{level}: {ours:,.0f} of {handshake:,.0f} instructions, {ours / handshake:.2%}")
    assert ours < 0.01 * handshake
