"""Writes adtls-options(5) from the daemon's own table, so that the two cannot drift apart."""

import re
import sys
from pathlib import Path

TABLE = Path(__file__).resolve().parents[2] / "plugin/options/table.c"
ENTRY = re.compile(r'\s*"([\w-]+)",\s*(\w+),\s*[^,]+,\s*"([^"]*)",\s*((?:"[^"]*"\s*)+)\)')
VALUES = {"switch": "yes|no", "rule": "RULE"}
HEAD = r""".TH ADTLS-OPTIONS 5 "" unbound-adtls
.SH NAME
adtls-options \- the options that unbound-adtls adds to unbound.conf
.SH DESCRIPTION
These go under
.BR server: .
Without
.B adtls\-enable: yes
none has any effect.
.SH OPTIONS"""
TAIL = r""".SH "SEE ALSO"
.BR unbound\-adtls (8),
.BR adtls\-stat (1)"""


def roff(text: str) -> str:
    return text.replace("-", r"\-")


def describe(entry: str) -> str:
    match = ENTRY.match(entry)
    if not match:
        sys.exit(f"error: {TABLE}: cannot read the option {entry.splitlines()[0]}")
    name, kind, default, literals = match.groups()
    meaning = "".join(re.findall(r'"([^"]*)"', literals))
    choices = re.search(r'\.choices = "([^"]*)"', entry)
    value = choices[1].replace(", ", "|") if choices else VALUES.get(kind, kind.upper())
    text = f"{meaning[0].upper()}{meaning[1:]}." + (f" Default: {default}." if default else "")
    return f'.TP\n.BI "adtls\\-{roff(name)}: " "{value}"\n\\&{roff(text)}'


print(HEAD, *map(describe, TABLE.read_text().split("{OPTION(")[1:]), TAIL, sep="\n")
