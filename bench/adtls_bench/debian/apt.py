"""apt-get and dpkg-deb, with all their state in a scratch folder."""

import getpass
import re
import subprocess
from collections.abc import Sequence
from pathlib import Path

from adtls_bench import paths
from adtls_bench.errors import BenchError

_SECONDS = 600
_KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")
_ARCHIVE = "http://deb.debian.org/debian"
# The machine's settings give us its proxy. Its hooks would rewrite system files.
_SETTINGS = """\
#clear APT::Update;
#clear DPkg;
#clear Acquire::IndexTargets::deb::DEP-11;
Acquire::Languages "none";
APT::Update::Error-Mode "any";
APT::Install-Recommends "false";
APT::Sandbox::User "{user}";
Dir::State::Lists "{work}/lists";
Dir::Cache "{work}/cache";
"""
_ALONE = """\
APT::Default-Release "";
Dir::Etc::SourceList "{work}/sources.list";
Dir::Etc::SourceParts "/dev/null";
Dir::Etc::Preferences "/dev/null";
Dir::Etc::PreferencesParts "/dev/null";
Dir::State::status "{work}/status";
"""


def download(packages: Sequence[str], work: Path) -> None:
    """From the machine's own release, with the dependencies that it lacks."""
    try:
        _download(packages, work, [])
    except BenchError:
        # The machine's lists are missing or stale, and only root may refresh them.
        _download(packages, work, _fresh_lists(work, _SETTINGS))


def download_from(suite: str, packages: Sequence[str], work: Path) -> None:
    """From another release of Debian, with all their dependencies down to the C library."""
    if not _KEYRING.is_file():
        raise BenchError(f"{_KEYRING} is missing; apt-get install debian-archive-keyring")
    sources = [f"{_ARCHIVE} {suite}"]
    sources += [] if suite == "sid" else [f"{_ARCHIVE}-security {suite}-security"]
    (work / "sources.list").write_text(
        "".join(f"deb [signed-by={_KEYRING}] {source} main\n" for source in sources)
    )
    (work / "status").touch()
    _download(packages, work, _fresh_lists(work, _SETTINGS + _ALONE))


def unpack(work: Path) -> Path:
    for archive in work.glob("*.deb"):
        _run([paths.require_program("dpkg-deb"), "-x", str(archive), "tree"], work)
    return work / "tree"


def _fresh_lists(work: Path, settings: str) -> list[str]:
    """Gives the options with which apt uses them."""
    for folder in ("lists/partial", "cache"):
        (work / folder).mkdir(parents=True)
    (work / "apt.conf").write_text(settings.format(work=work, user=getpass.getuser()))
    options = ["-c", str(work / "apt.conf")]
    _apt([*options, "update"], work)
    return options


def _download(packages: Sequence[str], work: Path, options: list[str]) -> None:
    plan = _apt([*options, "--simulate", "--no-install-recommends", "install", *packages], work)
    missing = re.findall(r"^Inst (\S+)", plan, re.MULTILINE)
    _apt([*options, "download", *sorted({*packages, *missing})], work)


def _apt(arguments: list[str], work: Path) -> str:
    return _run([paths.require_program("apt-get"), "-q", *arguments], work)


def _run(command: list[str], work: Path) -> str:
    name = Path(command[0]).name
    try:
        done = subprocess.run(
            command, cwd=work, capture_output=True, text=True, timeout=_SECONDS, check=False
        )
    except subprocess.TimeoutExpired:
        raise BenchError(f"{name} took more than {_SECONDS} s") from None
    if done.returncode != 0:
        raise BenchError(f"{name} failed: {done.stderr.strip()}")
    return done.stdout
