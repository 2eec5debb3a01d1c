"""Puts the server under test at the far end of a delayed link."""

import dataclasses
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from adtls_bench import link_relay, paths, process
from adtls_bench.drivers.base import Job


def obstacle() -> str | None:
    try:
        os.close(os.open(link_relay.TUN, os.O_RDWR))
    except OSError as error:
        return f"a delayed link needs {link_relay.TUN} ({error.strerror})"
    return None


@contextmanager
def delayed(job: Job) -> Iterator[Job]:
    """The same job, with its server a round trip away."""
    assert job.case.round_trip
    arguments = [str(job.case.round_trip / 2), paths.require_program("ip")]
    command = [sys.executable, "-m", link_relay.__name__, *arguments]
    with process.Child("the delayed link", command, job.folder / "link.log", job.cpus) as relay:
        relay.wait_until(lambda: link_relay.READY in relay.log_tail().split())
        far = dataclasses.replace(job.server, address=link_relay.FAR)
        yield dataclasses.replace(job, server=far)
        relay.check_alive()
