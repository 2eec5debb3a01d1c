"""The build's own scripts, and what they leave."""

import re
import shutil
import subprocess

import pytest

from harness.resolver import ENVIRONMENT, ROOT, free_ports, run, wait_for

TARBALL = ROOT / "build/download/unbound.tar.gz"


@pytest.fixture
def checkout(tmp_path):
    for folder in ("scripts", "patches"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    return tmp_path


def unpack(checkout):
    tree = checkout / "build/src/adtls"
    return run(checkout / "scripts/unpack-unbound.sh", TARBALL, tree, "--patched")


def patches_of(checkout):
    return {patch.name: patch.read_bytes() for patch in (checkout / "patches").iterdir()}


def test_a_refresh_changes_only_the_patch_whose_file_was_edited(checkout):
    assert unpack(checkout).returncode == 0
    before = patches_of(checkout)
    series = before["series"].decode().split()
    last = [name for name in series if b"+++ b/util/netevent.h" in before[name]][-1]
    with (checkout / "build/src/adtls/util/netevent.h").open("a") as header:
        header.write("/* an edit */\n")
    refresh = run(checkout / "scripts/refresh-patches.sh")
    assert refresh.returncode == 0, refresh.stdout
    after = patches_of(checkout)
    assert [name for name in after if after[name] != before[name]] == [last]
    assert b"+/* an edit */" in after[last]
    assert after[last].startswith(b"Description: ")
    assert unpack(checkout).returncode == 0


def test_a_patch_that_needs_fuzz_is_refused(checkout):
    patch = checkout / "patches/build.patch"
    patch.write_text(patch.read_text().replace(" # compat with BSD", " # at odds with BSD"))
    result = unpack(checkout)
    assert (result.returncode, "build.patch" in result.stdout) == (1, True)


def test_a_patch_missing_from_the_series_is_refused(checkout):
    (checkout / "patches/forgotten.patch").touch()
    assert "forgotten.patch is missing from patches/series" in unpack(checkout).stdout


COPIED = [
    line.split()[:2]
    for line in (ROOT / "patches/copied-functions.txt").read_text().splitlines()
    if not line.startswith("#")
]


@pytest.mark.parametrize(("file", "function"), COPIED)
def test_a_change_to_a_function_that_we_imitate_fails_the_build(tmp_path, file, function):
    for name in {name for name, _ in COPIED}:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        shutil.copy(ROOT / "build/src/stock" / name, tmp_path / name)
    text = (tmp_path / file).read_text() + "/* a change elsewhere */\n"
    (tmp_path / file).write_text(text)
    assert run(ROOT / "scripts/check-copies.sh", tmp_path).returncode == 0

    definition = rf"(?m)^((?:\w.*[ *])?{function}\([^;{{]*{{)"
    (tmp_path / file).write_text(re.sub(definition, r"\1\n\tabort();", text))
    result = run(ROOT / "scripts/check-copies.sh", tmp_path)
    assert (result.returncode, result.stdout.count("has changed. Bring")) == (1, 1)
    assert f"{function} in {file}" in result.stdout


@pytest.mark.parametrize(
    ("name", "variable"), [("unbound", "UNBOUND"), ("aws-lc", "AWSLC"), ("ngtcp2", "NGTCP2")]
)
def test_a_tarball_with_another_hash_is_refused(checkout, name, variable):
    wrong, target = checkout / "wrong.tar.gz", checkout / "right.tar.gz"
    wrong.write_bytes(b"something else")
    named = {**ENVIRONMENT, f"{variable}_TARBALL": str(wrong)}
    result = run(checkout / f"scripts/fetch-{name}.sh", target, environment=named)
    assert (result.returncode, "expected sha256" in result.stdout) == (1, True)
    assert not target.exists()


def plan_of(checkout, *words):
    return run("make", "-C", checkout, "--dry-run", *words)


@pytest.mark.parametrize("target", ["demo", "run", "install", "deb"])
def test_only_those_who_ask_for_aws_lc_get_it(checkout, target):
    for name in ("Makefile", "pyproject.toml", "bench", "packaging", "plugin", "tests"):
        (checkout / name).symlink_to(ROOT / name)
    assert "aws-lc" not in plan_of(checkout, target).stdout
    assert "build-unbound.sh aws-lc" in plan_of(checkout, target, "TLS=aws-lc").stdout
    assert "TLS is openssl or aws-lc" in plan_of(checkout, target, "TLS=awslc").stdout


both_builds = pytest.mark.parametrize("flavour", ["adtls", "aws-lc"])


@both_builds
@pytest.mark.parametrize("file", ["sbin/unbound", "lib/unbound-adtls/adtls-monitor.so"])
def test_the_binaries_are_hardened(flavour, file):
    path = ROOT / "build" / flavour / file
    elf = run("readelf", "-W", "-h", "-l", "-d", "--dyn-syms", path).stdout
    for mark in ("DYN (", "GNU_RELRO", "BIND_NOW", "__stack_chk_fail"):
        assert mark in elf
    assert re.search(r"GNU_STACK .* RW ", elf)


@both_builds
def test_an_installed_daemon_finds_its_monitor(new_resolver, tmp_path, flavour):
    assert run(ROOT / "scripts/install.sh", tmp_path, flavour).returncode == 0
    resolver = new_resolver()
    resolver.programs = tmp_path / "sbin"
    status = resolver.start().status()
    assert status["monitor"] == f"{tmp_path}/lib/unbound-adtls/adtls-monitor.so"
    assert status["tls library"].startswith("AWS-LC" if flavour == "aws-lc" else "OpenSSL")


def test_the_lines_that_make_run_prints_work(checkout):
    (checkout / "unbound.conf.d").symlink_to(ROOT / "unbound.conf.d")
    (checkout / "build").mkdir()
    (checkout / "build/adtls").symlink_to(ROOT / "build/adtls")
    ports = dict(zip(("PORT", "TLS_PORT", "HTTPS_PORT"), map(str, free_ports(3)), strict=True))
    output = checkout / "output"
    with output.open("w") as log:
        daemon = subprocess.Popen(
            [checkout / "scripts/run-local.sh"], stdout=log, stderr=log, env=ENVIRONMENT | ports
        )
    try:
        wait_for(lambda: "start of service" in output.read_text(), "the resolver")
        kdig, status = (line for line in output.read_text().splitlines() if line.startswith("    "))
        assert "unbound-adtls is answering" in run(*kdig.split(), cwd=checkout).stdout
        assert "why: auto" in run(*status.split(), cwd=checkout).stdout
    finally:
        daemon.terminate()
        daemon.wait()


def test_a_long_step_shows_its_progress_and_keeps_its_failure(checkout):
    step = "echo cc a; echo note; until grep -q files progress; do sleep 0.05; done; exit 3"
    script = '. scripts/common.sh; STEPS=2 STEP_MARK=^cc logged step.log sh -c "$1" 2>progress'
    quick = ENVIRONMENT | {"PROGRESS_SECONDS": "1"}
    assert run("bash", "-c", script, "-", step, cwd=checkout, environment=quick).returncode == 1
    shown = (checkout / "progress").read_text()
    assert " s, 1 of 2 files\n" in shown
    assert "note\nerror: " in shown
