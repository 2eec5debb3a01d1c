import datetime
import re

import pytest
from topdomains_clients import (
    NXDOMAIN,
    THRESHOLD,
    ask,
    random_label,
    wait_for_peace,
    wait_for_zone,
    wait_until_heavy,
    zones,
)
from topdomains_lab import ODD_ZONE

from harness.resolver import ROOT, wait_for

PRESETS = ROOT / "unbound.conf.d"


def test_report_names_the_real_zone_and_changes_no_answer(resolver_in, flood, upstream):
    resolver = resolver_in("report", "adtls-topdomains-hold: 1")
    assert resolver.command("adtls_zones") == "no zone has many negative or failed lookups\n"
    attack = flood(resolver, "victim.co.test", depth=2)
    row = wait_for_zone(resolver, "victim.co.test", attack="yes")
    assert (row["signing"], row["action"], row["share"]) == ("unsigned", "report", "100%")
    assert int(row["rate"]) >= THRESHOLD
    since = datetime.datetime.strptime(row["since"], "%Y-%m-%dT%H:%M:%S%z")
    assert abs(datetime.datetime.now(datetime.timezone.utc) - since).total_seconds() < 30
    assert list(zones(resolver)) == ["victim.co.test"]
    assert attack.next_replies(300) == {NXDOMAIN: 300}
    assert upstream.count("victim.co.test") >= 300
    assert resolver.status()["flooded zones"] == "attacked=1 protected=0"

    attack.stop()
    wait_for_peace(resolver)
    events = re.findall(r"attack on victim\.co\.test\. (began|ended)", resolver.log)
    assert events == ["began", "ended"]
    assert resolver.count("zones.attacks") == 1


def test_the_shared_file_names_a_zone_only_while_it_is_attacked(resolver_in, flood):
    resolver = resolver_in(
        "protect", 'adtls-shm-file: "{directory}/figures"', "adtls-topdomains-hold: 1"
    )
    figures = resolver.directory / "figures"
    flood(resolver, "other.test", rate=THRESHOLD // 3)
    attack = flood(resolver, "plain.test")
    wait_for_zone(resolver, "other.test", attack="no", action="none")
    wait_for(lambda: b"throttle\0" in figures.read_bytes(), "the attack to be published")
    assert re.findall(rb"[a-z]+\.test\.", figures.read_bytes()) == [b"plain.test."]
    attack.stop()
    wait_for(lambda: b".test." not in figures.read_bytes(), "the name to be withdrawn")


def test_control_bytes_in_a_zones_name_stay_text(resolver_in, flood):
    resolver = resolver_in("report")
    flood(resolver, ODD_ZONE)
    wait_for_zone(resolver, ODD_ZONE, attack="yes")
    assert f"attack on {ODD_ZONE}. began" in resolver.log
    assert "\x1b" not in resolver.log


def test_a_zone_whose_misses_often_succeed_is_not_attacked(resolver_in, flood):
    resolver = resolver_in("protect")
    traffic = flood(resolver, "plain.test", "wild.plain.test", rate=1000)
    assert 35 <= int(wait_until_heavy(resolver, "plain.test")["share"].rstrip("%")) <= 65
    traffic.next_replies(500)
    assert resolver.count("zones.attacks") == 0


@pytest.mark.parametrize("stubs", [["plain.test"], []], ids=["stub", "forward"])
def test_timeouts_count_against_the_zone(resolver_in, flood, upstream, stubs):
    resolver = resolver_in("report", stubs=stubs)
    upstream.slow_zone, upstream.delay = "plain.test", None
    flood(resolver, "plain.test")
    assert wait_for_zone(resolver, "plain.test", attack="yes")["signing"] == "unknown"


def test_empty_answers_count_as_negative(resolver_in, flood):
    resolver = resolver_in("report")
    flood(resolver, "wild.plain.test", rdtype=16)
    wait_for_zone(resolver, "plain.test", attack="yes")


def test_registries_are_never_throttled_but_the_zones_under_them_are(resolver_in, flood):
    resolver = resolver_in(
        "protect",
        "aggressive-nsec: no",
        f'include: "{PRESETS}/topdomains-exempt.conf"',
        "adtls-topdomains-public-suffix: CO.test.",
    )
    attack = flood(resolver, "", "test", "co.test", rate=1200)
    for zone in ("", "test", "co.test"):
        wait_for_zone(resolver, zone, attack="yes", action="report")
    assert attack.next_replies(300) == {NXDOMAIN: 300}
    attack.stop()
    flood(resolver, "victim.co.test")
    wait_for_zone(resolver, "victim.co.test", action="throttle")


def test_an_exemption_covers_the_zones_below(resolver_in, flood):
    resolver = resolver_in("protect", "adtls-topdomains-exempt: co.test")
    attack = flood(resolver, "victim.co.test")
    row = wait_until_heavy(resolver, "victim.co.test")
    assert (row["attack"], row["action"]) == ("no", "exempt")
    assert attack.next_replies(200) == {NXDOMAIN: 200}
    assert "attack on" not in resolver.log


def test_a_dry_run_only_says_what_it_would_do(resolver_in, flood):
    resolver = resolver_in("protect", "adtls-dry-run: yes")
    attack = flood(resolver, "plain.test")
    wait_for_zone(resolver, "plain.test", attack="yes", action="report")
    assert attack.next_replies(200) == {NXDOMAIN: 200}
    assert "action throttle (dry run)" in resolver.log
    assert resolver.status()["topdomains"] == "protect, dry run"


@pytest.mark.parametrize("how", ["reload", "fast_reload", "fast_reload +p"])
def test_an_attack_outlasts_a_reload_and_new_options_apply(resolver_in, options_for, flood, how):
    more = ["num-threads: 2", "adtls-topdomains-hold: 20"]
    resolver = resolver_in("report", *more)
    attack = flood(resolver, "plain.test")
    wait_for_zone(resolver, "plain.test", action="report")
    resolver.configure(*options_for("protect", *more))
    resolver.reload(how)
    wait_for_zone(resolver, "plain.test", action="throttle")
    resolver.wait_for_count("zones.refused", 50)
    assert resolver.count("zones.attacks") == 1

    resolver.configure(*options_for("off", *more))
    resolver.reload(how)
    wait_for_peace(resolver)
    assert resolver.command("adtls_zones") == "error adtls-topdomains is off\n"
    assert attack.next_replies(100) == {NXDOMAIN: 100}


def test_without_adtls_enable_a_mode_does_nothing(resolver_in, flood):
    resolver = resolver_in("protect", "adtls-enable: no")
    assert flood(resolver, "plain.test").next_replies(600) == {NXDOMAIN: 600}
    assert ask(resolver, f"{random_label()}.plain.test").rcode() == NXDOMAIN


@pytest.mark.parametrize(
    ("option", "cause"),
    [
        ("adtls-topdomains: yes", "off, report, protect, selective"),
        ("adtls-topdomains-k: 0", "from 1 to 128"),
        ("adtls-topdomains-budget: 0", "from 1 to 100000"),
        ("adtls-topdomains-share: 90", "from 0.1 to 1"),
        ("adtls-topdomains-exempt: *.example.org", "is not a zone"),
        ("adtls-topdomains-exempt: a..org", "is not a zone"),
        ('adtls-topdomains-exempt: ""', "needs a zone"),
        (f"adtls-topdomains-exempt: {'a' * 64}.org", "too long"),
        (f"adtls-topdomains-public-suffix: {'abc.' * 63}ab", "too long"),
    ],
    ids=lambda text: text[:40],
)
def test_a_bad_option_is_named_with_its_line(new_resolver, option, cause):
    resolver = new_resolver(option)
    checked = resolver.checkconf()
    assert checked.returncode != 0
    assert f"unbound.conf:{resolver.line_of(option)}: " in checked.stdout
    assert cause in checked.stdout


def test_the_presets_protect_and_exempt_the_usual_zones(start):
    resolver = start(*(f'include: "{path}"' for path in sorted(PRESETS.glob("topdomains*.conf"))))
    assert resolver.status()["topdomains"] == "protect"
    exempt = resolver.command("get_option adtls-topdomains-exempt").split()
    assert {"in-addr.arpa", "ip6.arpa", "spamhaus.org"} <= set(exempt)
