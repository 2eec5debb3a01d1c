"""Which build of the load generator plays a case. Only the clients decide, never the server."""

import functools
import subprocess
from pathlib import Path

from adtls_bench.errors import BenchError
from adtls_bench.loadgen import Population
from adtls_bench.loadgen_binary import find_aws_lc_loadgen, find_loadgen
from adtls_bench.scenario import Case

_TLS_LISTS = {"suites", "ciphers", "groups", "signature_algorithms"}


def for_case(case: Case) -> Path:
    """The one on AWS-LC is the cheaper, but lacks some suites, groups and signatures."""
    cheaper = find_aws_lc_loadgen()
    wishes = [clients.model_dump(include=_TLS_LISTS, exclude_none=True) for clients in case.clients]
    probes = [Population(name="probe", port=853, mode="idle", **lists) for lists in wishes if lists]
    if cheaper and all(_accepts(cheaper, probe) for probe in probes):
        return cheaper
    return find_loadgen()


def has_doq(case: Case) -> bool:
    probe = Population(name="probe", port=853, mode="idle", transport="doq")
    try:
        return _accepts(for_case(case), probe)
    except BenchError:
        return False


@functools.cache
def _accepts(program: Path, population: Population) -> bool:
    command = [str(program), "--check", *population.arguments()]
    return subprocess.run(command, capture_output=True, check=False).returncode == 0
