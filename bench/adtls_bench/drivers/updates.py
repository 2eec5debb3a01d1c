"""Dynamic updates, one at a time. Each adds a host to the zone that the server holds."""

import dataclasses
import time

from adtls_analysis.model import Stream
from adtls_bench import paths, process, zones
from adtls_bench.drivers import dnsperf
from adtls_bench.drivers.base import Job, Measurement
from adtls_bench.errors import BenchError
from adtls_bench.servers.base import TSIG_ALGORITHM, TSIG_NAME, TSIG_SECRET

_LONGEST_SECONDS_EACH = 2
_GRACE_SECONDS = 60


def drive(job: Job) -> Measurement:
    zone = job.case.workloads[0].zone
    records = [
        f"new{index}-{job.seed}.{zone}. {zones.TTL} A {zones.ANSWER}"
        for index in range(job.case.updates or 0)
    ]
    return (_with_nsupdate if job.case.tool == "nsupdate" else _with_dnsperf)(job, zone, records)


def _with_dnsperf(job: Job, zone: str, records: list[str]) -> Measurement:
    """Unlike the nsupdate of BIND 9.18, it speaks TLS."""
    path = job.folder / "updates"
    path.write_text("".join(f"{zone}\nadd {record}\nsend\n" for record in records))
    file = dataclasses.replace(job.queries[0], path=path)
    case = job.case.model_copy(update={"once": True})
    return dnsperf.drive(dataclasses.replace(job, case=case, queries=[file]))


def _with_nsupdate(job: Job, zone: str, records: list[str]) -> Measurement:
    """It times nothing, so the mean is its run time, less that of a run without updates."""
    start_up, _ = _nsupdate(job, zone, [])
    cpu_before, start = job.server_cpu(), time.monotonic()
    seconds, log = _nsupdate(job, zone, records)
    cpu_after = job.server_cpu()
    seconds = seconds - start_up if seconds > 2 * start_up else seconds
    failed = log.count("update failed")
    clients = job.case.clients[0]
    stream = Stream(
        name=clients.name,
        transport=clients.transport,
        seconds=seconds,
        answered=len(records) - failed,
        failed=failed,
        mean_ms=1000 * seconds / len(records),
    )
    cpu = None if cpu_before is None or cpu_after is None else cpu_after - cpu_before
    return Measurement(
        start, seconds, [stream], len(records), cpu, job.server_rss(), [], log[-4000:]
    )


def _nsupdate(job: Job, zone: str, records: list[str]) -> tuple[float, str]:
    clients, script = job.case.clients[0], job.folder / "updates"
    lines = [f"server {job.server.address} {job.server.ports[clients.transport]}", f"zone {zone}"]
    lines += [f"key {TSIG_ALGORITHM}:{TSIG_NAME} {TSIG_SECRET}"] if clients.tsig else []
    lines += [f"update add {record}\nsend" for record in records]
    script.write_text("".join(f"{line}\n" for line in lines))
    command = [paths.require_program("nsupdate"), *(["-v"] if clients.transport == "tcp" else [])]
    start = time.monotonic()
    with process.Child("nsupdate", [*command, script], script.with_suffix(".log"), job.cpus) as run:
        status, _ = run.wait(_LONGEST_SECONDS_EACH * len(records) + _GRACE_SECONDS)
        seconds = time.monotonic() - start
    log = run.log.read_text(errors="replace")
    if status != 0 and "update failed" not in log:
        raise BenchError(f"nsupdate failed: {log.strip()[-500:]}")
    return seconds, log
