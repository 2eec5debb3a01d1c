"""A question in its one spelling: lower case, no final dot, and odd bytes escaped."""

from __future__ import annotations

import functools
import re
import unicodedata
from typing import NamedTuple

import dns.exception
import dns.name
import dns.rdatatype
import idna

_PLAIN_NAME = re.compile(r"(?:[a-z0-9_*-]{1,63}\.)*[a-z0-9_*-]{1,63}")
_LONGEST_NAME = 253
_ODD_BYTE = re.compile(rb"[^a-z0-9_*-]")
_ESCAPE = re.compile(r"\\(?:(\d{3})|.)")
# Legal on the wire, but in a file they mean a URL, a table or prose, and not a name.
_STRAY = re.compile(r"""[\x00-\x20\x7f:,;"'()<>|]""")
_ESCAPE_OR_STRAY = re.compile(rf"\\.|@|{_STRAY.pattern}")
_TYPE_NUMBER = re.compile(r"0x([0-9a-f]+)|(?:type=)?([0-9]+)(?:[.,]0+)?", re.IGNORECASE)


class Query(NamedTuple):
    name: str
    type: str = "A"


def _escape(odd: re.Match[bytes]) -> bytes:
    """Prefers \\X, because dnsperf 2.10 misreads \\DDD."""
    return b"\\" + odd[0] if b"!" <= odd[0] <= b"~" else b"\\%03d" % odd[0][0]


def spell_name(name: dns.name.Name) -> str:
    labels = (label.lower() for label in name.labels if label)
    spelt = (_ODD_BYTE.sub(_escape, label) for label in labels)
    return b".".join(spelt).decode("ascii") or "."


@functools.lru_cache(maxsize=1024)
def spell_type(number: int) -> str:
    return dns.rdatatype.to_text(dns.rdatatype.RdataType.make(number))


def _to_ascii(text: str) -> str:
    if any("\udc80" <= character <= "\udcff" for character in text):
        raise ValueError("its bytes are not UTF-8; save the file as UTF-8")
    labels = idna.uts46_remap(unicodedata.normalize("NFC", text), std3_rules=False).split(".")
    return ".".join(label if label.isascii() else idna.alabel(label).decode() for label in labels)


def parse_name(text: str) -> str:
    """Raises ValueError with the cause."""
    plain = text.lower().removesuffix(".")
    if len(plain) <= _LONGEST_NAME and _PLAIN_NAME.fullmatch(plain):
        return plain
    try:
        ascii_text = text if text.isascii() else _to_ascii(text)
        if ascii_text in ("", "@"):
            raise ValueError("it is empty")
        if stray := _STRAY.search(_ESCAPE.sub("", ascii_text)):
            raise ValueError(f"it holds {stray[0]!r}")
        if any(int(code or 0) > 255 for code in _ESCAPE.findall(ascii_text)):
            raise ValueError("an escape is above \\255")
        return spell_name(dns.name.from_text(ascii_text.encode()))
    except (ValueError, dns.exception.DNSException) as error:
        raise ValueError(f"{text[:80]!r} is not a domain name: {error}") from error


def parse_logged_name(text: str) -> str:
    """Takes a name that a program has logged, and so any character that a client may send."""
    return parse_name(_ESCAPE_OR_STRAY.sub(_escape_stray, text))


def _escape_stray(found: re.Match[str]) -> str:
    return found[0] if found[0].startswith("\\") else f"\\{ord(found[0]):03}"


@functools.lru_cache(maxsize=1024)
def parse_type(text: str) -> str:
    """Takes a mnemonic, TYPEn or a number. Raises ValueError with the cause."""
    numeric = _TYPE_NUMBER.fullmatch(text)
    try:
        if numeric:
            return parse_type(f"TYPE{int(numeric[1], 16) if numeric[1] else numeric[2]}")
        number = dns.rdatatype.from_text("ANY" if text == "*" else text)
    except (ValueError, dns.exception.DNSException):
        number = dns.rdatatype.NONE
    if number == dns.rdatatype.NONE:
        raise ValueError(f"{text[:80]!r} is not a record type")
    return spell_type(number)
