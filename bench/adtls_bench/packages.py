"""Debian's DNS servers, unpacked into the cache. Installing them would start system services."""

import re
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from adtls_bench import paths
from adtls_bench.errors import BenchError

PROGRAMS = {
    "nsd": "nsd",
    "bind9": "named",
    "dnsdist": "dnsdist",
    "knot-resolver": "kresd",
    "pdns-backend-sqlite3": "pdns_server",  # brings the server with it
    "pdns-recursor": "pdns_recursor",
}
_APT_SECONDS = 600


@dataclass(frozen=True)
class Package:
    """A server program, and the tree that holds its files and missing libraries."""

    program: Path
    root: Path

    @property
    def env(self) -> dict[str, str]:
        if self.root == Path("/"):
            return {}
        folders = [*self.root.glob("**/lib/*-linux-*"), self.root / "usr/lib"]
        return {"LD_LIBRARY_PATH": ":".join(map(str, folders))}


def _root(package: str) -> Path:
    return paths.cache_dir() / "packages" / package


def find(package: str) -> Package:
    root = _root(package)
    for program in root.glob(f"usr/*bin/{PROGRAMS[package]}"):
        return Package(program, root)
    if installed := paths.find_program(PROGRAMS[package]):
        return Package(Path(installed), Path("/"))
    raise BenchError(f"{PROGRAMS[package]} was not found; run `adtls-bench fetch {package}`")


def fetch(package: str) -> Path:
    """Unpacks the package and the dependencies that this machine lacks. Needs no root."""
    root = _root(package)
    if root.is_dir():
        return root
    root.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=root.parent) as scratch:
        work = Path(scratch)
        try:
            _download(package, work, [])
        except BenchError:
            # The machine's lists are missing or stale, and only root may refresh them.
            (work / "lists/partial").mkdir(parents=True)
            private = ["-o", f"Dir::State::Lists={work}/lists", "-o", f"Dir::Cache={work}"]
            _apt([*private, "update"], work)
            _download(package, work, private)
        for archive in work.glob("*.deb"):
            _run([paths.require_program("dpkg-deb"), "-x", str(archive), "tree"], work)
        if package == "knot-resolver":
            _relocate_knot(work / "tree")
        if not root.is_dir():
            shutil.move(work / "tree", root)
    return root


def _relocate_knot(tree: Path) -> None:
    """kresd has /usr built in. This copy looks in `.usr`, a link in its working folder."""
    built_in = re.compile(rb"/(usr/lib/(?:[\w-]+/)?knot-resolver|usr/share/dns/root)")
    program = tree / "usr/sbin/kresd"
    program.write_bytes(built_in.sub(rb".\1", program.read_bytes()))
    for sandbox in tree.glob("usr/lib/**/knot-resolver/sandbox.lua"):
        # The real root's key, which the lab has no use for.
        text = re.sub(r"(?m)^trust_anchors\.add_file\(.*$", "", sandbox.read_text())
        sandbox.write_text(text)


def _download(package: str, work: Path, options: list[str]) -> None:
    plan = _apt([*options, "--simulate", "--no-install-recommends", "install", package], work)
    missing = re.findall(r"^Inst (\S+)", plan, re.MULTILINE)
    _apt([*options, "download", *sorted({package, *missing})], work)


def _apt(arguments: list[str], work: Path) -> str:
    return _run([paths.require_program("apt-get"), "-q", *arguments], work)


def _run(command: list[str], work: Path) -> str:
    name = Path(command[0]).name
    try:
        done = subprocess.run(
            command, cwd=work, capture_output=True, text=True, timeout=_APT_SECONDS, check=False
        )
    except subprocess.TimeoutExpired:
        raise BenchError(f"{name} took more than {_APT_SECONDS} s") from None
    if done.returncode != 0:
        raise BenchError(f"{name} failed: {done.stderr.strip()}")
    return done.stdout
