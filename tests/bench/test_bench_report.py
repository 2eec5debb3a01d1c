"""Stored results, and all that is made from them."""

import csv
import json
import re
import shutil
from pathlib import Path

import pytest
from bench_support import bench, made_result

from adtls_analysis import compare, plots, report, store
from adtls_analysis.errors import AnalysisError
from adtls_analysis.model import Reading

DATA = Path(__file__).parent / "data"
COSTS = [20.0, 20.4, 19.8, 20.2, 20.1]


def stored(folder, result):
    folder.mkdir()
    store.save(result, folder)
    return folder


def test_a_result_of_version_1_stays_readable(tmp_path):
    shutil.copy(DATA / "result-version-1.json", tmp_path / "result.json")
    done = bench("report", tmp_path, "--markdown")
    assert done.returncode == 0
    assert re.search(r"^\| dot \| answered \(%\) \| 100 \|$", done.stdout, re.MULTILINE)
    page = (tmp_path / "report.html").read_text()
    assert page.index("Findings") < page.index("<table") < page.index("<img")
    assert not re.search(r'(src|href)="(?!data:|#)', page)
    assert {file.suffix for file in (tmp_path / "plots").iterdir()} == {".png", ".svg"}


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda text: text[:100], r"result.json:1: not a result file"),
        (lambda text: "[]", "not a result of adtls-bench"),
        (lambda text: text.replace('"version":1', '"version":2'), "format version 2"),
        (lambda text: text.replace('"round":1', '"round":"x"'), "damaged at samples.0.round"),
    ],
)
def test_a_damaged_result_is_refused_with_the_cause(tmp_path, damage, cause):
    (tmp_path / "result.json").write_text(damage(made_result({"a": COSTS}).model_dump_json()))
    with pytest.raises(AnalysisError, match=cause):
        store.load(tmp_path)


def test_a_field_from_a_later_release_is_ignored(tmp_path):
    result = made_result({"a": COSTS})
    (tmp_path / "result.json").write_text(json.dumps(result.model_dump() | {"later": 1}))
    assert store.load(tmp_path) == result


def test_names_stay_text_everywhere(tmp_path):
    name = "=1+1 <script>x</script> | $\\frac{$ \x1b[31m ../../up"
    result = made_result({name: COSTS, "stock": COSTS}, case=name, description=name, notes=[name])
    folder = tmp_path / "a" / "b"
    folder.mkdir(parents=True)
    with pytest.warns(UserWarning, match="Glyph"):
        written = report.write(result, folder)
    assert {path.parent for path in written} == {folder / "plots"}
    assert "<script>" not in (folder / "report.html").read_text()
    assert all("<script>" not in path.with_suffix(".svg").read_text() for path in written)
    with (folder / "metrics.csv").open(newline="") as file:
        assert list(csv.reader(file))[1][:2] == [f"'{name}", f"'{name}"]
    assert "\x1b" not in report.text(result)
    table = compare.render(compare.stored(result, result, 5), as_markdown=True).split("\n\n")[0]
    assert {len(re.findall(r"(?<!\\)\|", line)) for line in table.splitlines()} == {10}


def test_plots_have_units_one_colour_a_server_and_the_level_behind():
    result = made_result({"stock": COSTS, "mine": COSTS})
    case = result.cases[0]
    case.varies_load = True
    for sample in result.samples:
        for entry in sample.streams[0].series:
            entry.offered_per_s = 100 * (entry.start + 1)
        if sample.server == "mine":
            sample.readings = [Reading(time=t, values={"adtls.level": t}) for t in (0, 1, 2)]
    for plot in (plots.timeline, plots.against_load, plots.latency_cdf):
        figure = plot(result, case)
        assert figure.axes[-1].get_xlabel().endswith(")")
        for axes in figure.axes:
            assert axes.get_ylabel().endswith(")")
            drawn = [line.get_color() for line in axes.lines if line.get_linestyle() == "-"]
            assert drawn == list(plots.colours(result).values())
    shades = plots.timeline(result, case).axes[0].patches
    assert [(shade.get_x(), shade.get_width()) for shade in shades] == [(0, 1), (1, 1), (2, 2)]


def test_compare_exits_1_on_a_regression_only(tmp_path):
    quick = stored(tmp_path / "quick", made_result({"ours": COSTS}))
    slow = stored(tmp_path / "slow", made_result({"ours": [cost * 1.5 for cost in COSTS]}))
    worse = bench("compare", quick, slow, "--out", tmp_path)
    better = bench("compare", slow, quick, "--markdown", "--out", tmp_path)
    assert (worse.returncode, better.returncode) == (1, 0)
    assert "CPU per answer in dot is 50" in worse.stdout
    assert "| better |" in better.stdout
