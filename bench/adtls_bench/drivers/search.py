"""The highest rate, or the largest crowd, that keeps within a loss and a latency bound."""

import dataclasses
import math
from collections.abc import Callable

from adtls_bench.drivers.base import Job, Measurement, series_of
from adtls_bench.scenario import Search


def highest_rate(job: Job, tool: Callable[[Job], Measurement]) -> Measurement:
    """Halves the range on a log scale. The figures given back are those of the best trial."""
    search = job.case.search
    assert search
    low, high = search.low, search.high
    trials: list[Measurement] = []
    best: Measurement | None = None
    of_crowd = job.case.clients[0].is_crowd
    unit = "clients" if of_crowd else "queries/s"
    limited = [f"the search ended at its upper bound, {high:,.0f} {unit}"]
    for step in range(search.steps):
        # With nothing passed so far, the last trial goes to the lowest rate.
        rate = low if best is None and step == search.steps - 1 else math.sqrt(low * high)
        job = job.continued(trials[-1]) if trials else job
        if of_crowd:  # with a seed of its own, so that its misses are new ones
            trial = _with_load(job, connections=int(rate))
            trials.append(tool(dataclasses.replace(trial, seed=job.seed * search.steps + step)))
        else:
            trials.append(tool(_with_load(job, rate=rate)))
        if _passes(trials[-1], search):
            low, best = rate, trials[-1]
        else:
            high, limited = rate, trials[-1].generator_limited
    chosen = best or trials[-1]
    held = low if best else 0
    return dataclasses.replace(
        chosen,
        start=trials[0].start,
        streams=[
            stream.model_copy(
                update={
                    "series": series_of(trials, index),
                    "wrong_elsewhere": _wrong_in(trials, index) - stream.wrong,
                }
            )
            for index, stream in enumerate(chosen.streams)
        ],
        generator_limited=limited,
        raw="\n".join(trial.raw for trial in trials),
        max_rate_per_s=chosen.streams[0].due / chosen.seconds if of_crowd and best else held,
        max_clients=int(held) if of_crowd else None,
        notes=chosen.notes if best else [f"even {low:,.0f} {unit} broke the search's bounds"],
    )


def _wrong_in(trials: list[Measurement], index: int) -> int:
    return sum(trial.streams[index].all_wrong for trial in trials)


def _with_load(job: Job, **load: float) -> Job:
    first, *others = job.case.clients
    clients = [first.model_copy(update=load), *others]
    return dataclasses.replace(job, case=job.case.model_copy(update={"clients": clients}))


def _passes(trial: Measurement, search: Search) -> bool:
    stream = trial.streams[0]
    p99 = stream.latency.percentile_ms(99)
    return (
        not trial.generator_limited
        and (p99 <= search.max_p99_ms if p99 is not None else not stream.due)
        and 100 * stream.lost <= search.max_loss_percent * stream.due
    )
