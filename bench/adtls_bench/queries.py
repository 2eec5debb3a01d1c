"""Turns a scenario's workloads into query files, once for each run."""

import itertools
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from adtls_bench import mixes, workload
from adtls_bench.scenario import Case, Clients, Workload, Zone

_CACHED_QUERIES = 10_000
_ASSUMED_MISSES_PER_S = 40_000  # for a load without a set rate
_MAX_GENERATED = 5_000_000
_MAX_WARMED = 100_000


@dataclass(frozen=True)
class QueryFile:
    path: Path
    count: int
    sha256: str
    warm_up: Path | None  # the names to put in the cache first
    has_unique_names: bool  # if so, a second pass through the file would hit the cache
    summary: workload.Summary | None = None  # of the user's file


class QueryFiles:
    def __init__(
        self,
        folder: Path,
        known_zones: dict[str, Zone],
        reading: workload.ReadOptions | None = None,
    ) -> None:
        self._folder, self._zones, self._reading = folder, known_zones, reading
        self._printed: set[str] = set()
        self._made: dict[tuple[Workload, int], QueryFile] = {}

    def of(self, case: Case, clients: Clients) -> QueryFile:
        spec = clients.workload or case.workload
        key = (spec, 0 if spec.file else spec.count or _enough(case, clients, spec))
        if key not in self._made:
            self._made[key] = self._make(*key, self._folder / f"queries-{len(self._made)}")
        return self._made[key]

    def _make(self, spec: Workload, count: int, path: Path) -> QueryFile:
        unique = not spec.file and spec.miss_share + spec.nxdomain_share + spec.flood_share > 0
        if spec.distinct and not spec.file:
            made = workload.write_queries(_typed(mixes.data_set(spec, self._zones), spec), path)
            warm = path if spec.warm else None
            return QueryFile(path, made.count, made.sha256, warm, unique and not warm)
        if spec.file:
            made = workload.write_plain(workload.Source(Path(spec.file), self._reading), path)
            if spec.file not in self._printed:
                self._printed.add(spec.file)
                print(made.summary, file=sys.stderr)
            with path.open() as file:
                lines = list(dict.fromkeys(itertools.islice(file, _MAX_WARMED)))
        else:
            mix = mixes.zipf(spec, self._zones, count)
            made = workload.write_queries(_typed(mixes.flooded(mix, spec, self._zones), spec), path)
            lines = [f"{name} {spec.type}\n" for name in mix.names[:_MAX_WARMED]]
        warm_up = path.with_suffix(".warm") if spec.warm else None
        if warm_up:
            warm_up.write_text("".join(lines))
        return QueryFile(path, made.count, made.sha256, warm_up, unique, made.summary)


def _typed(queries: Iterable[workload.Query], spec: Workload) -> Iterable[workload.Query]:
    return queries if spec.type == "A" else (query._replace(type=spec.type) for query in queries)


def _enough(case: Case, clients: Clients, spec: Workload) -> int:
    if spec.miss_share + spec.nxdomain_share + spec.flood_share == 0:
        return min(max(_CACHED_QUERIES, 5 * spec.names), _MAX_GENERATED)
    peaks = [max(p.rate or 0, p.end_rate or 0) for p in clients.phases] or [clients.rate or 0]
    rate = max(peak if peak and not case.scale else _ASSUMED_MISSES_PER_S for peak in peaks)
    trials = case.search.steps if case.search else 1
    seconds = (case.duration + case.warmup + case.cooldown) * trials
    return min(int(1.2 * rate * seconds) + 100, _MAX_GENERATED)
