"""Where the bench finds what was built, and keeps what it can make again."""

import os
import shutil
import subprocess
from pathlib import Path

from adtls_bench.errors import BenchError

_DEBIAN_PACKAGE = {
    "dnsperf": "dnsperf",
    "resperf": "dnsperf",
    "ldns-keygen": "ldnsutils",
    "ldns-signzone": "ldnsutils",
    "nsupdate": "bind9-dnsutils",
    "ip": "iproute2",
    "taskset": "util-linux",
    "setpriv": "util-linux",
    "apt-get": "apt",
}


def checkout() -> Path | None:
    """The source tree that this package runs from; None when it was installed from a wheel."""
    root = Path(__file__).resolve().parents[2]
    return root if (root / "bench" / "bench.mk").is_file() else None


def cache_dir() -> Path:
    """Holds unpacked Debian packages and RSA keys."""
    if chosen := os.environ.get("ADTLS_BENCH_CACHE"):
        return Path(chosen).absolute()
    if root := checkout():
        return root / "build" / "bench"
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "adtls-bench"


def find_program(name: str) -> str | None:
    """Looks in the sbin folders too, which an ordinary user's PATH leaves out."""
    return shutil.which(name) or shutil.which(name, path="/usr/local/sbin:/usr/sbin:/sbin")


def require_program(name: str) -> str:
    found = find_program(name)
    if found is None:
        package = _DEBIAN_PACKAGE.get(name, name)
        raise BenchError(f"{name} is not installed; on Debian: apt-get install {package}")
    return found


def executable(path: Path) -> Path:
    """Checks a binary that the user named. A build's prefix stands for its sbin/unbound."""
    if (path / "sbin" / "unbound").is_file():
        path = path / "sbin" / "unbound"
    if not path.exists():
        raise BenchError(f"{path}: no such file")
    if not path.is_file() or not os.access(path, os.X_OK):
        raise BenchError(f"{path}: not an executable file")
    return path.absolute()


def _our_builds(folder: str) -> list[Path]:
    """The checkout's own in that folder of build/, and then what is installed."""
    root = checkout()
    prefix = root / "build" / folder if root else Path("/opt/unbound-adtls")
    places = [prefix / "sbin" / "unbound", find_program("unbound-adtls")]
    return [Path(place) for place in places if place and Path(place).is_file()]


def patched_unbound() -> Path:
    if found := _our_builds("adtls"):
        return found[0]
    raise BenchError("the patched Unbound was not found; run `make all`, or name it with --unbound")


def aws_lc_unbound() -> Path:
    """An installed daemon has the same name on either library, so each is asked."""
    for program in _our_builds("aws-lc"):
        if b"AWS-LC" in subprocess.run([program, "-V"], capture_output=True, check=False).stdout:
            return program
    raise BenchError("the build on AWS-LC was not found; run `make aws-lc`")


def stock_unbound() -> Path:
    root = checkout()
    if root and (root / "build/stock/sbin/unbound").is_file():
        return root / "build/stock/sbin/unbound"
    raise BenchError("stock Unbound was not found; run `make stock`, or name it with --stock")


def stock_doq_unbound() -> Path:
    root = checkout()
    if root and (root / "build/stock-doq/sbin/unbound").is_file():
        return root / "build/stock-doq/sbin/unbound"
    raise BenchError("stock Unbound with DoQ was not found; run `make stock-doq`")


def preset(name: str, binary: Path) -> Path:
    """A file of unbound.conf.d by its bare name, or any file by its path."""
    if "/" in name or name.endswith(".conf"):
        if not Path(name).is_file():
            raise BenchError(f"preset {name}: no such file")
        return Path(name).absolute()
    prefix = binary.resolve().parents[1]
    folders = [root / "unbound.conf.d"] if (root := checkout()) else []
    folders += sorted(prefix.glob("share/**/unbound.conf.d")) + sorted(
        prefix.glob("etc/**/unbound.conf.d")
    )
    folders.append(Path(__file__).with_name("presets"))  # a wheel's copy
    known = {file.stem: file for folder in reversed(folders) for file in folder.glob("*.conf")}
    if name not in known:
        choice = ", ".join(sorted(known)) or "none"
        raise BenchError(f"no preset {name!r} (found: {choice}); a file's path also works")
    return known[name]
