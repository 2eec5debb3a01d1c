"""Runs the soak, and records what the checks need."""

import contextlib
import time
from dataclasses import dataclass

import psutil
from cryptography import x509

from adtls_bench.loadgen import Generator, Result
from adtls_bench.loadgen_binary import find_aws_lc_loadgen
from harness.clients import open_stream
from harness.resolver import wait_for
from soak import crowd

CHORE_PAUSE = 0.25


@dataclass
class Round:
    result: Result
    had_full_reload: bool
    # The rest is as of the quiet after the round.
    has_newest_certificate: bool
    descriptors: int
    resident_bytes: int


def full_reloads_in(rounds):
    """None in the middle half: a reload would free what a worker has leaked."""
    quarter = max(rounds // 4, 1)
    return {*range(0, quarter, 4), *range(rounds - quarter, rounds - 1, 4)}


def keep_busy(operator, until):
    while time.monotonic() < until:
        operator.do_a_chore()
        time.sleep(CHORE_PAUSE)


def serves_newest_certificate(resolver):
    with open_stream(resolver, "dot") as client:
        served = x509.load_der_x509_certificate(client.tls.getpeercert(binary_form=True))
    installed = (resolver.directory / "second.pem").read_bytes()
    return served == x509.load_pem_x509_certificate(installed)


def wait_for_quiet(resolver):
    def is_quiet():
        resolver.command("flush_requestlist")
        stats = resolver.stats()
        busy = ("adtls.connections", "adtls.waiting", "total.tcpusage")
        return not any(stats[name] for name in (*busy, "total.requestlist.current.all"))

    wait_for(is_quiet, "every connection to be closed", 60)


def descriptors_at_rest(daemon):
    """The least of a few looks, as the last command's socket may still be open."""
    looks = []
    for _ in range(5):
        with contextlib.suppress(FileNotFoundError):
            looks.append(daemon.num_fds())
        time.sleep(0.02)
    return min(looks)


def run_round(operator, number, with_full_reload):
    resolver = operator.resolver
    load = crowd.one_round(resolver, seed=number + 1)
    program = find_aws_lc_loadgen() if resolver.doq else None
    with Generator(load, resolver.directory / "round.json", program=program) as generator:
        start, end = generator.wait_for_window()
        if with_full_reload:
            keep_busy(operator, start + operator.random.uniform(1, crowd.ROUND_SECONDS - 5))
            operator.replace_keys()
            operator.reload("reload", None)
        keep_busy(operator, end)
        result = generator.wait()

    operator.reload("fast_reload", None)
    has_newest_certificate = serves_newest_certificate(resolver)
    wait_for_quiet(resolver)
    daemon = psutil.Process(resolver.pid)
    descriptors, resident_bytes = descriptors_at_rest(daemon), daemon.memory_info().rss
    return Round(result, with_full_reload, has_newest_certificate, descriptors, resident_bytes)
