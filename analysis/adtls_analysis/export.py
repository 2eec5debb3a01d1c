"""A result as CSV files."""

import csv
from collections.abc import Iterable, Sequence
from pathlib import Path

from adtls_analysis.metrics import describe
from adtls_analysis.model import Interval, Result, Usage

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def write_csv(result: Result, folder: Path) -> None:
    rows: dict[str, list[Sequence[object]]] = {
        "metrics": [],
        "series": [],
        "latency": [],
        "usage": [],
        "counters": [],
    }
    for sample in result.samples:
        key = (sample.case, sample.server, sample.round)
        limited = bool(sample.generator_limited)
        rows["metrics"] += [
            (*key, name, value, describe(name).unit, limited)
            for name, value in sample.metrics.items()
        ]
        rows["usage"] += [(*key, *usage.model_dump().values()) for usage in sample.usage]
        for reading in sample.readings:
            rows["counters"] += [(*key, reading.time, *item) for item in reading.values.items()]
        for stream in sample.streams:
            rows["series"] += [(*key, stream.name, *i.model_dump().values()) for i in stream.series]
            rows["latency"] += [(*key, stream.name, *bucket) for bucket in stream.latency.buckets]
    columns = {
        "metrics": ["metric", "value", "unit", "generator_limited"],
        "series": ["clients", *Interval.model_fields],
        "latency": ["clients", "low_us", "high_us", "count"],
        "usage": list(Usage.model_fields),
        "counters": ["time", "counter", "value"],
    }
    for name, table in rows.items():
        _write(folder / f"{name}.csv", [["case", "server", "round", *columns[name]], *table])


def _write(path: Path, rows: Iterable[Sequence[object]]) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([_as_text(cell) for cell in row] for row in rows)


def _as_text(cell: object) -> object:
    """Keeps a spreadsheet from running a name as a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA_STARTS) else cell
