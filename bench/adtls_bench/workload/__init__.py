"""Reads query files, tables, logs and captures, and writes one plain file of `name TYPE` lines."""

from adtls_bench.workload.capture import CapturedQuery, read_capture
from adtls_bench.workload.entry import Entry, Flags, Response
from adtls_bench.workload.normalise import (
    Workload,
    normalise,
    read_queries,
    write_plain,
    write_queries,
)
from adtls_bench.workload.options import ReadOptions
from adtls_bench.workload.query import Query
from adtls_bench.workload.reader import Source
from adtls_bench.workload.summary import Summary
from adtls_bench.workload.zipf import ZipfMix, write_zipf_mix

__all__ = [
    "CapturedQuery",
    "Entry",
    "Flags",
    "Query",
    "ReadOptions",
    "Response",
    "Source",
    "Summary",
    "Workload",
    "ZipfMix",
    "normalise",
    "read_capture",
    "read_queries",
    "write_plain",
    "write_queries",
    "write_zipf_mix",
]
