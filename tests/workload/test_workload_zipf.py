"""The generated mix has the shape that was asked for, and the seed fixes it."""

import collections
import dataclasses

import pytest

from adtls_bench.errors import BenchError
from adtls_bench.workload import ZipfMix, write_zipf_mix

MIX = ZipfMix(
    names=[f"n{rank}.example" for rank in range(1, 101)],
    count=30_000,
    types={"A": 3, "AAAA": 1},
    miss_share=0.1,
    miss_zones=["wild.example"],
    nxdomain_share=0.2,
    nxdomain_zones=["bare.example"],
)


def unique_names(mix):
    return [name for name, _ in mix if name.count(".") == 2]


def test_shares_are_as_asked():
    zones = collections.Counter(name.partition(".")[2] for name, _ in MIX)
    assert zones["wild.example"] / MIX.count == pytest.approx(0.1, abs=0.01)
    assert zones["bare.example"] / MIX.count == pytest.approx(0.2, abs=0.01)
    assert sum(query.type == "A" for query in MIX) / MIX.count == pytest.approx(0.75, abs=0.01)


@pytest.mark.parametrize("exponent", [0, 1, 1.5])
def test_popularity_follows_the_exponent(exponent):
    counts = collections.Counter(name for name, _ in dataclasses.replace(MIX, exponent=exponent))
    weights = [rank**-exponent for rank in range(1, 101)]
    asked = [counts[name] for name in MIX.names]
    for top in (1, 10, 50):
        expected = sum(weights[:top]) / sum(weights)
        assert sum(asked[:top]) / sum(asked) == pytest.approx(expected, abs=0.015)


def test_misses_never_repeat_within_or_between_seeds():
    names = unique_names(MIX) + unique_names(dataclasses.replace(MIX, seed=2))
    assert len(set(names)) == len(names) > 15_000


def test_the_seed_fixes_the_file(tmp_path):
    mixes = [dataclasses.replace(MIX, count=500, seed=seed) for seed in (1, 1, 2)]
    first, again, other = (write_zipf_mix(mix, tmp_path / "mix") for mix in mixes)
    assert first.sha256 == again.sha256 != other.sha256
    assert len(other.path.read_text().splitlines()) == other.count == 500


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"count": 0}, "count"),
        ({"miss_share": 0.9}, "at most 1"),
        ({"miss_share": float("nan")}, "at least 0"),
        ({"miss_zones": []}, "needs miss_zones"),
        ({"names": []}, "names is empty"),
        ({"types": {"A": 0}}, "weights"),
        ({"types": {"AAA": 1}}, "not a record type"),
    ],
)
def test_a_wrong_mix_is_refused(tmp_path, change, cause):
    with pytest.raises(BenchError, match=cause):
        write_zipf_mix(dataclasses.replace(MIX, **change), tmp_path / "mix")
