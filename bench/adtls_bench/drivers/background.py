"""Plays a case's background populations from a generator of their own.

However hard they work, the other populations are then still sent and timed promptly.
"""

import dataclasses
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from adtls_bench import loadgen, paths, process
from adtls_bench.drivers import generator_choice
from adtls_bench.drivers.base import Job

_NICENESS = 5


@contextmanager
def playing(job: Job, load: loadgen.Load, start: float) -> Iterator[Callable[[], loadgen.Result]]:
    """Its window opens at `start`. Gives a function that ends the run and returns its result.

    The load stays on past the window, for as long as the others may wait for their last answers.
    """
    longest_wait = max(clients.deadline for clients in job.case.clients if not clients.background)
    longer = dataclasses.replace(
        load,
        seconds=load.seconds + longest_wait,
        warmup=max(start - time.monotonic(), 0),
        setup_timeout=0,
        watch_pids=(),
    )
    prefix = [*process.dies_with_us(), paths.require_program("nice"), f"-n{_NICENESS}"]
    output = job.folder / "background.json"
    program = generator_choice.for_case(job.case)
    with loadgen.Generator(
        longer, output, cpus=job.cpus, prefix=prefix, program=program
    ) as generator:
        own_start, _ = generator.wait_for_window()

        def finish() -> loadgen.Result:
            time.sleep(max(own_start + load.seconds - time.monotonic(), 0))
            generator.stop()
            return generator.wait()

        yield finish
