"""Steady rates and phases with dnsperf, which is started once for each phase."""

import itertools
import math
import re
import time
from pathlib import Path

from adtls_analysis.histogram import Histogram
from adtls_analysis.model import Interval, Spread, Stream
from adtls_bench import paths, process
from adtls_bench.answers import rcodes
from adtls_bench.drivers import perf_output
from adtls_bench.drivers.base import Job, Measurement, joined
from adtls_bench.errors import BenchError
from adtls_bench.scenario import MAX_SECONDS, Clients, Phase, Transport
from adtls_bench.servers.base import TSIG_ALGORITHM, TSIG_NAME, TSIG_SECRET

_CLIENTS_PER_THREAD = 256  # dnsperf drops the rest in silence
_MAX_OUTSTANDING = 65_000
_SHORTFALL = 0.05
_BUSY = 0.85  # of a core
_GRACE_SECONDS = 60
_SLOWEST_WARMING_PER_S = 500


def version() -> str:
    text = process.output_of([paths.require_program("dnsperf"), "-h"])
    found = re.search(r"Version (\d+)\.(\d+)\S*", text)
    if not found or (int(found[1]), int(found[2])) < (2, 10):
        raise BenchError("the bench needs dnsperf 2.10 or later")
    return found[0].removeprefix("Version ")


def common_flags(job: Job, clients: Clients) -> list[str]:
    """Those that resperf takes too."""
    address, port = job.server.address, job.server.ports[clients.transport]
    flags = ["-s", address, "-p", str(port), "-d", str(job.queries[0].path)]
    flags += ["-t", f"{clients.deadline:f}", "-b", "2048", "-D" if clients.dnssec_ok else "-e"]
    if clients.mode == "per-query":
        flags += ["-O", "num-queries-per-conn=1"]
    if clients.tsig:
        flags += ["-y", f"{TSIG_ALGORITHM}:{TSIG_NAME}:{TSIG_SECRET}"]
    if clients.transport == "doh":
        flags += _doh_flags(address, port, get=clients.doh_get)
    return flags


def _doh_flags(address: str, port: int, *, get: bool) -> list[str]:
    host = f"[{address}]" if ":" in address else address
    uri = f"doh-uri=https://{host}:{port}/dns-query"
    return ["-O", uri, "-O", f"doh-method={'GET' if get else 'POST'}"]


def warm(job: Job, names: Path, transport: Transport) -> None:
    """Asks each name once. Twice if any were lost, as when a cold resolver was swamped."""
    address, port = job.server.address, job.server.ports[transport]
    flags = ["-m", transport, "-s", address, "-p", str(port), "-d", str(names)]
    with names.open("rb") as lines:
        seconds = max(30, sum(1 for _ in lines) // _SLOWEST_WARMING_PER_S)
    flags += ["-n", "1", "-q", "1" if transport == "doh" else "50", "-t", "2", "-l", str(seconds)]
    flags.append("-D" if job.case.clients[0].dnssec_ok else "-e")
    flags += _doh_flags(address, port, get=True) if transport == "doh" else []
    for _ in range(2):
        log = job.folder / "warm.log"
        with process.Child(
            "dnsperf", [paths.require_program("dnsperf"), *flags], log, job.cpus
        ) as c:
            c.wait(seconds + _GRACE_SECONDS)
            job.server.check_alive()
            totals = perf_output.totals(c.log_tail())
        if totals.answered == totals.sent:
            return
    if not totals.completed:
        raise BenchError(f"nothing answers {transport} at {address}, port {port}")


def drive(job: Job) -> Measurement:
    clients = job.case.clients[0]
    parts: list[Measurement] = []
    for phase in clients.phases or [Phase(seconds=job.case.duration, rate=clients.rate)]:
        job = job.continued(parts[-1]) if parts else job
        parts.append(_run_phase(job, clients, phase))
    whole = joined(parts)
    if clients.transport == "doh" and not clients.doh_get:
        whole.notes.append("dnsperf's POST adds 40 ms of its own to a latency; set doh_get")
    if clients.transport == "doh" and whole.streams[0].timeouts:
        whole.notes.append(
            "dnsperf loses DoH answers that share a TLS record; try the tool loadgen"
        )
    return whole


def _run_phase(job: Job, clients: Clients, phase: Phase) -> Measurement:
    connections = phase.connections or clients.connections or 1
    outstanding = connections * (clients.in_flight or (1000 if phase.rate else 1))
    outstanding = min(outstanding, _MAX_OUTSTANDING)
    command = [paths.require_program("dnsperf"), "-m", clients.transport, "-v"]
    command += common_flags(job, clients)
    command += ["-c", str(connections), "-T", str(math.ceil(connections / _CLIENTS_PER_THREAD))]
    limit = MAX_SECONDS if job.case.once else phase.seconds
    command += ["-q", str(outstanding), "-l", f"{limit:f}", "-S", f"{job.step:f}"]
    command += ["-n", "1"] if job.case.once else []
    command += ["-u"] if job.case.updates else []
    command += ["-Q", str(math.ceil(phase.rate))] if phase.rate else []

    cpu_before, start, wall_start = job.server_cpu(), time.monotonic(), time.time()
    with process.Child("dnsperf", command, job.folder / "dnsperf.log", job.cpus) as child:
        status, own_cpu = child.wait(limit + clients.deadline + _GRACE_SECONDS)
    cpu_after, elapsed = job.server_cpu(), time.monotonic() - start
    if status != 0:
        raise child.failure("failed")
    expected = rcodes.expected_by(job.queries[0].answers)
    with child.log.open(errors="replace") as lines:
        stretches, raw = perf_output.split_verbose(lines, elapsed, expected)
    totals = perf_output.totals(raw)
    if job.case.once:
        phase = phase.model_copy(update={"seconds": _length_of_pass(totals, stretches, wall_start)})
    latency = Histogram.merged(Histogram.of(part.latencies_us) for part in stretches)
    impossible = sum(part.impossible for part in stretches)
    wrong = sum(part.wrong for part in stretches)
    answered = totals.answered - wrong + sum(part.right_errors for part in stretches)
    mean_ms = latency.mean_ms() if impossible or wrong else totals.mean_ms

    cpu = None if cpu_before is None or cpu_after is None else cpu_after - cpu_before
    due = 0 if job.case.once else round((phase.rate or 0) * phase.seconds)
    unsent = due - totals.sent if totals.sent < due * (1 - _SHORTFALL) - 1 else 0
    waiting = (mean_ms or 0) / 1000 * totals.completed + totals.lost * clients.deadline
    limited = limit_of_generator(
        fell_short=unsent > 0,
        paced=bool(phase.rate),
        window_full=waiting / phase.seconds > outstanding / 2,
        own_share=own_cpu / elapsed / len(job.cpus),
        server_share=(cpu or 0) / phase.seconds,
    )
    series = _series(stretches, wall_start, job.step, phase, bool(limited))
    stream = Stream(
        name=clients.name,
        transport=clients.transport,
        seconds=phase.seconds,  # dnsperf's own run time includes its wait for lost queries
        answered=answered,
        failed=totals.completed - answered - wrong,
        wrong=wrong,
        timeouts=totals.lost,
        unsent=unsent,
        latency=latency,
        mean_ms=mean_ms,
        impossible=impossible,
        spread=Spread.of(list(itertools.chain(*(part.in_order_us for part in stretches))))
        if job.case.once
        else None,
        rcodes=totals.rcodes,
        counts={"queries_read": totals.sent, "connections": totals.connections},
        series=series,
    )
    return Measurement(
        start, stream.seconds, [stream], totals.completed, cpu, job.server_rss(), limited, raw
    )


def _length_of_pass(
    totals: perf_output.Totals, stretches: list[perf_output.Stretch], origin: float
) -> float:
    """Until the last interval in which anything arrived."""
    ends = [part.end for part in stretches if part.latencies_us or part.failed or part.wrong]
    if totals.lost and ends and ends[-1]:
        return min(ends[-1] - origin, totals.seconds)
    return totals.seconds


def limit_of_generator(
    *, fell_short: bool, paced: bool, window_full: bool, own_share: float, server_share: float
) -> list[str]:
    """dnsperf does not say whose fault a shortfall is, so go by who was busy."""
    if server_share >= _BUSY:
        return []
    if own_share >= _BUSY and (fell_short or not paced):
        return [f"dnsperf used {own_share:.0%} of its cores"]
    if fell_short and not window_full:
        return ["dnsperf sent less than the rate asked for, though the server kept up"]
    return []


def _series(
    stretches: list[perf_output.Stretch], origin: float, step: float, phase: Phase, limited: bool
) -> list[Interval]:
    """A query counts when it was answered or given up."""
    *marked, last = stretches
    ends = [(part.end or 0) - origin for part in marked]
    if ends and ends[-1] > phase.seconds - step / 2:  # too little is left to give a rate
        marked[-1].latencies_us += last.latencies_us
        marked[-1].impossible += last.impossible
        marked[-1].failed += last.failed
        marked[-1].wrong += last.wrong
        marked[-1].timeouts += last.timeouts
    else:
        marked.append(last)
        ends.append(ends[-1] + phase.seconds - len(ends) * step if ends else phase.seconds)
    series = []
    for part, start, end in zip(marked, [0.0, *ends], ends, strict=False):
        latency = Histogram.of(part.latencies_us)
        entry = Interval(
            start=start,
            seconds=max(end - start, step / 2),
            offered_per_s=phase.rate,
            answered=latency.count + part.impossible,
            failed=part.failed,
            wrong=part.wrong,
            timeouts=part.timeouts,
            p50_ms=latency.percentile_ms(50),
            p99_ms=latency.percentile_ms(99),
            mean_ms=latency.mean_ms(),
            generator_limited=limited,
        )
        series.append(entry)
    return series
