"""Decides which of a user's names exist in the lab, which fail, and where its zones begin."""

import functools
import re
from collections import Counter
from collections.abc import Iterable, Mapping

from publicsuffixlist import PublicSuffixList

from adtls_bench.answers.asked import Seen
from adtls_bench.answers.key import ancestors
from adtls_bench.workload import Query

MOST_DOMAINS = 20_000
MOST_TLDS = MOST_FAILING = 2000
ROOT, LAB = ".", "lab"
_FIT_FOR_CONFIGURATION = re.compile(r"[a-z0-9_.-]+")


@functools.cache
def _suffixes() -> PublicSuffixList:
    return PublicSuffixList(only_icann=True)


def _domain_of(name: str) -> str | None:
    """As it is registered, such as example.co.uk."""
    tail = name.rpartition("\\")[2].partition(".")[2] if "\\" in name else name
    return _suffixes().privatesuffix(tail)


def _with_ancestors(names: Iterable[str]) -> set[str]:
    found: set[str] = set()
    for name in names:
        found.add(name)
        for above in ancestors(name):
            if above in found:
                break
            found.add(above)
    return found


def _busiest(names: Iterable[str | None], most: int) -> list[str]:
    counts = Counter(name for name in names if name and _FIT_FOR_CONFIGURATION.fullmatch(name))
    return [name for name, _ in counts.most_common(most)]


class Hierarchy:
    """What gets no zone of its own lies in the zone above."""

    def __init__(self, questions: Mapping[Query, Seen], *, referrals: bool) -> None:
        told: dict[str | None, dict[str, None]] = {}  # ordered, so that ties fall alike in each run
        for query, seen in questions.items():
            outcome = "NOERROR" if seen.outcome == "NODATA" else seen.outcome
            told.setdefault(outcome, {})[query.name] = None
        good, absent, broken, untold = (
            told.get(outcome, {}) for outcome in ("NOERROR", "NXDOMAIN", "SERVFAIL", None)
        )
        held = [*good, *(name for name in untold if name not in absent and name not in broken)]
        # A name that is missing under a real TLD is most often missing from a real domain.
        homes = [home for name in absent if (home := self._home_of_absent(name, absent))]
        sound = _with_ancestors([*held, *absent, LAB])
        failing = (self._failing_zone(name, sound) for name in broken if name not in sound)
        self.failing = set(_busiest(failing, MOST_FAILING))
        self.failing -= {name for name in self.failing if self.failing & set(ancestors(name))}

        anchors = [*held, *homes, *sorted(self.failing)]
        self.existing = _with_ancestors(anchors)
        tlds = ([name, *ancestors(name)][-1] for name in anchors)
        self.tlds = set(_busiest(tlds, MOST_TLDS)) - {LAB} - self.failing
        domains = [_domain_of(name) for name in anchors] if referrals else []
        self.domains = set(_busiest(domains, MOST_DOMAINS)) - self.failing
        self.domains_without_zone = len(set(domains) - {None} - self.domains - self.failing)
        self.leaves = {*held, *homes}
        self._cuts = {LAB, *self.tlds, *self.domains, *self.failing}

    @staticmethod
    def _home_of_absent(name: str, absent: Mapping[str, None]) -> str | None:
        above = list(ancestors(name))
        if not above or above[-1] in absent:
            return None
        if not _suffixes().publicsuffix(above[-1], accept_unknown=False):
            return None
        domain = _domain_of(name)
        return above[-1] if domain is None or domain in absent else domain

    @staticmethod
    def _failing_zone(name: str, sound: set[str]) -> str:
        domain = _domain_of(name)
        return domain if domain and domain not in sound else name

    def zone_above(self, name: str) -> str:
        return next((above for above in ancestors(name) if above in self._cuts), ROOT)

    def zone_of(self, name: str) -> str:
        return name if name in self._cuts else self.zone_above(name)
