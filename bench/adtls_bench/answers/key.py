"""The right answers, in the file that the generator's --expect-answers reads (docs/loadgen.md)."""

import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

ANYTHING = "*"  # as a type, every other one; as an rcode, no check
_LABEL = re.compile(r"(?:\\.|[^.\\])+")


class Right(NamedTuple):
    rcode: str
    records: tuple[bytes, ...] = ()  # the data of the answer section


class Rule(NamedTuple):
    name: str  # with `*.` before it, all names below
    type: str
    right: Right


UNCHECKED = Right(ANYTHING)
NO_DATA = Right("NOERROR")
NO_SUCH_NAME = Right("NXDOMAIN")
FAILURE = Right("SERVFAIL")


def ancestors(name: str) -> Iterator[str]:
    """From the parent upwards, without the root."""
    labels = _LABEL.findall(name) if "\\" in name else name.split(".") if name != "." else []
    return (".".join(labels[index:]) for index in range(1, len(labels)))


def write(rules: Iterable[Rule], path: Path) -> Path:
    """A name that no rule covers does not exist. Types are spelt as in the plain query file."""
    with path.open("w") as file:
        for name, rdtype, right in rules:
            print(name, rdtype, right.rcode, *(data.hex() for data in right.records), file=file)
        print("*.", ANYTHING, NO_SUCH_NAME.rcode, file=file)
    return path


class Key:
    """The rcodes of a written key, matched as the generator matches them."""

    def __init__(self, path: Path) -> None:
        with path.open() as file:
            lines = (line.split(maxsplit=3) for line in file)
            self._rcodes = {f"{line[0]} {line[1]}": sys.intern(line[2]) for line in lines}

    def rcode(self, name: str, rdtype: str) -> str:
        if exact := self._rcodes.get(f"{name} {rdtype}"):
            return exact
        for pattern in (name, *(f"*.{above}" for above in ancestors(name)), "*."):
            for kind in (rdtype, ANYTHING):
                if found := self._rcodes.get(f"{pattern} {kind}"):
                    return found
        return ANYTHING
