"""A real Prometheus, with the alert rules and the dashboard that we ship."""

import contextlib
import json
import re
import urllib.parse

from stat_tools import DASHBOARD, RULES, get

from harness.clients import s_client
from harness.flood import AWKWARD_ZONE_TEXT, FLOOD_OPTIONS, flooding
from harness.resolver import ROOT, free_ports
from harness.services import SHM_OPTION, Service, StatServer, unpacked


class Prometheus(Service):
    def __init__(self, directory, target_port):
        (self.port,) = free_ports(1)
        job = {"job_name": "adtls", "static_configs": [{"targets": [f"127.0.0.1:{target_port}"]}]}
        settings = {"scrape_interval": "500ms", "evaluation_interval": "500ms"}
        config = {"global": settings, "rule_files": [str(RULES)], "scrape_configs": [job]}
        (directory / "prometheus.yml").write_text(json.dumps(config))
        program, environment = unpacked("prometheus", "prometheus")
        flags = [
            f"--config.file={directory}/prometheus.yml",
            f"--storage.tsdb.path={directory}/data",
            f"--web.listen-address=127.0.0.1:{self.port}",
        ]
        super().__init__([program, *flags], directory / "prometheus.log", environment)

    def is_ready(self):
        with contextlib.suppress(OSError):
            return get(self.port, "/-/ready")[0] == 200

    def query(self, expression):
        status, body = get(self.port, "/api/v1/query?query=" + urllib.parse.quote(expression))
        assert status == 200, f"{expression}: {body}"
        return json.loads(body)["data"]["result"]

    def wait_for_series(self, expression):
        return self.wait_for(lambda: self.query(expression), expression, 30)


def test_prometheus_scrapes_and_every_query_that_we_ship_finds_data(start, tmp_path):
    resolver = start(SHM_OPTION, *FLOOD_OPTIONS)
    for _ in range(3):
        assert s_client(resolver).answered
    with (
        StatServer(resolver.directory / "figures", tmp_path / "stat.log") as server,
        Prometheus(tmp_path, server.http_port) as prometheus,
        flooding(resolver),
    ):
        prometheus.wait_for(prometheus.is_ready, "Prometheus to start")
        prometheus.wait_for_series('adtls_handshakes_total{result="full"} == 3')
        (alert,) = prometheus.wait_for_series('ALERTS{alertname="AdtlsZoneFlooded"}')
        assert alert["metric"]["zone"] == AWKWARD_ZONE_TEXT

        scraped = {series["metric"]["__name__"] for series in prometheus.query('{job="adtls"}')}
        for panel in DASHBOARD["panels"]:
            for target in panel["targets"]:
                if not set(re.findall(r"\badtls_\w+", target["expr"])) <= scraped:
                    continue  # named below, with any others
                expression = target["expr"].replace("$instance", ".+")
                series = prometheus.wait_for_series(expression.replace("$__rate_interval", "1m"))
                labels = re.findall(r"{{(\w+)}}", target["legendFormat"])
                assert set(labels) <= set(series[0]["metric"]), target

        manual = (ROOT / "docs/monitoring.md").read_text()
        names = {re.sub(r"_seconds_(bucket|sum|count)$", "_seconds", name) for name in scraped}
        assert [name for name in names if name.startswith("adtls_") and name not in manual] == []
        shipped = RULES.read_text() + json.dumps(DASHBOARD)
        assert set(re.findall(r"\badtls_\w+", shipped)) - scraped == {"adtls_status"}
