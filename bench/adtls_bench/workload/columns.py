"""Decides what each column of a table holds, or names the candidates where that is open."""

from __future__ import annotations

import functools
import itertools
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal

from adtls_bench.workload import kinds
from adtls_bench.workload.kinds import Kind
from adtls_bench.workload.options import NONE
from adtls_bench.workload.query import parse_type
from adtls_bench.workload.summary import Reading

_USUAL_TYPES = {1, 2, 5, 6, 12, 13, 15, 16, 28, 33, 35, 43, 46, 47, 48, 52, 64, 65, 99, 255, 257}
_TELLING_TYPES = {28, 65}  # AAAA and HTTPS; the low numbers are just as usual as counts
_ROWS_THAT_SHOW_RANKS = 20  # so many counts would not rise without a tie


@dataclass(frozen=True)
class Column:
    position: int  # from 0
    heading: str
    cells: Sequence[str]  # of the first rows

    def __str__(self) -> str:
        return f"{self.position + 1}" + (f" ({self.heading[:40]})" if self.heading else "")

    @functools.cached_property
    def tally(self) -> Counter[Kind]:
        return Counter(kind for kind in map(kinds.kind_of, self.cells) if kind is not Kind.EMPTY)

    @property
    def kind(self) -> Kind:
        return self.tally.most_common(1)[0][0] if self.tally else Kind.EMPTY

    @property
    def has_names(self) -> bool:
        """Top-level domains and local names have no dot, so a fair share with one is enough."""
        return 4 * self.tally[Kind.NAME] > self.tally.total()

    @functools.cached_property
    def numbers(self) -> list[Decimal]:
        return [number for number in map(kinds.number_of, self.cells) if number is not None]

    @property
    def has_ranks(self) -> bool:
        steps = [after - before for before, after in itertools.pairwise(self.numbers)]
        if len(self.numbers) >= _ROWS_THAT_SHOW_RANKS:
            # A few ties and slips do not make counts of them.
            return sum(step > 0 for step in steps) >= 0.9 * len(steps)
        return all(step == 1 for step in steps) and self.numbers[:1] in ([0], [1])

    def has_type_numbers(self, *, in_traffic: bool) -> bool:
        usual = sum(number in _USUAL_TYPES for number in self.numbers) >= 0.9 * len(self.numbers)
        values = set(self.numbers)
        return usual and (in_traffic or values == {1} or not values.isdisjoint(_TELLING_TYPES))


Roles = dict[str, list[Column]]  # of a role's columns, the first that is filled counts


def _candidates(role: str, columns: Sequence[Column]) -> str:
    examples = [f"{c} with {next(filter(None, c.cells), '')[:40]!r}" for c in columns]
    flags = " or ".join(f"--columns {role}={column.position + 1}" for column in columns)
    return f"the {role} may be in column {' or '.join(examples)}; pick one with {flags}"


def _agree(columns: Sequence[Column]) -> bool:
    """As Zeek's qtype and qtype_name do."""
    rows = zip(*(column.cells for column in columns), strict=True)
    return all(len({parse_type(cell) for cell in row if kinds.is_type(cell)}) <= 1 for row in rows)


def _complement(columns: Sequence[Column]) -> bool:
    """As tshark's ip.src and ipv6.src do."""
    rows = zip(*(column.cells for column in columns), strict=True)
    return all(sum(map(bool, row)) <= 1 for row in rows)


class _Chooser:
    def __init__(self, columns: Sequence[Column], reading: Reading) -> None:
        self._columns, self._reading = columns, reading
        self.roles: Roles = {
            role: self._picked(role, text) for role, text in reading.options.columns.items()
        }

    def _picked(self, role: str, text: str) -> list[Column]:
        if text == NONE and role != "name":
            return []
        for column in self._columns:
            if text.lower() in (str(column.position + 1), column.heading.lower()):
                return [column]
        known = ", ".join(map(str, self._columns))
        raise ValueError(f"--columns {role}={text}: there is no such column, only {known}")

    def free(self, kind: Kind | None = None) -> list[Column]:
        taken = {column.position for columns in self.roles.values() for column in columns}
        return [c for c in self._columns if c.position not in taken and kind in (None, c.kind)]

    def _headed(self, role: str) -> list[Column]:
        return [column for column in self.free() if kinds.role_of(column.heading) == role]

    def _settle(self, role: str, columns: list[Column]) -> None:
        if len(columns) > 1:
            raise ValueError(_candidates(role, columns))
        if columns:
            self.roles[role] = columns

    def choose_name(self) -> None:
        headed, named = self._headed("name"), [c for c in self.free() if c.has_names]
        found = [column for column in headed if column.has_names]
        if headed and not found:
            is_vague = all(kinds.bare_heading(c.heading) in kinds.VAGUE_HEADINGS for c in headed)
            found = headed + named if is_vague else headed
        self._settle("name", found or named or self.free(Kind.WORD))
        if "name" not in self.roles:
            raise ValueError("no column holds domain names; pick one with --columns name=NUMBER")

    def choose_type(self) -> None:
        headed = self._headed("type")
        found = [c for c in headed if c.kind in (Kind.TYPE, Kind.NUMBER)] or [
            column
            for column in self.free()
            if column.kind is Kind.TYPE
            or (column.kind is Kind.NUMBER and column.tally[Kind.TYPE])
            or (column.kind is Kind.NUMBER and "type" in column.heading.lower())
        ]
        if found and _agree(found):
            self.roles["type"] = found
        else:
            self._settle("type", found or headed)

    def choose_by_heading(self) -> None:
        if "count" not in self.roles:
            counts = [c for c in self._headed("count") if c.kind in (Kind.NUMBER, Kind.TIME)]
            self._settle("count", counts)
        picked = {"name", "type", "count", *self.roles}
        for column in self.free():
            if (role := kinds.role_of(column.heading)) and role not in picked:
                self.roles.setdefault(role, []).append(column)

    def choose_by_kind(self, role: str, kind: Kind) -> None:
        """The queries are of use without this role, so an open choice is only reported."""
        found = [column for column in self.free(kind) if not column.heading]
        if role in self.roles or not found:
            return
        if _complement(found):
            self.roles[role] = found
        else:
            self._reading.note(f"No {role} is read, since {_candidates(role, found)}.")

    def choose_numbers(self, *, is_uniq: bool) -> None:
        """Gives a meaning to the numbers that have no known heading."""
        in_traffic = any(column.kind in (Kind.TIME, Kind.ADDRESS) for column in self._columns)
        for column in self.free(Kind.NUMBER):
            follows_name = column.position == self.roles["name"][0].position + 1
            is_listed = column.has_ranks and len(column.numbers) >= _ROWS_THAT_SHOW_RANKS
            if is_uniq and column.position == 0 and not is_listed and "count" not in self.roles:
                self.roles["count"] = [column]
            elif follows_name and "type" not in self.roles:
                if column.has_type_numbers(in_traffic=in_traffic):
                    self.roles["type"] = [column]
                elif in_traffic or (not column.has_ranks and not self._is_weighed()):
                    raise ValueError(self._open_numbers(column))
            elif column.has_ranks and "rank" not in self.roles:
                self.roles["rank"] = [column]
        for column in self.free(Kind.NUMBER):
            if not in_traffic and not self._is_weighed() and not column.has_ranks:
                raise ValueError(self._open_numbers(column))
            if "type" not in self.roles and column.has_type_numbers(in_traffic=False):
                raise ValueError(self._open_numbers(column))

    def _is_weighed(self) -> bool:
        return "rank" in self.roles or "count" in self.roles

    def _open_numbers(self, column: Column) -> str:
        roles = [role for role in ("count", "rank", "type") if role not in self.roles]
        examples = ", ".join(cell[:20] for cell in column.cells[:3])
        flags = " or ".join(f"--columns {role}={column.position + 1}" for role in roles)
        others = ",".join(f"{role}=none" for role in roles if role != "rank")
        return (
            f"column {column} with {examples} may hold a {' or a '.join(roles)}; "
            f"say which with {flags}, or ignore it with --columns {others}"
        )


def choose(columns: Sequence[Column], reading: Reading, *, is_uniq: bool) -> Roles:
    """Raises ValueError with the candidates and the flag that picks one."""
    chooser = _Chooser(columns, reading)
    if "name" not in chooser.roles:
        chooser.choose_name()
    if "type" not in chooser.roles:
        chooser.choose_type()
    chooser.choose_by_heading()
    chooser.choose_by_kind("time", Kind.TIME)
    chooser.choose_by_kind("client", Kind.ADDRESS)
    if kinds.role_of(chooser.roles["name"][0].heading) != "name":
        chooser.choose_numbers(is_uniq=is_uniq)
    roles = {role: found for role, found in chooser.roles.items() if found}
    used = [f"{role} in {' or '.join(map(str, found))}" for role, found in roles.items()]
    ignored = ", ".join(str(column) for column in chooser.free() if column.tally)
    reading.note(f"Columns: {', '.join(used)}" + (f"; ignored: {ignored}." if ignored else "."))
    return roles
