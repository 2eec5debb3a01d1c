"""One long run on three workers, and what must hold of it. SOAK_SECONDS sets its length."""

import math
import os
import re
import socket
import statistics
from dataclasses import dataclass, field

import pytest

from harness.resolver import DOQ_FLAVOUR, FLAVOUR, LOCAL_ADDRESS, SANITIZED, Resolver, run
from soak import crowd, races
from soak.chores import Operator, drowned_clause
from soak.rounds import full_reloads_in, run_round

ROUNDS = max(math.ceil(float(os.environ.get("SOAK_SECONDS", 1200)) / crowd.ROUND_SECONDS), 3)
IS_LONG = ROUNDS * crowd.ROUND_SECONDS >= 600
MEGABYTE = 1 << 20
# A quarter of the default run has about 100,000 connections.
MEMORY_SLACK = 2 * MEGABYTE
BEHIND_THE_RESOLVER = (
    f'local-zone: "{crowd.WILDCARD_ZONE}" redirect',
    f'local-data: "{crowd.WILDCARD_ZONE} 5 A {LOCAL_ADDRESS}"',
    f'local-zone: "{crowd.FLOODED_ZONE}" static',
    f'local-data: "{crowd.FLOODED_ZONE} 5 SOA ns.lab. host.lab. 1 5 5 5 5"',
)

pytestmark = pytest.mark.timeout(ROUNDS * 90 + 300)


@dataclass
class Soak:
    rounds: list = field(default_factory=list)
    chores: dict = field(default_factory=dict)
    stats: dict = field(default_factory=dict)
    log: str = ""
    exit_problem: str | None = None
    races: list = field(default_factory=list)

    def populations(self, names, *, full_reload):
        for number, one in enumerate(self.rounds):
            if one.had_full_reload == full_reload:
                for name in names:
                    yield f"round {number}, {name}", one.result.populations[name]


def expect_of_a_long_run(holds, otherwise):
    """A short run on a busy machine can miss this by chance, which then shows as a skip."""
    if not holds and not IS_LONG:
        pytest.skip(f"{otherwise}, which only a run of ten minutes can judge")
    assert holds, otherwise


def under_tsan(directory):
    # Some versions of TSan cannot cope with a new kernel's address randomisation.
    if (tried := run("setarch", "-R", "true")).returncode:
        pytest.skip(f"TSan needs address randomisation off: {tried.stdout.strip()}")
    options = f"log_path={directory}/tsan exitcode=0 history_size=4"
    return {"prefix": ["setarch", "-R"], "environment": {"TSAN_OPTIONS": options}}


def run_rounds(soak, operator):
    full_reloads = full_reloads_in(ROUNDS)
    for number in range(ROUNDS):
        one = run_round(operator, number, number in full_reloads)
        soak.rounds.append(one)
        counts = [population.counts for population in one.result.populations.values()]
        print(
            f"round {number + 1}/{ROUNDS}: {sum(count.answered for count in counts)} answers, "
            f"{sum(count.connects for count in counts)} connections, then "
            f"{one.descriptors} descriptors and {one.resident_bytes / MEGABYTE:.1f} MB"
            + (", with a full reload" if one.had_full_reload else ""),
            flush=True,
        )
    soak.chores, soak.stats = dict(operator.done), operator.resolver.stats()
    print(f"operator: {soak.chores}")


@pytest.fixture(scope="module")
def soak(certificates, tmp_path_factory):
    soak, reports = Soak(), tmp_path_factory.mktemp("reports")
    settings = under_tsan(reports) if FLAVOUR == "tsan" else {}
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as deaf:
        deaf.bind(("127.0.0.1", 0))
        deaf_port, pair = deaf.getsockname()[1], certificates.pair("p256")
        behind = Resolver(pair, deaf_port, BEHIND_THE_RESOLVER, flavour="stock")
        resolver = Resolver(
            pair,
            behind.port,
            (),
            clauses=drowned_clause(deaf_port),
            doq=FLAVOUR == DOQ_FLAVOUR,
            **settings,
        )
        try:
            behind.start()
            operator = Operator(resolver, certificates)
            resolver.start()
            run_rounds(soak, operator)
        finally:
            soak.log = resolver.log
            soak.exit_problem = resolver.close()
            behind.close()
            if soak.exit_problem:
                print(soak.exit_problem)
    soak.races = [race for file in reports.iterdir() for race in races.reports_in(file.read_text())]
    return soak


def test_the_daemon_lasts_and_ends_cleanly(soak):
    assert not soak.exit_problem


def test_the_monitor_never_goes_stale(soak):
    expect_of_a_long_run("no working monitor" not in soak.log, "the monitor went stale")


def test_no_established_client_loses_an_answer_across_fast_reload(soak):
    answers = 0
    for who, population in soak.populations(crowd.ESTABLISHED, full_reload=False):
        counts = population.counts
        assert 0 < counts.queries == counts.answered, (who, counts, population.last_error)
        assert counts.closed_by_server == counts.unmatched == 0, (who, counts)
        answers += counts.answered
    print(f"established clients: {answers} of {answers} queries answered")


def test_established_clients_come_back_after_a_full_reload(soak):
    for who, population in soak.populations(crowd.ESTABLISHED, full_reload=True):
        assert population.series[-1].counts.answered > 0, who


@pytest.mark.skipif(FLAVOUR != DOQ_FLAVOUR, reason="this build has no DoQ")
def test_doq_clients_are_served_throughout(soak):
    """Turning adtls on closes them, so a query that crosses that is lost."""
    for who, population in soak.populations(["doq"], full_reload=False):
        counts = population.counts
        assert counts.answered >= 0.98 * counts.queries > 0, (who, counts)
    for who, population in soak.populations(["doq"], full_reload=True):
        assert population.series[-1].counts.answered > 0, who
    assert soak.stats["adtls.doq.retries"] > 0 and soak.stats["adtls.doq.connections"] == 0


def test_nobody_gets_a_wrong_answer(soak):
    for number, one in enumerate(soak.rounds):
        for population in one.result.populations.values():
            assert population.counts.wrong == 0, (number, population.name, population.last_error)


def test_renewed_certificates_are_served(soak):
    assert all(one.has_newest_certificate for one in soak.rounds)


def test_descriptors_stay_flat(soak):
    counts = [one.descriptors for one in soak.rounds]
    assert max(counts) == min(counts), counts


@pytest.mark.skipif(SANITIZED, reason="a sanitizer holds on to memory")
@pytest.mark.skipif(not IS_LONG, reason="memory needs ten minutes to settle and be judged")
def test_memory_stays_flat(soak):
    sizes = [one.resident_bytes for one in soak.rounds]
    _, second, third, fourth = (
        statistics.median(sizes[ROUNDS * i // 4 : ROUNDS * (i + 1) // 4]) for i in range(4)
    )
    assert max(third, fourth) <= second + MEMORY_SLACK, sizes


@pytest.mark.skipif(FLAVOUR != "tsan", reason="needs the tsan build")
def test_our_code_has_no_data_race(soak):
    ours = [race for race in soak.races if races.is_ours(race)]
    print(f"TSan: {len(soak.races)} reports, {len(ours)} of them in our code")
    assert not ours, "\n\n".join(ours)


def test_the_run_reached_what_it_is_meant_to_test(soak):
    counters = ["handshakes.full", "handshakes.resumed", "steered.certificate", "suite.tls12"]
    counts = {name: int(soak.stats[f"adtls.{name}"]) for name in counters}
    print(counts)
    assert all(counts.values()), counts
    assert set(soak.chores) == {"reload", "fast_reload", "fast_reload +p", "renewal", "override"}


@pytest.mark.parametrize(
    "name", ["refused.overload", "closed.idle", "zones.attacks", "zones.refused"]
)
def test_the_run_reached_the_rare_paths(soak, name):
    expect_of_a_long_run(soak.stats[f"adtls.{name}"] > 0, f"adtls.{name} stayed at 0")


def test_the_monitor_moved_the_level(soak):
    moved = re.search(r"-> (fast|balanced) \(auto", soak.log)
    expect_of_a_long_run(moved, "the monitor never stepped down")
