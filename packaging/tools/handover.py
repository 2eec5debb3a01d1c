#!/usr/bin/python3 -Bu
"""Restarts unbound-adtls while a stand-in serves its ports, and keeps the cache.

COMMAND runs while the service is stopped. After a failure, whichever daemon was serving goes on
serving, and running this again completes the handover.
"""

import argparse
import fcntl
import os
import shutil
import signal
import sys
from dataclasses import dataclass
from pathlib import Path

from commands import ToolError, must, run
from shared_ports import half_open_connections_moving
from succession import Daemon, hand_over, retire, wait
from unbound_conf import Piece, Reader, write

CHECKCONF = "unbound-adtls-checkconf"


@dataclass
class Unit(Daemon):
    unit: str
    config: Path

    def start(self) -> None:
        print(f"starting {self.unit}")
        must("systemctl", "start", self.unit)
        # After going back, the unit may be one that does not wait for the daemon.
        wait(lambda: run(self.control_program, "-c", self.config, "status").returncode == 0, 60)

    def stop(self) -> None:
        must("systemctl", "stop", self.unit)

    def pid(self) -> int:
        return self.number("MainPID")

    def is_active(self) -> bool:
        return run("systemctl", "--quiet", "is-active", self.unit).returncode == 0

    def number(self, name: str) -> int:
        return int(must("systemctl", "show", "--value", "--property", name, self.unit))


SERVICE = Unit("unbound-adtls", Path("/etc/unbound-adtls/unbound.conf"))
STAND_IN = Unit("unbound-adtls-stand-in", Path("/run/unbound-adtls-stand-in.conf"))
STAND_IN_UNIT = Path(f"/run/systemd/system/{STAND_IN.unit}.service")

OWN_SETTINGS = f"""
server:
    adtls-shm-file: "/run/{STAND_IN.unit}/figures"
    shm-enable: no
remote-control:
    control-enable: yes
    control-interface: "/run/{STAND_IN.unit}/control"
"""
OWN_UNIT_SETTINGS = f"""
[Unit]
Description=Stand-in for unbound-adtls during a handover
[Service]
ExecStartPre=
ExecStart=
ExecStart=/usr/sbin/unbound-adtls -d -p -c {STAND_IN.config}
ExecReload=
RuntimeDirectory=
RuntimeDirectory={STAND_IN.unit}
"""


def define_stand_in() -> None:
    """The service's own configuration and unit, drop-ins included, less what two cannot share."""
    remove_stand_in()
    pieces = Reader(SERVICE.config.parent).read(SERVICE.config)
    shared = [piece for piece in pieces if piece.clause != "remote-control"]
    write(STAND_IN.config, [*shared, Piece(OWN_SETTINGS)])
    shutil.chown(STAND_IN.config, group="unbound")
    STAND_IN_UNIT.write_text(must("systemctl", "cat", SERVICE.unit) + OWN_UNIT_SETTINGS)
    must("systemctl", "daemon-reload")


def remove_stand_in() -> None:
    STAND_IN.config.unlink(missing_ok=True)
    if STAND_IN_UNIT.exists():
        run("systemctl", "reset-failed", STAND_IN.unit)
        STAND_IN_UNIT.unlink()
        must("systemctl", "daemon-reload")


def check_service() -> None:
    if not SERVICE.is_active():
        raise ToolError(f"{SERVICE.unit} is not running")
    must(CHECKCONF, SERVICE.config)
    # The first lets a daemon drain, and the second lets two share their ports.
    for option in ("adtls-enable", "so-reuseport"):
        running = SERVICE.control("get_option", option)
        if {running, must(CHECKCONF, "-o", option, SERVICE.config)} != {"yes\n"}:
            raise ToolError(f"this needs `{option}: yes`, in the daemon and in its configuration")
    if not SERVICE.says("adtls_status", "drain: off"):
        raise ToolError("this needs a daemon whose adtls_status says `drain: off`")
    if not SERVICE.control("get_option", "tls-session-ticket-keys").strip():
        print("warning: without tls-session-ticket-keys, every client needs a full handshake")


def settle(seconds: int) -> None:
    """An interrupted run has left both running, and perhaps one drained. The older one goes."""
    older = min(SERVICE, STAND_IN, key=lambda it: it.number("ExecMainStartTimestampMonotonic"))
    retire(older, seconds)


def restart(command: list[str], seconds: int) -> None:
    if STAND_IN.is_active() and SERVICE.is_active():
        settle(seconds)
    if not STAND_IN.is_active():
        check_service()
        define_stand_in()
        hand_over(SERVICE, STAND_IN, seconds)
    try:
        if command:
            must(*command, stdout=None, stderr=None)
        hand_over(STAND_IN, SERVICE, seconds)
    except (ToolError, OSError) as error:
        advice = f"{STAND_IN.unit} is serving. Mend the fault, and run adtls-handover again."
        raise ToolError(f"{error}\n{advice}") from None
    remove_stand_in()
    print("ok")


def main() -> None:
    parser = argparse.ArgumentParser(prog="adtls-handover", description=__doc__)
    parser.add_argument("--seconds", type=int, default=10, help="for each drain (default: 10)")
    parser.add_argument("command", metavar="COMMAND", nargs=argparse.REMAINDER)
    arguments = parser.parse_args()
    if arguments.seconds < 1:
        parser.error("--seconds must be 1 or more")
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    try:
        if os.geteuid():
            raise ToolError("only root can do this")
        with Path("/run/adtls-handover.lock").open("w") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise ToolError("another handover is under way") from None
            with half_open_connections_moving():
                restart(arguments.command, arguments.seconds)
    except (ToolError, OSError) as error:
        sys.exit(f"adtls-handover: {error}")
    except KeyboardInterrupt:
        sys.exit("adtls-handover: interrupted; run it again to complete the handover")


if __name__ == "__main__":
    main()
