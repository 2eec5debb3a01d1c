"""A Debian system under a real systemd, on the test's own network."""

import re
import textwrap

import psutil

from harness.resolver import ROOT, run, wait_for
from harness.services import Service, unpacked

SHARED = "/srv/shared"
PATH = "/usr/sbin:/usr/bin:/sbin:/bin"


def section(page, heading):
    text = (ROOT / "docs" / page).read_text()
    return re.search(rf"(?ms)^#+ {re.escape(heading)}\n(.*?)(?=^#|\Z)", text)[1]


def blocks(heading, page="deployment.md"):
    """The commands under a heading of the guide."""
    found = re.findall(r"(?m)(?<=\n\n)(?: {4}.*\n)+", "\n" + section(page, heading))
    return [textwrap.dedent(block) for block in found]


def table_commands(heading, page="deployment.md"):
    return re.findall(r"(?m)^\|.*`(.*)` \|$", section(page, heading))


class Machine(Service):
    def __init__(self, folder):
        self.folder = folder
        program, environment = unpacked("systemd-container", "systemd-nspawn")
        command = [ROOT / "tests/systemd/boot.sh", folder]
        super().__init__(command, folder / "console", {**environment, "NSPAWN": str(program)})

    def wait_for_boot(self):
        self.init = self.wait_for(self.find_init, "systemd to start")
        up = ("running\n", "degraded\n")
        self.wait_for(lambda: self.attempt("systemctl is-system-running").stdout in up, "the boot")

    def find_init(self):
        children = psutil.Process(self.process.pid).children(recursive=True)
        try:
            return next((child.pid for child in children if child.name() == "systemd"), None)
        except psutil.NoSuchProcess:
            return None

    def attempt(self, script, **settings):
        enter = ["nsenter", "--all", "--root", "--wd", "--target", self.init]
        environment = {"PATH": PATH, "HOME": "/root", "DEBIAN_FRONTEND": "noninteractive"}
        return run(*enter, "sh", "-ec", script, environment=environment, **settings)

    def do(self, script, **settings):
        done = self.attempt(script, **settings)
        assert done.returncode == 0, f"{script}\n{done.stdout}\n{self.journal()}"
        return done.stdout

    def write(self, file, text):
        self.do(f'mkdir -p "$(dirname "{file}")"; cat >"{file}"', input=text)

    def journal(self):
        return self.attempt("journalctl --no-pager -n 40 -u 'unbound*' -u 'adtls*'").stdout

    def show(self, name, unit="unbound-adtls"):
        return self.do(f"systemctl show --value -p {name} {unit}").strip()

    def wait_for_unit(self, name, condition, unit="unbound-adtls"):
        wait_for(lambda: condition(self.show(name, unit)), f"{name} of {unit}", 40)

    def status(self):
        lines = self.do("unbound-adtls-control adtls_status").splitlines()
        return dict(line.split(": ", 1) for line in lines)
