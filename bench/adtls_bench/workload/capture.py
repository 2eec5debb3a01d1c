"""Reads the DNS queries in a pcap or pcapng file."""

from __future__ import annotations

import io
import ipaddress
import struct
from collections import OrderedDict
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import dns.exception
import dns.name
import dns.rdataclass
import dpkt

from adtls_bench.errors import BenchError
from adtls_bench.workload.query import Query, spell_name, spell_type
from adtls_bench.workload.source import open_source

DNS_PORTS = (53,)
MOST_FLOWS = 10_000

_PCAPNG_MAGIC = b"\x0a\x0d\x0d\x0a"
_PCAP_MAGICS = (b"\xa1\xb2\xc3\xd4", b"\xd4\xc3\xb2\xa1", b"\xa1\xb2\x3c\x4d", b"\x4d\x3c\xb2\xa1")
_HEADER = 12
_LONGEST_QUERY = 4096
_SEQUENCE_SPACE = 2**32
# dpkt lets these through when a packet is malformed.
_MALFORMED = (dpkt.Error, struct.error, ValueError, IndexError, AttributeError, RecursionError)


@dataclass(frozen=True)
class CapturedQuery:
    time: float  # seconds since 1970
    client: str  # its IP address
    query: Query


def _raw_ip(frame: bytes) -> Any:
    return dpkt.ip6.IP6(frame) if frame[0] >> 4 == 6 else dpkt.ip.IP(frame)


# By link type, as tcpdump.org numbers them.
_LINK_LAYERS: dict[int, Callable[[bytes], Any]] = {
    0: lambda frame: _raw_ip(frame[4:]),
    1: lambda frame: dpkt.ethernet.Ethernet(frame).data,
    12: _raw_ip,
    101: _raw_ip,
    108: lambda frame: _raw_ip(frame[4:]),
    113: lambda frame: dpkt.sll.SLL(frame).data,
    228: _raw_ip,
    229: _raw_ip,
    276: lambda frame: dpkt.sll2.SLL2(frame).data,
}


def is_capture(stream: io.BufferedReader) -> bool:
    start = stream.peek(12)
    # pcapng's magic is also four line ends, so its byte-order mark must follow.
    is_pcapng = start[:4] == _PCAPNG_MAGIC and sorted(start[8:12]) == [0x1A, 0x2B, 0x3C, 0x4D]
    return is_pcapng or start[:4] in _PCAP_MAGICS


def _question(message: bytes) -> Query | None:
    """Gives None for all but a standard query with one question of class IN."""
    try:
        flags, questions = struct.unpack_from("!HH", message, 2)
        if flags & 0xF800 or questions != 1:
            return None
        name, size = dns.name.from_wire(message, _HEADER)
        rdtype, rdclass = struct.unpack_from("!HH", message, _HEADER + size)
    except (struct.error, dns.exception.DNSException):
        return None
    if rdclass != dns.rdataclass.IN or rdtype == 0:
        return None
    return Query(spell_name(name), spell_type(rdtype))


class _Streams:
    """Joins the segments of each TCP flow. After a gap it starts afresh with the next segment."""

    def __init__(self) -> None:
        self._flows: OrderedDict[object, tuple[int, bytes]] = OrderedDict()

    def messages(self, packet: Any) -> Iterator[bytes]:
        segment = packet.data
        flow = (packet.src, segment.sport, packet.dst, segment.dport)
        start, data = segment.seq, bytes(segment.data)
        if segment.flags & dpkt.tcp.TH_SYN:
            self._flows.pop(flow, None)
            start += 1
        if not data:
            return
        expected, pending = self._flows.pop(flow, (start, b""))
        repeated = (expected - start) % _SEQUENCE_SPACE
        if repeated > _SEQUENCE_SPACE // 2:
            expected, pending, repeated = start, b"", 0
        fresh = data[repeated:]
        pending += fresh
        while len(pending) >= (end := 2 + int.from_bytes(pending[:2], "big")):
            yield pending[2:end]
            pending = pending[end:]
        # A length that no query has means that we joined in the middle of a message.
        self._flows[flow] = (expected + len(fresh), pending if end <= _LONGEST_QUERY else b"")
        if len(self._flows) > MOST_FLOWS:
            self._flows.popitem(last=False)


class CaptureReader:
    """Yields the queries, and counts in `skipped` the packets that completed none."""

    def __init__(self, stream: io.BufferedReader, path: Path, ports: Collection[int]) -> None:
        self.skipped = 0
        self._path = path
        self._ports = ports
        self._streams = _Streams()
        if not is_capture(stream):
            raise BenchError(f"{path}: this is not a pcap or pcapng file")
        kind = dpkt.pcapng if stream.peek(4).startswith(_PCAPNG_MAGIC) else dpkt.pcap
        try:
            self._frames = kind.Reader(stream)
        except _MALFORMED as error:
            raise BenchError(f"{path}: the capture's header is damaged") from error
        link_type = self._frames.datalink()
        if link_type not in _LINK_LAYERS:
            raise BenchError(f"{path}: link type {link_type} is not Ethernet, loopback or raw IP")
        self._unwrap = _LINK_LAYERS[link_type]

    def __iter__(self) -> Iterator[CapturedQuery]:
        packets = queries = 0
        try:
            for time, frame in self._frames:
                packets += 1
                found = list(self._queries_in(float(time), frame))
                queries += len(found)
                self.skipped += not found
                yield from found
        except dpkt.NeedData:
            self.skipped += 1  # the capture was stopped in the middle of its last packet
        except _MALFORMED as error:
            raise BenchError(f"{self._path}: packet {packets + 1} is damaged") from error
        if not queries:
            ports = " or ".join(map(str, self._ports))
            raise BenchError(
                f"{self._path}: none of its {packets} packets is a plain DNS query to port {ports}"
            )

    def _queries_in(self, time: float, frame: bytes) -> Iterator[CapturedQuery]:
        try:
            packet = self._unwrap(frame)
        except _MALFORMED:
            return
        if not isinstance(packet, dpkt.ip.IP | dpkt.ip6.IP6):
            return
        segment = packet.data
        if not isinstance(segment, dpkt.udp.UDP | dpkt.tcp.TCP) or segment.dport not in self._ports:
            return
        is_udp = isinstance(segment, dpkt.udp.UDP)
        for message in [bytes(segment.data)] if is_udp else self._streams.messages(packet):
            if query := _question(message):
                yield CapturedQuery(time, str(ipaddress.ip_address(packet.src)), query)


def read_capture(path: Path, ports: Collection[int] = DNS_PORTS) -> Iterator[CapturedQuery]:
    """Yields the plain DNS queries sent to `ports`, over UDP and TCP, in the file's order."""
    with open_source(path) as stream:
        yield from CaptureReader(stream, path, ports)
