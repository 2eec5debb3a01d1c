"""Fits a plan to its crowds, which are known only once the files are read."""

import dataclasses

from adtls_bench.errors import BenchError
from adtls_bench.plan import Plan
from adtls_bench.queries import QueryFiles
from adtls_bench.replay.captured import Captured
from adtls_bench.replay.timeline import MOST_QUERIES, Crowd
from adtls_bench.scenario import MOST_CLIENTS, Case, Clients

_LONGEST_DEFAULT_SECONDS = 60
_MOST_QUERIES_IN_A_TRIAL = MOST_QUERIES // 4


def fitted(plan: Plan, queries: QueryFiles) -> tuple[Plan, list[str]]:
    """Also gives notes on where the load departs from the user's files."""
    notes: list[str] = []
    cases = {case.name: _fitted(case, queries, notes) for case in plan.cases}
    steps = [dataclasses.replace(step, case=cases[step.case.name]) for step in plan.steps]
    return dataclasses.replace(plan, cases=list(cases.values()), steps=steps), notes


def _fitted(case: Case, queries: QueryFiles, notes: list[str]) -> Case:
    crowds = [queries.of(case, c).crowd if c.is_crowd else None for c in case.clients]
    period = max((crowd.period for crowd in crowds if isinstance(crowd, Captured)), default=0)
    if period and not case.seconds and not any(clients.phases for clients in case.clients):
        case = case.model_copy(update={"seconds": min(period, _LONGEST_DEFAULT_SECONDS)})
        if period > _LONGEST_DEFAULT_SECONDS:
            notes.append(
                f"{case.name}: only the first {case.duration:g} s of the file's {period:,.0f} were "
                "played; --seconds sets that."
            )
    for clients, crowd in zip(case.clients, crowds, strict=True):
        if crowd is None:
            continue
        searches = case.search and clients is case.clients[0]
        if searches:
            case = _with_reachable_search(case, clients, crowd)
        else:
            _require_within_limits(case, clients, crowd)
        if isinstance(crowd, Captured):
            notes += (f"{case.name}: {note[0].lower()}{note[1:]}" for note in crowd.notes)
            if searches or (clients.connections or 0) > crowd.size:
                notes.append(
                    f"{case.name}: further clients are copies of the file's {crowd.size:,}, "
                    "shifted in time. With the same names, they miss the cache less than real ones."
                )
    return case


def _queries_per_client(case: Case, clients: Clients, crowd: Crowd) -> float:
    history = clients.idle_seconds if case.warmup else 0
    return crowd.rate_per_client * (history + case.warmup + case.duration + case.cooldown)


def _with_reachable_search(case: Case, clients: Clients, crowd: Crowd) -> Case:
    assert case.search
    most = _MOST_QUERIES_IN_A_TRIAL / _queries_per_client(case, clients, crowd)
    high = max(min(case.search.high, most, MOST_CLIENTS), 2)
    bounds = {"low": max(min(case.search.low, high / 2), 1), "high": high}
    return case.model_copy(update={"search": case.search.model_copy(update=bounds)})


def _require_within_limits(case: Case, clients: Clients, crowd: Crowd) -> None:
    count = clients.connections or crowd.size
    total = count * _queries_per_client(case, clients, crowd)
    if count > MOST_CLIENTS or total > MOST_QUERIES:
        raise BenchError(
            f"{case.name}: {count:,} clients would ask about {total:,.0f} queries, and a sample "
            f"has at most {MOST_CLIENTS:,} and {MOST_QUERIES:,}; lower --clients or --seconds"
        )
