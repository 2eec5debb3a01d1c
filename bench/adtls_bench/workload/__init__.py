"""Turns query files, captures and generated mixes into one plain file of `name TYPE` lines."""

from adtls_bench.workload.capture import CapturedQuery, read_capture
from adtls_bench.workload.normalise import Workload, normalise, read_queries, write_queries
from adtls_bench.workload.query import Query
from adtls_bench.workload.zipf import ZipfMix, write_zipf_mix

__all__ = [
    "CapturedQuery",
    "Query",
    "Workload",
    "ZipfMix",
    "normalise",
    "read_capture",
    "read_queries",
    "write_queries",
    "write_zipf_mix",
]
