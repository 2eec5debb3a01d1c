"""The zones in which the lab holds a user's own names, and the right answers in them."""

import re
import struct
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import dns.name

from adtls_bench import zones
from adtls_bench.answers import key, records, special_names
from adtls_bench.answers.asked import Asked, Seen
from adtls_bench.answers.hierarchy import LAB, MOST_DOMAINS, ROOT, Hierarchy
from adtls_bench.answers.key import ANYTHING, UNCHECKED, Right, Rule
from adtls_bench.answers.scenario_zones import ScenarioZones
from adtls_bench.scenario import LOCAL_ZONE, Zone
from adtls_bench.workload import Query

_NEGATIVE_TTL = 900
_LONGEST_TTL = 2**31 - 1
_SOA_TIMES = (1, 7200, 3600, 1209600)
_MAILBOX = "hostmaster.lab."
_PLACEHOLDER = r"TYPE65534 \# 1 00"  # makes a name exist that has no other record
# Resolvers answer these each in their own way: RRSIG, NSEC, NSEC3, OPT, and 249 to 255.
_UNCHECKED_TYPES = {"ANY", "TYPE65534", *(f"TYPE{n}" for n in (41, 46, 47, 50, *range(249, 255)))}
_ESCAPE = re.compile(r"\\(\d{3}|.)")


@dataclass(frozen=True)
class _Server:
    zone: str  # holds its name
    address: str

    @property
    def name(self) -> str:
        return f"ns.{self.zone}."


_TLD_SERVER = _Server("the-labs-tld-servers.lab", "127.53.0.201")
_DOMAIN_SERVER = _Server("the-labs-domain-servers.lab", "127.53.0.202")
_LABS_OWN = frozenset({LOCAL_ZONE, "root-servers", _TLD_SERVER.zone, _DOMAIN_SERVER.zone})
_LABS_OWN_NAMES = (ROOT, LAB, f"ns.{LAB}")


def _owner(name: str) -> str:
    """Every reader of zone files takes \\DDD."""
    return _ESCAPE.sub(lambda e: e[0] if len(e[1]) > 1 else f"\\{ord(e[1]):03}", name) + "."


def _wire(name: str) -> bytes:
    return dns.name.from_text(name).to_digestable()


def _is_ours_to_hold(name: str) -> bool:
    """A label `*` would make a wildcard, and so make other names exist."""
    line = {name, *key.ancestors(name)}
    return not (
        name in _LABS_OWN_NAMES
        or line & _LABS_OWN
        or line & special_names.DOMAINS
        or ("*" in name and any(part.partition(".")[0] == "*" for part in line))
    )


class OwnNames:
    def __init__(self, asked: Asked, known: Mapping[str, Zone], *, referrals: bool) -> None:
        """Without `referrals` the resolver is told of each zone, so there are as few as can be."""
        self._asked, self._scenario = asked.questions, ScenarioZones(known)
        self._questions = {
            query: seen
            for query, seen in asked.questions.items()
            if _is_ours_to_hold(query.name) and not self._scenario.zone_of(query.name)
        }
        self._tree = Hierarchy(self._questions, referrals=referrals)
        self._last_server = _DOMAIN_SERVER if referrals else _TLD_SERVER
        self._types_asked = Counter(query.name for query in self._questions)
        self._negative_ttls: dict[str, int] = {}
        for query, seen in self._questions.items():
            if seen.outcome in ("NXDOMAIN", "NODATA") and seen.ttl is not None:
                zone = self._tree.zone_of(query.name)
                longest = max(seen.ttl, self._negative_ttls.get(zone, 0))
                self._negative_ttls[zone] = min(longest, _LONGEST_TTL)
        self._lines: defaultdict[str, list[str]] = defaultdict(list)  # by zone
        self._other_rcodes = 0

    def write(self, folder: Path, answers: Path) -> zones.Annex:
        """Writes the zone files, and the key to `answers`."""
        key.write(self._rules(), answers)
        tree, files = self._tree, defaultdict[_Server, list[zones.ZoneFile]](list)
        names = sorted(tree.tlds | tree.domains | tree.failing)
        for name in names:
            delegation = f"{name}. {zones.TTL} NS {self._server_of(name).name}"
            self._lines[tree.zone_above(name)].append(delegation)
        for number, name in enumerate(names):
            server, path = self._server_of(name), folder / f"own-{number}.zone"
            if name not in tree.failing:  # NSD answers SERVFAIL for a zone without a file
                path.write_text("\n".join([*self._apex(name), *self._lines.pop(name, []), ""]))
            files[server].append(zones.ZoneFile(f"{name}.", server.address, path, ""))
        servers = [
            zones.write_server(f"{server.zone}.", server.address, files[server], folder)
            for server in (_TLD_SERVER, _DOMAIN_SERVER)
            if files
        ]
        return zones.Annex(self._lines[ROOT], self._lines[LAB], servers)

    def notes(self) -> list[str]:
        """Where the lab departs from the user's world. Complete after `write`."""
        special = sum(special_names.is_special(query.name) for query in self._asked)
        counted = {
            "Questions for special names such as .local, .test and private reverse zones, which "
            "resolvers answer themselves and the bench does not check": special,
            "Questions that get another rcode than in the file, since it conflicts with that of "
            "another type or a name below": self._other_rcodes,
            f"Domains beyond the {MOST_DOMAINS:,} busiest, whose misses take one referral "
            "fewer": self._tree.domains_without_zone,
        }
        return [f"{what}: {count:,}." for what, count in counted.items() if count]

    def _server_of(self, zone: str) -> _Server:
        return _TLD_SERVER if zone in self._tree.tlds else self._last_server

    def _apex(self, zone: str) -> list[str]:
        server, negative = self._server_of(zone).name, self._negative_ttls.get(zone, _NEGATIVE_TTL)
        times = " ".join(map(str, (*_SOA_TIMES, negative)))
        return [
            f"{zone}. {negative} SOA {server} {_MAILBOX} {times}",
            f"{zone}. {zones.TTL} NS {server}",
        ]

    def _rules(self) -> Iterator[Rule]:
        """Fills the zones on the way, so that they and the key cannot differ."""
        yield from self._scenario.rules(self._asked)
        yield from (Rule(name, ANYTHING, UNCHECKED) for name in _LABS_OWN_NAMES)
        whole = dict.fromkeys(sorted(_LABS_OWN | special_names.DOMAINS), UNCHECKED)
        for name, right in (whole | dict.fromkeys(sorted(self._tree.failing), key.FAILURE)).items():
            yield from (Rule(name, ANYTHING, right), Rule(f"*.{name}", ANYTHING, right))
        bare = set(self._tree.leaves)
        for query, seen in self._questions.items():
            zone = self._tree.zone_of(query.name)
            right = self._right(query, seen, zone)
            told = "NOERROR" if seen.outcome == "NODATA" else seen.outcome
            self._other_rcodes += right != UNCHECKED and told not in (None, right.rcode)
            yield Rule(*query, right)
            if right.records and query.type not in ("SOA", "NS"):
                bare.discard(query.name)
                ttl = records.usual_ttl(query.name) if seen.ttl is None else seen.ttl
                start = f"{_owner(query.name)} {min(ttl, _LONGEST_TTL)} {query.type} \\#"
                self._lines[zone] += [f"{start} {len(data)} {data.hex()}" for data in right.records]
        for name in sorted(bare):
            self._lines[self._tree.zone_of(name)].append(f"{_owner(name)} 60 {_PLACEHOLDER}")

    def _right(self, query: Query, seen: Seen, zone: str) -> Right:
        name, rdtype = query
        if rdtype in _UNCHECKED_TYPES or (rdtype == "DS" and name in self._tree.failing):
            return UNCHECKED
        if zone in self._tree.failing:
            return key.FAILURE
        if name not in self._tree.existing:
            return key.NO_SUCH_NAME
        if name == zone and rdtype in ("NS", "SOA"):
            data = _wire(self._server_of(zone).name)
            if rdtype == "SOA":
                negative = self._negative_ttls.get(zone, _NEGATIVE_TTL)
                data += _wire(_MAILBOX) + struct.pack("!5I", *_SOA_TIMES, negative)
            return Right("NOERROR", (data,))
        if seen.outcome not in (None, "NOERROR", "SERVFAIL"):
            return key.NO_DATA
        if rdtype == "CNAME" and name != zone and self._types_asked[name] == 1:
            return Right("NOERROR", (_wire(f"ns.{LAB}"),))
        room = seen.room if seen.outcome == "NOERROR" else None
        return Right("NOERROR", records.made_up(query, room))
