"""Child processes that are pinned, measured, and never outlive the bench."""

import contextlib
import os
import signal
import subprocess
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path

import psutil

from adtls_bench import paths
from adtls_bench.errors import BenchError

_START_SECONDS = 60
_STOP_SECONDS = 3
_LOG_BYTES = 16_000


def dies_with_us() -> list[str]:
    """A command prefix: the kernel ends the child even if the bench is killed outright."""
    return [paths.require_program("setpriv"), "--pdeathsig", "TERM"]


def cpu_seconds(pids: Collection[int]) -> float:
    """From each process's own clock, which unlike /proc counts in nanoseconds."""
    return sum(time.clock_gettime(~pid << 3 | 2) for pid in pids)  # clock_getcpuclockid(3)


def rss_mb(pids: Collection[int]) -> float:
    return sum(int(psutil.Process(pid).memory_info().rss) for pid in pids) / 1e6


def output_of(command: Sequence[str | Path], env: Mapping[str, str] | None = None) -> str:
    """Both streams of a short command, whatever its exit status."""
    try:
        done = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            env={**os.environ, **(env or {})},
            timeout=_START_SECONDS,
            check=False,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise BenchError(f"cannot run {command[0]}: {error}") from None
    return (done.stdout + done.stderr).decode(errors="replace")


class Child:
    """Runs in a process group of its own, with its output in `log`."""

    def __init__(
        self,
        name: str,
        command: Sequence[str | Path],
        log: Path,
        cpus: Collection[int],
        env: Mapping[str, str] | None = None,
    ) -> None:
        self.name, self.log = name, log
        pinned = [paths.require_program("taskset"), "--cpu-list", ",".join(map(str, cpus))]
        with log.open("wb") as output:
            self._process = subprocess.Popen(
                [*dies_with_us(), *pinned, *command],
                cwd=log.parent,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
                # The system's OpenSSL policy may prefer a dearer group, and differs by machine.
                env={**os.environ, "OPENSSL_CONF": os.devnull, **(env or {})},
                start_new_session=True,
            )
        self.pid = self._process.pid

    def __enter__(self) -> "Child":
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def log_tail(self) -> str:
        with self.log.open("rb") as file:
            file.seek(max(0, self.log.stat().st_size - _LOG_BYTES))
            return file.read().decode(errors="replace")

    def failure(self, what: str) -> BenchError:
        last_lines = "".join(f"\n  {line}" for line in self.log_tail().splitlines()[-8:])
        return BenchError(f"{self.name} {what}{last_lines}")

    def check_alive(self) -> None:
        status = self._process.poll()
        if status is not None:
            cause = f"signal {-status}" if status < 0 else f"exit status {status}"
            raise self.failure(f"died ({cause})")

    def wait_until(self, ready: Callable[[], bool], seconds: float = _START_SECONDS) -> None:
        deadline = time.monotonic() + seconds
        while not ready():
            self.check_alive()
            if time.monotonic() > deadline:
                raise self.failure(f"did not answer within {seconds:.0f} s")
            time.sleep(0.005)

    def wait(self, seconds: float) -> tuple[int, float]:
        """Gives the exit status and the CPU time that the process used."""
        deadline = time.monotonic() + seconds
        # Left a zombie for now, since its clock goes when it is reaped.
        while not os.waitid(os.P_PID, self.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
            if time.monotonic() > deadline:
                raise self.failure(f"did not end within {seconds:.0f} s")
            time.sleep(0.005)
        used = cpu_seconds([self.pid])
        return self._process.wait(), used

    def stop(self) -> None:
        try:
            self._process.terminate()
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._process.wait(_STOP_SECONDS)
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.pid, signal.SIGKILL)
            self._process.wait()
