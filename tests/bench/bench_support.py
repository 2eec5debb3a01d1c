"""Runs the real command, and makes small results for the analysis."""

import os
import subprocess
import sys
import time
from pathlib import Path

import psutil

from adtls_analysis import metrics
from adtls_analysis.histogram import Histogram
from adtls_analysis.model import Case, Interval, Result, Sample, Stream

ROOT = Path(__file__).resolve().parents[2]
OURS = ROOT / "build/adtls/sbin/unbound"
STOCK = ROOT / "build/stock/sbin/unbound"
COMMAND = [sys.executable, "-m", "adtls_bench"]


def bench(*words, env=None, prefix=()):
    done = subprocess.run(
        [*prefix, *COMMAND, *map(str, words)],
        capture_output=True,
        text=True,
        env={**os.environ, **(env or {})},
        timeout=110,
    )
    assert "Traceback" not in done.stderr, done.stderr
    return done


def scenario(folder, text):
    path = folder / "mine.toml"
    path.write_text(text)
    return path


def wait_until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)
    return found


def is_gone(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def made_sample(server, index, cost_us, case="dot", limited=False, answered=1000):
    series = [
        Interval(start=second, seconds=1, answered=answered // 4, p50_ms=1, p99_ms=2)
        for second in range(4)
    ]
    stream = Stream(
        name="clients",
        transport="dot",
        seconds=4,
        answered=answered,
        latency=Histogram.of({500: answered}),
        series=series,
    )
    sample = Sample(
        case=case,
        server=server,
        round=index,
        seconds=4,
        streams=[stream],
        responses=answered,
        cpu_seconds=cost_us * answered / 1e6,
        generator_limited=["it was busy"] if limited else [],
    )
    sample.metrics = metrics.derive(sample)
    return sample


def made_result(costs_by_server, case="dot", targets=(), **changes):
    samples = [
        made_sample(server, index, cost, case)
        for server, costs in costs_by_server.items()
        for index, cost in enumerate(costs, 1)
    ]
    headline = ["cpu_us_per_answer", "answers_per_s"]
    fields = {
        "scenario": "made",
        "started": "2026-01-01 00:00:00+00:00",
        "status": "complete",
        "lab": "namespace",
        "baseline": "stock",
        "machine": {"processor": "one"},
        "tools": {},
        "servers": {server: {} for server in costs_by_server},
        "cases": [Case(name=case, headline=headline, targets=list(targets))],
        "samples": samples,
    }
    return Result(**fields | changes)
