"""What the pages say and show, on results whose truth is known."""

import math
import re

import pytest
from bench_support import bench, made_result, made_sample

from adtls_analysis import compare, metrics, plots, report, store, summary
from adtls_analysis.model import Case, Input, Reading, Recheck
from adtls_analysis.pages import comparison, opening

COSTS = [20.0, 20.4, 19.8, 20.2, 20.1, 19.9]
HALF = [cost / 2 for cost in COSTS]


def with_cases(result, count):
    names = [f"case{index}" for index in range(count)]
    result.cases = [result.cases[0].model_copy(update={"name": name}) for name in names]
    result.samples = [
        sample.model_copy(update={"case": name}, deep=True)
        for name in names
        for sample in result.samples
    ]
    return result


def page_of(result, folder):
    report.write(result, folder)
    return (folder / "report.html").read_text()


def test_compare_prints_the_deciding_rows_and_writes_a_page(tmp_path):
    for name, costs in (("<old>", HALF), ("new", COSTS)):
        (tmp_path / name).mkdir()
        store.save(made_result({"ours": costs}), tmp_path / name)
    words = ["compare", tmp_path / "<old>", tmp_path / "new", "--out", tmp_path / "out"]
    done = bench(*words)
    assert done.returncode == 1
    assert [line.split()[2] for line in done.stdout.splitlines() if line.startswith("dot")] == [
        "CPU",
        "throughput",
    ]
    page = (tmp_path / "out/report.html").read_text()
    assert "CPU per answer in dot is 100% worse" in page
    assert page.index("A regression") < page.index("<img") < page.index("95% interval")
    assert "<old>" not in page
    assert "p99 latency" in bench(*words, "--all").stdout


def test_of_many_deciding_rows_only_those_that_moved_are_printed():
    before, after = (with_cases(made_result({"ours": COSTS}), 10) for _ in range(2))
    for sample in after.samples_of("case7", "ours"):
        sample.metrics["cpu_us_per_answer"] *= 2
    text = compare.render(compare.stored(before, after, 5), as_markdown=False)
    assert [line.split()[0] for line in text.splitlines() if re.match(r"case\d", line)] == ["case7"]
    assert "19 headline rows show no difference" in text


@pytest.mark.parametrize(
    "mistake",
    [{"wrong": 1}, {"wrong_elsewhere": 1}, {"recheck": Recheck(answers=9, wrong=1, truncated=0)}],
)
@pytest.mark.parametrize("rounds", [1, 6])
def test_one_wrong_answer_is_a_regression_whatever_the_speed(mistake, rounds):
    result = made_result({"stock": COSTS[:rounds], "ours": HALF[:rounds]})
    sample = result.samples[-1]
    sample.streams[0] = sample.streams[0].model_copy(update=mistake)
    sample.metrics = metrics.derive(sample)
    found = compare.interleaved(result, "stock", "ours", 5)
    assert [change.after.key for change in found.regressions] == ["wrong"]
    assert "better" not in [change.verdict for change in found.changes]
    assert "1 wrong answer in dot" in compare.render(found, as_markdown=False)
    mended = compare.interleaved(result, "ours", "stock", 1000)
    assert not mended.regressions
    [finding] = summary.findings(result)
    assert "ours gave wrong answers" in finding
    assert "beats" not in finding


def test_every_report_says_what_was_read_and_what_came_back(tmp_path):
    skipped = {"bad lines": 3}
    source = Input(file="<a>.log", format="log", queries=50, names=7, clients=2, skipped=skipped)
    result = made_result({"ours": [20.0]}, inputs=[source])
    stream = result.samples[0].streams[0]
    stream.file, stream.passes, stream.checked = source.file, 20, True
    stream.rcodes, stream.counts = {"NOERROR": 190, "NXDOMAIN": 810}, {"truncated": 4321}
    pages = [page_of(result, tmp_path), report.text(result)]
    comparison.write(compare.stored(result, result, 5), [("a", result), ("b", result)], tmp_path)
    pages.append((tmp_path / "report.html").read_text())
    for page in pages:
        assert "50 queries, 7 distinct names, 2 clients. Skipped bad lines: 3." in page
        assert "played it 20 times" in page
        assert "NXDOMAIN 81%, NOERROR 19%" in page
        assert "4,321" in page
    assert "<a>" not in pages[0] + pages[2]


@pytest.mark.parametrize(
    ("settings", "is_marked"),
    [
        ({}, True),
        ({"clients": [{"mode": "per-query"}]}, False),
        ({"clients": [{"mode": "everyday"}]}, False),
        ({"tool": "dnsperf", "clients": [{"mode": "per-query"}]}, True),
        ({"tool": "dnsperf", "clients": [{"transport": "udp"}]}, False),
    ],
)
def test_a_latency_without_the_handshake_says_so_beside_the_figure(settings, is_marked):
    result = made_result({"ours": [20.0]})
    result.cases = [Case(name="dot", headline=["p99_ms", "answers_per_s"], settings=settings)]
    _, latency, throughput, *_ = report.text(result).splitlines()
    assert ("no handshake" in latency, "no handshake" in throughput) == (is_marked, False)


def test_a_ratio_is_drawn_inside_its_interval():
    found = compare.stored(made_result({"a": HALF}), made_result({"a": COSTS}), 5)
    interval, estimate = comparison.ratios(found).axes[0].lines[:2]
    assert tuple(interval.get_xdata()) == found.changes[0].ratio.interval
    assert list(estimate.get_xdata()) == [found.changes[0].ratio.estimate]


def test_findings_name_the_winner_and_leave_the_figures_to_the_table():
    [finding] = summary.findings(made_result({"ours": HALF, "stock": COSTS, "knot": [1.0] * 6}))
    assert "ours beats stock in CPU per answer by a factor of 2" in finding
    assert "knot in CPU per answer" in finding
    assert "µs" not in finding
    [finding] = summary.findings(made_result({"ours": COSTS, "stock": HALF}))
    assert "stock beats ours in CPU per answer" in finding
    [finding] = summary.findings(made_result({"ours": COSTS, "stock": COSTS[::-1]}))
    assert "beats" not in finding


def test_a_warning_appears_once_with_all_its_places(tmp_path):
    result = with_cases(made_result({"ours": [20.0]}), 3)
    result.notes = [f"{case.name}: the server shared its cores." for case in result.cases]
    for sample in result.samples:
        sample.generator_limited = ["it was busy"]
    for text in (page_of(result, tmp_path), report.text(result)):
        assert text.count("case0, case1, case2: the server shared its cores.") == 1
        assert text.count("is not the server") == 1


def test_the_levels_are_explained_where_they_show(tmp_path):
    result = made_result({"ours": [20.0]})
    assert "ChaCha20" not in page_of(result, tmp_path)
    result.samples[0].readings = [Reading(time=t, values={"adtls.level": t}) for t in (0, 1, 2)]
    assert "ChaCha20" in page_of(result, tmp_path)


def test_no_line_crosses_an_idle_gap():
    result = made_result({"ours": [20.0]})
    for entry in result.samples[0].streams[0].series[2:]:
        entry.start += 3
    for axes in plots.timeline(result, result.cases[0]).axes:
        drawn = [not math.isnan(value) for value in axes.lines[0].get_ydata()]
        assert drawn == [True, True, False, True, True]


def test_a_label_sits_on_its_value_and_not_on_the_furthest_round():
    result = made_result({"ours": [10, 11, 90], "stock": [20, 21, 22]})
    labels = plots.headline(result, result.cases[0]).axes[0].texts
    assert [(label.get_text(), round(label.xy[0])) for label in labels] == [("11", 11), ("21", 21)]


def test_capacity_opens_with_one_chart_and_marks_each_limit(tmp_path):
    limits = {"udp": 300, "dot": 200}
    result = made_result({"ours": []})
    result.cases = [
        Case(name=name, headline=["max_rate_per_s"], varies_load=True, settings={"search": {}})
        for name in limits
    ]
    for name, limit in limits.items():
        sample = made_sample("ours", 1, 20, name)
        sample.max_rate_per_s = limit
        sample.metrics = metrics.derive(sample)
        for trial, entry in enumerate(sample.streams[0].series):
            entry.start, entry.offered_per_s = 2 * trial, 100 * (trial + 1)
        result.samples.append(sample)
    assert [bar.get_width() for bar in opening.chart(result).axes[0].patches] == [300, 200]
    for axes in plots.against_load(result, result.cases[1]).axes:
        assert list(axes.lines[0].get_xdata()) == [100, 200, 300, 400]
        assert list(axes.lines[-1].get_xdata()) == [200, 200]
    page = page_of(result, tmp_path)
    assert page.index('alt="overview"') < page.index("Findings")
