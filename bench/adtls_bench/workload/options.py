"""What the user says about a source, where its content leaves a choice."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from adtls_bench.workload.entry import spell_address

DNS_PORTS = (53,)
COLUMN_ROLES = ("name", "type", "count", "rank", "time", "client", "server")
NONE = "none"


@dataclass(frozen=True)
class ReadOptions:
    # For each of COLUMN_ROLES a heading, a number from 1, or "none".
    columns: Mapping[str, str] = field(default_factory=dict)
    skip_bad_lines: bool = False
    # None tells them from the traffic, and an empty collection keeps every query.
    resolvers: Collection[str] | None = None
    ports: Collection[int] = DNS_PORTS


def parse_columns(text: str) -> dict[str, str]:
    """Reads `name=2,type=qtype`. Raises ValueError with the cause."""
    columns = {}
    for pair in text.split(","):
        role, _, column = (part.strip() for part in pair.partition("="))
        if role not in COLUMN_ROLES or not column:
            roles = ", ".join(COLUMN_ROLES)
            raise ValueError(f"{pair!r} is not ROLE=COLUMN, as in name=2; the roles are {roles}")
        columns[role] = column
    return columns


def parse_resolvers(text: str) -> tuple[str, ...]:
    """Reads addresses with commas between them, or `none`. Raises ValueError with the cause."""
    return () if text == NONE else tuple(spell_address(part.strip()) for part in text.split(","))
