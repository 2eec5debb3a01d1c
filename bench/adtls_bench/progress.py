"""Tells the user how far a run has come: a bar on a terminal, and plain lines elsewhere."""

import sys
import threading
import time

from tqdm import tqdm

from adtls_analysis.metrics import describe, number, quantity
from adtls_analysis.model import Reading, Sample
from adtls_bench.plan import Plan, Step


class Progress:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._total = plan.seconds
        self._finished = 0
        self._planned_done = 0.0
        self._began = self._step_began = time.monotonic()
        self._pace = 1.0  # seconds taken for each one planned
        self._step = plan.steps[0]
        self._level: str | None = None
        self._done = threading.Event()
        self._ticker = threading.Thread(target=self._tick)
        form = "{desc} |{bar}| {percentage:3.0f}%{postfix}"
        self._bar = tqdm(total=plan.seconds, bar_format=form, disable=None, leave=False)

    def __enter__(self) -> "Progress":
        self._ticker.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()
        self._ticker.join()
        self._bar.close()

    def begin(self, step: Step) -> None:
        self._step, self._step_began, self._level = step, time.monotonic(), None
        if not self._finished:
            self._began = self._step_began
        self._bar.set_description_str(f"round {step.round}: {step.case.name} on {step.name}")

    def reading(self, reading: Reading) -> None:
        """Tells each change of level, and where the run is a single sample the first level too."""
        if reading.level != self._level and (self._level or len(self._plan.steps) == 1):
            change = f"{self._level} -> {reading.level}" if self._level else reading.level
            load = reading.values.get("adtls.load", 0)
            elapsed = reading.time - self._step_began
            tqdm.write(f"  {elapsed:5.1f} s  level {change} (load {load:.2f})", sys.stderr)
        self._level = reading.level

    def finish(self, sample: Sample) -> None:
        self._finished += 1
        self._planned_done += self._step.seconds
        self._step_began = time.monotonic()
        self._pace = (self._step_began - self._began) / self._planned_done
        line = f"[{self._finished}/{len(self._plan.steps)}, {self._time_left()}] "
        line += f"{sample.case} on {sample.server}"
        if (key := self._step.case.headline_keys[0]) in sample.metrics:
            metric = describe(key)
            line += f": {metric.label} {quantity(number(sample.metrics[key]), metric.unit)}"
        tqdm.write(
            line + (" (limited by the generator)" * bool(sample.generator_limited)), sys.stderr
        )

    def _position(self) -> float:
        within = min((time.monotonic() - self._step_began) / self._pace, self._step.seconds)
        return min(self._planned_done + within, self._total)

    def _time_left(self) -> str:
        return f"{tqdm.format_interval((self._total - self._position()) * self._pace)} left"

    def _tick(self) -> None:
        while not self._bar.disable and not self._done.wait(0.5):
            self._bar.n = self._position()
            self._bar.set_postfix_str(self._time_left())
