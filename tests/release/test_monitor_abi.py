"""A monitor that was built for a release, or written for one, works with today's daemon."""

import pytest

from harness.clients import CHACHA20, Stream
from harness.resolver import ROOT, run, wait_for
from release.frozen import HERE, assert_kept, every_release

TODAY = ROOT / "plugin"

pytestmark = every_release


def compiled(source, headers, output, *flags):
    done = run("cc", "-std=c11", "-Werror", f"-I{headers}", *flags, HERE / source, "-o", output)
    assert done.returncode == 0, done.stdout
    return output


def test_fields_numbers_and_counters_keep_their_places(release, tmp_path):
    then, now = (
        run(compiled("layout.c", headers, tmp_path / "layout"), check=True).stdout.splitlines()
        for headers in (release, TODAY)
    )
    assert "counter 0 is queries" in then
    assert_kept(then, now)


@pytest.mark.parametrize("rebuilt", [False, True], ids=["as built then", "rebuilt today"])
def test_a_monitor_reads_the_figures_and_sets_the_level(release, rebuilt, start, tmp_path):
    headers = TODAY if rebuilt else release
    monitor = compiled("echo_monitor.c", headers, tmp_path / "monitor.so", "-shared", "-fPIC")
    options = ("num-threads: 4", "adtls-fast-at: 0.87", "adtls-monitor-timeout: 60")
    resolver = start(f'adtls-monitor: "{monitor}"', *options)
    resolver.wait_for_level("balanced")

    def echoed():
        stats = resolver.stats()
        return [stats["adtls.load"], *(stats[f"adtls.thread{n}.load"] for n in range(4))]

    with Stream(resolver), Stream(resolver) as client:
        assert client.tls.cipher()[0] == CHACHA20
        assert all(client.works() for _ in range(3))
        wait_for(lambda: echoed() == [0.87, 0.3, 0.2, 0.2, 0.4], "the monitor to see the clients")
