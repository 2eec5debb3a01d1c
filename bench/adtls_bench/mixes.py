"""The queries that a scenario's workload stands for."""

import itertools
import random
import string
from collections.abc import Iterable, Iterator, Mapping

from adtls_bench import zones
from adtls_bench.errors import BenchError
from adtls_bench.scenario import Workload, Zone
from adtls_bench.workload import Query, ZipfMix

_DRAWN_ZONES = 100_000


def zones_of(spec: Workload, known: Mapping[str, Zone]) -> list[Zone]:
    """A zone with copies stands for them."""
    zone = known.get(spec.zone) or Zone(name=spec.zone, names=spec.names)
    return zone.members or [zone]


def _hosts(family: list[Zone]) -> Iterator[str]:
    """The first host of each zone, then the second of each, and so on."""
    own = [zones.host_names(zone.name, zone.names, scattered=zone.scattered) for zone in family]
    return itertools.chain.from_iterable(zip(*own, strict=True))


def existing(queries: Iterable[Query], family: list[Zone]) -> Iterator[str]:
    hosts = set(_hosts(family))
    return (query.name for query in queries if query.name in hosts)


def _absent(chance: random.Random, index: int, zone: Zone) -> Query:
    return Query(f"{''.join(chance.choices(string.ascii_lowercase, k=6))}-x{index:x}.{zone.name}")


def zipf(spec: Workload, known: Mapping[str, Zone], count: int) -> ZipfMix:
    family = zones_of(spec, known)
    drawn = [zone.name for zone in family]
    if len(drawn) > 1:  # a popular zone also gets more of the names that it lacks
        weights = [rank**-spec.exponent for rank in range(1, len(drawn) + 1)]
        drawn = random.Random(spec.seed).choices(drawn, weights, k=_DRAWN_ZONES)
    return ZipfMix(
        names=list(itertools.islice(_hosts(family), spec.names)),
        count=count,
        seed=spec.seed,
        exponent=spec.exponent,
        miss_share=spec.miss_share,
        miss_zones=[f"{zones.WILDCARD_LABEL}.{name}" for name in drawn],
        nxdomain_share=spec.nxdomain_share,
        nxdomain_zones=drawn,
    )


def flooded(mix: ZipfMix, spec: Workload, known: Mapping[str, Zone]) -> Iterable[Query]:
    """Random names take the place of some queries. Of a zone's copies, the signed ones get them."""
    if not spec.flood_share:
        return mix
    victims = []
    for zone in map(known.__getitem__, spec.flood_zones):
        victims += [m for m in zone.members if m.signing != "none"] or zone.members or [zone]
    chance, ordinary = random.Random(f"flood {spec.seed}"), iter(mix)
    return (
        _absent(chance, index, chance.choice(victims))
        if chance.random() < spec.flood_share
        else next(ordinary)
        for index in range(mix.count)
    )


def data_set(spec: Workload, known: Mapping[str, Zone]) -> list[Query]:
    """No name comes twice, and exactly the given share does not exist."""
    assert spec.count
    family, chance = zones_of(spec, known), random.Random(spec.seed)
    absent = round(spec.count * spec.nxdomain_share)
    hosts = list(_hosts(family))
    if spec.count - absent > len(hosts):
        raise BenchError(
            f"{spec.zone} has {len(hosts):,} names, and a data set needs {spec.count - absent:,}"
        )
    queries = [Query(name) for name in chance.sample(hosts, spec.count - absent)]
    queries += [_absent(chance, index, family[index % len(family)]) for index in range(absent)]
    chance.shuffle(queries)
    return queries
