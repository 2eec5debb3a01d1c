"""The transport doq, against Unbound's own server and against scripted ones on aioquic."""

import itertools

import pytest
from aioquic.quic import events
from loadgen_quic import doq_mock, lossy_link
from loadgen_servers import (
    ADDRESS,
    ROOT,
    SERVER_NAME,
    framed,
    make_certificate,
    reply_to,
    running_unbound,
)

from adtls_bench.errors import BenchError
from adtls_bench.loadgen import Population
from harness.ports import free_ports
from harness.resolver import wait_for

REQUEST_CANCELLED, EXCESSIVE_LOAD = 3, 4


@pytest.fixture(autouse=True)
def on_aws_lc(use_generator):
    use_generator("AWS-LC")


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """Without adtls-enable, so it asks every client without a token for a Retry."""
    program = ROOT / "build/aws-lc/sbin/unbound"
    if not program.is_file():
        pytest.skip("needs `make aws-lc`")
    [port] = free_ports()
    records = (f"local-data: 'big.test. TXT \"{number:0200}\"'" for number in range(200))
    options = "\n".join([f"interface: 127.0.0.1@{port}", f"quic-port: {port}", *records])
    with running_unbound(tmp_path_factory.mktemp("doq"), options, program) as unbound:
        unbound.ports["doq"] = port
        yield unbound


@pytest.fixture
def clients(server, query_file):
    def make(name="a.wild.test A", **fields):
        defaults = {"port": server.ports["doq"], "queries": query_file(name), "deadline": 10}
        return Population(name="p", transport="doq", **{**defaults, **fields})

    return make


@pytest.mark.parametrize("alone", [False, True], ids=["packed", "datagram-per-query"])
def test_queries_beyond_the_servers_ten_streams_wait_their_turn(seen, clients, alone):
    result = seen(
        clients(connections=3, in_flight=25, record_per_query=alone, expect_address=ADDRESS)
    )
    assert result.counts.answered == result.counts.queries > 75
    assert (result.transport, result.kept_connections) == ("doq", 3)
    assert result.tls_versions == {"TLSv1.3": 3}


def test_an_answer_may_span_many_datagrams(seen, clients):
    counts = seen(clients("big.test TXT", in_flight=2)).counts
    assert counts.answered == counts.queries > 0
    assert counts.bytes_received > 40_000 * (counts.answered - 2)


@pytest.mark.parametrize(
    ("fields", "resumed", "retried"),
    [
        ({}, False, True),
        ({"resume": True}, True, False),
        ({"resume": True, "single_use_tickets": True}, True, False),
        ({"resume": True, "source": "127.16.0.0/12"}, True, True),
    ],
    ids=["new", "returning", "single-use", "other-addresses"],
)
def test_a_ticket_resumes_and_a_token_spares_its_own_address_the_retry(
    seen, clients, fields, resumed, retried
):
    counts = seen(clients(mode="per-query", **fields), seconds=0.5).counts
    assert counts.answered == counts.queries > 2
    assert (counts.resumed_handshakes > 0, counts.full_handshakes > 0) == (resumed, not resumed)
    assert counts.retries == pytest.approx(counts.connects if retried else 0, abs=retried)


def test_a_replayed_client_has_its_own_ticket_and_token(seen, clients, query_file):
    files = {
        "queries": query_file(*["a.wild.test A"] * 4),
        "timing": query_file("0 0", "0 1", "0.5 0", "0.5 2"),
    }
    population = clients(
        mode="replay", resume=True, idle_timeout=0, source="127.16.0.0/12", **files
    )
    counts = seen(population, seconds=1).counts
    assert (counts.answered, counts.resumed_handshakes, counts.retries) == (4, 1, 3)


def test_what_a_link_loses_is_sent_again(seen, clients, server, query_file):
    numbers = itertools.count()
    names = query_file(*["a.wild.test A"] * 30)
    # The first hello too, after which only the client's own timer can help.
    with lossy_link(server.ports["doq"], lambda _: next(numbers) % 7 == 0) as port:
        result = seen(clients(port=port, queries=names, once=True), seconds=30)
    assert (result.counts.answered, result.counts.connects) == (30, 0)


def test_an_abandoned_hello_is_one_padded_datagram(seen, clients):
    counts = seen(
        clients(mode="full-hello", queries=None, rate=50, even_arrivals=True, deadline=0.1)
    ).counts
    assert (counts.full_handshakes, counts.retries) == (0, 0)
    assert counts.bytes_sent == 1200 * counts.connects > counts.bytes_received > 0


def test_a_post_quantum_hello_and_a_verified_certificate_work(seen, clients, server):
    trusting = {"ca_file": server.certificate, "server_name": SERVER_NAME}
    result = seen(clients(groups="X25519MLKEM768:X25519", **trusting))
    assert result.counts.answered > 0
    assert (result.groups, result.signatures) == ({"X25519MLKEM768": 1}, {"ECDSA": 1})


def test_another_certificate_is_refused(seen, clients, tmp_path):
    result = seen(clients(mode="per-query", ca_file=make_certificate(tmp_path)))
    assert result.counts.refused == result.counts.queries > 0
    assert result.last_error == "certificate verify failed"


def test_a_closed_port_refuses(seen, clients):
    result = seen(clients(mode="per-query", port=free_ports()[0]))
    assert result.counts.refused == result.counts.queries > 0


def replying(change):
    return lambda quic, stream, request: quic.send_stream_data(
        stream, change(reply_to(request[2:])), True
    )


@pytest.mark.parametrize(
    ("answer", "outcome", "error"),
    [
        (replying(framed), "answered", ""),
        (replying(lambda reply: framed(b"\0\1" + reply[2:])), "wrong", ""),
        (replying(lambda reply: framed(reply) * 2), "wrong", ""),
        (replying(lambda reply: framed(reply)[:-1]), "wrong", ""),
        (replying(lambda _: b""), "wrong", ""),
        (lambda quic, stream, _: quic.reset_stream(stream, 1), "failed", "QUIC stream reset"),
        (lambda quic, *_: quic.close(EXCESSIVE_LOAD), "refused", "for excessive load"),
    ],
    ids=["sound", "other-id", "two-messages", "cut", "empty", "reset", "closed"],
)
def test_each_reply_has_its_outcome(seen, clients, tmp_path, answer, outcome, error):
    with doq_mock(tmp_path, answer) as (port, _):
        result = seen(clients(port=port, once=True), seconds=10)
    assert getattr(result.counts, outcome) == result.counts.queries == 1
    assert error in result.last_error


@pytest.mark.parametrize(("padding", "size"), [(None, 128), (0, 40), (468, 468)])
def test_each_query_has_a_stream_and_id_0_and_is_padded(
    seen, clients, query_file, tmp_path, padding, size
):
    names = query_file(*["a.wild.test A"] * 3)
    with doq_mock(tmp_path, replying(framed)) as (port, heard):
        seen(clients(port=port, queries=names, once=True, padding=padding), seconds=10)
        wait_for(lambda: isinstance(heard[-1], events.ConnectionTerminated), "the client's goodbye")
    requests = [(e.stream_id, e.data[:4], e.end_stream) for e in heard if hasattr(e, "data")]
    assert requests == [(stream, size.to_bytes(2, "big") + b"\0\0", True) for stream in (0, 4, 8)]
    assert heard[-1].error_code == 0


def test_a_query_that_times_out_is_cancelled(seen, clients, tmp_path):
    with doq_mock(tmp_path, lambda *_: None) as (port, heard):
        counts = seen(clients(port=port, deadline=0.5), seconds=0.7).counts
    assert counts.timeouts == counts.queries == 2
    stops = [event for event in heard if isinstance(event, events.StopSendingReceived)]
    assert (stops[0].stream_id, stops[0].error_code) == (0, REQUEST_CANCELLED)


def test_the_servers_idle_timeout_ends_a_connection(seen, clients, tmp_path):
    with doq_mock(tmp_path, replying(framed), idle_timeout=0.3) as (port, _):
        result = seen(clients(port=port, mode="idle", no_reconnect=True), seconds=1.5)
    assert (result.open_at_start, result.counts.closed_by_server, result.open_at_end) == (1, 1, 0)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"mode": "silent"}, "need TCP"),
        ({"mode": "half-hello"}, "need TCP"),
        ({"never_read": True}, "need TCP"),
        ({"fast_open": True}, "needs TCP"),
        ({"tls_version": "1.2"}, "only TLS 1.3"),
    ],
)
def test_what_doq_cannot_do_is_refused(seen, clients, fields, message):
    with pytest.raises(BenchError, match=message):
        seen(clients(**fields))


def test_the_generator_on_openssl_says_which_one_to_use(seen, clients, use_generator):
    use_generator("OpenSSL")
    with pytest.raises(BenchError, match="make loadgen-aws-lc"):
        seen(clients())
