"""Writes what a result is read by: report.html, the plots and the CSV files."""

import base64
import re
from collections.abc import Sequence
from importlib import resources
from pathlib import Path

import jinja2
import matplotlib
from matplotlib.figure import Figure

from adtls_analysis import export, plots, studies, summary, tables
from adtls_analysis.metrics import describe
from adtls_analysis.model import Case, Result

_PLOTS = {
    "headline": plots.headline,
    "time": plots.timeline,
    "load": plots.against_load,
    "latency": plots.latency_cdf,
}
_STYLE = {"font.size": 9, "text.parse_math": False, "svg.fonttype": "none", "lines.linewidth": 1.3}


def write(result: Result, folder: Path) -> list[Path]:
    """Gives the paths of the PNG plots."""
    export.write_csv(result, folder)
    cases = [case for case in result.cases if result.servers_of(case.name)]
    account = studies.account(result)
    # A study has figures of its own, and too many cases to plot one by one.
    pictures = {c.name: [] if account else _draw(result, c, folder / "plots") for c in cases}
    figures = _draw_study(result, folder / "plots")
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    environment.filters["embedded"] = lambda path: base64.b64encode(path.read_bytes()).decode()
    template = resources.files("adtls_analysis").joinpath("report.html").read_text("utf-8")
    page = environment.from_string(template).render(
        result=result,
        cases=cases,
        servers=_servers_run(result),
        pictures=pictures,
        account=account,
        figures=figures,
        colours=plots.colours(result),
        summary=summary,
        describe=describe,
    )
    (folder / "report.html").write_text(page, encoding="utf-8")
    return [*figures, *(path for paths in pictures.values() for path in paths)]


def text(result: Result, *, as_markdown: bool = False) -> str:
    """The headline figures, the targets and the caveats."""
    table = tables.markdown if as_markdown else tables.plain
    escape = tables.markdown_text if as_markdown else tables.printable
    servers = _servers_run(result)
    rows: list[Sequence[str]] = [["case", "metric", *servers]]
    for case in result.cases:
        for key in case.headline:
            figures = [summary.figure(result, case.name, server, key) for server in servers]
            if any(figures):
                title = f"{describe(key).label} ({describe(key).unit})"
                rows.append([case.name, title, *(f.text if f else "" for f in figures)])
    account = studies.account(result)
    parts = account.text(as_markdown=as_markdown) if account else [table(rows)]
    if checks := summary.checks(result):
        body = [[check.case, check.claim, check.measured, check.outcome] for check in checks]
        parts.append(table([["case", "target", "measured", "outcome"], *body]))
    notes = summary.caveats(result)
    if "†" in "".join(parts):
        notes.append("† shows the generator's limit, not the server's.")
    if notes:
        parts.append("\n".join(f"- {escape(note)}" for note in notes))
    return "\n\n".join(parts)


def _servers_run(result: Result) -> list[str]:
    return [name for name in result.servers if any(s.server == name for s in result.samples)]


def _draw(result: Result, case: Case, folder: Path) -> list[Path]:
    folder.mkdir(exist_ok=True)
    stem = re.sub(r"[^\w-]", "_", case.name)[:100]  # a stored result can hold any name
    written = []
    with matplotlib.rc_context(_STYLE):
        for kind, plot in _PLOTS.items():
            if figure := plot(result, case):
                written.append(folder / f"{stem}-{kind}.png")
                _save(figure, written[-1])
    return written


def _draw_study(result: Result, folder: Path) -> list[Path]:
    written = []
    with matplotlib.rc_context(_STYLE):
        for name, figure in studies.figures(result):
            folder.mkdir(exist_ok=True)
            written.append(folder / f"{name}.png")
            _save(figure, written[-1])
    return written


def _save(figure: Figure, path: Path) -> None:
    figure.savefig(path, dpi=110)
    figure.set_layout_engine("none")  # laying out once more would double the time
    figure.savefig(path.with_suffix(".svg"))
