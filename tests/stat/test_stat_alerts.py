"""The alerts and the dashboard's ranges under promtool: a scrape a minute, and some that fail."""

import json
import re

import pytest
from stat_tools import DASHBOARD, RULES, promtool

ALERTS = dict(re.findall(r"alert: (\w+)\n(.*?)(?:\n\n|\Z)", RULES.read_text(), re.DOTALL))
DAY = 86400
SETTLED = 10  # minutes by which every window is full
WATCHED = 12


def histogram(name, bound):
    """600 a minute. When sick, a fifth are over the bound."""
    return {
        f'{name}_bucket{{le="{bound}"}}': (480, 590),
        f'{name}_bucket{{le="10"}}': (600, 600),
        f'{name}_bucket{{le="+Inf"}}': (600, 600),
        f"{name}_count": (600, 600),
    }


# Each series when sick and when well. For a counter that is its growth in a minute.
CASES = {
    "AdtlsStatDown": {"up": (0, 1)},
    "AdtlsNoFigures": {
        'adtls_file_status{status="stale"}': (1, 0),
        'adtls_file_status{status="ok"}': (0, 1),
    },
    "AdtlsMonitorDown": {"adtls_monitor_up": (0, 0), "adtls_enabled": (1, 0)},
    "AdtlsSaturated": {"adtls_load": (0.95, 0.85)},
    "AdtlsRefusingClients": {
        'adtls_refusals_total{cause="overload"}': (5000, 30),
        'adtls_refusals_total{cause="group"}': (0, 5000),
    },
    "AdtlsSlowHandshakes": histogram("adtls_handshake_wait_seconds", 0.25),
    "AdtlsSlowAnswers": histogram("adtls_answer_seconds", 0.5),
    "AdtlsManyServfails": {
        'adtls_answers_total{rcode="servfail"}': (5000, 30),
        'adtls_answers_total{rcode="noerror"}': (600, 600),
    },
    "AdtlsZoneFlooded": {'adtls_flooded_zone_rate{zone="example."}': (2000, "stale")},
    "AdtlsCertificateExpiring": {
        'adtls_certificate_expiry_time_seconds{certificate="first"}': (60 * DAY, 60 * DAY),
        'adtls_certificate_expiry_time_seconds{certificate="second"}': (6 * DAY, 8 * DAY),
    },
    "AdtlsReloadFailed": {"adtls_last_reload_failed": (1, 0)},
    "AdtlsDrainForgotten": {"adtls_draining": (1, 0)},
    "AdtlsOverrideForgotten": {'adtls_level_cause{cause="override"}': (1, 0)},
}


def is_counter(series):
    return bool(re.match(r"\w+_(total|bucket|count)\b", series))


def scraped(instance, case, minutes, is_sick, scale=1):
    """Every third scrape fails, which Prometheus records as the end of each series."""
    for series, (sick, well) in {"up": (1, 1), **case}.items():
        values, total = [], 0
        for minute in range(minutes + 1):
            value = sick if is_sick(minute) else well
            if is_counter(series):
                value = total = total + value * scale
            values.append(value if minute % 3 != 2 else 0 if series == "up" else "stale")
        name, _, labels = series.rstrip("}").partition("{")
        yield {
            "series": f'{name}{{job="adtls",instance="{instance}",{labels}}}',
            "values": " ".join(map(str, values)),
        }


def expect(expression, minute, **values):
    found = [{"labels": f'{{instance="{name}"}}', "value": n} for name, n in values.items()]
    return {"expr": expression, "eval_time": f"{minute}m", "exp_samples": found}


def check(directory, series, expectations, rules=()):
    """Rules run twice a minute, so both as a scrape comes and between two."""
    test = {"interval": "1m", "input_series": series, "promql_expr_test": expectations}
    cases = {"rule_files": list(map(str, rules)), "evaluation_interval": "30s", "tests": [test]}
    (directory / "cases.yml").write_text(json.dumps(cases))
    promtool("test", "rules", directory / "cases.yml")


@pytest.mark.parametrize("alert", ALERTS)
def test_an_alert_holds_through_failed_scrapes_and_ignores_a_moment(alert, tmp_path):
    case = CASES[alert]
    number, unit = re.search(r"for: (\d+)([mh])", ALERTS[alert]).groups()
    end = int(number) * {"m": 1, "h": 60}[unit] + SETTLED + WATCHED
    series = [
        *scraped("sick", case, end, lambda _: True),
        *scraped("well", case, end, lambda _: False),
        # Just before a failed scrape, and just after one.
        *scraped("moments", case, end, lambda minute: minute in (7, 18)),
        *scraped("cured", case, end, lambda minute: minute < end - WATCHED),
    ]
    if all(map(is_counter, case)):
        series += scraped("quiet", case, end, lambda _: True, scale=0.005)
    firing = f'ALERTS{{alertname="{alert}",alertstate="firing"}}'
    # The odd second keeps an evaluation off the range's edge, which versions treat differently.
    lately = f"sum by (instance) (count_over_time({firing}[{WATCHED * 60 - 1}s]))"
    expectations = [
        expect(f"group by (instance) (count_over_time({firing}[1d]))", end, sick=1, cured=1),
        expect(f'{lately} and on (instance) up{{instance="sick"}}', end, sick=2 * WATCHED),
        expect(f"count by (instance) ({firing})", end, sick=1),
    ]
    check(tmp_path, series, expectations, [RULES])


def test_each_alert_is_documented_and_points_to_its_advice():
    promtool("check", "rules", RULES)
    assert set(ALERTS) == set(CASES)
    manual = (RULES.parents[2] / "docs/monitoring.md").read_text()
    for alert, text in ALERTS.items():
        assert text.rstrip().endswith(f"runbook: docs/incident.md#{alert.lower()}")
        assert f"\n## {alert}\n" in (RULES.parents[2] / "docs/incident.md").read_text()
        assert f"| `{alert}` |" in manual


def test_no_rate_on_the_dashboard_has_a_gap(tmp_path):
    case, expectations = {}, []
    for target in (target for panel in DASHBOARD["panels"] for target in panel["targets"]):
        if "[" not in target["expr"]:
            continue
        # Grafana makes the range at least four steps, and takes a step for 15 s unless told.
        step = {"1m": 60, None: 15}[target.get("interval")]
        expression = target["expr"].replace("$__rate_interval", f"{4 * step}s")
        for name in re.findall(r"adtls_\w+", expression):
            if name.endswith("_bucket"):
                case |= histogram(name.removesuffix("_bucket"), 1)
            else:
                case[f'{name}{{result="hit"}}'] = (60, 60)
        points = f"count_over_time((({expression.replace('$instance', 'one')}) > 0)[359s:15s])"
        expectations.append(
            expect(f'label_replace(sum({points}), "instance", "one", "", "")', 12, one=24)
        )
    assert len(expectations) > 20
    check(tmp_path, list(scraped("one", case, 12, lambda _: False)), expectations)
