"""A finding's sentence follows from the figures, whichever way they point."""

import math

import pytest

from adtls_analysis import report, studies
from adtls_analysis.model import Case, Interval, Result, Reuse, Sample, Stream, Study, Usage
from adtls_analysis.studies import connection_reuse, security_cost
from adtls_bench.studies import NAMES


def result_of(study, samples):
    return Result(
        scenario=study,
        started="2026-01-01",
        status="complete",
        lab="namespace",
        baseline="stock",
        machine={},
        tools={},
        servers={sample.server: {} for sample in samples},
        cases=[Case(name=name) for name in {sample.case for sample in samples}],
        study=Study(name=study, size="default"),
        samples=samples,
    )


def sample(case, server, limited=(), **metrics):
    stream = Stream(name="clients", transport="udp", seconds=1)
    fields = {"round": 1, "seconds": 1, "streams": [stream], "generator_limited": list(limited)}
    return Sample(case=case, server=server, metrics=metrics, **fields)


def finding(result, words):
    return next(entry for entry in studies.account(result).findings if words in entry.claim)


@pytest.mark.parametrize(("rate", "sentence"), [(1200, "It held."), (1050, "It did not hold.")])
def test_a_suites_gain_decides_the_sentence(rate, sentence):
    rates = {"stock-aes256": 1000, "stock-chacha20": rate, "stock-aes128": 1000}
    samples = [sample("capacity-aes", s, handshakes_per_cpu_s=r) for s, r in rates.items()]
    assert finding(result_of("adtlsm", samples), "A lighter suite").sentence == sentence


def test_each_library_and_certificate_has_its_own_finding():
    gains = {("openssl", "rsa-2048"): 1020, ("openssl", "ecdsa"): 1080, ("aws-lc", "ecdsa"): 1160}
    samples = [
        sample(f"suites-{library}-{key}", f"{library}-{suite}", handshakes_per_cpu_s=rate)
        for (library, key), gain in gains.items()
        for suite, rate in (("aes256", 1000), ("chacha20", 1000), ("aes128", gain))
    ]
    result = result_of("adtlsm", samples)
    found = [entry for entry in studies.account(result).findings if "ours on" in entry.claim]
    assert [entry.held for entry in found] == [False, False, None, True]
    assert finding(result, "OpenSSL, ECDSA").here == "+0% / +8%"


@pytest.mark.parametrize(
    ("rate", "limited", "held"),
    [(13_000, [], True), (5000, [], False), (8100, [], None), (13_000, ["busy"], None)],
)
def test_a_rate_within_the_noise_or_limited_by_the_generator_decides_nothing(rate, limited, held):
    samples = [
        sample("ramp-attack", "on", max_rate_per_s=7200),
        sample("ramp-attack", "off", max_rate_per_s=8000),
        sample("ramp-attack", "selective-32", limited, max_rate_per_s=rate),
    ]
    assert finding(result_of("nx-flood", samples), "flood on three zones").held is held


@pytest.mark.parametrize(("cost", "held"), [(1000, True), (800, None)])
def test_a_peak_that_was_passed_on_a_faster_machine_shows_nothing(cost, held):
    samples = []
    for server, cpu, lost in (("stock-aes256", 1000, 50), ("stock-aes128", cost, 0)):
        samples.append(sample("capacity-aes", server, handshakes_per_cpu_s=1000))
        samples.append(sample("peak-aes", server, cpu_us_per_answer=cpu))
        samples[-1].streams[0].answered, samples[-1].streams[0].timeouts = 100, lost
    assert finding(result_of("adtlsm", samples), "AES-128 gets through").held is held


@pytest.mark.parametrize("study", NAMES)
def test_a_run_that_was_cut_short_shows_nothing_and_still_has_a_report(tmp_path, study):
    result = result_of(study, [sample("unrelated", "ours")])
    assert {entry.held for entry in studies.account(result).findings} == {None}
    report.write(result, tmp_path)
    assert "It was not shown" in (tmp_path / "report.html").read_text()
    assert "It was not shown" in report.text(result, as_markdown=True)


def ramp(cpu, lost):
    made = sample("ramp", "ours")
    for second, (load, timeouts) in enumerate(zip(cpu, lost, strict=True)):
        rate = 1000 * (second + 1)
        outcomes = {"answered": rate - timeouts, "timeouts": timeouts}
        made.streams[0].series.append(
            Interval(start=second, seconds=1, offered_per_s=rate, **outcomes)
        )
        made.usage.append(Usage(start=second, seconds=1, cpu_percent=load, rss_mb=1))
    return made


def test_breaking_points_ignore_a_passing_stall():
    broken = ramp(cpu=[95, 50, 92, 99, 100], lost=[500, 0, 0, 10, 900])
    assert security_cost.server_breaking_point(broken) == 3000
    assert security_cost.service_breaking_point(broken) == 4000


def test_a_ramp_that_ends_too_soon_finds_no_breaking_point():
    whole = ramp(cpu=[20, 40, 60], lost=[0, 0, 0])
    assert math.isnan(security_cost.server_breaking_point(whole))
    assert math.isnan(security_cost.service_breaking_point(whole))


@pytest.mark.parametrize(("hits", "timeout"), [([50, 95, 96, 97], 20), ([50, 60, 80, 81], 60)])
def test_the_advised_timeout_is_where_the_gain_ends(hits, timeout):
    curve = [
        Reuse(timeout=seconds, hit_percent=share, quartiles=(1, 1, 1), peak=1)
        for seconds, share in zip((5, 20, 60, 120), hits, strict=True)
    ]
    assert connection_reuse.advised(curve).timeout == timeout
