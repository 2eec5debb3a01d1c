#!/usr/bin/python3 -B
"""Copies a configuration of Unbound to unbound-adtls, and checks that no setting was lost.

It changes no file that exists, and starts and stops nothing. Run it again to check again.
"""

import argparse
import contextlib
import filecmp
import os
import pwd
import sys
from pathlib import Path

from unbound_conf import INCLUDES, Piece, Reader, ToolError, matches, must, run, values, write

CHECKCONF = "unbound-adtls-checkconf"
# The service decides these.
DROPPED = {"username", "chroot", "pidfile", "directory", "do-daemonize", "use-systemd"}
CONTROL_FILES = {
    "server-key-file": "unbound_server.key",
    "server-cert-file": "unbound_server.pem",
    "control-key-file": "unbound_control.key",
    "control-cert-file": "unbound_control.pem",
}
READ_BEFORE_CHROOT = {
    *("tls-service-key", "tls-service-pem", "tls-cert-bundle", "tls-session-ticket-keys"),
    *("ssl-service-key", "ssl-service-pem", "ssl-cert-bundle"),
}
READ = {
    *READ_BEFORE_CHROOT,
    *CONTROL_FILES,
    *("root-hints", "trust-anchor-file", "trusted-keys-file", "dnstap-tls-cert-bundle"),
    *("dnstap-tls-client-key-file", "dnstap-tls-client-cert-file", "python-script"),
}
WRITTEN = {"logfile", "auto-trust-anchor-file", "zonefile", "cookie-secret-file"}
SOCKETS = {"dnstap-socket-path", "redis-server-path", "redis-replica-server-path"}
PATHS = READ | WRITTEN | SOCKETS
WRITABLE_IN_UNIT = ("/var/lib/unbound", "/var/log/unbound")
WRITABLE_IN_UNIT += tuple(f"{place}/unbound-adtls" for place in ("/run", "/var/lib", "/var/log"))


def is_under(path, *folders):
    return any(Path(path).is_relative_to(folder) for folder in folders)


def last(pieces, option, default=""):
    return [default, *values(pieces, option)][-1]


def setting(config, option, directory, program=CHECKCONF):
    """What Unbound's own parser makes of it, or None if it cannot tell."""
    done = run(program, "-o", option, config, cwd=directory)
    return None if done.returncode else done.stdout.splitlines()


class Old:
    """The configuration that is in use."""

    def __init__(self, file):
        self.file = file
        self.pieces = Reader(file.parent).read(file)
        self.chroot = last(self.pieces, "chroot") or self.default("chroot")
        self.directory = file.parent / self.outside(last(self.pieces, "directory"))

    def default(self, option):
        """Builds and releases differ in these, so the old Unbound is asked if it is there."""
        with contextlib.suppress(FileNotFoundError):
            return "".join(setting(self.file, option, self.file.parent, "unbound-checkconf") or [])
        return ""

    def outside(self, name):
        inside = self.chroot and name.startswith("/") and not name.startswith(self.chroot)
        return self.chroot + name if inside else name

    def path(self, piece):
        if piece.option in READ_BEFORE_CHROOT and (self.directory / piece.value).exists():
            return self.directory / piece.value
        return self.directory / self.outside(piece.value)

    def stays_included(self, pattern, pieces):
        """A list that another program writes must go on being read from its place."""
        if is_under(pattern, self.file.parent) or not all(self.keeps(piece) for piece in pieces):
            return False
        print(f"still included: {pattern}")
        return True

    def keeps(self, piece):
        return piece.clause != "remote-control" and self.converted(piece) == piece

    def control_ports(self):
        if last(self.pieces, "control-enable") != "yes":
            return []
        named = values(self.pieces, "control-interface") or ["127.0.0.1", "::1"]
        if last(self.pieces, "do-ip6") == "no" or not Path("/proc/net/if_inet6").exists():
            named = values(self.pieces, "control-interface") or ["127.0.0.1"]
        return [name for name in named if not name.startswith("/")]

    def control_has_tls(self):
        first = [*values(self.pieces, "control-interface"), ""][0]
        wanted = last(self.pieces, "control-use-cert") != "no"
        return bool(self.control_ports()) and wanted and not first.startswith("/")

    def drops(self, piece):
        if piece.option == "control-interface":
            return piece.value not in self.control_ports()
        if piece.option in CONTROL_FILES:
            return not self.control_has_tls()
        return piece.option in DROPPED or piece.option == "control-enable"

    def converted(self, piece):
        if self.drops(piece):
            return Piece(f'# The service sets its own {piece.option}. It was "{piece.value}".\n')
        if piece.option in PATHS and piece.value and str(self.path(piece)) != piece.value:
            return piece.with_value(self.path(piece))
        return piece

    def unwritten(self):
        """What it has by default, and we would not."""
        lines = []
        modules = self.default("module-config")
        subnets = ("send-client-subnet", "client-subnet-zone", "client-subnet-always-forward")
        uses_subnets = any(values(self.pieces, option) for option in subnets)
        if uses_subnets and modules and not values(self.pieces, "module-config"):
            lines += ["server:", f'    module-config: "{modules}"']
        control = {}
        if self.control_has_tls():
            control = {key: self.file.parent / name for key, name in CONTROL_FILES.items()}
        control = [f'{key}: "{to}"' for key, to in control.items() if not values(self.pieces, key)]
        if not values(self.pieces, "control-interface"):
            control += [f"control-interface: {address}" for address in self.control_ports()]
        if control:
            lines += ["remote-control:", *(f"    {line}" for line in control)]
        return [Piece("\n# Defaults of the old Unbound\n" + "\n".join(lines) + "\n")] * bool(lines)

    def copy(self):
        pieces = Reader(self.file.parent, self.stays_included).read(self.file)
        return [*map(self.converted, pieces), *self.unwritten()]


def unit_lines(pieces):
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


def same_file(one, other):
    with contextlib.suppress(OSError):
        return Path(one) == Path(other) or filecmp.cmp(one, other, shallow=False)
    return False


def losses(old, config, pieces):
    """Each option that the old configuration sets must have the same value in the new."""
    kept = [piece for piece in old.pieces if piece.option and not old.drops(piece)]
    # A file may have moved, if its content is the same.
    for piece in kept:
        if piece.option in PATHS and piece.value:
            now = values(pieces, piece.option)
            if not any(same_file(old.path(piece), name) for name in now):
                yield f"{piece.option} was {old.path(piece)}, and is {', '.join(now) or 'unset'}"
    present = {(piece.clause, piece.option, piece.value) for piece in pieces}
    for piece in kept:
        if piece.option not in PATHS and (piece.clause, piece.option, piece.value) not in present:
            yield f"`{piece.text}` is missing"
    # Those that are there can still be overruled, or added to, by another file.
    options = {piece.option for piece in kept if piece.clause == "server"} - PATHS - INCLUDES
    for option in sorted(options | {"interface", "access-control"}):
        before = setting(old.file, option, old.file.parent)
        after = setting(config, option, config.parent)
        if before is not None and before != after:
            yield f"{option} was {', '.join(before) or 'unset'}, and is {', '.join(after or [])}"


def obstacles(config, pieces, user):
    """Unbound opens some files as root. This service is never root."""
    account = {}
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


def migrate(arguments):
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
        print(f"written: {copy}")
    for piece in filter(old.drops, old.pieces):
        print(f"replaced by the service's own: {piece.text}")

    pieces = Reader(config.parent).read(config)
    problems = [*losses(old, config, pieces), *obstacles(config, pieces, arguments.user)]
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


def main():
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
    sys.stdout.reconfigure(line_buffering=True, errors="replace")
    try:
        if os.geteuid() == 0 and not any(arguments.user == it.pw_name for it in pwd.getpwall()):
            raise ToolError(f"there is no user {arguments.user}")
        migrate(arguments)
    except (ToolError, OSError) as error:
        sys.exit(f"adtls-migrate: {error}")


if __name__ == "__main__":
    main()
