"""Several populations at once, played by the bench's own load generator."""

import dataclasses
import json
import time
from contextlib import ExitStack
from pathlib import Path

from adtls_analysis.histogram import Histogram
from adtls_analysis.model import Interval, Outcomes, Spread, Stream
from adtls_bench import loadgen, network, process
from adtls_bench.drivers import background, generator_choice
from adtls_bench.drivers.base import Job, Measurement
from adtls_bench.queries import QueryFile
from adtls_bench.replay import timeline
from adtls_bench.scenario import MAX_SECONDS, Clients

_MOST_BINS = 10_000
_BACKGROUND_SEEDS = 1 << 32  # or both generators' arrivals would coincide
_MUTE_MODES = ("silent", "half-hello", "full-hello")
_MEMORY_LEAD_SECONDS = 0.05  # read before the window ends, while the connections are open
_LONG_WARMUP_SECONDS = 1
_WARMUP_LEAD_SECONDS = 0.05  # reading the lab's counters takes time, and must miss no query


def drive(job: Job) -> Measurement:
    case, output = job.case, job.folder / "loadgen.json"
    result, behind, rss = _play(job, output)
    if result.interrupted:
        raise KeyboardInterrupt
    uncut = {**result.populations, **(behind.populations if behind else {})}
    if case.cooldown and not case.once:
        result = _first_part(result, case.duration)
    notes = [] if result.setup_complete else ["not every connection could be opened in time"]
    if case.generator_cores > len(job.cpus):
        notes.append(
            f"the generator had {len(job.cpus)} of the {case.generator_cores} cores asked for"
        )
    if any(_has_unusable_source(job, clients) for clients in case.clients):
        notes.append("all clients had one address, since the server is outside 127.0.0.0/8")
    if behind:
        populations = {**result.populations, **_first_part(behind, case.duration).populations}
        result = dataclasses.replace(result, populations=populations)
        if behind.fell_behind and any(own.open_loop for own in behind.populations.values()):
            notes.append("the background load fell behind its schedule")
    streams = [_stream(clients, result) for clients in case.clients]
    for stream in streams:
        stream.wrong_elsewhere = uncut[stream.name].counts.wrong - stream.wrong
    if case.once:
        streams[0].spread = Spread.of(list(map(int, _latencies(job).read_text().split())))
    return Measurement(
        start=result.window_start,
        seconds=result.seconds,
        streams=streams,
        responses=sum(entry.counts.responses for entry in result.populations.values()),
        cpu_seconds=result.watched_cpu_seconds,
        rss_mb=rss,
        generator_limited=list(result.fell_behind_reasons),
        raw=_without_series(output),
        notes=notes,
        generator_library=result.openssl,
    )


def _load(job: Job, *, in_background: bool) -> loadgen.Load:
    case, longest = job.case, min(_MOST_BINS * job.step, MAX_SECONDS)
    return loadgen.Load(
        populations=[
            _population(job, clients, queries)
            for clients, queries in zip(case.clients, job.queries, strict=True)
            if clients.background == in_background
        ],
        seconds=longest if case.once else case.duration + case.cooldown,
        warmup=0 if case.once else case.warmup,
        bin_seconds=job.step if case.once else min(job.step, case.duration),
        seed=job.seed + (_BACKGROUND_SEEDS if in_background else 0),
        allow_remote=job.allow_remote,
        watch_pids=job.server.pids,
        processes=case.generator_cores,
    )


def _play(job: Job, output: Path) -> tuple[loadgen.Result, loadgen.Result | None, float | None]:
    """Gives the result, that of the background if there is one, and the server's memory."""
    case, load, behind = job.case, _load(job, in_background=False), _load(job, in_background=True)
    program = generator_choice.for_case(case)
    with ExitStack() as stack:
        generator = stack.enter_context(
            loadgen.Generator(
                load, output, cpus=job.cpus, prefix=process.dies_with_us(), program=program
            )
        )
        start, end = generator.wait_for_window()
        finish = None
        if behind.populations:
            finish = stack.enter_context(background.playing(job, behind, start))
        if job.after_warmup and case.warmup >= _LONG_WARMUP_SECONDS:
            time.sleep(max(start - _WARMUP_LEAD_SECONDS - time.monotonic(), 0))
            job.after_warmup()
        while (left := end - _MEMORY_LEAD_SECONDS - time.monotonic()) > 0 and generator.running():
            job.server.check_alive()
            time.sleep(min(left, 0.1 if case.once else 0.5))
        rss = job.server_rss()
        result = generator.wait()
        return result, finish() if finish and not result.interrupted else None, rss


def _latencies(job: Job) -> Path:
    return job.folder / "latencies"


def _first_part(result: loadgen.Result, seconds: float) -> loadgen.Result:
    """Leaves out the cool-down, whose queries compete with ever fewer others and so fare better."""
    populations = {}
    for name, own in result.populations.items():
        bins = [entry for entry in own.series if entry.start < seconds - 1e-6]
        counts = [dataclasses.astuple(entry.counts) for entry in bins]
        latency = Histogram.merged(Histogram(buckets=list(e.latency.buckets)) for e in bins)
        waited = sum(entry.latency.mean_us * entry.latency.count for entry in bins)
        populations[name] = dataclasses.replace(
            own,
            series=bins,
            counts=loadgen.Counts(*map(sum, zip(*counts, strict=True))),
            latency=dataclasses.replace(
                own.latency,
                buckets=latency.buckets,
                count=latency.count,
                mean_us=waited / max(latency.count, 1),
            ),
        )
    cpu = result.watched_cpu_seconds and sum(result.watched_cpu_series[: len(bins)])
    length = bins[-1].start + bins[-1].seconds
    return dataclasses.replace(
        result, seconds=length, populations=populations, watched_cpu_seconds=cpu
    )


def _population(job: Job, clients: Clients, queries: QueryFile) -> loadgen.Population:
    population = loadgen.Population(
        **clients.model_dump(exclude={"workload", "phases", "tsig", "asks", "background"}),
        address=network.LOOPBACK_6 if clients.uses_ipv6 and job.server.pids else job.server.address,
        port=job.server.ports[clients.transport],
        queries=None if clients.mode in _MUTE_MODES or not clients.asks else queries.path,
        expect_answers=queries.answers,
        once=job.case.once,
        latencies=_latencies(job) if job.case.once else None,
        phases=[loadgen.Phase(p.seconds, p.rate or 0, p.end_rate) for p in clients.phases],
    )
    if _has_unusable_source(job, clients):
        population = dataclasses.replace(population, source=None)
    if queries.crowd is None:
        return population
    case, path = job.case, job.folder / f"crowd-{clients.name}"
    count, seconds = clients.connections or queries.crowd.size, case.duration + case.cooldown
    stretch = timeline.Stretch(case.warmup, seconds, clients.idle_seconds, clients.resume)
    seed = job.seed * len(case.clients) + case.clients.index(clients)
    timing = timeline.write(queries.crowd, count, stretch, seed, path)
    return dataclasses.replace(
        population, mode="replay", connections=None, queries=path, timing=timing
    )


def _has_unusable_source(job: Job, clients: Clients) -> bool:
    """127.0.0.0/8 reaches only itself, and a server named by address may be elsewhere."""
    return (clients.source or "").startswith("127.") and not job.server.address.startswith("127.")


def _stream(clients: Clients, result: loadgen.Result) -> Stream:
    own = result.populations[clients.name]
    counts = dataclasses.asdict(own.counts)
    outcomes = {key: counts.pop(key) for key in Outcomes.model_fields}
    counts |= {"open_at_end": own.open_at_end, "query_file_wraps": own.query_file_wraps}
    start, stop = clients.start or 0, min(clients.stop or result.seconds, result.seconds)
    if clients.phases:
        stop = min(stop, start + sum(phase.seconds for phase in clients.phases))
    lasting = clients.mode in ("persistent", "idle") and clients.transport != "udp"
    if lasting and not clients.background and stop - start >= result.seconds - 1e-3:
        counts |= {"kept_connections": own.kept_connections, "lasting": clients.connections or 1}
    tls = {"version": own.tls_versions, "suite": own.suites, "group": own.groups}
    return Stream(
        name=clients.name,
        transport=clients.transport,
        seconds=max(stop - start, 0),
        stop=stop if stop < result.seconds - 1e-3 else None,
        **outcomes,
        latency=Histogram(buckets=list(own.latency.buckets)),
        mean_ms=own.latency.mean_us / 1000 if own.latency.count else None,
        handshake_time=Histogram(buckets=list(own.handshake_time.buckets)),
        rcodes=dict(own.rcodes),
        tls={
            key: dict(seen) for key, seen in (tls | {"signature": own.signatures}).items() if seen
        },
        counts=counts,
        series=[_interval(entry, own.open_loop, result.fell_behind) for entry in own.series],
    )


def _interval(entry: loadgen.Bin, open_loop: bool, limited: bool) -> Interval:
    latency = Histogram(buckets=list(entry.latency.buckets))
    return Interval(
        start=entry.start,
        seconds=entry.seconds,
        offered_per_s=entry.counts.queries / entry.seconds if open_loop else None,
        **{key: getattr(entry.counts, key) for key in Outcomes.model_fields},
        p50_ms=latency.percentile_ms(50),
        p99_ms=latency.percentile_ms(99),
        mean_ms=entry.latency.mean_us / 1000 if latency.count else None,
        generator_limited=limited,
        responses=entry.counts.responses,
    )


def _without_series(output: Path) -> str:
    """The series are most of the file, and the streams already hold them."""
    data = json.loads(output.read_bytes())
    for population in data["populations"]:
        del population["series"]
    return json.dumps(data)
