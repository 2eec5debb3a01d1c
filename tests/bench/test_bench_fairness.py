"""One round of the scenario `fairness` on our daemon, judged by counts and never by latency."""

import pytest
from bench_support import bench

from adtls_analysis import metrics, store
from adtls_bench import scenario_file

FAIRNESS = scenario_file.read(scenario_file.find("fairness"))
CASES = [case for case in FAIRNESS.case if case.targets and not case.uses_doq]
# A stalled machine can cost a round some answers. It cannot let in clients who are locked out.
ATTEMPTS = 3
LEAST_PERCENT = 99  # where the scenario asks for as many as on stock

pytestmark = pytest.mark.timeout(400)


def play(case, folder):
    flags = ("--cases", case.name, "--servers", "ours", "--rounds", 1, "--out", folder)
    done = bench("run", "fairness", *flags)
    assert done.returncode == 0, done.stderr
    return store.load(folder)


def shortfalls(case, sample):
    for stream in sample.streams:
        assert stream.wrong == 0
        active = (stream.counts[key] for key in ("connects", "bytes_sent", "open_at_end"))
        assert any(active), f"{stream.name} played no part"
    bounds = {
        target.metric: LEAST_PERCENT if target.versus else target.at_least
        for target in case.targets
        if metrics.describe(target.metric).unit == "%"
    }
    assert bounds
    return {
        key: sample.metrics[key] for key, least in bounds.items() if sample.metrics[key] < least
    }


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_ordinary_clients_are_answered_and_kept(case, tmp_path):
    for attempt in range(ATTEMPTS):
        result = play(case, tmp_path / str(attempt))
        samples = result.samples_of(case.name, "ours")
        if case.optional and not samples:
            pytest.skip(next(note for note in result.notes if case.name in note))
        missed = shortfalls(case, *samples)
        if not missed:
            break
    assert not missed
