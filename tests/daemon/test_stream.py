"""The stream path, against every way that a client can behave."""

import contextlib
import itertools
import random
import re
import select
import socket
import struct
import subprocess
from pathlib import Path

import pytest
from h2.events import StreamEnded, StreamReset

from harness.clients import (
    DOT,
    Stream,
    connect,
    every_transport,
    frame,
    open_stream,
    query,
    was_closed,
)
from harness.resolver import ENVIRONMENT, LOCAL_NAME, run, wait_for

BIG = "big.example."
BIG_DATA = [f"local-data: '{BIG} TXT \"{n:0250}\"'" for n in range(200)]
framed = pytest.mark.parametrize("transport", ["tcp", "dot"])


def numbers_of(client, count):
    return [int.from_bytes(client.answer_bytes()[:2], "big") for _ in range(count)]


def send_in_two(resolver, client, first, second):
    """The control command makes sure that the server's loop has seen the first part alone."""
    client.socket.sendall(first)
    resolver.command("status")
    client.socket.sendall(second)


@framed
def test_queries_cut_at_every_byte(start, transport):
    resolver = start()
    wire = frame(query(number=1)) + frame(query(number=2))
    with Stream(resolver, transport) as client:
        for cut in range(1, len(wire)):
            send_in_two(resolver, client, client.seal(wire[:cut]), client.seal(wire[cut:]))
            assert numbers_of(client, 2) == [1, 2], cut
        client.socket.sendall(b"".join(client.seal(bytes([byte])) for byte in wire * 5))
        assert numbers_of(client, 10) == [1, 2] * 5


@pytest.mark.parametrize("transport", ["dot", "doh"])
def test_records_cut_at_every_byte(start, transport):
    resolver = start()
    with open_stream(resolver, transport) as client:
        assert client.works()
        encode = client.encode if transport == "doh" else frame
        for cut in range(1, 150):
            wire = b"".join(client.seal(encode(query(number=number))) for number in (1, 2))
            send_in_two(resolver, client, wire[:cut], wire[cut:])
            assert numbers_of(client, 2) == [1, 2], cut


def sleeps_of(resolver):
    status = Path(f"/proc/{resolver.pid}/status").read_text()
    return int(re.search(r"^voluntary_ctxt_switches:\s*(\d+)", status, re.MULTILINE)[1])


def test_half_a_record_does_not_spin(start):
    resolver = start()
    with Stream(resolver) as client:
        wire = client.seal(frame(query())) + client.seal(frame(query()))
        client.socket.sendall(wire[:-5])
        client.answer()
        sleeps = sleeps_of(resolver)
        wait_for(lambda: sleeps_of(resolver) > sleeps + 5, "the worker to sleep")


@framed
def test_the_longest_message_and_a_long_answer(start, transport):
    padding = 65535 - len(query(use_edns=0)) - 4
    option = struct.pack("!H", 65001) + frame(bytes(padding))
    longest = query(number=7, use_edns=0)[:-2] + frame(option)
    assert len(longest) == 65535
    with Stream(start(*BIG_DATA), transport) as client:
        client.submit(query(), longest, query(BIG, 8, "TXT"), query(number=9))
        answers = [client.answer() for _ in range(4)]
    assert [answer.id for answer in answers] == [1, 7, 8, 9]
    assert len(answers[2].answer[0]) == 200


@framed
@pytest.mark.parametrize("junk", [b"\0\0", b"\0\x0b" + bytes(11), frame(b"\xff" * 40)])
def test_junk_closes_after_the_answers_before_it(start, transport, junk):
    with Stream(start(), transport) as client:
        client.send(frame(query(number=1)) + frame(query(number=2)) + junk + frame(query(number=3)))
        assert [answer.id for answer in client.answers_until_closed()] == [1, 2]


@every_transport
def test_garbage_leaves_nothing_for_the_next_client(start, transport):
    resolver = start("incoming-num-tcp: 1")
    generator = random.Random(4)
    for _ in range(30):
        with open_stream(resolver, transport) as client, contextlib.suppress(ConnectionError):
            garbage = generator.randbytes(generator.choice([1, 3, 50, 3000]))
            (client.send if generator.random() < 0.7 else client.socket.sendall)(garbage)
        with open_stream(resolver, transport) as client:
            assert client.works()


@framed
def test_5000_queries_behind_one_that_is_never_answered(start, transport):
    resolver = start("num-queries-per-thread: 4096", "outgoing-range: 4096")
    names = [LOCAL_NAME if n % 5 else f"host{n}.example." for n in range(1, 5001)]
    queries = [query(name, number) for number, name in enumerate(names, 1)]
    with Stream(resolver, transport) as client:
        client.submit(query("never.example.", 0), *queries)
        # On a slow machine the first query's SERVFAIL comes before the end.
        answered = filter(None, (numbers_of(client, 1)[0] for _ in itertools.count()))
        numbers = list(itertools.islice(answered, 5000))
        assert sorted(numbers) == list(range(1, 5001))
        assert numbers != sorted(numbers)
        client.submit(query(number=6000))
        assert next(answered) == 6000


@framed
def test_5000_queries_for_one_slow_name_are_each_answered_once(start, upstream, transport):
    resolver = start()
    with Stream(resolver, transport) as client:
        client.submit(*(query("held.example.", number) for number in range(5000)))
        resolver.wait_for_count("queries", 5000)
        upstream.release()
        assert sorted(numbers_of(client, 5000)) == list(range(5000))
        assert client.ask(number=6000).id == 6000


def test_doh_answers_streams_out_of_order(start, upstream):
    with open_stream(start(), "doh") as client:
        client.submit(query("held.example.", 0), *(query(number=n) for n in range(1, 90)))
        assert numbers_of(client, 89) == list(range(1, 90))
        upstream.release()
        assert numbers_of(client, 1) == [0]


def stop_reading(resolver, transport, count=400):
    client = Stream(resolver, transport, receive_buffer=4096)
    client.submit(*(query(BIG, number, "TXT") for number in range(count)))
    return client


@framed
def test_a_client_that_never_reads_meets_back_pressure(start, transport):
    resolver = start(*BIG_DATA)
    with stop_reading(resolver, transport):
        waiting = wait_for(lambda: resolver.stats()["mem.streamwait"], "unsent bytes")
        assert waiting < 2 * 65536
        assert resolver.count("queries") < 400
        with Stream(resolver, transport) as other:
            assert other.works()
    wait_for(lambda: resolver.stats()["mem.streamwait"] == 0, "the bytes to be released")


@framed
def test_clients_that_never_read_do_not_crowd_out_one_that_reads_slowly(start, transport):
    resolver = start(*BIG_DATA, "stream-wait-size: 150k")
    with contextlib.ExitStack() as stack:
        for _ in range(25):
            stack.enter_context(stop_reading(resolver, transport))
        resolver.wait_for_count("closed.unread", 1)
        assert resolver.stats()["mem.streamwait"] <= 150 * 1024
        with stop_reading(resolver, transport, 150) as slow:
            assert numbers_of(slow, 150) == list(range(150))


def test_a_doh_client_that_reads_slowly_gets_everything(start):
    with open_stream(start(*BIG_DATA), "doh", receive_buffer=4096) as client:
        client.submit(*(query(BIG, number, "TXT") for number in range(60)))
        assert sorted(numbers_of(client, 60)) == list(range(60))


@framed
def test_a_half_close_gets_the_answers_that_are_ready(start, transport):
    resolver = start(*BIG_DATA)
    with Stream(resolver, transport, receive_buffer=4096) as client:
        client.submit(query("never.example.", 999), *(query(BIG, n, "TXT") for n in range(150)))
        client.socket.shutdown(socket.SHUT_WR)
        assert numbers_of(client, 150) == list(range(150))
        assert client.answers_until_closed() == []


@every_transport
def test_resets_in_the_middle_of_a_batch(start, upstream, transport):
    resolver = start(*BIG_DATA, "incoming-num-tcp: 2")
    for round_ in range(40):
        client = open_stream(resolver, transport)
        names = [f"held{round_ % 3}.example.", BIG, f"host{round_}.example.", LOCAL_NAME] * 20
        client.submit(*(query(name, number, "TXT") for number, name in enumerate(names)))
        if round_ % 2:
            client.answer_bytes()
        client.reset()
    upstream.release()
    with open_stream(resolver, transport) as client:
        assert client.works()
    wait_for(lambda: resolver.count("connections") == 0, "the connections to go")
    assert resolver.stats()["mem.streamwait"] == 0


@framed
@pytest.mark.alone
def test_a_greedy_connection_cannot_starve_the_others(start, transport):
    resolver = start("log-queries: yes")
    with Stream(resolver, transport) as greedy, Stream(resolver, transport) as modest:
        # An answer shows that a client is past admission, which would make it wait its turn.
        for client in (greedy, modest):
            client.ask("first.example.")
        # With the daemon stopped, both clients' queries are waiting when it next looks.
        with resolver.stopped():
            greedy.submit(*[query()] * 1500)
            modest.submit(query("modest.example."))
        numbers_of(greedy, 1500)
        modest.answer()
    assert resolver.log.partition("modest.example.")[0].count(LOCAL_NAME) <= 128


def test_doh_answers_count_against_the_response_buffer(start):
    resolver = start("http-response-buffer-size: 500")
    with open_stream(resolver, "doh") as client:
        client.submit(query())
        fitting = 500 // len(client.answer_bytes())
        for _ in range(2):
            with resolver.stopped():
                client.submit(*[query()] * (fitting + 2))
            outcomes = []
            while len(outcomes) < fitting + 2:
                events = client.http.receive_data(client.receive())
                outcomes += [
                    type(event) for event in events if isinstance(event, StreamEnded | StreamReset)
                ]
            assert (outcomes.count(StreamEnded), outcomes.count(StreamReset)) == (fitting, 2)


@every_transport
@pytest.mark.alone
def test_an_idle_connection_times_out_and_a_used_one_stays(start, transport):
    resolver = start("tcp-idle-timeout: 1000")
    with open_stream(resolver, transport) as idle, open_stream(resolver, transport) as used:
        wait_for(lambda: used.works() and was_closed(idle.socket), "the idle timeout")
        assert used.works()


@every_transport
def test_the_path_has_an_off_switch(start, upstream, transport):
    with open_stream(start("adtls-stream: no"), transport) as client:
        client.submit(query("held.example.", 1), query(number=2))
        assert numbers_of(client, 1) == [2]
        upstream.release()
        assert numbers_of(client, 1) == [1]


@pytest.mark.parametrize("mode", ["tcp", "dot", "doh"])
def test_dnsperf_gets_every_answer(start, mode):
    resolver = start()
    port = {"tcp": resolver.port, "dot": resolver.tls_port, "doh": resolver.https_port}[mode]
    uri = ["-O", f"doh-uri=https://127.0.0.1:{port}/dns-query"] if mode == "doh" else []
    report = run(
        *("dnsperf", "-m", mode, "-s", "127.0.0.1", "-p", port, "-c", 2, "-q", 40, "-t", 20, *uri),
        input=f"{LOCAL_NAME} A\n" * 2000,
    ).stdout
    assert "NOERROR 2000 " in report, report[-1500:]


def test_a_key_update_keeps_the_connection(start):
    address = f"127.0.0.1:{start().tls_port}"
    with subprocess.Popen(
        ["openssl", "s_client", "-connect", address, "-msg"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        env=ENVIRONMENT,
        bufsize=0,
    ) as client:
        for typed, awaited in ((b"K\n", b"KeyUpdate"), (frame(query()), b"\xc0\x00\x02\x01")):
            client.stdin.write(typed)
            seen = b""
            while awaited not in seen:
                seen += (more := client.stdout.read(4096))
                assert more, seen


def test_a_certificate_chain_that_fills_the_socket_arrives_whole(new_resolver, certificates):
    resolver = new_resolver("tcp-mss: 536")
    with (resolver.directory / "first.pem").open("ab") as chain:
        chain.write(certificates.pair("rsa4096").pem.read_bytes() * 75)
    with Stream(resolver.start(), wait=False, receive_buffer=1024) as client:
        client.socket.sendall(client.hello())
        wait_for(lambda: resolver.stats()["mem.streamwait"], "the socket to fill")
        client.shake_hands()
        assert client.works()


def test_answers_to_a_batch_get_a_record_each_in_one_write(start):
    with Stream(start()) as client:
        assert client.works()
        client.submit(*(query(number=number) for number in range(12)))
        select.select([client.socket], [], [])
        wire = client.receive_raw()
        for number in range(12):
            size = 5 + int.from_bytes(wire[3:5], "big")
            client.incoming.write(wire[:size])
            wire = wire[size:]
            message = client.tls.read(65536)
            assert struct.unpack("!HH", message[:4]) == (len(message) - 2, number)
    assert wire == b""


@pytest.mark.parametrize("stream", ["yes", "no", "stock"])
def test_a_client_may_read_one_message_each_time_its_socket_is_readable(start, upstream, stream):
    """What the client's TLS library holds beyond that message, no poll will report."""
    resolver = start(flavour="stock") if stream == "stock" else start(f"adtls-stream: {stream}")
    names = [LOCAL_NAME, "held.example.", "host.example."] * 8
    with DOT.wrap_socket(connect(resolver.tls_port)) as client:
        client.sendall(b"".join(frame(query(name, number)) for number, name in enumerate(names)))
        numbers = []
        while len(numbers) < len(names):
            assert select.select([client], [], [], 10)[0], f"stalled after {numbers}"
            numbers.append(
                int.from_bytes(client.recv(int.from_bytes(client.recv(2), "big"))[:2], "big")
            )
            upstream.release()
    assert sorted(numbers) == list(range(len(names)))
