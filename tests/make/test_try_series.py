"""`make try-series` builds what is in the tarball. A false configure saves the minutes."""

import hashlib
import re
import shutil

import pytest

from harness.resolver import ENVIRONMENT, ROOT, run

SERIES = (ROOT / "patches/series").read_text().split()
ONE_TEST = "PYTEST_FLAGS=-n 0 -p no:cacheprovider -k test_padding_and_keepalive"
# Without the flags of the make that runs this test.
PLAIN = {**ENVIRONMENT, "MAKEFLAGS": ""}


def copying(patched_build):
    """A configure whose Makefile has nothing to do, as it takes programs that are built already."""
    return f"""
    if [ -e "$(dirname "$0")/adtls" ]; then build={patched_build}; else build=stock; fi
    cp "{ROOT}/build/$build"/sbin/* .
    [ $build = stock ] || cp "{ROOT}/build/$build"/lib/*/* .
    echo '.DEFAULT: ; @:' >Makefile
    """


@pytest.fixture
def try_series(tmp_path):
    tarball, tree = tmp_path / "unbound next.tar", tmp_path / "unbound-next"
    shutil.copytree(ROOT / "build/src/stock", tree, ignore=shutil.ignore_patterns("*.rpl"))

    def attempt(configure):
        # The real one follows, unreached, as a patch changes it.
        real = (ROOT / "build/src/stock/configure").read_text()
        (tree / "configure").write_text(f"#!/bin/sh\n{configure}\nexit\n{real}")
        run("tar", "-cf", tarball, tree.name, cwd=tmp_path, check=True)
        before = normal_build()
        done = run("make", "-C", ROOT, "try-series", f"ON={tarball}", ONE_TEST, environment=PLAIN)
        assert re.findall(r"(\S+): applies", done.stdout) == SERIES
        assert normal_build() == before
        return done

    yield attempt
    name = f"try-{hashlib.sha256(tarball.read_bytes()).hexdigest()[:8]}"
    run("rm", "-rf", *ROOT.glob(f"build/{name}*"), *ROOT.glob(f"build/*/{name}*"), check=True)


def normal_build():
    files = ("adtls/sbin/unbound", "stock/sbin/unbound", "src/adtls.unpacked", "obj/adtls/Makefile")
    return [(ROOT / "build" / file).stat().st_mtime_ns for file in files]


def test_a_tarball_that_builds_and_works_passes(try_series):
    done = try_series(copying("adtls"))
    assert done.returncode == 0, done.stdout
    assert "1 passed" in done.stdout and ": passes the quick tests" in done.stdout


def test_a_tarball_that_does_not_build_fails_with_the_cause(try_series):
    done = try_series("echo needs a newer compiler; exit 1")
    assert done.returncode != 0
    assert "needs a newer compiler" in done.stdout and ": builds" not in done.stdout


def test_the_tests_run_on_the_daemon_from_that_tarball(try_series):
    done = try_series(copying("stock"))
    assert done.returncode != 0
    assert "unknown keyword 'adtls-enable'" in done.stdout
    assert "fails the quick tests" in done.stdout
