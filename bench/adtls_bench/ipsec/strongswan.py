"""One end of the tunnel: strongSwan's daemon, with a shared key."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from adtls_bench import packages, process
from adtls_bench.errors import BenchError

_PLUGINS = "random nonce openssl {esp} kernel-netlink socket-default vici"
_KEY = "the lab's key guards nothing"
_SECONDS = 20


@dataclass(frozen=True)
class End:
    name: str
    outer: str  # on the link
    inner: str  # reached only through the tunnel


@dataclass(frozen=True)
class Daemon:
    child: process.Child
    folder: Path

    def control(self, *words: str, expected: str) -> None:
        text = _swanctl([*words, "--uri", f"unix://{self.folder}/vici"], self.folder)
        if expected not in text:
            raise BenchError(f"swanctl {words[0]} failed: {text.strip()[-500:]}")

    def connect(self) -> None:
        words = ["--initiate", "--child", "dns", "--timeout", str(_SECONDS)]
        self.control(*words, expected="completed successfully")

    @property
    def version(self) -> str:
        found = re.search(r"strongSwan [\d.]+", self.child.log_tail())
        return found[0] if found else "strongSwan"


@contextmanager
def running(
    own: End, other: End, parent: Path, cpus: list[int], *, in_kernel: bool
) -> Iterator[Daemon]:
    """In the network namespace that this thread is in."""
    folder = parent / f"ipsec-{own.name}"
    folder.mkdir()
    (folder / "strongswan.conf").write_text(_settings(folder, in_kernel))
    (folder / "swanctl.conf").write_text(_connection(own, other))
    command = packages.find("strongswan").command_in_tree()
    with process.Child("strongSwan", command, folder / "log", cpus, _env(folder)) as child:
        child.wait_until((folder / "vici").exists, _SECONDS)
        daemon = Daemon(child, folder)
        daemon.control("--load-all", "--file", f"{folder}/swanctl.conf", expected="loaded conn")
        yield daemon


def _env(folder: Path) -> dict[str, str]:
    return {"STRONGSWAN_CONF": str(folder / "strongswan.conf"), "SWANCTL_DIR": str(folder)}


def _swanctl(words: list[str], folder: Path) -> str:
    package = packages.find("strongswan")
    command = package.command(package.program.with_name("swanctl"))
    return process.output_of([*command, *words], _env(folder))


def _settings(folder: Path, in_kernel: bool) -> str:
    return f"""\
charon-systemd {{
  load = {_PLUGINS.format(esp="" if in_kernel else "kernel-libipsec")}
  user = root
  journal {{ default = -1 }}
  filelog {{ stderr {{ default = 1 }} }}
  plugins {{ vici {{ socket = unix://{folder}/vici }} }}
}}
"""


def _connection(own: End, other: End) -> str:
    """The keys outlast any run, so that no sample pays for new ones."""
    return f"""\
connections {{
  lab {{
    local_addrs = {own.outer}
    remote_addrs = {other.outer}
    proposals = aes128gcm16-prfsha256-x25519
    mobike = no
    rekey_time = 0
    local {{ auth = psk }}
    remote {{ auth = psk }}
    children {{
      dns {{
        local_ts = {own.inner}/32
        remote_ts = {other.inner}/32
        esp_proposals = aes128gcm16
        rekey_time = 0
      }}
    }}
  }}
}}
secrets {{ ike {{ secret = "{_KEY}" }} }}
"""
