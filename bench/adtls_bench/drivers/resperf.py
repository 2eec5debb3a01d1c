"""A ramp with resperf. It reports a mean latency for each interval, and no percentiles."""

import math
import time

from adtls_analysis.model import Interval, Stream
from adtls_bench import paths, process
from adtls_bench.drivers import dnsperf, perf_output
from adtls_bench.drivers.base import Job, Measurement

_GRACE_SECONDS = 120
_SHORTFALL = 0.1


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
    series = intervals(perf_output.plot_rows(plot.read_text()), job.step)
    waited = sum((entry.mean_ms or 0) * entry.answered for entry in series)
    plotted = sum(entry.answered for entry in series)
    stream = Stream(
        name=clients.name,
        transport=clients.transport,
        seconds=min((len(series) + 1) * job.step, job.case.duration),
        answered=totals.answered,
        failed=totals.completed - totals.answered,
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
        generator_limited=limit_of_generator(raw, series),
        raw=f"{raw}\n{plot.read_text()}",
        max_rate_per_s=max((entry.answered / entry.seconds for entry in series), default=None),
    )


def limit_of_generator(output: str, series: list[Interval]) -> list[str]:
    """The ramp shows the server's limit only if the server lost queries before it ended."""
    if "outstanding queries" in output or any(e.lost > _SHORTFALL * e.due for e in series):
        return []
    if "Fell behind" in output:  # resperf exits with 0 all the same
        return ["resperf fell behind"]
    return ["the ramp ended before the server lost queries"]


def intervals(rows: list[perf_output.PlotRow], step: float) -> list[Interval]:
    """resperf leaves the last interval out of its plot, but not out of its totals."""
    return [
        Interval(
            start=row.middle - step / 2,
            seconds=step,
            offered_per_s=row.sent_per_s,
            answered=round((row.responses_per_s - row.failures_per_s) * step),
            failed=round(row.failures_per_s * step),
            timeouts=max(0, round((row.sent_per_s - row.responses_per_s) * step)),
            mean_ms=row.mean_seconds * 1000 if row.responses_per_s else None,
        )
        for row in rows
    ]
