"""What a scenario needs to play a heavy party: a second generator, access control, odd zones."""

import pytest
from bench_support import bench, scenario

from adtls_analysis import store
from adtls_bench import packages

NEWER = ["bind920", "dnsdist2", "knot6"]

PARTIES = """
servers = ["stock", "bind", "dnsdist", "knot"]
rounds = 1
[setup]
deny = ["127.8.0.0/16", "fd08::/16"]
[[zone]]
name = "silent.lab"
silent = true
[[zone]]
name = "large.lab"
names = 1
txt_kb = 50

[[case]]
name = "ipv4"
seconds = 0.5
workload = { names = 5 }
[[case.clients]]
name = "large"
rate = 20
deadline = 10
workload = { zone = "large.lab", type = "TXT", names = 1 }
[[case.clients]]
name = "allowed"
background = true
source = "127.9.0.0/16"
[[case.clients]]
name = "denied"
background = true
rate = 40
source = "127.8.0.0/16"
[[case.clients]]
name = "silent"
rate = 40
deadline = 0.2
workload = { zone = "silent.lab", warm = false }

[[case]]
name = "ipv6"
optional = true
seconds = 0.5
workload = { names = 5 }
clients = [
  { name = "allowed", mode = "per-query", rate = 40, deadline = 10, source = "fd01::/32" },
  { name = "denied", mode = "per-query", rate = 40, deadline = 0.2, source = "fd08::/56" },
]
"""


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    folder = tmp_path_factory.mktemp("parties")
    servers = ["stock", "bind", "dnsdist", "knot", *filter(packages.is_unpacked, NEWER)]
    flags = ["--servers", ",".join(servers), "--out", folder / "out"]
    done = bench("run", scenario(folder, PARTIES), *flags)
    assert done.returncode == 0, done.stderr
    return store.load(folder / "out")


def streams(result, case, server):
    samples = result.samples_of(case, server)
    if server not in result.servers:
        pytest.skip(f"needs `adtls-bench fetch {server}`")
    if not samples:
        pytest.skip(next(note for note in result.notes if case in note))
    return {stream.name: stream for stream in samples[0].streams}


@pytest.mark.parametrize("server", ["stock", "bind", "dnsdist", "knot", *NEWER])
@pytest.mark.parametrize("case", ["ipv4", "ipv6"])
def test_only_denied_sources_go_unanswered(result, case, server):
    seen = streams(result, case, server)
    assert seen["allowed"].answered > 0
    assert seen["denied"].answered == 0 < seen["denied"].due


def test_the_background_is_counted_for_the_window_alone(result):
    seen = streams(result, "ipv4", "stock")
    assert [entry.start for entry in seen["denied"].series] == [0, 0.25]


def test_a_zone_can_be_silent_or_have_large_answers(result):
    seen = streams(result, "ipv4", "stock")
    assert seen["silent"].timeouts == seen["silent"].due > 0
    assert seen["large"].answered == seen["large"].due > 0
    assert seen["large"].counts["bytes_received"] >= 50_000 * seen["large"].counts["responses"] > 0


def test_ipv6_sources_are_left_out_without_the_namespace(tmp_path):
    flags = ["--no-namespace", "--cases", "ipv6", "--out", tmp_path / "out"]
    done = bench("run", scenario(tmp_path, PARTIES), *flags)
    assert done.returncode == 2
    assert "IPv6 sources need the lab's network namespace" in done.stderr
