"""The generator against scripted TLS and HTTP/2 servers."""

import ssl
import struct

import pytest
from loadgen_servers import framed, make_certificate, read_queries, reply_to, tcp_mock

DATA, HEADERS, RST_STREAM, SETTINGS, GOAWAY = 0, 1, 3, 4, 7
END_STREAM, END_HEADERS = 1, 4
PREFACE_SIZE = 24
STATUS_200 = b"\x88"


@pytest.fixture
def tls_mock(tmp_path):
    def serve(converse, protocols=("h2", "dot"), **certificate_options):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        certificate = make_certificate(tmp_path, **certificate_options)
        context.load_cert_chain(certificate, tmp_path / "key.pem")
        context.set_alpn_protocols(protocols)

        def handle(connection, _reader):
            with context.wrap_socket(connection.dup(), True) as tls, tls.makefile("rb") as reader:
                converse(tls, reader)

        return tcp_mock(handle)

    return serve


def frame(kind, flags, stream, payload):
    return len(payload).to_bytes(3, "big") + struct.pack("!BBI", kind, flags, stream) + payload


def request_frames(tls, reader):
    reader.read(PREFACE_SIZE)
    tls.sendall(frame(SETTINGS, 0, 0, b""))
    while len(head := reader.read(9)) == 9:
        payload = reader.read(int.from_bytes(head[:3], "big"))
        if head[3] in (DATA, HEADERS):
            yield head[3], int.from_bytes(head[5:], "big"), payload


def response(stream, query):
    headers = frame(HEADERS, END_HEADERS, stream, STATUS_200)
    return headers + frame(DATA, END_STREAM, stream, reply_to(query))


@pytest.mark.usefixtures("each_library")
def test_each_body_follows_its_own_headers(seen, clients, tls_mock):
    kinds = []

    def answer(tls, reader):
        for kind, stream, payload in request_frames(tls, reader):
            kinds.append(kind)
            if kind == DATA:
                tls.sendall(response(stream, payload))

    with tls_mock(answer) as port:
        counts = seen(clients("doh", port=port, in_flight=8), seconds=0.1).counts
    assert kinds == [HEADERS, DATA] * counts.answered
    assert counts.answered >= 8


def test_after_goaway_open_streams_finish_and_no_new_one_starts(seen, clients, tls_mock):
    def answer_one_of_two(tls, reader):
        for kind, stream, payload in request_frames(tls, reader):
            if (kind, stream) == (DATA, 3):
                tls.sendall(frame(GOAWAY, 0, 0, struct.pack("!II", 3, 0)) + response(3, payload))

    with tls_mock(answer_one_of_two) as port:
        counts = seen(clients("doh", port=port, in_flight=2, deadline=1)).counts
    assert (counts.queries, counts.answered, counts.timeouts) == (2, 1, 1)


@pytest.mark.parametrize(
    ("sent_bytes", "flags", "outcome"),
    [(0, 0, "failed"), (20, 0, "failed"), (20, END_STREAM, "wrong"), (512, END_STREAM, "answered")],
)
def test_a_reset_without_an_error_code_fails_only_an_unfinished_answer(
    seen, clients, tls_mock, sent_bytes, flags, outcome
):
    def answer_and_reset(tls, reader):
        for kind, stream, payload in request_frames(tls, reader):
            if kind == DATA:
                tls.sendall(
                    frame(HEADERS, END_HEADERS, stream, STATUS_200)
                    + frame(DATA, flags, stream, reply_to(payload)[:sent_bytes])
                    + frame(RST_STREAM, 0, stream, bytes(4))
                )

    with tls_mock(answer_and_reset) as port:
        counts = seen(clients("doh", port=port), seconds=0.1).counts
    assert getattr(counts, outcome) == counts.queries > 0


@pytest.mark.usefixtures("each_library")
def test_a_server_without_http2_is_named_as_such(seen, clients, tls_mock):
    with tls_mock(lambda _, reader: reader.read(), protocols=["http/1.1"]) as port:
        result = seen(clients("doh", port=port), seconds=0.01)
    assert "does not offer HTTP/2" in result.last_error


@pytest.mark.usefixtures("each_library")
def test_certificates_of_two_servers_are_not_mixed_up(play, clients, tls_mock):
    def answer(tls, reader):
        for query in read_queries(reader):
            tls.sendall(framed(reply_to(query)))

    fields = {"mode": "per-query", "rate": 100, "even_arrivals": True}
    with tls_mock(answer, key="rsa:2048") as port:
        result = play(clients(name="rsa", port=port, **fields), clients(name="ec", **fields))
    assert result.populations["rsa"].signatures == {"RSA-PSS": 30}
    assert result.populations["ec"].signatures == {"ECDSA": 30}


@pytest.mark.parametrize("transport", ["dot", "doh"])
@pytest.mark.parametrize(("apart", "expected"), [(True, [1] * 4), (False, [4])])
@pytest.mark.usefixtures("each_library")
def test_queries_share_a_record_unless_told_not_to(
    seen, clients, tls_mock, transport, apart, expected
):
    records = []

    def listen(tls, _reader):
        while record := tls.recv(1 << 14):  # never more than one record
            records.append(record.count(b"\4wild\4test"))

    fields = {"in_flight": 4, "deadline": 0.4, "graceful_close": True, "record_per_query": apart}
    with tls_mock(listen) as port:
        seen(clients(transport, port=port, **fields), seconds=0.2)
    assert list(filter(None, records)) == expected
