"""Reading the load tools' real output, and judging whose limit a figure shows."""

from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from adtls_analysis.histogram import Histogram
from adtls_analysis.model import Stream
from adtls_bench.drivers import dnsperf, perf_output, resperf, search
from adtls_bench.drivers.base import Job, Measurement
from adtls_bench.errors import BenchError
from adtls_bench.queries import QueryFile
from adtls_bench.scenario import Case, Search
from adtls_bench.servers.base import Running

DATA = Path(__file__).parent / "data"
VERSIONS = ["2.10", "2.14"]


@pytest.mark.parametrize("version", VERSIONS)
def test_dnsperfs_lines_add_up_to_its_totals(version):
    with (DATA / f"dnsperf-{version}.txt").open() as lines:
        stretches, rest = perf_output.split_verbose(lines)
    totals = perf_output.totals(rest)
    assert (totals.sent, totals.completed, totals.lost) == (12, 9, 3)
    assert totals.rcodes == {"NOERROR": 3, "NXDOMAIN": 3, "REFUSED": 3}
    assert totals.connections > 0
    latency = Histogram.merged(Histogram.of(part.latencies_us) for part in stretches)
    assert latency.count == totals.answered == 6
    assert sum(part.failed for part in stretches) == 3
    assert sum(part.timeouts for part in stretches) == 3
    assert len(stretches) >= 4


@pytest.mark.parametrize("version", VERSIONS)
def test_resperfs_totals_and_plot_are_read(version):
    totals = perf_output.totals((DATA / f"resperf-{version}.txt").read_text())
    rows = perf_output.plot_rows((DATA / f"resperf-{version}.plot").read_text())
    series = resperf.intervals(rows, 0.5)
    assert (totals.sent, totals.answered, totals.lost) == (100, 50, 25)
    assert [(entry.start, entry.due) for entry in series] == [(0, 6), (0.5, 18), (1, 32)]
    assert (series[2].answered, series[2].failed, series[2].timeouts) == (16, 8, 8)


def test_output_without_statistics_is_an_error_that_quotes_it():
    with pytest.raises(BenchError, match="no input data"):
        perf_output.totals("Error: no input data\n")


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from(["NOERROR", "NXDOMAIN", "SERVFAIL", "T", "mark"])))
def test_each_verbose_line_is_counted_once_whatever_the_name(kinds):
    lines = ["12.5: 3.0\n" if k == "mark" else f"> {k} T\\032> 1.5: A 0.000250\n" for k in kinds]
    stretches, rest = perf_output.split_verbose(lines)
    assert (len(stretches), rest) == (kinds.count("mark") + 1, "")
    answered = sum(part.latencies_us[250] for part in stretches)
    assert answered == kinds.count("NOERROR") + kinds.count("NXDOMAIN")
    assert sum(part.failed for part in stretches) == kinds.count("SERVFAIL")
    assert sum(part.timeouts for part in stretches) == kinds.count("T")


def test_resperf_falling_behind_is_not_the_servers_limit():
    assert resperf.limit_of_generator("[Status] Fell behind by 1000 queries, ending test", [])
    assert not resperf.limit_of_generator("[Status] Reached 65536 outstanding queries", [])


@pytest.mark.parametrize(
    ("fell_short", "paced", "window_full", "own_share", "server_share", "limited"),
    [
        (False, True, False, 0.9, 0.5, False),
        (True, True, False, 0.5, 0.5, True),
        (True, True, True, 0.5, 0.5, False),
        (True, True, False, 0.99, 0.99, False),
        (False, False, True, 0.99, 0.5, True),
    ],
)
def test_dnsperfs_shortfall_is_blamed_on_who_was_busy(
    fell_short, paced, window_full, own_share, server_share, limited
):
    reasons = dnsperf.limit_of_generator(
        fell_short=fell_short,
        paced=paced,
        window_full=window_full,
        own_share=own_share,
        server_share=server_share,
    )
    assert bool(reasons) == limited


def searched(folder, capacity, generator_capacity=1e9):
    (folder / "names").write_text("".join(f"n{index}.lab A\n" for index in range(100)))
    queries = QueryFile(folder / "names", 100, "", None, True)
    case = Case(name="c", search=Search(low=100, high=100_000, steps=10))
    first_names = []

    def tool(job):
        rate = job.case.clients[0].rate
        first_names.append(job.queries[0].path.read_text().split()[0])
        stream = Stream(name="c", transport="udp", seconds=1, latency=Histogram.of({100: 1}))
        stream.answered, stream.timeouts = (7, 0) if rate <= capacity else (4, 3)
        limited = ["behind"] if rate > generator_capacity else []
        return Measurement(0, 1, [stream], 7, None, None, limited, "")

    found = search.highest_rate(Job(case, Running("127.0.0.1", {}), [queries], folder, [0]), tool)
    assert first_names == [f"n{7 * trial}.lab" for trial in range(10)]
    return found


def test_the_search_finds_the_capacity_and_says_whose_it_is(tmp_path):
    found = searched(tmp_path, capacity=4321)
    assert 4321 * 0.99 < found.max_rate_per_s <= 4321
    assert not found.generator_limited
    assert searched(tmp_path, capacity=4321, generator_capacity=900).generator_limited
    assert searched(tmp_path, capacity=1e9).generator_limited
    assert searched(tmp_path, capacity=10).max_rate_per_s == 0
