"""Tables for a terminal or for Markdown, in which every name stays text."""

import re
from collections.abc import Sequence


def printable(text: str) -> str:
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def markdown_text(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&!#~@$])", r"\\\1", printable(text))


def plain(rows: Sequence[Sequence[str]]) -> str:
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


def markdown(rows: Sequence[Sequence[str]]) -> str:
    lines = [[markdown_text(cell) for cell in row] for row in rows]
    lines.insert(1, ["---"] * len(rows[0]))
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
