"""adtls-bench, installed outside the checkout, runs `smoke` against the unpacked package."""

import os
import shutil
import subprocess
import sys
import sysconfig
import venv

import pytest

from harness.resolver import ENVIRONMENT, ROOT

pytestmark = pytest.mark.timeout(400)


def succeed(*command, **settings):
    words = [str(word) for word in command]
    done = subprocess.run(words, capture_output=True, text=True, **settings)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The sources as they are now. Building in the checkout would litter it."""
    copy = tmp_path_factory.mktemp("repository")
    for name in ("analysis", "bench", "plugin/json", "unbound.conf.d"):
        shutil.copytree(ROOT / name, copy / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "LICENSE", "README.md"):
        shutil.copy(ROOT / name, copy)
    environment = {name: value for name, value in os.environ.items() if name[:4] != "GIT_"}
    environment["GIT_CONFIG_GLOBAL"] = os.devnull
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
    for words in (["init"], ["add", "."], [*identity, "commit", "-m", "Copy"]):
        succeed("git", *words, cwd=copy, env=environment)
    return copy


def wheel(repository, directory):
    succeed(sys.executable, "-m", "pip", "wheel", "--no-deps", "-w", directory, repository)
    return next(directory.glob("adtls_bench-*.whl"))


def git_url(repository, _):
    return f"git+{repository.as_uri()}"


@pytest.mark.parametrize("source", [wheel, git_url])
@pytest.mark.alone
def test_the_installed_bench_runs_smoke(source, repository, unpacked_deb, tmp_path):
    venv.create(tmp_path / "venv", symlinks=True)
    programs = tmp_path / "venv/bin"
    # Lends our dependencies. The checkout's own editable install does not come with them.
    (site,) = tmp_path.glob("venv/lib/*/site-packages")
    (site / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    install = ["-m", "pip", "install", "--no-deps", "--ignore-installed"]
    succeed(programs / "python", *install, source(repository, tmp_path), cwd=tmp_path)
    where = "import adtls_bench; print(adtls_bench.__file__)"
    assert succeed(programs / "python", "-c", where, cwd=tmp_path).startswith(str(site))
    # A binary with no presets beside it.
    preset = "from adtls_bench.paths import *; print(preset('paper', Path('/a/b/c')).read_text())"
    shipped = succeed(programs / "python", "-c", preset, cwd=tmp_path)
    assert shipped.strip() == (ROOT / "unbound.conf.d/paper.conf").read_text().strip()

    environment = {
        **ENVIRONMENT,
        "ADTLS_BENCH_CACHE": str(ROOT / "build/bench"),  # it holds NSD
        "XDG_CACHE_HOME": str(repository.parent / "cache"),
    }
    daemon = unpacked_deb / "usr/sbin/unbound-adtls"
    flags = ["--unbound", daemon, "--out", "out"]
    succeed(programs / "adtls-bench", "run", "smoke", *flags, cwd=tmp_path, env=environment)
    assert ", patched" in (tmp_path / "out/report.html").read_text()
