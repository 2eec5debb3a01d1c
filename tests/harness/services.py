"""The programs around the daemon: adtls-stat, and Debian's, which are unpacked under build/."""

import json
import re
import subprocess
from pathlib import Path

import pytest

from adtls_bench.packages import Package
from harness.resolver import ENVIRONMENT, ROOT, wait_for

# Under the sanitizers, so that every test also looks for memory errors.
STAT = ROOT / "build/asan/bin/adtls-stat"
PACKAGING = ROOT / "packaging"
SHM_OPTION = 'adtls-shm-file: "{directory}/figures"'


def stat(file, *flags, program=STAT):
    done = subprocess.run(
        [program, "--shm", file, *flags], capture_output=True, encoding="ascii", timeout=60
    )
    assert not has_sanitizer_report(done.stderr), done.stderr
    return done


def has_sanitizer_report(text):
    return "Sanitizer" in text or "runtime error" in text


def figures(resolver, program=STAT):
    return json.loads(stat(resolver.directory / "figures", "--json", program=program).stdout)


def fresh_figures(resolver, condition=lambda _: True, program=STAT):
    def look():
        found = figures(resolver, program)
        return found["status"] == "ok" and condition(found) and found

    return wait_for(look, "the figures")


def unpacked(package, program):
    """A program of an unpacked Debian package, and the environment that it needs."""
    root = ROOT / "build/bench/packages" / package
    for path in root.glob(f"usr/*bin/{program}"):
        libraries = [Package(path, root).env["LD_LIBRARY_PATH"], *root.glob("usr/lib/*/systemd")]
        return path, {**ENVIRONMENT, "LD_LIBRARY_PATH": ":".join(map(str, libraries))}
    pytest.fail(f"{program} is not under {root}; run `make packaging-tools`")


class Service:
    """A process that runs for the length of a `with`."""

    def __init__(self, command, log: Path, environment=ENVIRONMENT):
        self.log_file = log
        with log.open("wb") as output:
            self.process = subprocess.Popen(
                [str(word) for word in command],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                env=environment,
            )

    @property
    def log(self):
        return self.log_file.read_text(errors="replace")

    def wait_for(self, condition, what, seconds=60):
        def check():
            assert self.process.poll() is None, self.log
            return condition()

        return wait_for(check, what, seconds)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.terminate()
        try:
            self.process.wait(30)
        finally:
            self.process.kill()


class StatServer(Service):
    """adtls-stat answering scrapes and agent checks, on ports that the kernel chose."""

    def __init__(self, file, log):
        super().__init__([STAT, "--shm", file, "--listen", "0", "--agent", "0"], log)
        self.wait_for(lambda: len(self.ports()) == 2, "adtls-stat to listen")
        self.http_port, self.agent_port = self.ports()

    def ports(self):
        return [int(port) for port in re.findall(r" on 127\.0\.0\.1:(\d+)\n", self.log)]

    def __exit__(self, *details):
        super().__exit__(*details)
        assert self.process.returncode == 0 and not has_sanitizer_report(self.log), self.log
