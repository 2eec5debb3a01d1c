"""The load tools. Each takes a Job and gives a Measurement."""

from adtls_bench.drivers import dnsperf, populations, resperf, search, updates
from adtls_bench.drivers.base import Job, Measurement

_TOOLS = {"dnsperf": dnsperf.drive, "resperf": resperf.drive, "loadgen": populations.drive}


def drive(job: Job) -> Measurement:
    if job.case.updates:
        return updates.drive(job)
    tool = _TOOLS[job.case.tool]
    return search.highest_rate(job, tool) if job.case.search else tool(job)
