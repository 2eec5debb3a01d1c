"""Reads a configuration of Unbound with its includes, and keeps its text as it was written."""

import glob
import os
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

from commands import ToolError

CLAUSES = {
    *("server", "remote-control", "forward-zone", "stub-zone", "auth-zone", "rpz", "view"),
    *("dnstap", "cachedb", "python", "dynlib", "dnscrypt", "ipset"),
}
INCLUDES = {"include", "include-toplevel"}

_VALUE = r""""(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|[^\s"']+"""
_GAP = r"(?:\s|#[^\n]*\n)*"
_PIECE = re.compile(
    rf"\s+|#[^\n]*|(?P<clause>{'|'.join(CLAUSES)}):"
    # An IPv6 address, as a second value, can look like an option.
    rf"|(?![0-9a-f]+:)(?P<option>[a-z][a-z0-9-]*):{_GAP}(?P<value>{_VALUE})|{_VALUE}|."
)


class Piece(NamedTuple):
    """An option with its first value, the start of a clause, or what lies between them."""

    text: str
    clause: str = ""
    option: str = ""
    value: str = ""

    def with_value(self, value: Path) -> "Piece":
        return self._replace(text=f'{self.option}: "{value}"', value=str(value))


def values(pieces: Iterable[Piece], option: str) -> list[str]:
    return [piece.value for piece in pieces if piece.option == option]


def last(pieces: Iterable[Piece], option: str) -> str:
    return ["", *values(pieces, option)][-1]


def write(file: Path, pieces: Iterable[Piece]) -> None:
    """For its owner and its group alone, as a configuration can hold secrets."""
    file.touch(0o640, exist_ok=False)
    file.chmod(0o640)
    file.write_text("".join(piece.text for piece in pieces), "utf-8", "surrogateescape")


class Reader:
    """Puts each included file in its include's place, unless `stays_included(pattern, pieces)`."""

    def __init__(
        self,
        directory: Path,
        stays_included: Callable[[Path, list[Piece]], bool] = lambda *_: False,
    ) -> None:
        self.directory = directory
        self.stays_included = stays_included
        self.clause = ""

    def read(self, file: Path, parents: tuple[Path, ...] = ()) -> list[Piece]:
        if file.resolve() in parents:
            raise ToolError(f"{file} includes itself")
        pieces = [Piece(f"\n# From {file}\n", self.clause)]
        text, done = file.read_text("utf-8", "surrogateescape") + "\n", 0
        for match in _PIECE.finditer(text):
            if not match.lastgroup:
                continue
            pieces.append(Piece(text[done : match.start()], self.clause))
            done = match.end()
            self.clause = match["clause"] or self.clause
            value = match["value"] or ""
            value = value[1:-1] if value.startswith(("'", '"')) else value
            piece = Piece(match[0], self.clause, match["option"] or "", value)
            # Unbound goes there at once, and finds later includes from there.
            if piece.option == "directory" and (self.directory / value).is_dir():
                self.directory /= value
            if piece.option in INCLUDES:
                pieces += self._include(piece, (*parents, file.resolve()))
            else:
                pieces.append(piece)
        return [*pieces, Piece(text[done:], self.clause)]

    def _include(self, piece: Piece, parents: tuple[Path, ...]) -> list[Piece]:
        pattern = self.directory / os.path.expanduser(piece.value)  # noqa: PTH111
        pieces = [found for file in matches(pattern) for found in self.read(file, parents)]
        return [piece.with_value(pattern)] if self.stays_included(pattern, pieces) else pieces


def matches(path: Path | str) -> list[Path]:
    """As Unbound's glob, which knows braces, and sorts in the C locale."""
    pattern = str(path)
    if not re.search(r"[*?[{]", pattern):
        return [Path(pattern)]
    if braces := re.search(r"\{([^{}]*)\}", pattern):
        choices = (pattern.replace(braces[0], word, 1) for word in braces[1].split(","))
        return [file for choice in choices for file in matches(choice) if file.exists()]
    return [Path(name) for name in sorted(glob.glob(pattern), key=os.fsencode)]  # noqa: PTH207
