"""Puts a study's result beside its paper's figures."""

import dataclasses
from collections.abc import Iterator

from matplotlib.figure import Figure

from adtls_analysis.model import Result
from adtls_analysis.studies import adtlsm, connection_reuse, nx_flood, security_cost, transports
from adtls_analysis.studies.account import Account

_TINY = "The tiny size only shows that the study runs. Its figures and outcomes mean little."
_STUDIES = {
    "adtlsm": (adtlsm.account, adtlsm.figures),
    "transports": (transports.account, transports.figures),
    "security-cost": (security_cost.account, security_cost.figures),
    "connection-reuse": (connection_reuse.account, connection_reuse.figures),
    "nx-flood": (nx_flood.account, nx_flood.figures),
}


def account(result: Result) -> Account | None:
    known = result.study and _STUDIES.get(result.study.name)
    if not result.study or not known:
        return None
    found = known[0](result)
    warning = [_TINY] if result.study.size == "tiny" else []
    return dataclasses.replace(found, remarks=[*warning, *found.remarks])


def figures(result: Result) -> Iterator[tuple[str, Figure]]:
    """Each with the stem of its file. A figure whose cases were not run is left out."""
    known = result.study and _STUDIES.get(result.study.name)
    for name, figure in known[1](result) if known else ():
        if any(axes.has_data() for axes in figure.axes):
            yield name, figure
