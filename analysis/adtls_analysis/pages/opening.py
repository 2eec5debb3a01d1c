"""The one chart that a report opens with, where its cases add up to one."""

import math

from matplotlib.figure import Figure

from adtls_analysis import plots, summary
from adtls_analysis.model import Result
from adtls_analysis.pages import surge
from adtls_analysis.studies import charts

_LIMIT = "max_rate_per_s"


def chart(result: Result) -> Figure | None:
    return surge.story(result) or _limits(result)


def _limits(result: Result) -> Figure | None:
    """The highest rate of each case, where most cases look for one."""
    ran = [case for case in result.cases if result.servers_of(case.name)]
    cases = [case for case in ran if _LIMIT in case.headline]
    figures = [
        (row, server, found)
        for row, case in enumerate(cases)
        for server in result.servers
        if (found := summary.figure(result, case.name, server, _LIMIT))
    ]
    if not figures or len(cases) * 2 <= len(ran):
        return None
    servers = list(dict.fromkeys(server for _, server, _ in figures))
    height = 1.2 + len(cases) * (0.15 + 0.22 * len(servers))
    figure, [[axes]] = charts.grid("The highest rate that keeps within its bounds", 1, 1, height)
    thickness = 0.8 / len(servers)
    for row, server, found in figures:
        place = row - 0.4 + thickness * (servers.index(server) + 0.5)
        plots.labelled_bar(axes, place, thickness, found, plots.colours(result)[server])
    longest = max(max(found.rounds.values()) for _, _, found in figures)
    axes.set_yticks(range(len(cases)), [case.name for case in cases])
    axes.set(xlabel="queries/s", xlim=(0, math.ceil(longest * 1.15) or 1))
    axes.set_ylim(len(cases) - 0.5, -0.5)
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.spines[["top", "right"]].set_visible(False)
    plots.legend(figure, result, servers, [])
    return figure
