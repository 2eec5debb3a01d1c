"""Settings that defeat adtls are warned of, and the status shows what is in force."""

import re

import pytest

from harness.clients import AES128, s_client
from harness.network import in_own_network

LEVELS = ("strong", "balanced", "fast")


def warnings_in(text):
    return re.findall(r"warning: adtls: (.*)", text)


def warnings_of(resolver):
    """Those of unbound-checkconf, which must be the daemon's too."""
    checked = resolver.checkconf()
    assert checked.returncode == 0, checked.stdout
    assert warnings_in(resolver.start().log) == warnings_in(checked.stdout)
    return warnings_in(checked.stdout)


@pytest.mark.parametrize(
    ("option", "warning"),
    [
        ("incoming-num-tcp: 10", "only 10 connections on a TLS port"),
        ("do-tcp: no", "the TLS ports stay closed"),
        ('tls-service-key: ""', "do not speak TLS"),
        ("tcp-idle-timeout: 500", "after 500 milliseconds"),
        ("tcp-connection-limit: 0.0.0.0/0 20", "all of 0.0.0.0/0 shares one count"),
        (f"tls-ciphersuites: {AES128}", "fewer than two"),
        ("tls-protocols: TLSv1.2", "fewer than two"),
    ],
)
def test_start_up_and_checkconf_warn_alike(new_resolver, option, warning):
    assert [warning in line for line in warnings_of(new_resolver(option))] == [True]


@pytest.mark.parametrize(
    "options",
    [
        ["tcp-connection-limit: 192.0.2.0/24 20", "tcp-connection-limit: 10.0.0.0/8 0"],
        ["incoming-num-tcp: 10", "adtls-enable: no"],
        ["incoming-num-tcp: 10", "tls-port: 1", "http-notls-downstream: yes"],
        [f"tls-ciphersuites: {AES128}", "adtls-ladder: no"],
    ],
)
def test_what_does_no_harm_is_not_warned_of(new_resolver, options):
    assert warnings_of(new_resolver(*options)) == []


@in_own_network
def test_a_tls_port_that_interface_automatic_leaves_closed_is_named(new_resolver):
    automatic = ("interface-automatic: yes", "port: {port}")
    resolver = new_resolver(*automatic)
    assert ["a TLS port stays closed" in line for line in warnings_of(resolver)] == [True]
    assert resolver.status()["ladder"] == "off, as no port speaks TLS"
    assert resolver.stop() is None
    resolver = new_resolver(*automatic, 'interface-automatic-ports: "{tls_port} {https_port}"')
    assert (warnings_of(resolver), s_client(resolver).answered) == ([], True)


def test_the_status_follows_the_suites_that_a_reload_allows(start):
    resolver = start()
    assert resolver.status()["ladder"] == "on"
    resolver.configure(f"tls-ciphersuites: {AES128}")
    resolver.reload("fast_reload")
    status = resolver.status()
    assert {status[f"suite at {level}"] for level in LEVELS} == {s_client(resolver).suite}
    assert status["ladder"] == "off, as fewer than two suites are allowed"
    allowed = [name for name, text in status.items() if "cost" in text and "not" not in text]
    assert (allowed, len(warnings_in(resolver.log))) == ([AES128], 1)
    resolver.configure("tls-protocols: TLSv1.2")
    resolver.reload("reload_keep_cache")
    status = resolver.status()
    assert {status[f"suite at {level}"] for level in LEVELS} == {"none"}
    assert status["ladder"] == status["group pricing"] == "off, as TLS 1.3 is not in use"


@pytest.mark.parametrize(
    ("option", "line", "state"),
    [
        ("do-udp: no", "udp batches", "off, as there is no UDP port"),
        ("proxy-protocol-port: {port}", "udp batches", "off, as every UDP port has PROXYv2"),
        ("do-tcp: no", "stream path", "off, as there is no TCP port"),
        ('tls-service-key: ""', "ladder", "off, as no port speaks TLS"),
    ],
)
def test_a_mechanism_with_nothing_to_act_on_is_not_called_on(start, option, line, state):
    assert start(option).status()[line].startswith(state)
