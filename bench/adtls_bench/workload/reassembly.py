"""Puts IP fragments and TCP segments together as they come, in bounded memory."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import dpkt

from adtls_bench.workload.entry import Transport
from adtls_bench.workload.summary import Reading

MOST_FLOWS = 10_000
MOST_DATAGRAMS = 1000
MOST_SEGMENTS_AHEAD = 64

_FRAGMENT_SECONDS = 30  # Linux's limit; later, the same id belongs to another datagram
_LONGEST_DATAGRAM = 65_535
_SEQUENCE_SPACE = 2**32
_LARGEST_WINDOW = 2**24
_DNS_HEADER = 12
_INCOMPLETE = "fragmented datagrams with a part missing"
_GAP = "gaps in TCP streams"


class Flow(NamedTuple):
    source: bytes
    source_port: int
    destination: bytes
    destination_port: int

    def reverse(self) -> Flow:
        return Flow(self.destination, self.destination_port, self.source, self.source_port)


class Payload(NamedTuple):
    """One DNS message."""

    time: float | None
    flow: Flow
    transport: Transport
    data: bytes
    size: int  # more than the data if the capture's snap length cut it


@dataclass
class _Datagram:
    began: float
    parts: dict[int, bytes] = field(default_factory=dict)  # by offset
    held: int = 0
    size: int | None = None  # known from the last fragment

    def joined(self) -> bytes | None:
        if self.size is None or self.held < self.size:
            return None
        data = bytearray()
        for offset, part in sorted(self.parts.items()):
            if offset > len(data):
                return None
            data += part[len(data) - offset :]
        return bytes(data[: self.size]) if len(data) >= self.size else None


class Fragments:
    def __init__(self, reading: Reading) -> None:
        self._reading = reading
        self._datagrams: OrderedDict[Hashable, _Datagram] = OrderedDict()

    def add(self, key: Hashable, time: float, offset: int, data: bytes, more: bool) -> bytes | None:
        """Gives the datagram's payload once it is whole."""
        if key in self._datagrams and time - self._datagrams[key].began > _FRAGMENT_SECONDS:
            self._drop(key)
        datagram = self._datagrams.setdefault(key, _Datagram(time))
        datagram.held += len(data) - len(datagram.parts.get(offset, b""))
        datagram.parts[offset] = data
        if not more:
            datagram.size = offset + len(data)
        if (whole := datagram.joined()) is not None:
            del self._datagrams[key]
        elif datagram.held > 2 * _LONGEST_DATAGRAM:
            self._drop(key)
        elif len(self._datagrams) > MOST_DATAGRAMS:
            self._drop(next(iter(self._datagrams)))
        return whole

    def _drop(self, key: Hashable) -> None:
        del self._datagrams[key]
        self._reading.skip(_INCOMPLETE)

    def finish(self) -> None:
        for key in list(self._datagrams):
            self._drop(key)


def _starts_message(data: bytes) -> bool:
    """Tells a message's start from its middle, by the length and the count of questions."""
    return len(data) < 8 or (int.from_bytes(data[:2], "big") >= _DNS_HEADER and data[6:8] < b"\0\2")


class _Stream:
    """One direction of a connection."""

    def __init__(self, flow: Flow, sequence: int, reading: Reading) -> None:
        self._flow, self._reading = flow, reading
        self._expected = sequence
        self._pending = b""
        self.ahead: dict[int, tuple[float | None, bytes]] = {}  # by sequence number

    def distance(self, sequence: int) -> int:
        half = _SEQUENCE_SPACE // 2
        return (sequence - self._expected + half) % _SEQUENCE_SPACE - half

    def add(self, time: float | None, sequence: int, data: bytes) -> Iterator[Payload]:
        if sequence not in self.ahead or len(data) > len(self.ahead[sequence][1]):
            self.ahead[sequence] = (time, data)
        yield from self._advance()
        if len(self.ahead) > MOST_SEGMENTS_AHEAD:
            yield from self.pass_gap()

    def _advance(self) -> Iterator[Payload]:
        for sequence in sorted(self.ahead, key=self.distance):
            repeated = -self.distance(sequence)
            if repeated < 0:
                return
            time, data = self.ahead.pop(sequence)
            self._pending += data[repeated:]
            self._expected += len(data[repeated:])
            yield from self._messages(time)

    def _messages(self, time: float | None) -> Iterator[Payload]:
        while _starts_message(self._pending):
            end = 2 + int.from_bytes(self._pending[:2], "big")
            if len(self._pending) < end:
                return
            message, self._pending = self._pending[2:end], self._pending[end:]
            yield Payload(time, self._flow, "tcp", message, len(message))
        self._pending = b""
        self._reading.skip("TCP data that starts no DNS message")

    def pass_gap(self) -> Iterator[Payload]:
        self._reading.skip(_GAP)
        self._expected, self._pending = min(self.ahead, key=self.distance), b""
        yield from self._advance()

    def finish(self) -> Iterator[Payload]:
        while self.ahead:
            yield from self.pass_gap()
        if self._pending:
            self._reading.skip(_GAP)


class Streams:
    """Orders the segments of each TCP flow, drops retransmissions, and cuts out the messages."""

    def __init__(self, reading: Reading) -> None:
        self._reading = reading
        self._streams: OrderedDict[Flow, _Stream] = OrderedDict()

    def add(self, time: float | None, flow: Flow, segment: Any) -> Iterator[Payload]:
        if segment.flags & dpkt.tcp.TH_ACK and (peer := self._streams.get(flow.reverse())):
            # What has been acknowledged is not sent again, so the capture has missed it.
            while peer.ahead and peer.distance(segment.ack) >= min(map(peer.distance, peer.ahead)):
                yield from peer.pass_gap()
        opens = bool(segment.flags & dpkt.tcp.TH_SYN)
        sequence, data = segment.seq + opens, bytes(segment.data)
        if not opens and not data:
            return
        stream = self._streams.pop(flow, None)
        if stream and (opens or abs(stream.distance(sequence)) > _LARGEST_WINDOW):
            yield from stream.finish()
            stream = None
        self._streams[flow] = stream = stream or _Stream(flow, sequence, self._reading)
        yield from stream.add(time, sequence, data)
        if len(self._streams) > MOST_FLOWS:
            yield from self._streams.popitem(last=False)[1].finish()

    def finish(self) -> Iterator[Payload]:
        for stream in self._streams.values():
            yield from stream.finish()
