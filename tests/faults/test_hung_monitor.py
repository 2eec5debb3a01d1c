from pathlib import Path

import pytest

from faults.watching import SHM, figures, wait_for_file
from harness.clients import AES128, AES256, CHACHA20, Stream, s_client
from harness.resolver import ROOT, run, wait_for


@pytest.fixture
def hung(start, tmp_path):
    """A resolver whose monitor hangs. Stock's choice of suite is told apart from any level's."""
    library, source = tmp_path / "monitor.so", Path(__file__).with_name("hanging_monitor.c")
    built = run("cc", "-shared", "-fPIC", f"-I{ROOT}/plugin", source, "-o", library)
    assert built.returncode == 0, built.stdout
    resolver = start(
        SHM,
        f'adtls-monitor: "{library}"',
        f'adtls-suites-fast: "{AES128}"',
        f'tls-ciphersuites: "{CHACHA20}:{AES256}:{AES128}"',
    )
    resolver.wait_for_level("fast")
    assert s_client(resolver).suite == AES128
    (resolver.directory / "hang").touch()
    resolver.wait_for_level("stock")
    return resolver


def test_a_hung_monitor_falls_back_until_it_wakes(hung):
    assert s_client(hung).suite == CHACHA20
    assert "stale" in hung.status()["monitor"]
    (hung.directory / "hang").unlink()
    hung.wait_for_level("fast")
    assert s_client(hung).suite == AES128
    assert hung.log.count("no working monitor") == 1


def test_a_hung_monitor_holds_up_no_override_reload_file_or_exit(hung):
    hung.set_level("strong")
    for how in ("fast_reload", "fast_reload +p", "reload"):
        hung.reload(how)
        assert s_client(hung).suite == AES256
    with Stream(hung) as client:
        assert client.works()
    file = hung.directory / "shm"
    wait_for_file(file, "ok")
    wait_for(lambda: figures(file).get("level") == "strong", "the file to show the override")
    assert hung.stop() is None
