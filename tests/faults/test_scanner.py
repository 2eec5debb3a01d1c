"""testssl.sh finds nothing at any level that it does not find on stock."""

import json
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.clients import SUITE_AT
from harness.resolver import ENVIRONMENT

CHECKS = ["--protocols", "--std", "--pfs", "--server-defaults", "--vulnerable"]
# WARN is left out: it is testssl's word for trouble of its own, such as leaving before a ticket.
SEVERE = {"LOW", "MEDIUM", "HIGH", "CRITICAL", "FATAL"}
PATIENCE = 600


def scan(resolver):
    """Gives each result by its name. Nothing is looked up: not in DNS, and no OCSP or CRL."""
    report = resolver.directory / "testssl.json"
    flags = ["--nodns", "none", "--warnings", "off", "--jsonfile", report]
    done = subprocess.run(
        ["testssl", *flags, *CHECKS, f"127.0.0.1:{resolver.tls_port}"],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        # Without NXCONNECT, its probes of openssl ask the system's resolver for "invalid.".
        env={**ENVIRONMENT, "PHONE_OUT": "false", "NXCONNECT": "127.0.0.1:0"},
        timeout=PATIENCE,
    )
    results = {entry["id"]: entry for entry in json.loads(report.read_text())}
    assert results["scanTime"]["severity"] == "INFO", done.stdout  # it ran to its end
    return results


def findings(results):
    return {(name, one["severity"]) for name, one in results.items() if one["severity"] in SEVERE}


@pytest.mark.timeout(PATIENCE + 60)
def test_no_level_adds_to_what_a_scanner_finds_on_stock(start):
    resolvers = {level: start(f"adtls-level: {level}", key="rsa2048") for level in SUITE_AT}
    resolvers["stock"] = start(flavour="stock", key="rsa2048")
    with ThreadPoolExecutor(len(resolvers)) as pool:
        scans = dict(zip(resolvers, pool.map(scan, resolvers.values()), strict=True))

    stock = scans.pop("stock")
    assert findings(stock), "even the self-signed certificate went unnoticed"
    for level, results in scans.items():
        assert findings(results) <= findings(stock), level
        assert results.keys() >= stock.keys(), level
        for name in ("TLS1_2", "TLS1_3", "PFS", "PFS_ciphers", "PFS_ECDHE_curves"):
            assert results[name]["finding"] == stock[name]["finding"], (level, name)
