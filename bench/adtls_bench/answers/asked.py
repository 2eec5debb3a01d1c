"""The distinct questions in a user's files, and what each file's responses tell about them."""

import re
from pathlib import Path
from typing import NamedTuple

from adtls_bench.errors import BenchError
from adtls_bench.workload import Entry, Query
from adtls_bench.workload.normalise import portable_type

MOST_QUESTIONS = 2_000_000
_HEADER, _TYPE_AND_CLASS, _OPT = 12, 4, 11
_ESCAPE = re.compile(r"\\(?:\d{3}|.)")
# Of different responses to one question, the later in this list counts. Other rcodes, such as
# REFUSED, tell about the client and not about the name.
_OUTCOMES = (None, "SERVFAIL", "NXDOMAIN", "NODATA", "NOERROR")


class Seen(NamedTuple):
    outcome: str | None = None
    room: int | None = None  # the bytes that the records took
    ttl: int | None = None


_NOTHING = Seen()


def _seen(entry: Entry) -> Seen:
    response = entry.response
    if response is None or response.rcode not in _OUTCOMES:
        return _NOTHING
    if response.truncated and response.rcode == "NOERROR":  # the retry over TCP tells more
        return _NOTHING
    room = None
    if response.size:
        name_size = len(_ESCAPE.sub("x", entry.query.name)) + 2
        edns = 0 if entry.flags.edns is False else _OPT
        room = max(response.size - _HEADER - name_size - _TYPE_AND_CLASS - edns, 0)
    is_empty = response.rcode == "NOERROR" and (response.empty or room == 0)
    return Seen("NODATA" if is_empty else response.rcode, room, response.ttl)


def _merged(old: Seen, new: Seen) -> Seen:
    """A cache counts a TTL down, so the highest is nearest to the zone's."""
    if old.outcome != new.outcome:
        return max(old, new, key=lambda seen: _OUTCOMES.index(seen.outcome))
    ttls = [ttl for ttl in (old.ttl, new.ttl) if ttl is not None]
    return Seen(old.outcome, old.room or new.room, max(ttls, default=None))


class Asked:
    def __init__(self) -> None:
        self.questions: dict[Query, Seen] = {}  # with types as in the plain query file

    def add(self, file: Path, entry: Entry) -> None:
        query, seen = Query(entry.query.name, portable_type(entry.query.type)), _seen(entry)
        old = self.questions.get(query)
        if old is None and len(self.questions) >= MOST_QUESTIONS:
            raise BenchError(
                f"{file}: the lab holds at most {MOST_QUESTIONS:,} distinct questions; "
                "give it a part of this file"
            )
        if old != seen:
            self.questions[query] = _merged(old, seen) if old else seen
