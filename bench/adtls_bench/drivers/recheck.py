"""dnsperf and resperf never look at an answer's records, so their questions are asked again."""

import itertools
import math

from adtls_analysis.model import Recheck, Stream
from adtls_bench import loadgen, process
from adtls_bench.drivers.base import Job

MOST_QUESTIONS = 5000
_MOST_SEARCHED = 1_000_000
_SECONDS = 2
_IN_FLIGHT = 50


def is_needed(job: Job) -> bool:
    return job.case.tool != "loadgen" and job.queries[0].answers is not None


def of(job: Job, stream: Stream) -> Recheck:
    """Takes only questions that the tool has sent, so that a shared cache gains nothing."""
    file, clients = job.queries[0], job.case.clients[0]
    sent = min(max(stream.counts.get("queries_read", 0), 1), _MOST_SEARCHED)
    with file.path.open() as lines:
        asked = list(dict.fromkeys(itertools.islice(lines, sent)))
    questions = job.folder / "recheck"
    questions.write_text("".join(asked[:: math.ceil(len(asked) / MOST_QUESTIONS)]))
    population = loadgen.Population(
        name="recheck",
        address=job.server.address,
        port=job.server.ports[clients.transport],
        transport=clients.transport,
        queries=questions,
        expect_answers=file.answers,
        once=True,
        in_flight=_IN_FLIGHT,
        deadline=min(clients.deadline, _SECONDS),
        dnssec_ok=clients.dnssec_ok,
        doh_get=clients.doh_get,
    )
    load = loadgen.Load(
        populations=[population],
        seconds=_SECONDS,
        setup_timeout=_SECONDS,
        allow_remote=job.allow_remote,
    )
    output = job.folder / "recheck.json"
    result = loadgen.run(load, output, cpus=job.cpus, prefix=process.dies_with_us())
    if result.interrupted:
        raise KeyboardInterrupt
    counts = result.populations[population.name].counts
    return Recheck(
        answers=counts.answered + counts.wrong, wrong=counts.wrong, truncated=counts.truncated
    )
