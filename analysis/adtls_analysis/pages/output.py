"""How pictures and pages are written."""

import base64
import re
from contextlib import AbstractContextManager
from pathlib import Path

import jinja2
import matplotlib
from matplotlib.figure import Figure

_STYLE = {"font.size": 9, "text.parse_math": False, "svg.fonttype": "none", "lines.linewidth": 1.3}


def style() -> AbstractContextManager[None]:
    return matplotlib.rc_context(_STYLE)


def save(figure: Figure, folder: Path, name: str) -> Path:
    """As PNG and SVG under plots/. Gives the PNG's path."""
    path = folder / "plots" / f"{name}.png"
    path.parent.mkdir(exist_ok=True)
    figure.savefig(path, dpi=110)
    figure.set_layout_engine("none")  # laying out once more would double the time
    figure.savefig(path.with_suffix(".svg"))
    return path


def file_stem(name: str) -> str:
    """A stored result can hold any name."""
    return re.sub(r"[^\w-]", "_", name)[:100]


def write_page(template: str, folder: Path, **values: object) -> Path:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("adtls_analysis", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters["embedded"] = lambda path: base64.b64encode(path.read_bytes()).decode()
    path = folder / "report.html"
    path.write_text(environment.get_template(template).render(values), encoding="utf-8")
    return path
