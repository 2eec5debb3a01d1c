"""Captures and dnstap give the clients' queries with their responses."""

import random
import socket
import struct

import dns.message
import dns.rrset
import dnstap_pb
import dpkt
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from test_workload_capture import CLIENT, ETHERNET, SERVER, capture, ipv4, tcp, udp, wire
from test_workload_formats import source

from adtls_bench.errors import BenchError
from adtls_bench.workload import Response

QUERY = wire("a.example", want_dnssec=True)
ANSWER = dns.message.make_response(dns.message.from_wire(QUERY))
ANSWER.answer.append(dns.rrset.from_text("a.example.", 300, "IN", "A", "192.0.2.1"))
REPLY = ANSWER.to_wire()


def sent(sender, receiver, segment):
    ends = {"src": socket.inet_aton(sender), "dst": socket.inet_aton(receiver)}
    return bytes(dpkt.ip.IP(p=17, data=segment, **ends))


def dnstap(*messages):
    start = struct.pack("!5I", 0, 34, 2, 1, 22) + b"protobuf:dnstap.Dnstap"
    frames = (dnstap_pb.Dnstap(type=1, message=message).SerializeToString() for message in messages)
    return start + b"".join(struct.pack("!I", len(frame)) + frame for frame in frames)


def fragment(version, offset, data, more):
    if version == 4:
        head = struct.pack("!BxHHHBB10x", 0x45, 20 + len(data), 9, more << 13 | offset // 8, 64, 17)
        return head + data
    return struct.pack("!IHBB32xBxHI", 6 << 28, 8 + len(data), 44, 64, 17, offset | more, 9) + data


UPSTREAM = sent(SERVER, "198.51.100.1", udp(QUERY))
BACK = sent(SERVER, CLIENT, dpkt.udp.UDP(sport=53, dport=4000, data=REPLY))
ON_RESOLVER = {
    "pcap": capture([ipv4(udp(QUERY)), UPSTREAM, BACK]),
    "pcapng": capture([ipv4(udp(QUERY)), UPSTREAM, BACK], kind=dpkt.pcapng),
    "dnstap": dnstap(
        {"type": 5, "query_message": QUERY},
        {"type": 3, "query_message": QUERY},
        {"type": 6, "response_message": REPLY},
    ),
}


@pytest.mark.parametrize("form", ON_RESOLVER)
def test_a_query_has_its_response_and_upstream_is_left_out(tmp_path, form):
    [entry] = read = source(tmp_path, ON_RESOLVER[form])
    assert entry.response == Response("NOERROR", len(REPLY), 300, truncated=False, empty=False)
    assert entry.flags == (True, False, True, True)
    assert read.summary.skipped == {"the resolver's own upstream queries": 1}


@pytest.mark.parametrize(("resolvers", "count"), [(None, 2), ([SERVER], 1), ([], 2)])
def test_a_forwarder_with_another_address_can_be_named(tmp_path, resolvers, count):
    content = capture([ipv4(udp(QUERY)), sent("203.0.113.1", "198.51.100.1", udp(QUERY))])
    summary = source(tmp_path, content, resolvers=resolvers).summary
    assert (summary.queries, "--resolver" in str(summary)) == (count, resolvers is None)


def test_each_interface_has_its_link_type(tmp_path):
    packet = ipv4(udp(QUERY))
    second = bytes(dpkt.pcapng.InterfaceDescriptionBlockLE(linktype=101))
    second += bytes(dpkt.pcapng.EnhancedPacketBlockLE(iface_id=1, pkt_data=packet))
    content = capture([ETHERNET + packet], 1, dpkt.pcapng) + second
    assert source(tmp_path, content).summary.queries == 2


@pytest.mark.parametrize("version", [4, 6])
@pytest.mark.parametrize("seed", range(8))
def test_fragments_are_joined_in_any_order(tmp_path, version, seed):
    data, size = bytes(udp(QUERY)), 8 * (1 + seed % 3)
    starts = range(0, len(data), size)
    parts = [fragment(version, at, data[at : at + size], at != starts[-1]) for at in starts]
    random.Random(seed).shuffle(parts)
    assert [entry.query.name for entry in source(tmp_path, capture(parts))] == ["a.example"]


@pytest.mark.parametrize("seed", range(8))
def test_tcp_segments_are_put_in_order(tmp_path, seed):
    data = (struct.pack("!H", len(QUERY)) + QUERY) * 9
    first, *rest = (ipv4(tcp(data[at : at + 17], at)) for at in range(0, len(data), 17))
    random.Random(seed).shuffle(rest)
    assert source(tmp_path, capture([first, *rest])).summary.queries == 9


@pytest.mark.parametrize("form", ON_RESOLVER)
@settings(derandomize=True, deadline=None, database=None, max_examples=150)
@given(st.integers(0, 400), st.binary(min_size=1, max_size=4))
def test_damage_gives_queries_or_a_clear_error(tmp_path_factory, form, at, new):
    whole = ON_RESOLVER[form]
    damaged = source(tmp_path_factory.getbasetemp(), whole[:at] + new + whole[at + len(new) :])
    try:
        assert 1 <= damaged.summary.queries <= 3
    except BenchError as error:
        assert "source" in str(error)
