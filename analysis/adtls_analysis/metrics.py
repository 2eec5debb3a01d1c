"""The figures that are drawn from a sample, with their units and which way is better."""

import math
from dataclasses import dataclass
from typing import Literal

from adtls_analysis.model import Case, Interval, Sample, Stream

_MIN_CONNECTIONS_FOR_MEMORY = 1000  # with fewer, the allocator's steps hide the figure
_NORMAL_LOSS = 0.01
_NORMAL_MEDIAN_MS = 50.0
_NORMAL_FOR_SECONDS = 1.0
_LATENCIES = ("p50_ms", "p99_ms", "mean_ms")
_PROTECTED_ZONES = "adtls.zones.protected"


@dataclass(frozen=True)
class Metric:
    label: str
    unit: str
    better: Literal["lower", "higher"] | None
    # False where the figure holds even if the generator could not offer all of the load.
    needs_full_load: bool = True


SERVER_METRICS = {
    "cpu_us_per_answer": Metric("CPU per answer", "µs", "lower", False),
    "cpu_percent": Metric("CPU", "% of a core", None, False),
    "handshakes_per_cpu_s": Metric("handshakes per CPU second", "1/s", "higher", False),
    "rss_mb": Metric("resident memory", "MB", "lower", False),
    "kb_per_connection": Metric("memory per connection", "kB", "lower", False),
    "kb_per_unused_slot": Metric("memory per unused slot", "kB", "lower", False),
    "kb_with_slot": Metric("memory per connection, with its slot", "kB", "lower", False),
    "max_rate_per_s": Metric("highest rate", "queries/s", "higher"),
    "max_clients": Metric("most clients", "clients", "higher"),
    "recovery_s": Metric("time to recover", "s", "lower"),
    # 0 where the sample ended first, which makes the time to recover a lower bound.
    "recovered_percent": Metric("recovered before the end", "%", "higher"),
    "upstream_per_query": Metric("upstream queries per query", "ratio", "lower", False),
    "wire_bytes_per_query": Metric("IP bytes per query, upstream too", "B", "lower", False),
    "wire_packets_per_query": Metric("packets per query, upstream too", "ratio", "lower", False),
    "attacks": Metric("attacks declared", "zones", None, False),
    "lift_s": Metric("time until protection lifts", "s", "lower", False),
}
STREAM_METRICS = {
    "answers_per_s": Metric("throughput", "answers/s", "higher"),
    "answered_percent": Metric("answered", "%", "higher"),
    "replied_percent": Metric("replied to, errors included", "%", "higher"),
    "reached_percent": Metric("NXDOMAINs sent by the zone's server", "%", "lower", False),
    "cache_hit_percent": Metric("answered without the zone's server", "%", "higher", False),
    "p50_ms": Metric("median latency", "ms", "lower"),
    "p99_ms": Metric("p99 latency", "ms", "lower"),
    "mean_ms": Metric("mean latency", "ms", "lower"),
    "timeouts": Metric("timeouts", "queries", "lower"),
    "refused": Metric("refused", "queries", "lower"),
    "failed": Metric("errors", "queries", "lower"),
    "wrong": Metric("wrong answers", "queries", "lower", False),
    "kept_percent": Metric("connections kept", "%", "higher"),
    "open_connections": Metric("open at the end", "connections", None, False),
    "handshake_p50_ms": Metric("median handshake", "ms", "lower"),
    "resumed_percent": Metric("handshakes resumed", "%", None, False),
    "bytes_per_query": Metric("bytes per query", "B", "lower", False),
}


def describe(key: str) -> Metric:
    """With several populations, a key is `population.metric`."""
    stream, _, name = key.rpartition(".")
    metric = SERVER_METRICS.get(name) or STREAM_METRICS.get(name) or Metric(name, "", None)
    label = f"{stream}: {metric.label}" if stream else metric.label
    return Metric(label, metric.unit, metric.better, metric.needs_full_load)


def title(case: Case, key: str) -> str:
    """The label and the unit, and a warning where a latency leaves out the handshake."""
    metric = describe(key)
    return f"{metric.label} ({metric.unit}){', no handshake' * _lacks_handshake(case, key)}"


def _lacks_handshake(case: Case, key: str) -> bool:
    population, _, name = key.rpartition(".")
    # The settings leave out what has its default.
    for clients in case.settings.get("clients", [{}]):
        if name in _LATENCIES and population in ("", clients.get("name", "clients")):
            is_open = clients.get("mode", "persistent") == "persistent" and not clients.get("start")
            return clients.get("transport") != "udp" and (is_open or "tool" in case.settings)
    return False


def possible_keys(streams: list[str]) -> list[str]:
    prefixes = [f"{name}." for name in streams] if len(streams) > 1 else [""]
    return [*SERVER_METRICS, *(prefix + key for prefix in prefixes for key in STREAM_METRICS)]


def number(value: float) -> str:
    """Three significant digits, but never a rounding of 99.96 up to 100."""
    if not math.isfinite(value):
        return "∞"
    if 99 < value < 100:
        return f"{math.floor(value * 100) / 100:.2f}"
    if abs(value) >= 100 or value == int(value):
        return f"{value:,.0f}"
    return f"{value:.{max(0, 2 - math.floor(math.log10(abs(value))))}f}"


def quantity(text: str, unit: str) -> str:
    """A number and its unit, as a sentence has them."""
    return text + {"%": "%", "1/s": "", "ratio": ""}.get(unit, f" {unit}")


def derive(sample: Sample) -> dict[str, float]:
    values = _of_server(sample)
    for stream in sample.streams:
        prefix = f"{stream.name}." if len(sample.streams) > 1 else ""
        own = _of_stream(stream) | _of_zone(sample, stream)
        values |= {prefix + key: value for key, value in own.items()}
    return {key: value for key, value in values.items() if value is not None}


def _ratio(part: float | None, whole: float | None, scale: float = 1) -> float | None:
    return scale * part / whole if part is not None and whole else None


def _of_server(sample: Sample) -> dict[str, float | None]:
    def total(*names: str) -> int:
        return sum(stream.counts.get(name, 0) for stream in sample.streams for name in names)

    values = {
        "cpu_us_per_answer": _ratio(sample.cpu_seconds, sample.responses, 1e6),
        "cpu_percent": _ratio(sample.cpu_seconds, sample.seconds, 100),
        "rss_mb": sample.rss_mb,
        "kb_per_unused_slot": sample.unused_slot_kb,
        "max_rate_per_s": sample.max_rate_per_s,
        "max_clients": sample.max_clients,
        **_recovery(sample),
        "lift_s": _lift_seconds(sample),
    }
    handshakes = total("full_handshakes", "resumed_handshakes")
    if handshakes > sample.responses / 2:
        values["handshakes_per_cpu_s"] = _ratio(handshakes, sample.cpu_seconds)
    connections = total("open_at_end")
    if connections >= _MIN_CONNECTIONS_FOR_MEMORY and sample.rss_mb and sample.rss_before_mb:
        growth = (sample.rss_mb - sample.rss_before_mb) * 1000 / connections
        values["kb_per_connection"] = growth
        if sample.unused_slot_kb is not None:
            values["kb_with_slot"] = growth + sample.unused_slot_kb
    due = sum(stream.due for stream in sample.streams)
    values["wire_bytes_per_query"] = _ratio(sample.wire_bytes, due)
    values["wire_packets_per_query"] = _ratio(sample.wire_packets, due)
    if sample.upstream_queries:
        values["upstream_per_query"] = _ratio(sum(sample.upstream_queries.values()), due)
        if sample.readings:
            values["attacks"] = sample.readings[-1].values.get("adtls.zones.attacks")
    return values


def _of_stream(stream: Stream) -> dict[str, float | None]:
    counts = stream.counts
    resumed = counts.get("resumed_handshakes", 0)
    values = {
        "kept_percent": _ratio(counts.get("kept_connections"), counts.get("lasting"), 100),
        "open_connections": counts.get("open_at_end") or None,
        "handshake_p50_ms": stream.handshake_time.percentile_ms(50),
        "resumed_percent": _ratio(resumed or None, resumed + counts.get("full_handshakes", 0), 100),
    }
    if not stream.due:
        return values
    traffic = counts.get("bytes_sent", 0) + counts.get("bytes_received", 0)
    return {
        "answers_per_s": _ratio(stream.answered, stream.seconds),
        "answered_percent": _ratio(stream.answered, stream.due, 100),
        "replied_percent": _ratio(stream.answered + stream.failed, stream.due, 100),
        "p50_ms": stream.latency.percentile_ms(50),
        "p99_ms": stream.latency.percentile_ms(99),
        "mean_ms": stream.mean_ms,
        "timeouts": stream.timeouts,
        "refused": stream.refused,
        "failed": stream.failed,
        "wrong": stream.all_wrong,
        "bytes_per_query": _ratio(traffic or None, stream.due),
        **values,
    }


def _of_zone(sample: Sample, stream: Stream) -> dict[str, float | None]:
    """A zone's server cannot tell populations apart, so each is charged with all it saw."""
    if stream.zone is None or stream.zone not in sample.upstream_nxdomains or not stream.due:
        return {}
    values = {"reached_percent": _ratio(sample.upstream_nxdomains[stream.zone], stream.due, 100)}
    if sum(other.zone == stream.zone for other in sample.streams) == 1:
        missed = min(sample.upstream_queries[stream.zone] / stream.due, 1)
        values["cache_hit_percent"] = 100 * (1 - missed)
    return values


def _lift_seconds(sample: Sample) -> float | None:
    """From the end of a flood until no zone is protected. None if that moment was not seen."""
    stops = [stream.stop for stream in sample.streams if stream.stop is not None]
    protected = [entry.time for entry in sample.readings if entry.values.get(_PROTECTED_ZONES)]
    if not stops or not protected:
        return None
    later = [entry.time for entry in sample.readings if entry.time > max(protected)]
    return max(min(later) - max(stops), 0) if later else None


def _is_normal(interval: Interval) -> bool:
    quick = (interval.p50_ms or 0) <= _NORMAL_MEDIAN_MS
    return quick and interval.lost <= _NORMAL_LOSS * interval.due


def _recovery(sample: Sample) -> dict[str, float | None]:
    """From the end of a surge until all who stay are served normally for a whole second."""
    stops = [stream.stop for stream in sample.streams if stream.stop is not None]
    staying = [stream for stream in sample.streams if stream.stop is None and stream.due]
    if not stops or not staying:
        return {}
    recovered = end = max(stops)
    troubled = [entry for stream in staying for entry in stream.series if not _is_normal(entry)]
    for interval in sorted(troubled, key=lambda entry: entry.start):
        if interval.start < recovered + _NORMAL_FOR_SECONDS:
            recovered = max(recovered, interval.start + interval.seconds)
    seen = recovered + _NORMAL_FOR_SECONDS <= sample.seconds + 1e-3
    return {"recovery_s": recovered - end, "recovered_percent": 100 if seen else 0}
