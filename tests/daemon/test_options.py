"""Options, their errors, and the presets."""

import re

import pytest

from harness.clients import AES128, AES256, s_client
from harness.resolver import ROOT, run

PRESETS = ROOT / "unbound.conf.d"


@pytest.mark.parametrize(
    ("option", "cause"),
    [
        ("adtls-levle: fast", "unknown option 'adtls-levle'; after adtls- comes one of: enable,"),
        ("adtls-enable: maybe", "'maybe' is not one of: yes, no"),
        ("adtls-level: quick", "'quick' is not one of: strong, balanced, fast, auto"),
        ("adtls-floor: auto", "'auto' is not one of: strong, balanced, fast"),
        ("adtls-window: 61", "'61' is not a number from 0.1 to 60"),
        ("adtls-fast-at: 0,9", "'0,9' is not a number from 0.01 to 1"),
        ("adtls-fast-at: nan", "'nan' is not a number"),
        ('adtls-hold: ""', "'' is not a number"),
        ("adtls-waiting-room: 20.5", "is not a whole number from 16 to 65536"),
        ("adtls-fast-at: 0.6", "out of order: 0.7 must be less than adtls-fast-at (0.6)"),
        ("adtls-strong-below: 0.8", "out of order: 0.8 must be less than adtls-balanced-at"),
        ("adtls-signal: throughput", "adtls-capacity: must be 1 or more"),
        (f"adtls-suites-fast: {AES128}:TLS_AES_256_GCM", "'TLS_AES_256_GCM' is not one of: auto,"),
        ("adtls-rule: 10.0.0.0/33 floor fast", "is neither a netblock"),
        ("adtls-rule: 10.0.0.256 floor fast", "is neither a netblock"),
        ("adtls-rule: a.example ceiling fast", "'ceiling' is not one of: floor, level"),
        ("adtls-rule: a.example level auto", "'auto' is not one of: strong, balanced, fast"),
        ("adtls-exempt: a.example", "is not a netblock"),
        ("adtls-second-key: key", "go together"),
    ],
)
def test_a_bad_option_is_named_with_file_line_and_what_is_allowed(new_resolver, option, cause):
    resolver = new_resolver(option)
    result = resolver.checkconf()
    assert result.returncode == 1
    assert f"{resolver.config}:{resolver.line_of(option)}: error: " in result.stdout
    assert cause in result.stdout


def test_windows_line_ends_change_neither_values_nor_line_numbers(new_resolver):
    resolver = new_resolver(
        "adtls-rule: ::1 floor fast", "adtls-level: fast # why", "adtls-hold: 7"
    )
    text = resolver.config.read_text()
    resolver.config.write_text(text, newline="\r\n")
    assert resolver.checkconf("-o", "adtls-level").stdout == "fast\n"
    resolver.config.write_text(text.replace("hold: 7", "hold: x"), newline="\r\n")
    assert f":{resolver.line_of('adtls-hold: x')}: error: adtls-hold" in resolver.checkconf().stdout


def test_an_error_in_an_included_file_names_that_file(new_resolver, tmp_path):
    included = tmp_path / "more.conf"
    included.write_text("# thresholds\nadtls-balanced-at: 0.95\n")
    assert f"{included}:2: error" in new_resolver(f'include: "{included}"').checkconf().stdout


def test_lists_have_a_stated_limit(new_resolver):
    assert new_resolver(*["adtls-exempt: ::1"] * 1024).checkconf().returncode == 0
    assert "at most 1024 times" in new_resolver(*["adtls-exempt: ::1"] * 1025).checkconf().stdout


def test_get_option_gives_values_and_defaults(start):
    resolver = start("adtls-rule: ::1 floor strong", "adtls-rule: a.example level fast")
    assert resolver.command("get_option adtls-enable") == "yes\n"
    assert resolver.command("get_option adtls-fast-at") == "0.9\n"
    assert resolver.command("get_option adtls-rule") == "::1 floor strong\na.example level fast\n"
    assert resolver.command("get_option adtls-nothing").startswith("error")


def test_every_option_is_documented_with_its_default(new_resolver):
    resolver = new_resolver("adtls-enable: no")
    table = (ROOT / "plugin/options/table.c").read_text()
    names = re.findall(r'OPTION\(\s*"([a-z0-9-]+)"', table)
    documented = "".join(page.read_text() for page in (ROOT / "docs").glob("*.md"))
    assert len(names) > 30
    for name in names:
        defaults = re.findall(rf"^\| [^|]*`adtls-{name}`[^|]*\|([^|]*)", documented, re.MULTILINE)
        default = resolver.checkconf("-o", f"adtls-{name}").stdout.strip()
        assert default in [cell.strip() for cell in defaults], name


def with_preset(start, name):
    return start("adtls-enable: no", clauses=f'include-toplevel: "{PRESETS / name}"\n')


def test_the_adaptive_preset_turns_everything_on(start):
    status = with_preset(start, "adaptive.conf").status()
    assert [status[part] for part in ("ladder", "stream path", "admission")] == ["on"] * 3


def test_the_dry_run_preset_changes_nothing(start):
    resolver = with_preset(start, "dry-run.conf")
    resolver.set_level("balanced")
    assert s_client(resolver).suite == AES256
    assert resolver.count("dry_run.suite.chacha20") == 1


def test_the_paper_preset_is_the_ladder_alone(start):
    resolver = with_preset(start, "paper.conf")
    status = resolver.status()
    assert status["load"].endswith("(cpu, over 10 s)")
    assert status["thresholds"] == (
        "balanced-at=0.7 fast-at=0.9 strong-below=0.5 balanced-below=0.7 hold=0"
    )
    assert [status[part] for part in ("group pricing", "stream path", "admission")] == ["off"] * 3
    assert status["udp batches"] == "off"
    resolver.set_level("fast")
    handshake = s_client(resolver)
    assert (handshake.suite, handshake.tickets) == (AES128, 2)


def test_the_service_preset_serves_once_it_has_its_files(new_resolver):
    resolver = new_resolver()
    preset = (PRESETS / "service.conf").read_text()
    for production, here in {
        "0.0.0.0@853": "127.0.0.2@{tls_port}",
        "0.0.0.0@443": "127.0.0.2@{https_port}",
        "interface: ::": "# ",
        "port: 853": "port: {tls_port}",
        "port: 443": "port: {https_port}",
        "/etc/unbound-adtls/tls": "{directory}/first",
        "/run/unbound-adtls/control": "{directory}/other",
    }.items():
        assert production in preset
        preset = preset.replace(production, here)
    resolver.clauses = preset
    resolver.configure()
    assert resolver.checkconf().returncode == 0
    resolver.start()
    for flag, port in (("+tls", resolver.tls_port), ("+https", resolver.https_port)):
        assert "192.0.2.1" in run("kdig", "@127.0.0.2", "-p", port, flag, "here.example").stdout
