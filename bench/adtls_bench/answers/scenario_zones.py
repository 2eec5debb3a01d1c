"""The right answers in the zones that a scenario describes."""

import functools
from collections.abc import Iterable, Iterator, Mapping, Sequence

from adtls_bench import zones
from adtls_bench.answers.key import ANYTHING, NO_DATA, UNCHECKED, Right, Rule, ancestors
from adtls_bench.scenario import LOCAL_ZONE, Workload, Zone
from adtls_bench.workload import Query


def _at_host(zone: Zone, host: str, rdtype: str) -> Right:
    if rdtype == "TXT":
        return Right("NOERROR", tuple(_text(index) for index in range(zone.txt_kb)))
    if rdtype in ("A", "AAAA"):
        return Right("NOERROR", zones.addresses(zone, host, rdtype))
    return UNCHECKED


def _text(index: int) -> bytes:
    return b"".join(bytes([len(part)]) + part.encode() for part in zones.text_parts(index))


def _wildcards(family: Iterable[Zone]) -> Iterator[Rule]:
    for zone in family:
        below = f"*.{zones.WILDCARD_LABEL}.{zone.name}"
        yield from (Rule(below, kind, _at_host(zone, below, kind)) for kind in ("A", "AAAA"))
        yield Rule(below, "TXT", NO_DATA)


def rules_for_mix(
    spec: Workload, family: list[Zone], hosts: Iterable[str], types: Sequence[str]
) -> Iterator[Rule]:
    """`hosts` are the existing names that the workload asks for, in the zones of `family`."""
    yield from (Rule(h, kind, _at_host(family[0], h, kind)) for h in hosts for kind in types)
    if spec.zone != LOCAL_ZONE:
        yield from _wildcards(family)


class ScenarioZones:
    """For a user's file, which may ask for anything in them."""

    def __init__(self, known: Mapping[str, Zone]) -> None:
        self._zones = {zone.name: zone for top in known.values() for zone in (top, *top.members)}
        self._hosts = functools.cache(self._hosts_of)

    def _hosts_of(self, name: str) -> set[str]:
        zone = self._zones[name]
        return set(zones.host_names(name, zone.names, scattered=zone.scattered))

    def zone_of(self, name: str) -> Zone | None:
        return self._zones.get([name, *ancestors(name)][-2:][0]) if name.endswith(".lab") else None

    def rules(self, questions: Iterable[Query]) -> Iterator[Rule]:
        asked: dict[str, Zone] = {}
        for name, rdtype in questions:
            if zone := self.zone_of(name):
                asked[zone.name] = zone
                if name in self._hosts(zone.name):
                    yield Rule(name, rdtype, _at_host(zone, name, rdtype))
        yield from _wildcards(asked.values())
        for name in asked:
            wild = f"{zones.WILDCARD_LABEL}.{name}"
            yield from (Rule(own, ANYTHING, UNCHECKED) for own in (name, f"ns.{name}", wild))
            yield Rule(f"*.{wild}", ANYTHING, UNCHECKED)
