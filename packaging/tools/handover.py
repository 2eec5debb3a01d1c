#!/usr/bin/python3 -B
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
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from shared_ports import clients_kept_at, half_open_connections_moving
from unbound_conf import Piece, Reader, ToolError, must, run, write


@dataclass(frozen=True)
class Daemon:
    unit: str
    config: Path

    def is_active(self):
        return run("systemctl", "--quiet", "is-active", self.unit).returncode == 0

    def number(self, name):
        return int(must("systemctl", "show", "--value", "--property", name, self.unit))

    def control(self, *words, **settings):
        return must("unbound-adtls-control", "-c", self.config, *words, **settings)

    def drain_state(self):
        lines = self.control("adtls_status").splitlines()
        return next((line[7:] for line in lines if line.startswith("drain: ")), None)

    def stop(self):
        must("systemctl", "stop", self.unit)


SERVICE = Daemon("unbound-adtls", Path("/etc/unbound-adtls/unbound.conf"))
STAND_IN = Daemon("unbound-adtls-stand-in", Path("/run/unbound-adtls-stand-in.conf"))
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


def define_stand_in():
    """The service's own configuration and unit, drop-ins included, less what two cannot share."""
    remove_stand_in()
    pieces = Reader(SERVICE.config.parent).read(SERVICE.config)
    shared = [piece for piece in pieces if piece.clause != "remote-control"]
    write(STAND_IN.config, [*shared, Piece(OWN_SETTINGS)])
    shutil.chown(STAND_IN.config, group="unbound")
    STAND_IN_UNIT.write_text(must("systemctl", "cat", SERVICE.unit) + OWN_UNIT_SETTINGS)
    must("systemctl", "daemon-reload")


def remove_stand_in():
    STAND_IN.config.unlink(missing_ok=True)
    if STAND_IN_UNIT.exists():
        run("systemctl", "reset-failed", STAND_IN.unit)
        STAND_IN_UNIT.unlink()
        must("systemctl", "daemon-reload")


def check_service():
    if not SERVICE.is_active():
        raise ToolError(f"{SERVICE.unit} is not running")
    state = run("unbound-adtls-control", "-c", SERVICE.config, "adtls_status").stdout
    if "\ndrain: off\n" not in state:
        raise ToolError("this needs a daemon whose adtls_status says 'drain: off'")
    if SERVICE.control("get_option", "so-reuseport").strip() != "yes":
        raise ToolError("two daemons can share their ports only with so-reuseport: yes")
    if not SERVICE.control("get_option", "tls-session-ticket-keys").strip():
        print("warning: without tls-session-ticket-keys, every client needs a full handshake")


def copy_cache(old, new):
    # By way of a file, so that the daemon in service is held up only for its own part.
    with tempfile.TemporaryFile() as dump:
        old.control("dump_cache", stdout=dump)
        dump.seek(0)
        new.control("load_cache", stdin=dump)


def drain(daemon, seconds):
    daemon.control("adtls_drain", seconds)
    deadline = time.monotonic() + seconds + 10
    while daemon.drain_state() != "empty" and time.monotonic() < deadline:
        time.sleep(0.1)


def wait_for_lookups(daemon, seconds):
    """A drain does not count the UDP queries that still wait for an upstream."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        if "\ntotal.requestlist.current.user=0\n" in daemon.control("stats_noreset"):
            return
        time.sleep(0.1)


def retire(daemon, seconds):
    drain(daemon, seconds)
    wait_for_lookups(daemon, seconds)
    daemon.stop()


def start_warm(old, new):
    # The command may have started it.
    new.stop()
    with clients_kept_at(old.number("MainPID")):
        try:
            must("systemctl", "start", new.unit)
            copy_cache(old, new)
        except BaseException:
            new.stop()
            raise


def hand_over(old, new, seconds):
    print(f"{new.unit} takes over from {old.unit}")
    start_warm(old, new)
    retire(old, seconds)


def settle(seconds):
    """An interrupted run has left both running, and perhaps one drained. The older one goes."""
    retire(
        min(SERVICE, STAND_IN, key=lambda it: it.number("ExecMainStartTimestampMonotonic")), seconds
    )


def restart(command, seconds):
    if STAND_IN.is_active() and SERVICE.is_active():
        settle(seconds)
    if not STAND_IN.is_active():
        must("unbound-adtls-checkconf", SERVICE.config)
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


def main():
    parser = argparse.ArgumentParser(prog="adtls-handover", description=__doc__)
    parser.add_argument("--seconds", type=int, default=10, help="for each drain (default: 10)")
    parser.add_argument("command", metavar="COMMAND", nargs=argparse.REMAINDER)
    arguments = parser.parse_args()
    if arguments.seconds < 1:
        parser.error("--seconds must be 1 or more")
    sys.stdout.reconfigure(line_buffering=True)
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
