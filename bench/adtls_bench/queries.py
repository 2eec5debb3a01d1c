"""Turns a scenario's workloads into query files and their right answers, once for each run."""

import dataclasses
import itertools
import sys
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from adtls_bench import mixes, workload, zones
from adtls_bench.answers import key, scenario_zones
from adtls_bench.answers.asked import Asked
from adtls_bench.answers.own_names import OwnNames
from adtls_bench.errors import BenchError
from adtls_bench.replay.captured import Captured, Recording
from adtls_bench.replay.everyday import PAIR, Everyday
from adtls_bench.replay.timeline import Crowd
from adtls_bench.scenario import Case, Clients, Workload, Zone

_CACHED_QUERIES = 10_000
_ASSUMED_MISSES_PER_S = 40_000  # for a load without a set rate
_MAX_GENERATED = 5_000_000
_MAX_WARMED = 100_000
_SEARCHED_FOR_REPEATS = 1_000_000


@dataclass(frozen=True)
class QueryFile:
    path: Path
    count: int
    sha256: str
    warm_up: Path | None  # the names to put in the cache first
    has_unique_names: bool  # if so, a second pass through the file would hit the cache
    summary: workload.Summary | None = None  # of the user's file
    answers: Path | None = None  # the right ones, if they are known
    crowd: Crowd | None = None  # if it says who asks what, `path` is only a sample of that


class QueryFiles:
    def __init__(
        self,
        folder: Path,
        known_zones: dict[str, Zone],
        reading: workload.ReadOptions | None = None,
        *,
        for_lab: bool = True,
        replayed: Collection[str | None] = (),
    ) -> None:
        """Of the files in `replayed`, each query's client and time are kept too."""
        self._recordings = {file: Recording() for file in replayed}
        self._captured: dict[str, Captured] = {}
        self._folder, self._zones, self._reading = folder, known_zones, reading
        self._asked = Asked() if for_lab else None
        self._own_answers = folder / "own-answers"
        self._read: dict[str, workload.Workload] = {}
        self._made: dict[tuple[Workload, int, str], QueryFile] = {}

    def of(self, case: Case, clients: Clients) -> QueryFile:
        spec = clients.workload or case.workload
        if clients.mode == "replay" and not spec.file:
            raise BenchError(f"{case.name} replays a capture or a log: name one with --queries")
        count = 0 if spec.file else spec.count or _enough(case, clients, spec)
        made = (spec, count, clients.mode if clients.is_crowd else "")
        if made not in self._made:
            path = self._folder / f"queries-{len(self._made)}"
            types = PAIR if clients.is_crowd else (spec.type,)
            file = self._own(spec, path) if spec.file else self._mix(spec, count, types, path)
            if clients.is_crowd:
                file = dataclasses.replace(file, crowd=self._crowd(clients, spec, file))
            self._made[made] = file
        return self._made[made]

    def _crowd(self, clients: Clients, spec: Workload, file: QueryFile) -> Crowd:
        if not spec.file:
            return Everyday.of_mix(mixes.zipf(spec, self._zones, 1))
        if clients.mode == "everyday":
            return Everyday.of_file(file.path)
        if spec.file not in self._captured:
            recording = self._recordings.pop(spec.file)
            self._captured[spec.file] = Captured(recording, Path(spec.file), file.count)
        return self._captured[spec.file]

    @property
    def summaries(self) -> list[workload.Summary]:
        return [read.summary for read in self._read.values() if read.summary]

    def hold_own_names(self, *, referrals: bool) -> tuple[zones.Annex, list[str]]:
        """Writes zones and right answers for all files so far. Gives those zones, and notes."""
        if not self._asked or not self._read:
            return zones.Annex(), []
        own = OwnNames(self._asked, self._zones, referrals=referrals)
        self._asked = None  # it can be large
        return own.write(self._folder, self._own_answers), own.notes()

    def _own(self, spec: Workload, path: Path) -> QueryFile:
        assert spec.file
        if spec.file not in self._read:
            source = workload.Source(Path(spec.file), self._reading)
            recording = self._recordings.get(spec.file)

            def on_entry(entry: workload.Entry) -> None:
                if self._asked:
                    self._asked.add(source.path, entry)
                if recording:
                    recording.add(entry)

            self._read[spec.file] = workload.write_plain(source, path, on_entry)
            print(source.summary, file=sys.stderr)
        read = self._read[spec.file]
        with read.path.open() as file:
            if spec.warm == "repeated":
                counts = Counter(itertools.islice(file, _SEARCHED_FOR_REPEATS))
                lines = [line for line, count in counts.most_common(_MAX_WARMED) if count > 1]
            else:
                lines = list(dict.fromkeys(itertools.islice(file, _MAX_WARMED)))
        warm_up = _warm_up(lines, spec, path)
        answers = self._own_answers if self._asked else None
        return QueryFile(read.path, read.count, read.sha256, warm_up, False, read.summary, answers)

    def _mix(self, spec: Workload, count: int, types: Sequence[str], path: Path) -> QueryFile:
        unique = spec.miss_share + spec.nxdomain_share + spec.flood_share > 0
        family = mixes.zones_of(spec, self._zones)
        hosts: Iterable[str]
        if spec.distinct:
            queries = mixes.data_set(spec, self._zones)
            made = workload.write_queries(_typed(queries, spec), path)
            hosts, warm_up = mixes.existing(queries, family), path if spec.warm else None
            unique = unique and not spec.warm
        else:
            mix = mixes.zipf(spec, self._zones, count)
            made = workload.write_queries(_typed(mixes.flooded(mix, spec, self._zones), spec), path)
            lines = [f"{name} {kind}\n" for name in mix.names[:_MAX_WARMED] for kind in types]
            hosts, warm_up = mix.names, _warm_up(lines, spec, path)
        rules = scenario_zones.rules_for_mix(spec, family, hosts, types)
        answers = key.write(rules, path.with_suffix(".answers"))
        return QueryFile(path, made.count, made.sha256, warm_up, unique, answers=answers)


def _warm_up(lines: list[str], spec: Workload, queries: Path) -> Path | None:
    if not spec.warm or not lines:
        return None
    path = queries.with_suffix(".warm")
    path.write_text("".join(lines))
    return path


def _typed(queries: Iterable[workload.Query], spec: Workload) -> Iterable[workload.Query]:
    return queries if spec.type == "A" else (query._replace(type=spec.type) for query in queries)


def _enough(case: Case, clients: Clients, spec: Workload) -> int:
    if spec.miss_share + spec.nxdomain_share + spec.flood_share == 0 or clients.is_crowd:
        return min(max(_CACHED_QUERIES, 5 * spec.names), _MAX_GENERATED)
    peaks = [max(p.rate or 0, p.end_rate or 0) for p in clients.phases] or [clients.rate or 0]
    rate = max(peak if peak and not case.scale else _ASSUMED_MISSES_PER_S for peak in peaks)
    trials = case.search.steps if case.search else 1
    seconds = (case.duration + case.warmup + case.cooldown) * trials
    return min(int(1.2 * rate * seconds) + 100, _MAX_GENERATED)
