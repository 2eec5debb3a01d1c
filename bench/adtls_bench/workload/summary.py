"""Says what was read from a source, what was left out, and why."""

from __future__ import annotations

import contextlib
import dataclasses
import math
import sqlite3
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from adtls_analysis.model import Input
from adtls_analysis.tables import printable
from adtls_bench.errors import BenchError
from adtls_bench.workload.entry import Entry
from adtls_bench.workload.options import ReadOptions

BAD_LINES = "bad lines"
_VALUES_IN_MEMORY = 10_000


@dataclass(frozen=True)
class Summary:
    file: Path
    format: str
    queries: int
    names: int  # distinct ones
    clients: int | None
    seconds: float | None  # from the earliest query to the latest
    responses: int  # queries whose response is known
    skipped: Mapping[str, int]  # lines, packets or messages, by cause
    notes: tuple[str, ...]  # what was decided, such as the columns and the resolver

    @property
    def record(self) -> Input:
        """As a result stores it."""
        fields = dataclasses.asdict(self)
        return Input.model_validate(fields | {"file": printable(str(self.file))})

    def __str__(self) -> str:
        lines = [self.record.sentence]
        lines += [f"  Skipped {cause}: {count:,}" for cause, count in self.skipped.items()]
        lines += [f"  {note}" for note in self.notes]
        return "\n".join(map(printable, lines))


class _Distinct:
    """Counts exactly in flat memory, since SQLite moves a large table to a temporary file."""

    def __init__(self) -> None:
        self._recent: set[str] = set()
        self._store = sqlite3.connect("", check_same_thread=False)
        self._store.execute("CREATE TABLE seen (value BLOB PRIMARY KEY) WITHOUT ROWID")

    def add(self, value: str) -> None:
        self._recent.add(value)
        if len(self._recent) >= _VALUES_IN_MEMORY:
            self._flush()

    def _flush(self) -> None:
        rows = ((value.encode(errors="backslashreplace"),) for value in sorted(self._recent))
        self._store.executemany("INSERT OR IGNORE INTO seen VALUES (?)", rows)
        self._recent.clear()

    def count(self) -> int:
        self._flush()
        return int(self._store.execute("SELECT count(*) FROM seen").fetchone()[0])

    def close(self) -> None:
        self._store.close()


class Reading:
    """One pass through a source. Each format's reader records here what it leaves out."""

    def __init__(self, path: Path, options: ReadOptions) -> None:
        self.path, self.options = path, options
        self.format = "query file"
        self.skipped: Counter[str] = Counter()
        self.packets_without_query = 0
        self.summary: Summary | None = None
        self._notes: dict[str, str] = {}

    def skip(self, cause: str) -> None:
        self.skipped[cause] += 1

    def note(self, text: str, topic: str = "") -> None:
        """Keeps the first note on each topic."""
        self._notes.setdefault(topic or text, text)

    def error(self, cause: object, line: int | None = None) -> BenchError:
        return BenchError(f"{self.path}:{line}: {cause}" if line else f"{self.path}: {cause}")

    def bad_line(self, line: int, cause: object) -> None:
        if not self.options.skip_bad_lines:
            raise self.error(f"{cause} (--skip-bad-lines leaves such lines out)", line)
        self.skip(BAD_LINES)
        self.note(f"The first bad line is {line}: {cause}", BAD_LINES)

    def summarised(self, entries: Iterable[Entry]) -> Iterator[Entry]:
        """Passes the entries on, and sets `summary` after the last."""
        queries = responses = 0
        first, last = math.inf, -math.inf
        with contextlib.closing(_Distinct()) as names, contextlib.closing(_Distinct()) as clients:
            for entry in entries:
                queries += 1
                responses += entry.response is not None
                names.add(entry.query.name)
                if entry.client is not None:
                    clients.add(entry.client)
                if entry.time is not None:
                    first, last = min(first, entry.time), max(last, entry.time)
                yield entry
            self.summary = Summary(
                file=self.path,
                format=self.format,
                queries=queries,
                names=names.count(),
                clients=clients.count() or None,
                seconds=last - first if first <= last else None,
                responses=responses,
                skipped=dict(self.skipped.most_common()),
                notes=tuple(self._notes.values()),
            )

    def explanation(self) -> str:
        """Tells, as the end of an error message, why nothing is left."""
        causes = [f"\n  Skipped {cause}: {count:,}" for cause, count in self.skipped.most_common()]
        return "".join(causes) + "".join(f"\n  {note}" for note in self._notes.values())


class Skip(Exception):
    """A sound record that is no query to replay. The message is the cause, in the plural."""


OTHER_CLASS = "queries of a class other than IN"
OTHER_PORT = "traffic on other ports"
NO_QUESTION = "records without a question"
UPSTREAM = "the resolver's own upstream queries"
