#!/usr/bin/python3 -Bu
"""Copies a configuration of Unbound to unbound-adtls, and checks that no setting was lost.

It changes no file that exists, and starts and stops nothing. Run it again to check again.
"""

import argparse
import collections
import contextlib
import filecmp
import io
import os
import pwd
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from commands import ToolError, must, run
from old_conf import CHECKCONF, PATHS, READ, WRITTEN, Old, is_under, setting
from unbound_conf import INCLUDES, Piece, Reader, last, matches, values, write

BUFFER_LIMITS = {"so-rcvbuf": "net.core.rmem_max", "so-sndbuf": "net.core.wmem_max"}
WRITABLE_IN_UNIT = (
    *("/var/lib/unbound", "/var/log/unbound"),
    *(f"{place}/unbound-adtls" for place in ("/run", "/var/lib", "/var/log")),
)


def unit_lines(pieces: list[Piece]) -> list[str]:
    """What the service's sandbox must allow beyond its defaults."""
    lines = set()
    for piece in pieces:
        if piece.option not in PATHS or not piece.value:
            continue
        path = Path(piece.value)
        if is_under(path, "/tmp", "/var/tmp"):
            lines.add("PrivateTmp=no")
        if is_under(path, "/home", "/root", "/run/user"):
            lines.add("ProtectHome=read-only")
        # The folder, as these files are replaced by renaming.
        if piece.option in WRITTEN and not is_under(path, *WRITABLE_IN_UNIT, "/dev"):
            lines.add(f'ReadWritePaths="-{path.parent}"'.replace("%", "%%"))
    if last(pieces, "ip-transparent") == "yes":
        lines |= {"AmbientCapabilities=CAP_NET_RAW", "CapabilityBoundingSet=CAP_NET_RAW"}
    return sorted(lines)


def same_file(one: Path, other: Path) -> bool:
    with contextlib.suppress(OSError):
        return one == other or filecmp.cmp(one, other, shallow=False)
    return False


def by_option(pieces: list[Piece]) -> dict[str, list[str]]:
    found = collections.defaultdict(list)
    for piece in pieces:
        if piece.option and piece.clause == "server":
            found[piece.option.replace("ssl-", "tls-")].append(piece.value)
    return found


def losses(old: Old, config: Path, pieces: list[Piece]) -> Iterator[str]:
    """Each option that the old configuration sets must have the same value in the new."""
    kept = [piece for piece in old.pieces if piece.option and not old.drops(piece)]
    # A file may have moved, if its content is the same.
    files = [piece for piece in pieces if piece.option in PATHS]
    for piece in kept:
        if piece.option in PATHS and piece.value:
            path, names = old.path(piece), values(files, piece.option)
            if not any(same_file(path, Path(name)) for name in names):
                yield f"{piece.option} was {path}, and is {', '.join(names) or 'unset'}"
    present = {(piece.clause, piece.option, piece.value) for piece in pieces}
    for piece in kept:
        if piece.option not in PATHS and (piece.clause, piece.option, piece.value) not in present:
            yield f"`{piece.text}` is missing"
    # Those that are there can still be overruled, or added to, by another file.
    was, now = by_option(kept), by_option(pieces)
    # Unbound's parser is asked only where it may matter, as it takes seconds over a blocklist.
    doubtful = {option for option in was if was[option] != now[option]} - PATHS - INCLUDES
    for option in sorted(doubtful | {"interface", "access-control"}):
        before = setting(old.file, option, old.file.parent)
        after = setting(config, option, config.parent)
        if before is not None and before != after:
            yield f"{option} was {', '.join(before) or 'unset'}, and is {', '.join(after or [])}"


def obstacles(config: Path, pieces: list[Piece], user: str) -> Iterator[str]:
    """Unbound opens some files as root. This service is never root."""
    account: dict[str, Any] = {}
    if os.geteuid() == 0:
        entry = pwd.getpwnam(user)
        groups = os.getgrouplist(user, entry.pw_gid)
        account = {"user": entry.pw_uid, "group": entry.pw_gid, "extra_groups": groups}
    for piece in pieces:
        if piece.option in READ and piece.value:
            for file in matches(piece.value):
                if run("test", "-r", file, **account).returncode:
                    yield f"the user {user} cannot read {file} ({piece.option})"
    done = run(CHECKCONF, config, cwd="/", **account)
    if done.returncode:
        yield f"{CHECKCONF}: {(done.stdout + done.stderr).strip()}"


def buffers_cut_short(config: Path, pieces: list[Piece]) -> Iterator[str]:
    """Only root may exceed the kernel's limits."""
    for option, name in BUFFER_LIMITS.items():
        limit = Path("/proc/sys", *name.split("."))
        if values(pieces, option) and limit.exists():
            wanted = int("".join(setting(config, option, config.parent) or "0"))
            if wanted > int(limit.read_text()):
                yield f"{option} needs `sysctl {name}={wanted}`, and that line in /etc/sysctl.d"


def migrate(arguments: argparse.Namespace) -> None:
    old = Old(arguments.old.absolute())
    config = arguments.config.absolute()
    copy = config.parent / "unbound.conf.d/migrated.conf"
    must(CHECKCONF, "-o", "port", old.file, cwd=old.file.parent)
    if copy.exists():
        print(f"left as it is: {copy}")
    else:
        write(copy, old.copy())
        if os.geteuid() == 0:
            os.chown(copy, 0, pwd.getpwnam(arguments.user).pw_gid)
        print(f"written: {copy}; later edits under {old.file.parent} do not reach it")
    for piece in filter(old.drops, old.pieces):
        print(f"replaced by the service's own: {piece.text}")

    pieces = Reader(config.parent).read(config)
    problems = [*losses(old, config, pieces), *obstacles(config, pieces, arguments.user)]
    problems += buffers_cut_short(config, pieces)
    lines, drop_in = unit_lines(pieces), arguments.drop_in
    if drop_in.exists():
        written = drop_in.read_text().splitlines()
        problems += [f"{drop_in} lacks {line}" for line in lines if line not in written]
    elif lines:
        drop_in.parent.mkdir(parents=True, exist_ok=True)
        drop_in.write_text("\n".join(["[Service]", *lines, ""]))
        print(f"written: {drop_in}; run `systemctl daemon-reload`")
    if problems:
        raise ToolError("\n  ".join(["mend these, and run this again:", *problems]))
    print(f"ok: every other setting of {old.file} is in force in {config}")


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="adtls-migrate",
        description=__doc__,
        formatter_class=argparse.ArgumentDefaultsHelpFormatter,
    )
    for name, default, text in [
        ("old", "/etc/unbound/unbound.conf", "the configuration in use"),
        ("--config", "/etc/unbound-adtls/unbound.conf", "the service's configuration"),
        ("--drop-in", "/etc/systemd/system/unbound-adtls.service.d/migrated.conf", "for its unit"),
    ]:
        parser.add_argument(name, nargs="?", type=Path, default=default, help=text)
    parser.add_argument("--user", default="unbound", help="whom the service runs as")
    arguments = parser.parse_args()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # for names that are not UTF-8
    try:
        if os.geteuid() == 0 and not any(arguments.user == it.pw_name for it in pwd.getpwall()):
            raise ToolError(f"there is no user {arguments.user}")
        migrate(arguments)
    except (ToolError, OSError) as error:
        sys.exit(f"adtls-migrate: {error}")


if __name__ == "__main__":
    main()
