"""UDP queries that pile up are read and answered in batches, with stock's results."""

import os
import random
import re
import select
import signal
import socket
import struct
import time

import dns.message
import pytest

from harness.clients import PATIENCE, Stream, frame, proxy_header, query
from harness.mixes import STATISTICS, random_query
from harness.network import OTHER_IPV6, has_ipv6, in_own_network
from harness.resolver import LOCAL_NAME, wait_for

BIG = "big.example."
BIG_DATA = [f"local-data: '{BIG} TXT \"{n:0250}\"'" for n in range(12)]
EPOLL_WAIT = "/^epoll_p?wait"


@pytest.fixture
def client_of(keep):
    def make(resolver, source="127.0.0.1", to=None):
        ipv6 = ":" in source
        client = keep(socket.socket(socket.AF_INET6 if ipv6 else socket.AF_INET, socket.SOCK_DGRAM))
        client.settimeout(PATIENCE)
        client.bind((source, 0))
        client.connect((to or ("::1" if ipv6 else "127.0.0.1"), resolver.port))
        return client

    return make


def numbers_of(client, count):
    return [int.from_bytes(client.recv(65535)[:2], "big") for _ in range(count)]


def pile_up(resolver, letters):
    with resolver.stopped():
        for client, message in letters:
            client.send(message)


@pytest.mark.parametrize("seed", [1, 2])
def test_random_mixes_from_many_clients_get_stocks_answers(both, client_of, seed):
    results = []
    resolvers = both(*BIG_DATA, "ede: yes", "max-udp-size: 4096")
    for resolver in resolvers:
        generator = random.Random(seed)
        clients = [client_of(resolver, f"127.1.0.{n + 1}") for n in range(7)]
        answers = []
        for size in (1, 2, 31, 32, 33, 64, 96, 97, 130):
            letters = [
                (generator.choice(clients), query(BIG, n, "TXT", use_edns=0, payload=4096))
                if generator.random() < 0.1
                else (generator.choice(clients), random_query(generator, n, may_damage=size < 60))
                for n in range(size)
            ]
            pile_up(resolver, letters)
            for client in clients:
                answers.append(sorted(client.recv(65535) for to, _ in letters if to is client))
        assert not select.select(clients, [], [], 0)[0]
        results.append(answers)
    assert results[0] == results[1]
    ours, stock = (resolver.stats() for resolver in resolvers)
    assert [ours.get(name) for name in STATISTICS] == [stock.get(name) for name in STATISTICS]


def test_a_query_without_an_answer_does_not_shift_the_others(both, client_of):
    for resolver in both("access-control: 127.2.0.1 deny"):
        first, denied, last = (client_of(resolver, f"127.{n}.0.1") for n in (1, 2, 3))
        response = query()[:2] + b"\x81" + query()[3:]
        unanswered = [b"", b"\0", response, query("never.example.")]
        letters = [(first, query(number=1)), *((first, message) for message in unanswered)]
        pile_up(resolver, [*letters, (denied, query()), (last, query(number=2))])
        assert (numbers_of(first, 1), numbers_of(last, 1)) == ([1], [2])
        assert not select.select([first, denied, last], [], [], 0)[0]


@pytest.mark.parametrize("buffer_size", [4096, 65552, 200000])
def test_the_longest_datagram_is_read_as_on_stock(both, client_of, buffer_size):
    option = struct.pack("!H", 65001) + frame(bytes(65507 - len(query(use_edns=0)) - 4))
    longest = query(number=2, use_edns=0)[:-2] + frame(option)
    results = []
    for resolver in both(f"msg-buffer-size: {buffer_size}"):
        client = client_of(resolver)
        pile_up(resolver, [(client, message) for message in (query(), longest, query(number=3))])
        results.append([client.recv(65535) for _ in range(3)])
    assert results[0] == results[1]
    assert bool(dns.message.from_wire(results[0][1]).answer) == (buffer_size > 65507)


def test_an_answer_that_cannot_be_sent_does_not_take_the_others_along(both, client_of):
    # 65,527 bytes: DNS allows that many, and a datagram does not.
    records = [f"local-data: '{BIG} TXT \"{n:0250}\"'" for n in range(249)]
    unsendable = query(BIG, 9, "TXT", use_edns=0, payload=65535)
    for resolver in both(*records, "max-udp-size: 65535"):
        client = client_of(resolver)
        messages = [query(number=number) for number in range(4)]
        pile_up(resolver, [(client, m) for m in (*messages[:2], unsendable, *messages[2:])])
        assert numbers_of(client, 4) == [0, 1, 2, 3]
        assert not select.select([client], [], [], 0)[0]
        assert resolver.log.count("Message too long") == 1


@pytest.mark.skipif(not has_ipv6(), reason="needs IPv6 on loopback")
def test_both_address_families_share_the_batch(start, client_of):
    resolver = start("interface: ::1@{port}")
    for source in ("127.0.0.1", "::1") * 2:
        client = client_of(resolver, source)
        pile_up(resolver, [(client, query(number=number)) for number in range(3)])
        assert numbers_of(client, 3) == [0, 1, 2]


@in_own_network
def test_with_interface_automatic_each_answer_comes_from_the_address_asked(traced, client_of):
    options = ("interface-automatic: yes", "port: {port}", "access-control: fd00::/8 allow")
    # The first failure sends one answer by Unbound's own call.
    resolver, trace = traced(["trace=/mmsg", "inject=sendmmsg:error=EAGAIN:when=1"], *options)
    assert resolver.status()["udp batches"] == "on"
    families = {"127.0.0.1": ["127.0.0.1", "127.5.0.1", "127.6.0.1"]}
    if has_ipv6():
        families["::1"] = ["::1", *OTHER_IPV6]
    for source, addresses in families.items():
        # A connected socket takes no datagram from another address.
        clients = [client_of(resolver, source, to) for to in reversed(addresses)]
        names = [LOCAL_NAME, f"missed{len(source)}.example.", *[LOCAL_NAME] * 11]
        os.kill(resolver.pid, signal.SIGSTOP)
        wait_for(lambda: trace.read_text().endswith("stopped by SIGSTOP ---\n"), "the stop")
        for number, name in enumerate(names):
            for client in clients:
                client.send(query(name, number))
        os.kill(resolver.pid, signal.SIGCONT)
        for client in clients:
            assert sorted(numbers_of(client, len(names))) == list(range(len(names)))
        clients[0].send(query(number=99))
        assert numbers_of(clients[0], 1) == [99]
    full_reads = re.findall(r"^recvmmsg\(.* = 32$", trace.read_text(), re.MULTILINE)
    assert len(full_reads) == len(families)


def test_sock_queue_timeout_drops_only_the_old_queries_of_a_batch(both, client_of):
    resolvers = both("sock-queue-timeout: 1")
    clients = [client_of(resolver) for resolver in resolvers]
    with resolvers[0].stopped(), resolvers[1].stopped():
        for client in clients:
            client.send(query(number=1))
        time.sleep(2.1)  # Unbound counts whole seconds
        for client in clients:
            client.send(query(number=2))
            client.send(query(number=3))
    assert [numbers_of(client, 2) for client in clients] == [[2, 3], [2, 3]]


def test_a_prefetch_answers_once_from_within_the_batch(start, client_of):
    resolver = start("serve-expired: yes", "serve-expired-client-timeout: 0", "cache-max-ttl: 1")
    client = client_of(resolver)

    def has_prefetched():
        names = [LOCAL_NAME, "host.example.", LOCAL_NAME]
        pile_up(resolver, [(client, query(name, number)) for number, name in enumerate(names)])
        answers = [dns.message.from_wire(client.recv(65535)) for _ in names]
        assert sorted((a.id, a.answer[0].name.to_text()) for a in answers) == list(enumerate(names))
        return resolver.stats()["total.num.prefetch"]

    wait_for(has_prefetched, "a prefetch")


def test_a_proxy_port_still_sees_the_real_client(both, client_of):
    for resolver in both("proxy-protocol-port: {port}", "access-control: 192.0.2.9 allow"):
        client = client_of(resolver)
        headers = [proxy_header(f"192.0.2.{last}") for last in (9, 10)]
        over_udp = [header[:13] + b"\x12" + header[14:] for header in headers]
        pile_up(resolver, [(client, header + query()) for header in over_udp])
        assert [client.recv(65535)[3] & 15 for _ in headers] == [0, 5]


@pytest.mark.alone
def test_a_pile_of_datagrams_cannot_starve_a_stream(start, client_of):
    resolver = start("log-queries: yes")
    greedy = client_of(resolver)
    with Stream(resolver) as modest:
        modest.ask("first.example.")  # so that the daemon has finished the handshake too
        with resolver.stopped():
            for _ in range(150):
                greedy.send(query())
            modest.submit(query("modest.example."))
        numbers_of(greedy, 150)
        modest.answer()
    assert resolver.log.partition("modest.example.")[0].count(LOCAL_NAME) <= 100


@pytest.fixture
def calls_for_a_pile(traced, client_of):
    """Checks that 20 queries are each answered once, and gives the traced calls' results."""

    def run(*options, fault=None):
        # Each pass begins late, so that the queries pile up.
        expressions = [f"trace=/mmsg,{EPOLL_WAIT}", f"inject={EPOLL_WAIT}:delay_exit=100000"]
        resolver, trace = traced(expressions + ([f"inject={fault}"] if fault else []), *options)
        client = client_of(resolver)
        for number in range(20):
            client.send(query(number=number))
        assert numbers_of(client, 20) == list(range(20))
        forbidden = "forbids recvmmsg" in resolver.command("adtls_status")
        assert forbidden == (fault == "recvmmsg:error=ENOSYS")
        assert not select.select([client], [], [], 0)[0]
        return re.findall(r"^(\w+mmsg)\(.* = (-?\d+)", trace.read_text(), re.MULTILINE)

    return run


def test_a_pile_takes_few_calls_and_the_batches_have_an_off_switch(calls_for_a_pile):
    calls = calls_for_a_pile()
    assert {name for name, _ in calls} == {"recvmmsg", "sendmmsg"} and len(calls) < 10
    assert calls_for_a_pile("adtls-udp-batch: no") == calls_for_a_pile("adtls-enable: no") == []


@pytest.mark.parametrize(
    "fault", ["sendmmsg:error=EAGAIN:when=1", "sendmmsg:error=EPERM", "recvmmsg:error=ENOSYS"]
)
def test_a_failing_call_loses_no_answer(calls_for_a_pile, fault):
    assert (fault.partition(":")[0], "-1") in calls_for_a_pile(fault=fault)


def test_an_idle_worker_sleeps_without_a_timeout_that_each_query_would_pay_for(traced):
    _, trace = traced([f"trace={EPOLL_WAIT}"])
    wait_for(lambda: len(re.findall(r", -1[,)]", trace.read_text())) >= 5, "five ticks")


@pytest.mark.parametrize("call", ["timerfd_create", "timerfd_settime"])
def test_a_worker_without_its_timer_says_so_and_serves_as_stock(traced, call):
    resolver, _ = traced([f"inject={call}:error=EPERM"])
    with Stream(resolver) as client:
        client.submit(query())
        assert client.answer()
    assert "no timerfd; this worker runs as unpatched Unbound" in resolver.log
