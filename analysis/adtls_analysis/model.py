"""The stored result of a run. Within a version, fields may be added but never changed."""

import math
from collections.abc import Sequence
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from adtls_analysis.histogram import Histogram

FORMAT = "adtls-bench-result"
VERSION = 1
LEVELS = ("strong", "balanced", "fast")
OURS = ("ours", "ours-aws-lc")  # the built-in servers that are our daemon as it comes
_SCATTER_POINTS = 1000

Size = Literal["tiny", "default", "full"]


class Record(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)


class Outcomes(Record):
    """Every query that was due ends in exactly one of these."""

    answered: int = 0
    failed: int = 0  # SERVFAIL, REFUSED and the like
    wrong: int = 0
    timeouts: int = 0
    refused: int = 0  # the connection was refused or closed
    unsent: int = 0

    @property
    def due(self) -> int:
        return self.answered + self.lost

    @property
    def lost(self) -> int:
        return self.failed + self.wrong + self.timeouts + self.refused + self.unsent


class Interval(Outcomes):
    start: float  # seconds from the start of the sample
    seconds: float
    offered_per_s: float | None = None  # None in a closed loop
    p50_ms: float | None = None
    p99_ms: float | None = None
    mean_ms: float | None = None
    generator_limited: bool = False
    responses: int | None = None  # that arrived in this time, whenever they were due


class Spread(Record):
    """Exact figures of each query's latency, and some of the queries in the order of answering."""

    min_ms: float
    max_ms: float
    mean_ms: float
    stddev_ms: float
    scatter: list[tuple[int, float]]  # position and milliseconds: evenly spaced, and the slowest

    @classmethod
    def of(cls, microseconds: Sequence[int]) -> "Spread | None":
        if not microseconds:
            return None
        count, slowest = len(microseconds), max(microseconds)
        mean = sum(microseconds) / count
        variance = sum((value - mean) ** 2 for value in microseconds) / count
        shown = {*range(0, count, math.ceil(count / _SCATTER_POINTS)), microseconds.index(slowest)}
        return cls(
            min_ms=min(microseconds) / 1000,
            max_ms=slowest / 1000,
            mean_ms=mean / 1000,
            stddev_ms=math.sqrt(variance) / 1000,
            scatter=[(index, microseconds[index] / 1000) for index in sorted(shown)],
        )


class Recheck(Record):
    """Questions that were asked again after a tool that does not look at an answer's records."""

    answers: int
    wrong: int
    truncated: int


class Stream(Outcomes):
    """What one population of clients saw."""

    name: str
    transport: str
    zone: str | None = None  # the lab zone that it asked in
    seconds: float  # how long it was active
    stop: float | None = None  # when it stopped, if before the sample's end
    latency: Histogram = Histogram()
    mean_ms: float | None = None
    impossible: int = 0  # answers whose latency cannot be true, which no latency figure includes
    spread: Spread | None = None
    handshake_time: Histogram = Histogram()
    rcodes: dict[str, int] = {}
    tls: dict[str, dict[str, int]] = {}  # handshakes by version, suite, group and signature
    counts: dict[str, int] = {}  # whatever else the tool counts
    series: list[Interval] = []
    checked: bool = False  # its answers were held against what the lab holds
    recheck: Recheck | None = None
    wrong_elsewhere: int = 0  # in a search's other trials, or in the cool-down
    file: str | None = None  # the user's, as in `Result.inputs`
    passes: float | None = None  # how often that file was played

    @property
    def all_wrong(self) -> int:
        return self.wrong + self.wrong_elsewhere + (self.recheck.wrong if self.recheck else 0)


class Usage(Record):
    """The server's processes over one interval. 100% is one core."""

    start: float
    seconds: float
    cpu_percent: float
    rss_mb: float


class Reading(Record):
    """Numeric `adtls.*` lines from the control socket."""

    time: float
    values: dict[str, float]

    @property
    def level(self) -> str | None:
        index = self.values.get("adtls.level", -1)
        return LEVELS[int(index)] if index in range(len(LEVELS)) else None


class Sample(Record):
    """One case, on one freshly started server, in one round."""

    case: str
    server: str
    round: int
    seconds: float
    streams: list[Stream]
    responses: int = 0  # DNS messages received while `cpu_seconds` was counted
    cpu_seconds: float | None = None
    rss_before_mb: float | None = None
    rss_mb: float | None = None
    unused_slot_kb: float | None = None
    max_rate_per_s: float | None = None
    max_clients: int | None = None
    upstream_queries: dict[str, int] = {}  # by lab zone
    upstream_nxdomains: dict[str, int] = {}  # those of them that were answered with NXDOMAIN
    wire_packets: int | None = None  # all that crossed the lab's loopback, upstream included
    wire_bytes: int | None = None  # the same, with IP headers
    suite_ns: dict[str, int] = {}  # the patched daemon's own timing of sealing 532 bytes
    generator_limited: list[str] = []  # the reasons, if it was
    generator_library: str | None = None  # the TLS library of adtls-loadgen
    usage: list[Usage] = []
    readings: list[Reading] = []
    metrics: dict[str, float] = {}
    raw: dict[str, str] = {}  # the server's configuration and log, and the tool's output


class Target(Record):
    """A bound on a metric, or on its ratio to other servers or to another case."""

    metric: str
    server: str = "ours"
    versus: list[str] = []
    versus_case: str | None = None
    versus_server: str | None = None  # in `versus_case`; by default `server`
    at_least: float | None = None
    at_most: float | None = None


class Case(Record):
    name: str
    description: str = ""
    headline: list[str] = []  # the metrics that lead the report and can fail `compare`
    targets: list[Target] = []
    varies_load: bool = False
    settings: dict[str, Any] = {}


class Reuse(Record):
    """A trace, replayed against one idle timeout."""

    timeout: float
    hit_percent: float
    quartiles: tuple[float, float, float]  # of the connections open at once
    peak: int


class Trace(Record):
    source: str | None  # the capture's name; None if the trace was generated
    queries: int
    clients: int
    seconds: float
    out_of_order: int  # queries stamped earlier than the one before them
    impossible: int  # queries stamped so far from all others that they were left out
    reuse: list[Reuse]


class Study(Record):
    """Marks a run that repeats a paper's experiment."""

    name: str
    size: Size
    trace: Trace | None = None


class Input(Record):
    """What was read from one of the user's files."""

    file: str
    format: str
    queries: int
    names: int  # distinct ones
    clients: int | None = None
    seconds: float | None = None
    responses: int = 0
    skipped: dict[str, int] = {}  # by cause
    notes: list[str] = []

    @property
    def sentence(self) -> str:
        facts = [_counted(self.queries, "query", "queries"), _counted(self.names, "distinct name")]
        if self.clients is not None:
            facts.append(_counted(self.clients, "client"))
        if self.responses:
            facts.append(_counted(self.responses, "response"))
        if self.seconds is not None:
            facts.append(f"over {self.seconds:,.1f} s")
        return f"Read {self.file} ({self.format}): {', '.join(facts)}."


def _counted(count: int, one: str, many: str = "") -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"


class Result(Record):
    format: str = FORMAT
    version: int = VERSION
    scenario: str
    description: str = ""
    started: str
    status: Literal["complete", "interrupted", "failed"]
    lab: Literal["namespace", "stub-zones", "none"]
    baseline: str
    machine: dict[str, str]
    tools: dict[str, str]
    servers: dict[str, dict[str, Any]]
    cases: list[Case]
    notes: list[str] = []
    study: Study | None = None
    samples: list[Sample] = []
    inputs: list[Input] | None = None  # None in results from before this field

    def samples_of(self, case: str, server: str) -> list[Sample]:
        return [sample for sample in self.samples if (sample.case, sample.server) == (case, server)]

    def servers_of(self, case: str) -> list[str]:
        return [server for server in self.servers if self.samples_of(case, server)]
