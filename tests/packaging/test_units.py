"""The systemd units are strict, and still allow all that the programs do. No unit is started."""

import functools
import os
import re
import shutil
import urllib.request

import pytest

from harness.clients import HttpStream, Stream, connect
from harness.resolver import free_ports, run, wait_for
from harness.services import PACKAGING, SHM_OPTION, Service, fresh_figures, unpacked

NOBODY = 65534


def analyze(*words):
    program, environment = unpacked("systemd", "systemd-analyze")
    return run(program, *words, environment=environment)


def settings(unit, name):
    text = (PACKAGING / f"systemd/{unit}.service").read_text()
    return re.findall(f"^{name}=(.*)$", text, re.MULTILINE)


@functools.cache
def calls_in(group):
    if not group.startswith("@"):
        return {group}
    members = re.findall(r"^ +([@\w-]+)$", analyze("syscall-filter", group).stdout, re.MULTILINE)
    assert members, group
    return set().union(*map(calls_in, members))


def assert_unit_allows(unit, trace):
    allowed = set()
    for line in settings(unit, "SystemCallFilter"):
        named = set().union(*map(calls_in, line.lstrip("~").split()))
        allowed = allowed - named if line.startswith("~") else allowed | named
    # What comes before the program's own start is the work of setpriv.
    text = trace.read_text().rpartition("execve(")[2]
    used = set(re.findall(r"^\d+ +(\w+)\(", text, re.MULTILINE))
    assert "bind" in used and used - allowed == set()
    families = set(re.findall(r" socket\((AF_\w+)", text))
    assert families - set(settings(unit, "RestrictAddressFamilies")[0].split()) == set()
    assert "PROT_WRITE|PROT_EXEC" not in text


def traced(trace):
    """A prefix that leaves the program as our child, and without privileges."""
    drop = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
    return ["strace", "-D", "-f", "-o", trace, *(drop if os.geteuid() == 0 else [])]


def wait_for_end_of(trace, pid):
    wait_for(lambda: re.search(rf"^{pid} +\+\+\+ exited", trace.read_text(), re.M), "the trace")


@pytest.mark.parametrize("unit", ["unbound-adtls", "adtls-stat"])
def test_systemd_accepts_the_unit_and_rates_it_as_confined(unpacked_deb, tmp_path, unit):
    text = (unpacked_deb / f"lib/systemd/system/{unit}.service").read_text()
    file = tmp_path / f"{unit}.service"
    file.write_text(text.replace("=/usr/", f"={unpacked_deb}/usr/"))
    verdict = analyze("verify", "--man=no", "--recursive-errors=no", file)
    assert verdict.returncode == 0 and unit not in verdict.stdout, verdict.stdout
    rating = analyze("security", "--offline=yes", "--threshold=20", file)
    assert rating.returncode == 0, rating.stdout


def test_the_daemon_keeps_within_its_unit(packaged_resolver, certificates, tmp_path):
    trace = tmp_path / "trace"
    resolver = packaged_resolver(SHM_OPTION, "num-threads: 2", prefix=traced(trace))
    if os.geteuid() == 0:
        shutil.chown(resolver.directory, NOBODY)
    pid = resolver.start().pid
    for how in ("fast_reload", "reload"):
        resolver.install(certificates.fresh("p256"), "first")
        resolver.reload(how)
        with Stream(resolver) as dot, HttpStream(resolver) as doh:
            assert dot.ask(f"{how}.example.").answer and doh.works()
    (resolver.directory / "figures").unlink()
    fresh_figures(resolver, lambda found: found["load"] is not None)
    assert resolver.stop() is None
    wait_for_end_of(trace, pid)
    assert_unit_allows("unbound-adtls", trace)


def test_adtls_stat_keeps_within_its_unit(unpacked_deb, tmp_path):
    trace, (http, agent) = tmp_path / "trace", free_ports(2)
    command = [unpacked_deb / "usr/bin/adtls-stat", "--shm", unpacked_deb / "DEBIAN/control"]
    command += ["--listen", http, "--agent", agent]
    with Service([*traced(trace), *command], tmp_path / "log") as server:
        server.wait_for(lambda: "agent checks" in server.log, "adtls-stat to listen")
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        assert b"adtls_up 0" in direct.open(f"http://127.0.0.1:{http}/metrics").read()
        with connect(agent) as connection:
            assert connection.recv(16) == b"1%\n"
    wait_for_end_of(trace, server.process.pid)
    assert_unit_allows("adtls-stat", trace)
