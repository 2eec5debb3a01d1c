"""Turns rates that are multiples of a measured throughput into queries per second."""

from adtls_analysis import summary
from adtls_analysis.model import Result
from adtls_bench.errors import BenchError
from adtls_bench.plan import Step
from adtls_bench.scenario import Case


def scaled(step: Step, result: Result) -> Case:
    case, scale = step.case, step.case.scale
    if scale is None:
        return case
    server = scale.server or step.name
    found = summary.figure(result, scale.case, server, "answers_per_s")
    if found is None or not found.median:
        raise BenchError(f"{case.name} is scaled to {scale.case} on {server}, which got no answers")
    unit = found.median

    def times(rate: float | None) -> float | None:
        return rate and rate * unit

    clients = [
        entry.model_copy(
            update={
                "rate": times(entry.rate),
                "phases": [
                    phase.model_copy(
                        update={"rate": times(phase.rate), "end_rate": times(phase.end_rate)}
                    )
                    for phase in entry.phases
                ],
            }
        )
        for entry in case.clients
    ]
    search = case.search and case.search.model_copy(
        update={"low": times(case.search.low), "high": times(case.search.high)}
    )
    return case.model_copy(update={"clients": clients, "search": search})
