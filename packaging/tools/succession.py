"""One daemon takes the ports, the cache and the clients of another."""

import abc
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from commands import ToolError, must
from shared_ports import clients_kept_at


class Daemon(abc.ABC):
    control_program: Path | str = "unbound-adtls-control"
    config: Path

    @abc.abstractmethod
    def start(self) -> None:
        """Returns once it serves."""

    @abc.abstractmethod
    def stop(self) -> None:
        """Returns once it is gone, and does nothing if it is not running."""

    @abc.abstractmethod
    def pid(self) -> int: ...

    def control(self, *words: object, **settings: Any) -> str:
        return must(self.control_program, "-c", self.config, *words, **settings)

    def says(self, command: str, line: str) -> bool:
        return line in self.control(command).splitlines()


def _copy_cache(old: Daemon, new: Daemon) -> None:
    # By way of a file, so that the daemon in service is held up only for its own part.
    with tempfile.TemporaryFile() as dump:
        old.control("dump_cache", stdout=dump)
        dump.seek(0)
        try:
            new.control("load_cache", stdin=dump)
        except ToolError as error:
            # One record that does not parse must not forbid every upgrade.
            new.control("status")
            print(f"warning: only a part of the cache was kept: {error}")


def _start_warm(old: Daemon, new: Daemon) -> None:
    # An upgrade may have started it.
    new.stop()
    with clients_kept_at(old.pid()):
        try:
            new.start()
            _copy_cache(old, new)
        except BaseException:
            new.stop()
            raise


def wait(condition: Callable[[], bool], seconds: int) -> None:
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.1)


def retire(daemon: Daemon, seconds: int) -> None:
    daemon.control("adtls_drain", seconds)
    wait(lambda: daemon.says("adtls_status", "drain: empty"), seconds + 10)
    # A drain does not count the UDP queries that still wait for an upstream.
    wait(lambda: daemon.says("stats_noreset", "total.requestlist.current.user=0"), seconds)
    daemon.stop()


def hand_over(old: Daemon, new: Daemon, seconds: int) -> None:
    _start_warm(old, new)
    retire(old, seconds)
