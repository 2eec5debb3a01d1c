"""Finds adtls-loadgen, or compiles it from the sources that come with this package."""

from __future__ import annotations

import hashlib
import os
import platform
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

from adtls_bench import paths
from adtls_bench.errors import BenchError

_NAME = "adtls-loadgen"
_PACKAGE = Path(__file__).resolve().parent
_LIBRARIES = ("libevent_core", "openssl", "ldns", "libnghttp2")
_DEBIAN_PACKAGES = "gcc pkg-config libevent-dev libssl-dev libldns-dev libnghttp2-dev"


def find_loadgen() -> Path:
    """Tries $ADTLS_LOADGEN, the checkout's build, PATH, and last a build in the user's cache."""
    if named := os.environ.get("ADTLS_LOADGEN"):
        if not (found := shutil.which(named)):
            raise BenchError(f"ADTLS_LOADGEN names {named}, which is not a program")
        return Path(found).absolute()
    checkout_sources = _PACKAGE.parent / "loadgen"
    in_checkout = (checkout_sources / "loadgen.mk").is_file()
    built = _PACKAGE.parent.parent / "build/adtls/bin" / _NAME
    if in_checkout and built.is_file():
        return built
    if found := shutil.which(_NAME):
        return Path(found).absolute()
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "adtls-bench"
    return compile_once(checkout_sources if in_checkout else _PACKAGE / "loadgen_src", cache)


def find_aws_lc_loadgen() -> Path | None:
    """The checkout's build on AWS-LC, unless $ADTLS_LOADGEN names the generator to use."""
    root = paths.checkout()
    if root is None or os.environ.get("ADTLS_LOADGEN"):
        return None
    built = root / "build/aws-lc/bin" / _NAME
    return built if built.is_file() else None


def compile_once(sources: Path, cache: Path) -> Path:
    """Gives the program for exactly these sources, and compiles it if the cache lacks it."""
    files = sorted(sources.glob("*.[ch]"))
    if not files:
        raise BenchError(f"{_NAME} is not on PATH, and its sources are missing from {sources}")
    # The JSON writer is shared with adtls-stat. A wheel has it beside the other sources.
    shared = sources if (sources / "json").is_dir() else sources.resolve().parent.parent / "plugin"
    files += sorted(shared.glob("json/*.[ch]"))
    digest = hashlib.sha256(b"\0".join(file.read_bytes() for file in files)).hexdigest()
    program = cache / f"{_NAME}-{platform.machine()}-{digest[:16]}"
    if program.is_file():
        return program
    libraries = shlex.split(_build_step(["pkg-config", "--cflags", "--libs", *_LIBRARIES]))
    compiler = [*shlex.split(os.environ.get("CC") or "cc"), "-O2", "-std=c11", "-D_GNU_SOURCE"]
    units = [str(file) for file in files if file.suffix == ".c"]
    try:
        cache.mkdir(parents=True, exist_ok=True)
        # Renamed into place, so that a bench running beside this one never sees half a file.
        with tempfile.TemporaryDirectory(dir=cache) as scratch:
            fresh = Path(scratch) / _NAME
            _build_step([*compiler, f"-I{shared}", "-o", str(fresh), *units, *libraries, "-lm"])
            fresh.replace(program)
    except OSError as error:
        raise BenchError(f"cannot write {_NAME} to {cache}: {error.strerror}") from error
    return program


def _build_step(command: list[str]) -> str:
    try:
        done = subprocess.run(command, capture_output=True, text=True, check=False)
    except OSError as error:
        cause = f"{command[0]}: {error.strerror}"
    else:
        if done.returncode == 0:
            return done.stdout
        cause = done.stderr.strip()[-2000:]
    raise BenchError(f"cannot compile {_NAME}. On Debian it needs {_DEBIAN_PACKAGES}.\n{cause}")
