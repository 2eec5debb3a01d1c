"""Tells what a cell holds, and what a heading stands for."""

from __future__ import annotations

import enum
import functools
import re
from decimal import Decimal

from adtls_bench.workload.entry import spell_address
from adtls_bench.workload.query import parse_type

# Without spaces, dots and the like. A role's headings from tshark and Zeek come last.
_HEADINGS = {
    "name": "domain domains domainname name names qname query queryname question host hostname "
    "fqdn dnsqryname",
    "type": "type qtype rrtype querytype recordtype qtypename dnsqrytype",
    "count": "count counts querycount queries hits requests lookups frequency total",
    "rank": "rank globalrank position",
    "time": "time timestamp datetime ts frametime frametimeepoch frametimerelative frametimeutc",
    "client": "client clientip clientaddress src srcip source sourceip ipsrc ipv6src idorigh",
    "server": "server serverip dst dstip destination destinationip ipdst ipv6dst idresph",
    "port": "udpdstport tcpdstport idrespp",
    "transport": "transport proto protocol",
    "class": "qclass dnsqryclass",
    "qr": "qr dnsflagsresponse",
    "rd": "rd dnsflagsrecdesired",
    "cd": "dnsflagscheckdisable",
    "do": "dnsrespzdo",
    "rcode": "rcode rcodename",
    "ttl": "ttl ttls",
}
_ROLES = {heading: role for role, headings in _HEADINGS.items() for heading in headings.split()}
# These may as well head the names of the clients.
VAGUE_HEADINGS = ("name", "names", "host", "hostname")

_GROUPED = re.compile(r"[0-9]{1,3}(?:[,.'\u2019\s][0-9]{3})+|[0-9]{1,2}(?:,[0-9]{2})+,[0-9]{3}")
_DECIMAL = re.compile(r"[0-9]{1,20}(?:[.,][0-9]{1,20})?(?:[eE]\+?[0-9]{1,2})?")
_TIME = re.compile(r"[12][0-9]{9}(?:[0-9]{3})*(?:[.,][0-9]+)?$|[0-9]+\.[0-9]{6,}$|.*\d:\d\d:\d\d")
_DOTTED = re.compile(r"[^\s,;|]*\.[^\s,;|]*[^\W\d][^\s,;|]*|[^\s,;|]*\.")


class Kind(enum.Enum):
    EMPTY = enum.auto()
    ADDRESS = enum.auto()
    TIME = enum.auto()
    NUMBER = enum.auto()
    TYPE = enum.auto()
    NAME = enum.auto()  # with a dot in it
    WORD = enum.auto()
    PROSE = enum.auto()


def bare_heading(heading: str) -> str:
    return re.sub(r"[\W_]", "", heading.lower())


def role_of(heading: str) -> str | None:
    """A name such as `host.name` is no heading, but tshark's and Zeek's fields are."""
    if "." in heading and not re.match(r"(dns|frame|ip|ipv6|udp|tcp|id)\.", heading.lower()):
        return None
    return _ROLES.get(bare_heading(heading))


def number_of(cell: str) -> Decimal | None:
    """Three digits after a mark are thousands, since ranks, counts and types are whole."""
    if _GROUPED.fullmatch(cell):
        return Decimal(re.sub(r"\D", "", cell))
    return Decimal(cell.replace(",", ".")) if _DECIMAL.fullmatch(cell) else None


def is_type(cell: str) -> bool:
    try:
        parse_type(cell)
    except ValueError:
        return False
    return True


def is_address(cell: str) -> bool:
    try:
        spell_address(cell)
    except ValueError:
        return False
    return True


@functools.lru_cache(maxsize=1024)
def kind_of(cell: str) -> Kind:
    if cell in ("", "-"):
        return Kind.EMPTY
    if is_address(cell):
        return Kind.ADDRESS
    if _TIME.match(cell):
        return Kind.TIME
    if number_of(cell) is not None or re.fullmatch("0x[0-9a-f]+", cell):
        return Kind.NUMBER
    if is_type(cell):
        return Kind.TYPE
    if _DOTTED.fullmatch(cell):
        return Kind.NAME
    return Kind.WORD if re.fullmatch(r"[\w-]+", cell) else Kind.PROSE
