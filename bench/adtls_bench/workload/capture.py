"""Reads the DNS queries in a pcap or pcapng file, with their responses."""

from __future__ import annotations

import io
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import dpkt

from adtls_bench.workload.entry import Entry, spell_address
from adtls_bench.workload.frames import MALFORMED, Frame, is_capture, read_frames
from adtls_bench.workload.options import DNS_PORTS, ReadOptions
from adtls_bench.workload.pairing import Keyed, paired
from adtls_bench.workload.query import Query
from adtls_bench.workload.reassembly import MOST_FLOWS, Flow, Fragments, Payload, Streams
from adtls_bench.workload.source import open_source
from adtls_bench.workload.summary import OTHER_PORT, Reading, Skip
from adtls_bench.workload.upstream import from_clients
from adtls_bench.workload.wire import parse_message

__all__ = [
    "DNS_PORTS",
    "MOST_FLOWS",
    "CaptureReader",
    "CapturedQuery",
    "capture_entries",
    "is_capture",
    "read_capture",
]

_UDP_HEADER = 8
_NOT_UDP_OR_TCP = "packets that are not UDP or TCP over IP"
_SEGMENTS = {dpkt.ip.IP_PROTO_UDP: dpkt.udp.UDP, dpkt.ip.IP_PROTO_TCP: dpkt.tcp.TCP}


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


def _fragment_of(packet: Any) -> tuple[int, int, bool] | None:
    """Gives the datagram's id, this part's offset, and whether more follows."""
    if isinstance(packet, dpkt.ip.IP):
        is_part = packet.mf or packet.offset
        return (packet.id, 8 * packet.offset, bool(packet.mf)) if is_part else None
    header = packet.extension_hdrs.get(dpkt.ip.IP_PROTO_FRAGMENT)
    return None if header is None else (header.id, 8 * header.frag_off, bool(header.m_flag))


class _Decoder:
    """Turns frames into DNS messages."""

    def __init__(self, reading: Reading) -> None:
        self.packets = self.queries = 0
        self._reading, self._ports = reading, reading.options.ports
        self._fragments, self._streams = Fragments(reading), Streams(reading)

    def messages(self, frames: Iterator[Frame]) -> Iterator[Keyed]:
        for frame in frames:
            self.packets += 1
            before = self.queries
            try:
                yield from self._parsed(self._payloads(frame))
            except Skip as cause:
                self._reading.skip(str(cause))
            self._reading.packets_without_query += self.queries == before
        yield from self._parsed(self._streams.finish())
        self._fragments.finish()

    def _segment(self, frame: Frame) -> tuple[Any, Any]:
        """Gives the IP packet, and its UDP or TCP segment unless a fragment is still missing."""
        if frame.link_type not in _LINK_LAYERS:
            raise Skip(f"packets of link type {frame.link_type}, which is not supported")
        try:
            packet = _LINK_LAYERS[frame.link_type](frame.data)
            if not isinstance(packet, dpkt.ip.IP | dpkt.ip6.IP6) or packet.p not in _SEGMENTS:
                raise Skip(_NOT_UDP_OR_TCP)
            kind, data = _SEGMENTS[packet.p], packet.data
            if fragment := _fragment_of(packet):
                number, offset, more = fragment
                key = (packet.src, packet.dst, packet.p, number)
                data = self._fragments.add(key, frame.time or 0, offset, bytes(data), more)
            return packet, kind(data) if isinstance(data, bytes) else data
        except MALFORMED as error:
            raise Skip("malformed packets") from error

    def _payloads(self, frame: Frame) -> Iterator[Payload]:
        packet, segment = self._segment(frame)
        if segment is None:
            return
        if segment.dport not in self._ports and segment.sport not in self._ports:
            raise Skip(OTHER_PORT)
        flow = Flow(packet.src, segment.sport, packet.dst, segment.dport)
        if isinstance(segment, dpkt.udp.UDP):
            size = max(segment.ulen - _UDP_HEADER, len(segment.data))
            yield Payload(frame.time, flow, "udp", bytes(segment.data), size)
        else:
            yield from self._streams.add(frame.time, flow, segment)

    def _parsed(self, payloads: Iterator[Payload]) -> Iterator[Keyed]:
        for payload in payloads:
            try:
                yield self._keyed(payload)
            except Skip as cause:
                self._reading.skip(str(cause))

    def _keyed(self, payload: Payload) -> Keyed:
        number, query, flags, response = parse_message(payload.data, payload.size)
        flow = payload.flow.reverse() if response else payload.flow
        if flow.destination_port not in self._ports:
            raise Skip(OTHER_PORT)
        self.queries += response is None
        client, server = spell_address(flow.source), spell_address(flow.destination)
        entry = Entry(query, payload.time, client, server, payload.transport, flags, response)
        return (flow, number, query), entry


def capture_entries(stream: io.BufferedReader, reading: Reading) -> Iterator[Entry]:
    decoder = _Decoder(reading)
    messages = decoder.messages(read_frames(stream, reading))
    yield from from_clients(paired(messages, reading), reading)
    if not decoder.queries:
        ports = " or ".join(map(str, reading.options.ports))
        causes = "; ".join(f"{cause}: {count:,}" for cause, count in reading.skipped.items())
        raise reading.error(
            f"none of its {decoder.packets} packets is a plain DNS query to port {ports}"
            + (f" ({causes})" if causes else "")
        )


class CaptureReader:
    """Yields the queries, and counts in `skipped` the packets that completed none."""

    def __init__(self, stream: io.BufferedReader, path: Path, ports: Collection[int]) -> None:
        self.skipped = 0
        self._stream, self._reading = stream, Reading(path, ReadOptions(ports=ports))
        if not is_capture(stream):
            raise self._reading.error("this is not a pcap or pcapng file")

    def __iter__(self) -> Iterator[CapturedQuery]:
        for entry in capture_entries(self._stream, self._reading):
            yield CapturedQuery(entry.time or 0.0, entry.client or "", entry.query)
        self.skipped = self._reading.packets_without_query


def read_capture(path: Path, ports: Collection[int] = DNS_PORTS) -> Iterator[CapturedQuery]:
    """Yields the plain DNS queries sent to `ports`, over UDP and TCP, in the file's order."""
    with open_source(path) as stream:
        yield from CaptureReader(stream, path, ports)
