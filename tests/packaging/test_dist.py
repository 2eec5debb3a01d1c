"""The single patch, and the trial of the series on another tarball."""

import re

import pytest

from harness.clients import SUITE_AT, s_client
from harness.resolver import ROOT, run
from harness.services import PACKAGING, SHM_OPTION, fresh_figures

TARBALL = ROOT / "build/download/unbound.tar.gz"
SERIES = (ROOT / "patches/series").read_text().split()


def test_the_plain_tarball_with_the_single_patch_serves_at_a_level(new_resolver):
    prefix = ROOT / "build/patched"
    assert (prefix / "built-from.patch").exists(), "run `make dist-build`"
    resolver = new_resolver(SHM_OPTION, "adtls-level: balanced", flavour="patched").start()
    assert s_client(resolver).suite == SUITE_AT["balanced"]
    assert resolver.status()["monitor"].startswith(str(prefix))
    stat = prefix / "bin/adtls-stat"
    fresh_figures(resolver, lambda found: found["counters"]["handshakes.full"] == 1, stat)
    assert str(ROOT) not in (prefix / "built-from.patch").read_text(errors="replace")


def test_the_series_applies_to_our_tarball():
    done = run(PACKAGING / "try-series.sh", TARBALL)
    assert done.returncode == 0 and re.findall(r"(\S+): applies", done.stdout) == SERIES


def test_each_hunk_that_fails_is_named(tmp_path):
    tree = tmp_path / "unbound-next"
    tree.mkdir()
    run("tar", "-xf", TARBALL, "-C", tree, "--strip-components=1", check=True)
    makefile = tree / "Makefile.in"
    makefile.write_text(makefile.read_text().replace("\nalltargets:", "\neverything:"))
    (tree / "util/configlexer.lex").unlink()
    run("tar", "-cf", "next.tar", tree.name, cwd=tmp_path, check=True)

    done = run(PACKAGING / "try-series.sh", tmp_path / "next.tar")
    failures = [line for line in done.stdout.splitlines() if not line.endswith(": applies")]
    assert done.returncode == 1
    assert "options.patch: util/configlexer.lex: no such file" in failures
    (hunk,) = [line for line in failures if "configlexer.lex" not in line]
    assert hunk.startswith("build.patch: Makefile.in: hunk 1 fails: @@ -")
    assert "control.patch: applies" in done.stdout


@pytest.mark.parametrize(
    ("file", "words"), [("absent", "no such file"), ("LICENSE", "not a whole tar archive")]
)
def test_a_wrong_tarball_is_named(file, words):
    done = run(PACKAGING / "try-series.sh", ROOT / file)
    assert done.returncode == 2 and f"{ROOT / file}: {words}" in done.stdout
