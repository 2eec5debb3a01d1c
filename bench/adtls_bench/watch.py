"""Follows a server while it is under load: its CPU, its memory and its level."""

import threading
import time
from collections.abc import Callable

import psutil

from adtls_analysis.model import Reading, Usage
from adtls_bench import control, process
from adtls_bench.servers.base import Running

_CONTROL_TIMEOUT_SECONDS = 2.0
_CONTROL_STEP_SECONDS = 0.5
_SHORTEST_POLLED_SECONDS = 4.0  # shorter samples measure cost, which polling would add to


class Watcher:
    """Every Unbound is polled alike, patched or not, so that all pay the same for it."""

    def __init__(
        self, server: Running, seconds: float, step: float, on_reading: Callable[[Reading], None]
    ) -> None:
        self._server, self._step, self._on_reading = server, step, on_reading
        self._points: list[tuple[float, float, float]] = []  # time, CPU seconds, RSS
        self._readings: list[Reading] = []
        self._done = threading.Event()
        # Apart, so that a slow control socket leaves no hole in the CPU curve.
        self._threads = [threading.Thread(target=self._follow_usage)] if server.pids else []
        if seconds >= _SHORTEST_POLLED_SECONDS:
            self._threads.append(threading.Thread(target=self._follow_level))

    def __enter__(self) -> "Watcher":
        self._read_level()
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        self._done.set()
        for thread in self._threads:
            thread.join()
        if failure is None:
            self._read_level()

    def usage(self, start: float, end: float) -> list[Usage]:
        """Between two moments of time.monotonic(), and counted from the first."""
        return [
            Usage(
                start=before[0] - start,
                seconds=after[0] - before[0],
                cpu_percent=100 * (after[1] - before[1]) / (after[0] - before[0]),
                rss_mb=after[2],
            )
            for before, after in zip(self._points, self._points[1:], strict=False)
            if after[0] - self._step / 2 >= start and after[0] <= end
        ]

    def readings(self, start: float) -> list[Reading]:
        return [Reading(time=entry.time - start, values=entry.values) for entry in self._readings]

    def _follow_usage(self) -> None:
        pids = self._server.pids
        while True:
            try:
                self._points.append(
                    (time.monotonic(), process.cpu_seconds(pids), process.rss_mb(pids))
                )
            except (OSError, psutil.Error):
                return  # the server died, which the runner reports
            if self._done.wait(self._step):
                return

    def _follow_level(self) -> None:
        while not self._done.wait(max(self._step, _CONTROL_STEP_SECONDS)):
            self._read_level()

    def _read_level(self) -> None:
        if self._server.control is None:
            return
        stats = control.stats(self._server.control, control.UNBOUND, _CONTROL_TIMEOUT_SECONDS)
        if values := {key: value for key, value in stats.items() if key.startswith("adtls.")}:
            self._readings.append(Reading(time=time.monotonic(), values=values))
            self._on_reading(self._readings[-1])
