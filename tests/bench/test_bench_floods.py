"""The lab's slow zones, and the figures of a flood."""

import pytest
from bench_support import bench, made_sample, scenario

from adtls_analysis import metrics, store
from adtls_analysis.model import Reading

FLOOD = """
servers = ["protect", "stock"]
rounds = 1
[server.protect]
options = ["adtls-topdomains: protect", "adtls-topdomains-rate: 50", "adtls-topdomains-budget: 10"]
[[zone]]
name = "slow.lab"
names = 50
scattered = true
delay = 0.1
[[case]]
name = "flood"
warmup = 2
seconds = 1
workload = { zone = "slow.lab", nxdomain_share = 1, warm = false }
clients = { transport = "udp", rate = 400, deadline = 10 }
"""


@pytest.mark.alone
def test_a_flood_is_counted_at_a_slow_zones_server_after_the_warm_up(tmp_path):
    done = bench("run", scenario(tmp_path, FLOOD), "--out", tmp_path / "out")
    assert done.returncode == 0, done.stderr
    protect, stock = (sample.metrics for sample in store.load(tmp_path / "out").samples)
    assert stock["p50_ms"] >= 97
    assert 60 < stock["reached_percent"] < 200
    assert protect["reached_percent"] < 20
    assert protect["answered_percent"] < 20 < 95 < protect["replied_percent"]
    assert protect["attacks"] == 1


def test_the_time_to_lift_is_known_only_once_protection_was_seen_to_end():
    def lift(*protected):
        sample = made_sample("ours", 1, 10)
        sample.streams[0].stop = 1.5
        sample.readings = [
            Reading(time=second, values={"adtls.zones.protected": zones})
            for second, zones in enumerate(protected)
        ]
        return metrics.derive(sample).get("lift_s")

    assert lift(0, 1, 0, 1, 0, 0) == 2.5
    assert lift(0, 1, 1) is None
    assert lift(0, 0, 0) is None
