"""Takes the frames out of a pcap or pcapng file, each with its own link type and clock."""

from __future__ import annotations

import io
import struct
from collections.abc import Iterator
from typing import NamedTuple

import dpkt
import pcapng

from adtls_bench.workload.summary import Reading

# dpkt lets these through when a packet is malformed.
MALFORMED = (dpkt.Error, struct.error, ValueError, LookupError, AttributeError, RecursionError)
CUT_OFF = "records that the end of the file cuts off"

_PCAPNG_MAGIC = b"\x0a\x0d\x0d\x0a"
_PCAP_MAGICS = (b"\xa1\xb2\xc3\xd4", b"\xd4\xc3\xb2\xa1", b"\xa1\xb2\x3c\x4d", b"\x4d\x3c\xb2\xa1")
_DAMAGED = (*MALFORMED, pcapng.exceptions.PcapngException, RuntimeError, TypeError, AssertionError)
_LONGEST_BLOCK = 1 << 24


class Frame(NamedTuple):
    time: float | None  # pcapng's simple packets have none
    link_type: int
    data: bytes


def is_capture(stream: io.BufferedReader) -> bool:
    start = stream.peek(12)
    # pcapng's magic is also four line ends, so its byte-order mark must follow.
    is_pcapng = start[:4] == _PCAPNG_MAGIC and sorted(start[8:12]) == [0x1A, 0x2B, 0x3C, 0x4D]
    return is_pcapng or start[:4] in _PCAP_MAGICS


class _Bounded:
    """Refuses the huge reads that a damaged length asks for, and tells its place in a pipe too."""

    def __init__(self, stream: io.BufferedReader) -> None:
        self._stream, self._position = stream, 0

    def read(self, size: int) -> bytes:
        if not 0 <= size <= _LONGEST_BLOCK:
            raise ValueError("impossible length")
        data = self._stream.read(size)
        self._position += len(data)
        return data

    def tell(self) -> int:
        return self._position


def _pcap_frames(stream: _Bounded, reading: Reading) -> Iterator[Frame]:
    try:
        reader = dpkt.pcap.Reader(stream)
    except MALFORMED as error:
        raise reading.error("the capture's header is damaged") from error
    link_type = reader.datalink() & 0xFFFF  # the upper bits describe the frame's checksum
    for time, data in reader:
        yield Frame(float(time), link_type, data)


def _pcapng_frames(stream: _Bounded) -> Iterator[Frame]:
    for block in pcapng.FileScanner(stream):
        if isinstance(block, pcapng.blocks.BasePacketBlock):
            interface, time = block.interface, getattr(block, "timestamp", None)
            if time is not None and "if_tsoffset" in interface.options:
                time += interface.options["if_tsoffset"]
            yield Frame(time, interface.link_type, block.packet_data)


def read_frames(stream: io.BufferedReader, reading: Reading) -> Iterator[Frame]:
    is_pcapng = stream.peek(4).startswith(_PCAPNG_MAGIC)
    reading.format = "pcapng" if is_pcapng else "pcap"
    bounded = _Bounded(stream)
    count = 0
    try:
        for frame in _pcapng_frames(bounded) if is_pcapng else _pcap_frames(bounded, reading):
            count += 1
            yield frame
    except (dpkt.NeedData, pcapng.exceptions.TruncatedFile) as error:
        if stream.peek(1):
            raise reading.error(f"packet {count + 1} is damaged") from error
        reading.skip(CUT_OFF)
        reading.packets_without_query += 1
    except _DAMAGED as error:
        raise reading.error(f"packet {count + 1} is damaged") from error
