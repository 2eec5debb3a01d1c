"""Writes what a result is read by: report.html, the plots and the CSV files."""

from collections.abc import Sequence
from pathlib import Path

from adtls_analysis import export, plots, studies, summary, tables
from adtls_analysis.metrics import title
from adtls_analysis.model import Case, Result
from adtls_analysis.pages import opening, output, surge, traffic

_PLOTS = {
    "headline": plots.headline,
    "time": plots.timeline,
    "load": plots.against_load,
    "latency": plots.latency_cdf,
}


def write(result: Result, folder: Path) -> list[Path]:
    """Gives the paths of the PNG plots."""
    export.write_csv(result, folder)
    cases = [case for case in result.cases if result.servers_of(case.name)]
    account = studies.account(result)
    with output.style():
        # A study has figures of its own, and too many cases to plot one by one.
        pictures = {c.name: [] if account else _draw(result, c, folder) for c in cases}
        first = studies.figures(result) if account else [("overview", opening.chart(result))]
        figures = [output.save(figure, folder, name) for name, figure in first if figure]
    output.write_page(
        "report.html",
        folder,
        shows_levels=any(len(summary.level_changes(sample)) > 1 for sample in result.samples),
        result=result,
        cases=cases,
        servers=_servers_run(result),
        pictures=pictures,
        account=account,
        figures=figures,
        colours=plots.colours(result),
        summary=summary,
        title=title,
        traffic=traffic,
    )
    return [*figures, *(path for paths in pictures.values() for path in paths)]


def text(result: Result, *, as_markdown: bool = False) -> str:
    """The headline figures, the targets, the responses and the caveats."""
    table = tables.markdown if as_markdown else tables.plain
    escape = tables.markdown_text if as_markdown else tables.printable
    servers = _servers_run(result)
    rows: list[Sequence[str]] = [["case", "metric", *servers]]
    for case in result.cases:
        for key in case.headline:
            figures = [summary.figure(result, case.name, server, key) for server in servers]
            if any(figures):
                rows.append([case.name, title(case, key), *(f.text if f else "" for f in figures)])
    account = studies.account(result)
    parts = account.text(as_markdown=as_markdown) if account else [table(rows)]
    if checks := summary.checks(result):
        body = [[check.case, check.claim, check.measured, check.outcome] for check in checks]
        parts.append(table([["case", "target", "measured", "outcome"], *body]))
    if (unusual := traffic.unusual_responses(result)) and not account:
        parts.append(table([traffic.RESPONSES_HEAD, *unusual]))
    if notes := [*traffic.what_was_read(result), *summary.caveats(result)]:
        parts.append("\n".join(f"- {escape(note)}" for note in notes))
    return "\n\n".join(parts)


def _servers_run(result: Result) -> list[str]:
    return [name for name in result.servers if any(s.server == name for s in result.samples)]


def _draw(result: Result, case: Case, folder: Path) -> list[Path]:
    left_out: tuple[str, ...] = ()
    if case is surge.case_of(result):
        left_out = ("time", "load")  # the opening chart shows both
    elif "search" in case.settings:
        left_out = ("time",)  # the order of a search's trials means nothing
    return [
        output.save(figure, folder, f"{output.file_stem(case.name)}-{kind}")
        for kind, plot in _PLOTS.items()
        if kind not in left_out and (figure := plot(result, case))
    ]
