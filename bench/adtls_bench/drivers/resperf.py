"""A ramp with resperf. It reports a mean latency for each interval, and no percentiles."""

import itertools
import math
import time
from collections.abc import Iterable

from adtls_analysis.model import Interval, Stream
from adtls_bench import paths, process
from adtls_bench.answers import rcodes
from adtls_bench.drivers import dnsperf, perf_output
from adtls_bench.drivers.base import Job, Measurement
from adtls_bench.scenario import Bounds

_GRACE_SECONDS = 120
_SHORTFALL = 0.1
_FAILURE = "SERVFAIL"  # the one error that the lab can hold


def drive(job: Job) -> Measurement:
    clients = job.case.clients[0]
    ramp, plot = clients.phases[0], job.folder / "resperf.plot"
    command = [paths.require_program("resperf"), "-M", clients.transport, "-R", "-P", str(plot)]
    command += [*dnsperf.common_flags(job, clients), "-C", str(clients.connections or 1)]
    command += ["-m", f"{ramp.end_rate:f}", "-r", f"{ramp.seconds:f}", "-i", f"{job.step:f}"]
    command += ["-c", f"{job.case.duration - ramp.seconds:f}", "-O", "suppress=timeouts"]
    # A stall of a tenth of a second is not yet falling behind.
    command += ["-F", str(max(1000, math.ceil((ramp.end_rate or 0) / 10)))]

    cpu_before, start = job.server_cpu(), time.monotonic()
    with process.Child("resperf", command, job.folder / "resperf.log", job.cpus) as child:
        status, _ = child.wait(job.case.duration + _GRACE_SECONDS)
    cpu_after = job.server_cpu()
    if status != 0:
        raise child.failure("failed")
    raw = child.log_tail()
    totals = perf_output.totals(raw)
    rows, file = perf_output.plot_rows(plot.read_text()), job.queries[0]
    in_order = rcodes.in_order(file.path, rcodes.expected_by(file.answers))
    right = list(itertools.islice(in_order, totals.sent))
    series = intervals(rows, job.step, right)
    wrong = rcodes.surely_wrong(totals.rcodes, right)
    right_errors = min(totals.rcodes.get(_FAILURE, 0), right.count(_FAILURE))
    answered = totals.answered - wrong + right_errors
    highest = highest_rate(series, [row.target_per_s for row in rows], job.case.bounds)
    if (
        100 * wrong > job.case.bounds.max_loss_percent * totals.sent
    ):  # in which intervals is unknown
        highest = 0
    waited = sum((entry.mean_ms or 0) * entry.answered for entry in series)
    plotted = sum(entry.answered for entry in series)
    stream = Stream(
        name=clients.name,
        transport=clients.transport,
        seconds=min((len(series) + 1) * job.step, job.case.duration),
        answered=answered,
        failed=totals.completed - answered - wrong,
        wrong=wrong,
        timeouts=totals.lost,
        mean_ms=waited / plotted if plotted else None,
        rcodes=totals.rcodes,
        counts={"queries_read": totals.sent, "connections": totals.connections},
        series=series,
    )
    return Measurement(
        start=start,
        seconds=stream.seconds,
        streams=[stream],
        responses=totals.completed,
        cpu_seconds=None if cpu_before is None or cpu_after is None else cpu_after - cpu_before,
        rss_mb=job.server_rss(),
        generator_limited=limit_of_generator(raw, series, job.case.bounds),
        raw=f"{raw}\n{plot.read_text()}",
        max_rate_per_s=highest if series else None,
        notes=["no part of the ramp kept within its bounds"] if series and not highest else [],
    )


def _keeps(entry: Interval, bounds: Bounds) -> bool:
    quick = (entry.mean_ms or 0) <= bounds.max_mean_ms
    return quick and 100 * entry.lost <= bounds.max_loss_percent * entry.due


def highest_rate(series: list[Interval], targets: list[float], bounds: Bounds) -> float:
    """The interval before must keep within the bounds too, so that no lucky one counts.

    After a stall resperf catches up, and so passes its target for a moment.
    """
    kept = [True, *(_keeps(entry, bounds) for entry in series)]
    rates = (
        min(entry.answered / entry.seconds, target)
        for index, (entry, target) in enumerate(zip(series, targets, strict=True))
        if kept[index] and kept[index + 1]
    )
    return max(rates, default=0)


def limit_of_generator(
    output: str, series: list[Interval], bounds: Bounds | None = None
) -> list[str]:
    """The ramp shows the server's limit only if the server gave way before it ended."""
    if "outstanding queries" in output or any(e.lost > _SHORTFALL * e.due for e in series):
        return []
    if "Fell behind" in output:  # resperf exits with 0 all the same
        return ["resperf fell behind"]
    if bounds and series and not any(_keeps(entry, bounds) for entry in series[-2:]):
        return []
    return ["the ramp ended before the server lost queries"]


def intervals(
    rows: list[perf_output.PlotRow], step: float, right_rcodes: Iterable[str] = ()
) -> list[Interval]:
    """resperf leaves the last interval out of its plot, but not out of its totals."""
    series, right = [], iter(right_rcodes)
    for row in rows:
        sent, responses = round(row.sent_per_s * step), round(row.responses_per_s * step)
        held = sum(rcode == _FAILURE for rcode in itertools.islice(right, sent))
        failed = max(round(row.failures_per_s * step) - held, 0)
        entry = Interval(
            start=row.middle - step / 2,
            seconds=step,
            offered_per_s=row.sent_per_s,
            answered=responses - failed,
            failed=failed,
            timeouts=max(sent - responses, 0),
            mean_ms=row.mean_seconds * 1000 if responses else None,
        )
        series.append(entry)
    return series
