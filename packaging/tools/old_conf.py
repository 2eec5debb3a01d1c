"""The configuration of the Unbound that is in use, and what it becomes in the service."""

import contextlib
from pathlib import Path

from commands import run
from unbound_conf import Piece, Reader, last, values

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


def is_under(path: Path, *folders: Path | str) -> bool:
    return any(path.is_relative_to(folder) for folder in folders)


def setting(
    config: Path, option: str, directory: Path, program: str = CHECKCONF
) -> list[str] | None:
    """What Unbound's own parser makes of it, or None if it cannot tell."""
    done = run(program, "-o", option, config, cwd=directory)
    return None if done.returncode else done.stdout.splitlines()


class Old:
    def __init__(self, file: Path) -> None:
        self.file = file
        self.pieces = Reader(file.parent).read(file)
        self.chroot = last(self.pieces, "chroot") or self.default("chroot")
        self.directory = file.parent / self.outside(
            last(self.pieces, "directory") or self.default("directory")
        )

    def default(self, option: str) -> str:
        """Builds and releases differ in these, so the old Unbound is asked if it is there."""
        with contextlib.suppress(FileNotFoundError):
            return "".join(setting(self.file, option, self.file.parent, "unbound-checkconf") or [])
        return ""

    def outside(self, name: str) -> str:
        inside = self.chroot and name.startswith("/") and not name.startswith(self.chroot)
        return self.chroot + name if inside else name

    def path(self, piece: Piece) -> Path:
        if piece.option in READ_BEFORE_CHROOT and (self.directory / piece.value).exists():
            return self.directory / piece.value
        return self.directory / self.outside(piece.value)

    def stays_included(self, pattern: Path, pieces: list[Piece]) -> bool:
        """A list that another program writes must go on being read from its place."""
        if is_under(pattern, self.file.parent) or not all(self.keeps(piece) for piece in pieces):
            return False
        print(f"still included: {pattern}")
        return True

    def keeps(self, piece: Piece) -> bool:
        return piece.clause != "remote-control" and self.converted(piece) == piece

    def control_ports(self) -> list[str]:
        if last(self.pieces, "control-enable") != "yes":
            return []
        has_ip6 = last(self.pieces, "do-ip6") != "no" and Path("/proc/net/if_inet6").exists()
        loopback = ["127.0.0.1", "::1"] if has_ip6 else ["127.0.0.1"]
        named = values(self.pieces, "control-interface") or loopback
        return [name for name in named if not name.startswith("/")]

    def control_has_tls(self) -> bool:
        first = [*values(self.pieces, "control-interface"), ""][0]
        wanted = last(self.pieces, "control-use-cert") != "no"
        return bool(self.control_ports()) and wanted and not first.startswith("/")

    def drops(self, piece: Piece) -> bool:
        if piece.option == "control-interface":
            return piece.value not in self.control_ports()
        if piece.option in CONTROL_FILES:
            return not self.control_has_tls()
        return piece.option in DROPPED or piece.option == "control-enable"

    def converted(self, piece: Piece) -> Piece:
        if self.drops(piece):
            return Piece(f'# The service sets its own {piece.option}. It was "{piece.value}".\n')
        if piece.option in PATHS and piece.value and str(self.path(piece)) != piece.value:
            return piece.with_value(self.path(piece))
        return piece

    def unwritten(self) -> list[Piece]:
        """What it has by default, and we would not."""
        lines = []
        modules = self.default("module-config")
        subnets = ("send-client-subnet", "client-subnet-zone", "client-subnet-always-forward")
        uses_subnets = any(values(self.pieces, option) for option in subnets)
        if uses_subnets and modules and not values(self.pieces, "module-config"):
            lines += ["server:", f'    module-config: "{modules}"']
        control = [
            f'{option}: "{self.file.parent / name}"'
            for option, name in CONTROL_FILES.items()
            if self.control_has_tls() and not values(self.pieces, option)
        ]
        if not values(self.pieces, "control-interface"):
            control += [f"control-interface: {address}" for address in self.control_ports()]
        if control:
            lines += ["remote-control:", *(f"    {line}" for line in control)]
        return (
            [Piece("\n".join(["", "# Defaults of the old Unbound", *lines, ""]))] if lines else []
        )

    def copy(self) -> list[Piece]:
        pieces = Reader(self.file.parent, self.stays_included).read(self.file)
        return [*map(self.converted, pieces), *self.unwritten()]
