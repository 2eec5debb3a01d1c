"""Reads the clients' queries and their responses in a dnstap file."""

from __future__ import annotations

import io
from collections.abc import Iterator
from typing import Any

import dnstap_pb
from google.protobuf.message import DecodeError

from adtls_bench.workload.entry import TRANSPORTS, Entry, Flags, spell_address
from adtls_bench.workload.frames import CUT_OFF
from adtls_bench.workload.pairing import Keyed, paired
from adtls_bench.workload.summary import UPSTREAM, Reading, Skip
from adtls_bench.workload.wire import parse_message

_CONTENT_TYPE = b"protobuf:dnstap.Dnstap"
_LONGEST_FRAME = 1 << 20
_MALFORMED = "malformed dnstap messages"
_KINDS = dnstap_pb.Message.Type
# An authoritative server logs its clients as AUTH, and a tool such as kdig logs itself as TOOL.
_QUERIES = (_KINDS.CLIENT_QUERY, _KINDS.AUTH_QUERY, _KINDS.TOOL_QUERY)
_RESPONSES = (_KINDS.CLIENT_RESPONSE, _KINDS.AUTH_RESPONSE, _KINDS.TOOL_RESPONSE)
_UPSTREAM_QUERIES = (_KINDS.RESOLVER_QUERY, _KINDS.FORWARDER_QUERY, _KINDS.STUB_QUERY)
_PROTOCOLS = {1: "udp", 2: "tcp", 3: "dot", 4: "doh", 7: "doq"}


def is_dnstap(stream: io.BufferedReader) -> bool:
    start = stream.peek(64)[:64]
    return start.startswith(bytes(4)) and _CONTENT_TYPE in start


def _data_frames(stream: io.BufferedReader, reading: Reading) -> Iterator[bytes]:
    """Each frame follows its length. A length of zero marks the next as a control frame."""
    is_control = False
    while prefix := stream.read(4):
        size = int.from_bytes(prefix, "big")
        if size > _LONGEST_FRAME:
            raise reading.error(f"it is damaged: a frame claims {size:,} bytes")
        frame = stream.read(size)
        if len(prefix) + len(frame) < 4 + size:
            reading.skip(CUT_OFF)
        elif size and not is_control:
            yield frame
        is_control = size == 0


def _time(tap: Any) -> float | None:
    if tap.HasField("query_time_sec"):
        return float(tap.query_time_sec + tap.query_time_nsec / 1e9)
    if tap.HasField("response_time_sec"):
        return float(tap.response_time_sec + tap.response_time_nsec / 1e9)
    return None


def _keyed(frame: bytes) -> Keyed:
    try:
        tap = dnstap_pb.Dnstap.FromString(frame).message
        client = spell_address(tap.query_address) if tap.query_address else None
        server = spell_address(tap.response_address) if tap.response_address else None
    except (DecodeError, ValueError) as error:
        raise Skip(_MALFORMED) from error
    if tap.type not in _QUERIES + _RESPONSES:
        raise Skip(UPSTREAM if tap.type in _UPSTREAM_QUERIES else "other dnstap messages")
    wire = tap.query_message if tap.type in _QUERIES else tap.response_message
    number, query, flags, response = parse_message(wire)
    if (response is None) != (tap.type in _QUERIES):
        raise Skip(_MALFORMED)
    if response:
        flags = Flags(flags.recursion_desired, flags.checking_disabled)  # these two are echoed
    protocol = _PROTOCOLS.get(tap.socket_protocol, "") if tap.HasField("socket_protocol") else ""
    entry = Entry(query, _time(tap), client, server, TRANSPORTS.get(protocol), flags, response)
    return (client, tap.query_port, number, query), entry


def _messages(stream: io.BufferedReader, reading: Reading) -> Iterator[Keyed]:
    found = False
    for frame in _data_frames(stream, reading):
        try:
            yield _keyed(frame)
            found = True
        except Skip as cause:
            reading.skip(str(cause))
    if not found:
        raise reading.error(
            "this dnstap file has no client queries; Unbound logs them with "
            f"dnstap-log-client-query-messages: yes{reading.explanation()}"
        )


def dnstap_entries(stream: io.BufferedReader, reading: Reading) -> Iterator[Entry]:
    reading.format = "dnstap"
    return paired(_messages(stream, reading), reading, responses_suffice=True)
