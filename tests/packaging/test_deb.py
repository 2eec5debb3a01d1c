"""The Debian package, unpacked and never installed."""

import gzip
import re
import shutil
import subprocess

from harness.clients import SUITE_AT, kdig, s_client
from harness.resolver import ROOT, run, wait_for
from harness.services import SHM_OPTION, fresh_figures


def test_lintian_finds_no_error_or_warning(deb):
    command = ["lintian", "--allow-root", "--no-cfg", "--fail-on=error,warning", deb]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_every_file_has_a_name_of_our_own(unpacked_deb):
    files = [file for file in unpacked_deb.rglob("*") if not file.is_dir()]
    paths = {str(file.relative_to(unpacked_deb)) for file in files}
    assert [path for path in paths if "adtls" not in path and not path.startswith("DEBIAN/")] == []
    assert {
        "usr/share/unbound-adtls/unbound.conf.d/adaptive.conf",
        "usr/share/unbound-adtls/fleet/haproxy.cfg",
        "usr/share/unbound-adtls/monitoring/dashboard.json",
        "usr/share/man/man8/unbound-adtls.8.gz",
    } <= paths
    control = (unpacked_deb / "DEBIAN/control").read_text()
    assert not re.search(r"^(Conflicts|Replaces|Breaks|Provides):", control, re.MULTILINE)


def test_installing_enables_and_starts_nothing(unpacked_deb, tmp_path):
    # The script finds only these stand-ins, and is told that systemd runs.
    for name in ("getent", "adduser", "systemctl", "deb-systemd-invoke", "unbound-adtls-checkconf"):
        (tmp_path / name).write_text(f'#!/bin/sh\necho {name} "$@" >>"{tmp_path}/calls"\nexit 0\n')
        (tmp_path / name).chmod(0o755)
    script = (unpacked_deb / "DEBIAN/postinst").read_text().replace("/run/systemd/system", "/")

    def calls(*words):
        (tmp_path / "calls").write_text("")
        run("/bin/sh", "-c", script, "postinst", *words, environment={"PATH": tmp_path}, check=True)
        return (tmp_path / "calls").read_text().splitlines()

    assert calls("configure") == ["getent passwd unbound", "systemctl --system daemon-reload"]
    assert calls("configure", "0.1")[-1] == "deb-systemd-invoke try-restart unbound-adtls.service"
    (tmp_path / "unbound-adtls-checkconf").write_text("#!/bin/sh\nexit 1\n")
    assert not any("unbound-adtls.service" in call for call in calls("configure", "0.1"))
    assert not list(unpacked_deb.rglob("*.wants"))


def test_the_manual_gives_each_option_the_default_that_the_daemon_has(
    unpacked_deb, packaged_resolver
):
    page = gzip.decompress((unpacked_deb / "usr/share/man/man5/adtls-options.5.gz").read_bytes())
    entries = re.findall(r'\.BI "(\S+): ".*\n.*Default: (.*)\.\n', page.decode().replace("\\", ""))
    resolver = packaged_resolver()
    resolver.config.write_text("server:\n")
    assert len(entries) > 20
    for name, default in entries:
        assert resolver.checkconf("-o", name).stdout.strip() == default, name


def test_the_package_serves_dot_and_changes_level(packaged_resolver, unpacked_deb, tmp_path):
    options = ["adtls-signal: throughput", "adtls-capacity: 2", "adtls-window: 1", "adtls-hold: 0"]
    resolver = packaged_resolver(SHM_OPTION, *options).start()
    assert resolver.status()["monitor"].startswith(str(unpacked_deb))
    assert s_client(resolver).suite == SUITE_AT["strong"]
    wait_for(lambda: kdig(resolver) and resolver.status()["level"] == "fast", "load to tell")
    resolver.wait_for_level("strong")

    assert resolver.control("adtls_level", "balanced").stdout == "ok\n"
    assert s_client(resolver).suite == SUITE_AT["balanced"]
    stat = unpacked_deb / "usr/bin/adtls-stat"
    fresh_figures(resolver, lambda found: found["level"] == "balanced", stat)


def test_the_guide_leads_to_a_dry_run_to_enabled_and_back(packaged_resolver, unpacked_deb):
    resolver = packaged_resolver()
    here, presets = resolver.directory, unpacked_deb / "usr/share/unbound-adtls/unbound.conf.d"
    resolver.enable = []
    resolver.configure('username: "nobody"', 'chroot: "/nonexistent"')
    own = here / "unbound.conf.d"
    own.mkdir()
    (own / "existing.conf").write_text(
        re.sub(r"remote-control:\n(  .*\n)+", "", resolver.config.read_text())
    )
    shipped = (unpacked_deb / "etc/unbound-adtls/unbound.conf").read_text()
    resolver.config.write_text(re.sub(r"/(etc|run)/unbound-adtls", str(here), shipped))

    def switch_to(preset):
        (own / "adtls.conf").unlink(missing_ok=True)
        if preset:
            (own / "adtls.conf").symlink_to(presets / preset)
        check = resolver.checkconf()
        assert check.returncode == 0, check.stdout
        resolver.reload("fast_reload")

    resolver.start()
    switch_to("dry-run.conf")
    resolver.set_level("balanced")
    assert s_client(resolver).suite == SUITE_AT["strong"]
    stat = unpacked_deb / "usr/bin/adtls-stat"
    fresh_figures(resolver, lambda found: found["counters"]["dry_run.suite.chacha20"] == 1, stat)
    switch_to("adaptive.conf")
    wait_for(lambda: s_client(resolver).suite == SUITE_AT["balanced"], "the level to apply")
    switch_to(None)
    wait_for(lambda: s_client(resolver).suite == SUITE_AT["strong"], "stock's choice")


def test_make_install_gives_a_prefix_that_works(new_resolver, tmp_path):
    run(ROOT / "scripts/install.sh", tmp_path, check=True)
    resolver = new_resolver(SHM_OPTION)
    resolver.programs = tmp_path / "sbin"
    assert resolver.start().status()["monitor"].startswith(str(tmp_path))
    fresh_figures(resolver, program=tmp_path / "bin/adtls-stat")
    for header in (tmp_path / "include/unbound-adtls").iterdir():
        source = f'#include "{header}"\n'
        done = run(shutil.which("cc"), "-fsyntax-only", "-xc", "-", input=source)
        assert done.returncode == 0, done.stdout
