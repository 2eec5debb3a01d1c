"""Debian's DNS servers, unpacked into the cache. Installing them would start system services."""

import functools
import re
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from adtls_bench import paths
from adtls_bench.debian import apt
from adtls_bench.errors import BenchError

PROGRAMS = {
    "nsd": "nsd",
    "bind9": "named",
    "dnsdist": "dnsdist",
    "knot-resolver": "kresd",
    "pdns-backend-sqlite3": "pdns_server",  # brings the server with it
    "pdns-recursor": "pdns_recursor",
    "bind920": "named",
    "dnsdist2": "dnsdist",
    "knot6": "kresd",
    "strongswan": "charon-systemd",
}
# From a named release of Debian, so that they are the same on every machine.
_FROM_SUITE = {
    "bind920": ("trixie", ["bind9"]),
    "dnsdist2": ("trixie", ["dnsdist"]),
    "knot6": ("sid", ["knot-resolver6"]),
    "strongswan": (
        "trixie",
        ["charon-systemd", "libcharon-extra-plugins", "libstrongswan-standard-plugins"],
    ),
}
# Arguments: the mount program, the tree and the command. Libraries last, as mount needs ours.
_IN_TREE = (
    'for part in usr/share usr/lib; do "$0" -n --bind "$1/$part" "/$part" || exit; done; '
    'shift; exec "$@"'
)


@dataclass(frozen=True)
class Package:
    """A server program, and the tree that holds its files and missing libraries."""

    program: Path
    root: Path
    loader: Path | None = None  # of a tree that brings its own C library

    @property
    def _libraries(self) -> str:
        folders = [*self.root.glob("lib/*-linux-*"), *self.root.glob("usr/lib/*-linux-*")]
        return ":".join(map(str, [*folders, self.root / "usr/lib", self.root / "usr/lib/ipsec"]))

    @property
    def env(self) -> dict[str, str]:
        if self.root == Path("/") or self.loader:
            return {}
        return {"LD_LIBRARY_PATH": self._libraries}

    def command(self, program: Path | None = None) -> list[str]:
        """Runs the package's program, or another from its tree."""
        loader = [str(self.loader), "--library-path", self._libraries] if self.loader else []
        return [*loader, str(program or self.program)]

    def command_in_tree(self) -> list[str]:
        """For a program with /usr built in: only it sees the tree there, in a mount namespace."""
        script = ["sh", "-c", _IN_TREE, paths.require_program("mount"), str(self.root)]
        return [*_mount_namespace(), *script, *self.command()]


@functools.cache
def _mount_namespace() -> list[str]:
    for flags in (["--mount"], ["--mount", "--map-root-user"]):
        prefix = [paths.require_program("unshare"), *flags]
        if subprocess.run([*prefix, "true"], capture_output=True, check=False).returncode == 0:
            return prefix
    raise BenchError("Knot Resolver 6 and strongSwan need a mount namespace, and none is allowed")


def _root(package: str) -> Path:
    return paths.cache_dir() / "packages" / package


def find(package: str) -> Package:
    root = _root(package)
    for program in root.glob(f"usr/*bin/{PROGRAMS[package]}"):
        loaders = root.glob("usr/lib/*-linux-*/ld-linux*.so.*") if package in _FROM_SUITE else ()
        return Package(program, root, min(loaders, default=None))
    if package not in _FROM_SUITE and (installed := paths.find_program(PROGRAMS[package])):
        return Package(Path(installed), Path("/"))
    raise BenchError(f"{PROGRAMS[package]} was not found; run `adtls-bench fetch {package}`")


def is_unpacked(package: str) -> bool:
    return _root(package).is_dir()


def fetch(package: str) -> Path:
    """Unpacks the package and the dependencies that this machine lacks. Needs no root."""
    root = _root(package)
    if root.is_dir():
        return root
    root.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=root.parent) as scratch:
        work = Path(scratch)
        if package in _FROM_SUITE:
            suite, names = _FROM_SUITE[package]
            try:
                apt.download_from(suite, names, work)
            except BenchError as error:
                raise BenchError(f"{package} cannot be had from Debian {suite}: {error}") from None
        else:
            apt.download([package], work)
        tree = apt.unpack(work)
        if package == "knot-resolver":
            _relocate_knot(tree)
        if not root.is_dir():
            shutil.move(tree, root)
    return root


def _relocate_knot(tree: Path) -> None:
    """kresd has /usr built in. This copy looks in `.usr`, a link in its working folder.

    Version 5 must also run where no mount namespace is allowed.
    """
    built_in = re.compile(rb"/(usr/lib/(?:[\w-]+/)?knot-resolver|usr/share/dns/root)")
    program = tree / "usr/sbin/kresd"
    program.write_bytes(built_in.sub(rb".\1", program.read_bytes()))
    for sandbox in tree.glob("usr/lib/**/knot-resolver/sandbox.lua"):
        # The real root's key, which the lab has no use for.
        text = re.sub(r"(?m)^trust_anchors\.add_file\(.*$", "", sandbox.read_text())
        sandbox.write_text(text)
