"""Gives each query its response, and keeps the queries in their order."""

from __future__ import annotations

from collections import deque
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass

from adtls_bench.workload.entry import Entry
from adtls_bench.workload.summary import Reading

MOST_WAITING = 50_000
LONGEST_WAIT_SECONDS = 30

# A query and its response share the key. The response is the entry that has one.
Keyed = tuple[Hashable, Entry]


@dataclass(slots=True)
class _Waiting:
    key: Hashable
    entry: Entry


class _Window:
    def __init__(self) -> None:
        self.waiting: deque[_Waiting] = deque()
        self._unanswered: dict[Hashable, list[_Waiting]] = {}

    def ask(self, key: Hashable, entry: Entry) -> None:
        self.waiting.append(_Waiting(key, entry))
        self._unanswered.setdefault(key, []).append(self.waiting[-1])

    def answer(self, key: Hashable, reply: Entry) -> bool:
        if key not in self._unanswered:
            return False
        asked = self._take(key)
        asked.entry = asked.entry._replace(
            response=reply.response,
            server=asked.entry.server or reply.server,
            transport=asked.entry.transport or reply.transport,
        )
        return True

    def _take(self, key: Hashable) -> _Waiting:
        oldest = self._unanswered[key].pop(0)
        if not self._unanswered[key]:
            del self._unanswered[key]
        return oldest

    def finished(self, now: float | None) -> Iterator[Entry]:
        while self.waiting:
            oldest = self.waiting[0]
            if oldest.entry.response is None:
                sent = oldest.entry.time
                waited = 0 if now is None or sent is None else now - sent
                if waited <= LONGEST_WAIT_SECONDS and len(self.waiting) <= MOST_WAITING:
                    return
                self._take(oldest.key)
            yield self.waiting.popleft().entry


def paired(
    messages: Iterable[Keyed], reading: Reading, *, responses_suffice: bool = False
) -> Iterator[Entry]:
    """With `responses_suffice`, responses stand for their queries until a query is seen."""
    window = _Window()
    for key, entry in messages:
        yield from window.finished(entry.time)
        if entry.response is None:
            responses_suffice = False
            window.ask(key, entry)
        elif responses_suffice:
            yield entry
        elif not window.answer(key, entry):
            reading.skip("responses without a query")
    yield from (asked.entry for asked in window.waiting)
