"""Makes up the records for a question: always the same ones, and as large as is asked for."""

import hashlib
import math
import struct
from collections.abc import Callable
from typing import NamedTuple

from adtls_bench.workload import Query

_MOST_RECORDS = 100  # BIND refuses a larger set
_LONGEST_DATA = 1024
_BEFORE_DATA = 12  # a compressed owner, type, class, TTL and length
_TTLS = (20, 60, 60, 300, 300, 300, 3600, 3600, 14400, 86400)
_VARIED_ROOMS = (*[None] * 12, 100, 100, 200, 200, 300, 500, 900)
_PRIVATE_TYPES = range(65280, 65535)


def _filler(seed: bytes, size: int) -> bytes:
    return hashlib.shake_128(seed).hexdigest(size // 2 + 1)[: max(size, 1)].encode()


def _host(seed: bytes) -> bytes:
    """No two share a suffix, so that compression leaves their size alone."""
    return b"\x0a%b\x0a%b\0" % (_filler(seed, 10), _filler(seed + b".", 10))


def _address(seed: bytes, _: int) -> bytes:
    return bytes([198, 18 + seed[0] % 2, seed[1], seed[-1]])  # RFC 2544's range for benchmarks


def _address6(seed: bytes, _: int) -> bytes:
    return b"\x20\x01\x0d\xb8" + seed[-12:]


def _text(seed: bytes, size: int) -> bytes:
    data = bytearray(_filler(seed, max(size, 16)))
    for start in range(0, len(data), 256):
        data[start] = min(len(data) - start - 1, 255)
    return bytes(data)


def _binding(seed: bytes, size: int) -> bytes:
    """Priority 1, this name, h2 and h3, and a private key in place of hints and ECH."""
    start = b"\0\1\0" + b"\0\1\0\6\2h2\2h3"
    rest = _filler(seed, size - len(start) - 4)
    return start + struct.pack("!HH", 65280, len(rest)) + rest


def _after(start: bytes, least: int = 8) -> Callable[[bytes, int], bytes]:
    return lambda seed, size: start + _filler(seed, max(size - len(start), least))


class _Kind(NamedTuple):
    make: Callable[[bytes, int], bytes]  # from a seed and, unless its size is fixed, a size
    usual_counts: tuple[int, ...]
    usual_size: int | None = None  # None if it is fixed


_KINDS = {
    "A": _Kind(_address, (1, 1, 1, 2, 2, 4)),
    "AAAA": _Kind(_address6, (1, 1, 2, 2, 4)),
    "PTR": _Kind(lambda seed, _: _host(seed), (1,)),
    "MX": _Kind(lambda seed, _: b"\0\x0a" + _host(seed), (1, 2, 5)),
    "SRV": _Kind(lambda seed, _: b"\0\x0a\0\1\1\xbb" + _host(seed), (1, 2, 3)),
    "NAPTR": _Kind(lambda seed, _: b"\0\x0a\0\x0a\1s\7SIP+D2U\0" + _host(seed), (1, 3)),
    "TXT": _Kind(_text, (1, 1, 2, 4, 8), 70),
    "TYPE99": _Kind(_text, (1,), 70),  # SPF
    "TYPE64": _Kind(_binding, (1,), 60),  # SVCB
    "TYPE65": _Kind(_binding, (1,), 60),  # HTTPS
    "TYPE257": _Kind(_after(b"\0\5issue"), (1, 2, 4), 22),  # CAA
    "TYPE52": _Kind(lambda seed, _: b"\3\1\1" + _filler(seed, 32), (1, 2)),  # TLSA
    "TYPE44": _Kind(lambda seed, _: b"\4\2" + _filler(seed, 32), (1, 2)),  # SSHFP
    "DNSKEY": _Kind(lambda seed, _: b"\1\0\3\x0d" + _filler(seed, 64), (2,)),
}
_OPAQUE = _Kind(_after(b""), (1,), 32)


def _seed(text: str) -> bytes:
    return hashlib.blake2s(text.encode(), digest_size=16).digest()


def usual_ttl(name: str) -> int:
    return _TTLS[_seed(name)[0] % len(_TTLS)]


def varied_addresses(query: Query) -> tuple[bytes, ...]:
    """Two hosts in five lack IPv6, and a few have as many records as a long CNAME chain weighs."""
    seed = _seed(query.name)
    if query.type == "AAAA" and seed[3] % 5 < 2:
        return ()
    return made_up(query, _VARIED_ROOMS[seed[4] % len(_VARIED_ROOMS)])


def made_up(query: Query, room: int | None) -> tuple[bytes, ...]:
    """Records that take about `room` bytes of a message. Some types get none."""
    number = query.type.removeprefix("TYPE")
    is_private = number.isdigit() and int(number) in _PRIVATE_TYPES
    kind = _OPAQUE if is_private else _KINDS.get(query.type)
    if kind is None:
        return ()
    seed = _seed(f"{query.name} {query.type}")
    if room is None:
        count = kind.usual_counts[seed[2] % len(kind.usual_counts)]
    elif kind.usual_size:
        count = math.ceil(room / (_BEFORE_DATA + _LONGEST_DATA))
    else:
        count = round(room / (_BEFORE_DATA + len(kind.make(seed, 0))))
    count = min(max(count, 1), _MOST_RECORDS)
    size = (kind.usual_size or 0) if room is None else room // count - _BEFORE_DATA
    return tuple(kind.make(seed + bytes([index]), size) for index in range(count))
