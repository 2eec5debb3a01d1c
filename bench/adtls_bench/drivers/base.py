"""What a load tool is asked to do, and what it found."""

import dataclasses
import itertools
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from adtls_analysis.histogram import Histogram
from adtls_analysis.model import Interval, Outcomes, Stream
from adtls_bench import process
from adtls_bench.queries import QueryFile
from adtls_bench.scenario import Case
from adtls_bench.servers.base import Running

_INTERVALS = 60


@dataclass(frozen=True)
class Job:
    case: Case
    server: Running
    queries: Sequence[QueryFile]  # one for each population
    folder: Path
    cpus: list[int]
    seed: int = 1
    allow_remote: bool = False
    after_warmup: Callable[[], None] | None = None  # only the load generator calls it
    unused_slot_kb: float | None = None  # measured before this server was started

    @property
    def step(self) -> float:
        """The length of one interval of the time series."""
        return self.case.step or max(0.25, round(self.case.duration / _INTERVALS * 4) / 4)

    def server_cpu(self) -> float | None:
        self.server.check_alive()
        return process.cpu_seconds(self.server.pids) if self.server.pids else None

    def server_rss(self) -> float | None:
        self.server.check_alive()
        return process.rss_mb(self.server.pids) if self.server.pids else None

    def continued(self, measurement: "Measurement") -> "Job":
        """The tools start at the top of a file, so move the queries just used to its end."""
        files = []
        for index, (file, stream) in enumerate(zip(self.queries, measurement.streams, strict=True)):
            used = stream.counts.get("queries_read", stream.due) % file.count
            partial = self.folder / "queries.partial"
            with partial.open("wb") as output:
                for first, last in ((used, None), (0, used)):
                    with file.path.open("rb") as source:
                        output.writelines(itertools.islice(source, first, last))
            path = partial.replace(self.folder / f"queries-{index}")
            files.append(dataclasses.replace(file, path=path))
        return dataclasses.replace(self, queries=files)


@dataclass(frozen=True)
class Measurement:
    start: float  # on time.monotonic()'s clock
    seconds: float
    streams: list[Stream]
    responses: int
    cpu_seconds: float | None  # the server's, while those responses came
    rss_mb: float | None
    generator_limited: list[str]
    raw: str
    max_rate_per_s: float | None = None
    notes: list[str] = field(default_factory=list)
    max_clients: int | None = None
    generator_library: str | None = None


def summed(parts: Sequence[Outcomes]) -> dict[str, int]:
    return {key: sum(getattr(part, key) for part in parts) for key in Outcomes.model_fields}


def series_of(parts: Sequence[Measurement], index: int) -> list[Interval]:
    """One population's intervals from runs that followed each other, on one time axis."""
    return [
        entry.model_copy(update={"start": entry.start + part.start - parts[0].start})
        for part in parts
        for entry in part.streams[index].series
    ]


def joined(parts: Sequence[Measurement]) -> Measurement:
    """The phases of one population, as if they had been one run."""
    streams = [part.streams[0] for part in parts]
    answered = sum(stream.answered for stream in streams)
    waited = sum((stream.mean_ms or 0) * stream.answered for stream in streams)
    whole = {
        **summed(streams),
        "seconds": sum(stream.seconds for stream in streams),
        "latency": Histogram.merged(stream.latency for stream in streams),
        "mean_ms": waited / answered if answered else None,
        "impossible": sum(stream.impossible for stream in streams),
        "spread": streams[0].spread if len(streams) == 1 else None,
        "rcodes": dict(sum((Counter(stream.rcodes) for stream in streams), Counter())),
        "counts": dict(sum((Counter(stream.counts) for stream in streams), Counter())),
        "series": series_of(parts, 0),
    }
    cpu = [part.cpu_seconds for part in parts if part.cpu_seconds is not None]
    return Measurement(
        start=parts[0].start,
        seconds=sum(part.seconds for part in parts),
        streams=[streams[0].model_copy(update=whole)],
        responses=sum(part.responses for part in parts),
        cpu_seconds=sum(cpu) if cpu else None,
        rss_mb=parts[-1].rss_mb,
        generator_limited=[reason for part in parts for reason in part.generator_limited],
        raw="\n".join(part.raw for part in parts),
    )
