"""Runs adtls-loadgen. docs/loadgen.md describes every field."""

from __future__ import annotations

import dataclasses
import os
import signal
import subprocess
import tempfile
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import TracebackType
from typing import Literal

from adtls_bench.errors import BenchError
from adtls_bench.loadgen_binary import find_loadgen
from adtls_bench.loadgen_result import Bin, Counts, Histogram, PopulationResult, Result

__all__ = [
    "Bin",
    "Counts",
    "Generator",
    "Histogram",
    "Load",
    "Mode",
    "Phase",
    "Population",
    "PopulationResult",
    "Result",
    "Transport",
    "find_loadgen",
    "run",
]

Transport = Literal["udp", "tcp", "dot", "doh", "doq"]
Mode = Literal[
    "persistent", "per-query", "idle", "hoard", "silent", "half-hello", "full-hello", "replay"
]

_STOP_GRACE_SECONDS = 10


@dataclass(frozen=True)
class Phase:
    """A stretch of open-loop load. With `end_rate` it is a linear ramp."""

    seconds: float
    rate: float
    end_rate: float | None = None


@dataclass(frozen=True, kw_only=True)
class Population:
    """Clients that behave alike. With `rate` or `phases` the loop is open, else closed.

    Each field is the generator's flag of the same name, and None leaves its default.
    Times are in seconds.
    """

    name: str
    port: int
    address: str = "127.0.0.1"
    transport: Transport = "dot"
    mode: Mode = "persistent"
    queries: Path | None = None
    once: bool = False
    latencies: Path | None = None
    connections: int | None = None
    in_flight: int | None = None
    rate: float | None = None
    phases: Sequence[Phase] = ()
    even_arrivals: bool = False
    start: float | None = None
    stop: float | None = None
    deadline: float | None = None
    source: str | None = None
    reconnect_delay: float | None = None
    no_reconnect: bool = False
    graceful_close: bool = False
    fast_open: bool = False
    random_subdomains: float | None = None
    dnssec_ok: bool = False
    checking_disabled: bool = False
    no_recursion: bool = False
    no_edns: bool = False
    padding: int | None = None
    expect_rcodes: Sequence[str] = ()
    expect_address: str | None = None
    resume: bool = False
    single_use_tickets: bool = False
    record_per_query: bool = False
    tls_version: Literal["1.2", "1.3"] | None = None
    suites: str | None = None
    ciphers: str | None = None
    groups: str | None = None
    signature_algorithms: str | None = None
    server_name: str | None = None
    ca_file: Path | None = None
    doh_path: str | None = None
    doh_get: bool = False
    doh_window: int | None = None
    repeat: int | None = None
    never_read: bool = False
    key_updates: int | None = None
    expect_answers: Path | None = None
    timing: Path | None = None
    idle_timeout: float | None = None

    def arguments(self) -> Iterator[str]:
        yield f"--population={self.name}"
        yield from _flags(self, skip={"name", "phases", "expect_rcodes"})
        for phase in self.phases:
            end_rate = phase.rate if phase.end_rate is None else phase.end_rate
            yield f"--phase={phase.seconds}:{phase.rate}:{end_rate}"
        if self.expect_rcodes:
            yield "--expect-rcodes=" + ",".join(self.expect_rcodes)


@dataclass(frozen=True, kw_only=True)
class Load:
    """One run: set-up, `warmup` seconds that are not counted, and a window of `seconds`."""

    populations: Sequence[Population]
    seconds: float
    warmup: float = 0.0
    bin_seconds: float = 1.0
    seed: int = 1
    setup_timeout: float | None = None
    lag_limit: float | None = None
    allow_remote: bool = False
    eager: bool = False
    watch_pids: Sequence[int] = ()
    processes: int | None = None

    def arguments(self) -> Iterator[str]:
        yield from _flags(self, skip={"populations", "watch_pids"})
        yield from (f"--watch-pid={pid}" for pid in self.watch_pids)
        for population in self.populations:
            yield from population.arguments()


def _flags(settings: Population | Load, skip: Collection[str]) -> Iterator[str]:
    for field in dataclasses.fields(settings):
        value = getattr(settings, field.name)
        if field.name in skip or value is None or value is False:
            continue
        flag = "--" + field.name.replace("_", "-")
        yield flag if value is True else f"{flag}={value}"


class Generator:
    """A running generator. As a context manager it leaves no process behind."""

    def __init__(
        self,
        load: Load,
        output: Path,
        *,
        cpus: Collection[int] = (),
        prefix: Sequence[str] = (),
        program: Path | None = None,
    ) -> None:
        """Starts it. The JSON goes to `output`; `prefix` is a wrapper that execs, as nsenter."""
        self._output = output
        self._events: dict[str, float] = {}
        command = [*prefix, str(program or find_loadgen()), "--events", f"--output={output}"]
        command += [f"--cpu={cpu}" for cpu in cpus]
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115 - lives as long as the process
        try:
            self._process = subprocess.Popen(
                [*command, *load.arguments()],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=self._errors,
                text=True,
                env={**os.environ, "OPENSSL_CONF": os.devnull},
            )
        except (OSError, ValueError) as error:
            self._errors.close()
            raise BenchError(f"cannot start {command[0]}: {error}") from error

    @property
    def pid(self) -> int:
        return self._process.pid

    def running(self) -> bool:
        return self._process.poll() is None

    def wait_for_window(self) -> tuple[float, float]:
        """Blocks until set-up is over. Gives the coming window, on time.monotonic()'s clock."""
        return self._wait_for("planned-start"), self._wait_for("planned-end")

    def wait_for_window_start(self) -> float:
        """Blocks until the window opens, and gives that moment."""
        return self._wait_for("window-start")

    def wait_for_window_end(self) -> float:
        """Blocks until the window closes, and gives that moment."""
        return self._wait_for("window-end")

    def wait(self) -> Result:
        """Blocks until the generator ends. Raises BenchError with its message if it failed."""
        if self._process.wait() != 0:
            raise self._failure()
        return Result.read(self._output)

    def stop(self) -> None:
        """Ends the run early. `wait` then gives what was measured, marked as interrupted."""
        self._process.send_signal(signal.SIGTERM)
        try:
            self._process.wait(_STOP_GRACE_SECONDS)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()

    def __enter__(self) -> Generator:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self.stop()
        self._errors.close()
        if self._process.stdout:
            self._process.stdout.close()

    def _wait_for(self, event: str) -> float:
        assert self._process.stdout
        while event not in self._events:
            line = self._process.stdout.readline()
            if not line:
                raise self._failure()
            name, moment = line.split()
            self._events[name] = float(moment)
        return self._events[event]

    def _failure(self) -> BenchError:
        status = self._process.wait()
        self._errors.seek(0)
        message = self._errors.read().decode(errors="replace").strip()
        return BenchError(message or f"adtls-loadgen ended early, with status {status}")


def run(
    load: Load, output: Path, *, cpus: Collection[int] = (), prefix: Sequence[str] = ()
) -> Result:
    """Runs `load` to its end."""
    with Generator(load, output, cpus=cpus, prefix=prefix) as generator:
        return generator.wait()
