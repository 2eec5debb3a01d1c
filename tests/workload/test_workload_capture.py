"""Queries come out of captures with their time and client, and nothing else does."""

import gzip
import io
import random
import socket

import dns.message
import dpkt
import pytest

from adtls_bench.errors import BenchError
from adtls_bench.workload import CapturedQuery, Query, normalise, read_capture

CLIENT, SERVER = "192.0.2.7", "192.0.2.53"
ETHERNET = bytes(12) + b"\x08\x00"
LINK_HEADERS = {
    "Ethernet": (1, ETHERNET),
    "VLAN": (1, bytes(12) + b"\x81\x00\x00\x05\x08\x00"),
    "BSD loopback": (0, b"\x02\0\0\0"),
    "raw": (101, b""),
    "Linux any": (113, bytes(14) + b"\x08\x00"),
    "Linux any, version 2": (276, b"\x08\x00" + bytes(18)),
}


def wire(name, rdtype="A", **options):
    return dns.message.make_query(name, rdtype, id=7, **options).to_wire()


def ipv4(segment):
    addresses = {"src": socket.inet_aton(CLIENT), "dst": socket.inet_aton(SERVER)}
    protocol = socket.IPPROTO_UDP if isinstance(segment, dpkt.udp.UDP) else socket.IPPROTO_TCP
    return bytes(dpkt.ip.IP(p=protocol, data=segment, **addresses))


def udp(message, port=53):
    return dpkt.udp.UDP(sport=4000, dport=port, ulen=8 + len(message), data=message)


def tcp(data, sequence):
    return dpkt.tcp.TCP(sport=4000, dport=53, seq=sequence % 2**32, flags=0x10, data=data)


def capture(packets, link_type=101, kind=dpkt.pcap, **options):
    out = io.BytesIO()
    writer = kind.Writer(out, linktype=link_type, **options)
    for number, packet in enumerate(packets):
        writer.writepkt(packet, ts=1000.25 + number)
    return out.getvalue()


@pytest.fixture
def save(tmp_path):
    def write(content):
        path = tmp_path / "trace"
        path.write_bytes(content)
        return path

    return write


@pytest.mark.parametrize("link", LINK_HEADERS)
@pytest.mark.parametrize("kind", [dpkt.pcap, dpkt.pcapng])
def test_a_query_comes_with_its_time_and_client(save, link, kind):
    link_type, header = LINK_HEADERS[link]
    content = capture([header + ipv4(udp(wire("Example.COM", "HTTPS")))], link_type, kind)
    expected = [CapturedQuery(1000.25, CLIENT, Query("example.com", "HTTPS"))]
    assert list(read_capture(save(content))) == expected
    assert list(read_capture(save(gzip.compress(content)))) == expected


def test_ipv6_and_nanosecond_times(save):
    segment = udp(wire("example.com"))
    source = socket.inet_pton(socket.AF_INET6, "2001:db8::7")
    packet = dpkt.ip6.IP6(src=source, dst=source, nxt=17, plen=len(segment), data=segment)
    [found] = read_capture(save(capture([bytes(packet)], nano=True)))
    assert (found.time, found.client) == (1000.25, "2001:db8::7")


def test_all_but_queries_is_skipped_and_counted(save, tmp_path):
    response = dns.message.make_response(dns.message.make_query("answer.example", "A")).to_wire()
    others = [udp(response), udp(wire("a.example"), 5353), udp(wire("id.server", rdclass="CH"))]
    packets = [*map(ipv4, others), b"junk", ipv4(udp(b"short")), ipv4(udp(wire("kept.example")))]
    source = save(capture(packets))
    workload = normalise(source, tmp_path / "plain")
    assert (workload.path.read_text(), workload.skipped) == ("kept.example A\n", 5)
    assert [found.query.name for found in read_capture(source, ports=[5353])] == ["a.example"]


@pytest.mark.parametrize("seed", range(20))
def test_tcp_queries_count_once_however_they_are_cut_and_repeated(save, seed):
    chance = random.Random(seed)
    names = [f"n{number}.example" for number in range(20)]
    stream = b"".join(len(message).to_bytes(2, "big") + message for message in map(wire, names))
    first, packets, sent = 2**32 - 100, [], 0
    while sent < len(stream):
        start = max(0, sent - chance.choice([0, 0, 5, 50]))
        end = start + chance.randint(1, 80)
        packets.append(ipv4(tcp(stream[start:end], first + start)))
        sent = max(sent, end)
    assert [found.query.name for found in read_capture(save(capture(packets)))] == names


@pytest.mark.parametrize("kind", [dpkt.pcap, dpkt.pcapng])
def test_a_capture_cut_in_its_last_packet_keeps_the_rest(save, kind):
    packets = [ipv4(udp(wire("a.example"))), ipv4(udp(wire("b.example")))]
    whole = capture(packets, kind=kind)
    for size in range(len(capture(packets[:1], kind=kind)), len(whole) - 8):
        assert [found.query.name for found in read_capture(save(whole[:size]))] == ["a.example"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"example.com A\n", "not a pcap"),
        (capture([])[:10], "header is damaged"),
        (capture([b"frame"], link_type=127), "link type 127"),
        (capture([ipv4(udp(b"encrypted", 853))]), "none of its 1 packets"),
    ],
)
def test_an_unusable_capture_is_refused(save, content, cause):
    with pytest.raises(BenchError, match=f"trace: .*{cause}"):
        list(read_capture(save(content)))


@pytest.mark.parametrize("kind", [dpkt.pcap, dpkt.pcapng])
def test_damage_gives_fewer_queries_or_a_clear_error(save, kind):
    chance = random.Random(1)
    whole = capture([ETHERNET + ipv4(udp(wire("a.example")))] * 3, 1, kind)
    for _ in range(400):
        damaged = bytearray(whole)
        for _ in range(3):
            damaged[chance.randrange(len(whole))] = chance.randrange(256)
        try:
            assert len(list(read_capture(save(damaged)))) <= 3
        except BenchError as error:
            assert "trace: " in str(error)
