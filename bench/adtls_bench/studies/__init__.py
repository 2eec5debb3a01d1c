"""The built-in scenarios that repeat a paper's experiment. docs/studies.md has their findings.

They are code, not TOML, since each is a cross product and comes in three sizes. They use nothing
that a TOML scenario cannot, apart from the replay of a trace.
"""

from pathlib import Path

from adtls_analysis.model import Size, Study
from adtls_bench.scenario import Scenario
from adtls_bench.studies import adtlsm, connection_reuse, nx_flood, security_cost, transports
from adtls_bench.workload import ReadOptions

READS_TRACES = "connection-reuse"
_BUILDERS = {
    "adtlsm": adtlsm.scenario,
    "transports": transports.scenario,
    "security-cost": security_cost.scenario,
    READS_TRACES: connection_reuse.scenario,
    "nx-flood": nx_flood.scenario,
}
NAMES = tuple(_BUILDERS)


def scenario(name: str, size: Size) -> Scenario:
    return _BUILDERS[name](size).model_copy(update={"record_per_query": True})


def record(
    name: str, size: Size, capture: Path | None, reading: ReadOptions | None = None
) -> Study:
    trace = connection_reuse.trace(size, capture, reading) if name == READS_TRACES else None
    return Study(name=name, size=size, trace=trace)
