"""Counts of queries and answers, and the two histograms, against clients and Unbound's own."""

import collections
import contextlib
import socket
import time

import dns.rcode
import pytest
from stat_tools import promtool, samples

from harness.clients import Stream, open_stream, query
from harness.resolver import LOCAL_NAME, wait_for
from harness.services import SHM_OPTION, fresh_figures, stat

TRANSPORTS = ("udp", "tcp", "dot", "doh")
STOCK_PATHS = ("adtls-stream: no", "adtls-udp-batch: no")
on_both_paths = pytest.mark.parametrize("paths", [(), STOCK_PATHS], ids=["ours", "stock's"])


class Datagrams(socket.socket):
    def __init__(self, resolver):
        super().__init__(type=socket.SOCK_DGRAM)
        self.settimeout(20)
        self.connect(("127.0.0.1", resolver.port))

    def submit(self, *queries):
        for message in queries:
            self.send(message)

    def answer_bytes(self):
        return self.recv(4096)


def client_of(resolver, transport):
    return Datagrams(resolver) if transport == "udp" else open_stream(resolver, transport)


def rcode_from(client):
    return dns.rcode.to_text(client.answer_bytes()[3] & 15).lower()


def exchange(client, message):
    client.submit(message)
    return rcode_from(client)


def after_answers(resolver, count):
    return fresh_figures(resolver, lambda found: found["answer_seconds"]["count"] >= count)


def family(report, prefix):
    counts = report["counters"].items()
    return {name[len(prefix) :]: n for name, n in counts if name.startswith(prefix) and n}


def within(histogram, seconds):
    return next(row["count"] for row in histogram["buckets"] if row["le"] == seconds)


@on_both_paths
def test_the_counts_agree_with_the_clients_and_with_unbound(start, paths):
    resolver = start(SHM_OPTION, "num-threads: 2", 'local-zone: "no.example." refuse', *paths)
    seen, asked = collections.Counter(), {}
    for rounds, transport in enumerate(TRANSPORTS, 1):
        names = [LOCAL_NAME, "no.example.", f"nx-{transport}.example."]
        names += [f"{transport}.example."] * (1 + rounds)
        asked[transport] = len(names)
        with client_of(resolver, transport) as client:
            seen.update(exchange(client, query(name)) for name in names)
    report, own = after_answers(resolver, seen.total()), resolver.stats()

    assert family(report, "answers.") == seen == {"noerror": 18, "nxdomain": 4, "refused": 4}
    assert seen == {rcode: own[f"num.answer.rcode.{rcode.upper()}"] for rcode in seen}
    assert report["answer_seconds"]["count"] == own["total.num.queries"] == 26
    assert family(report, "cache.") == {"hit": 18, "miss": 8}
    assert (own["total.num.cachehits"], own["total.num.cachemiss"]) == (18, 8)
    assert family(report, "transport.") == asked
    # Unbound counts DoH as TLS too, and both as TCP.
    assert [own[f"num.query.{kind}"] for kind in ("https", "tls", "tcp")] == [8, 8 + 7, 8 + 7 + 6]

    metrics = stat(resolver.directory / "figures", "--prometheus").stdout
    promtool("check", "metrics", input=metrics)
    expected = {
        'adtls_answers_total{rcode="nxdomain"}': 4,
        'adtls_cache_queries_total{result="miss"}': 8,
        'adtls_transport_queries_total{transport="dot"}': 7,
        "adtls_answer_seconds_count": 26,
        "adtls_handshake_wait_seconds_count": 2,
    }
    assert {series: samples(metrics)[series] for series in expected} == expected


def test_nothing_goes_backwards_or_needs_extended_statistics(start):
    options = (SHM_OPTION, "extended-statistics: no", "so-reuseport: no")
    resolver = start(*options, "num-threads: 4")
    total, sum_before = 0, 0
    for step in ("stats", "fast_reload", "reload", None):
        for transport in TRANSPORTS * 2:
            with client_of(resolver, transport) as client:
                assert exchange(client, query()) == "noerror"
        total += 8
        if step == "stats":
            resolver.command(step)
        elif step == "reload":
            resolver.configure(*options, "num-threads: 1")
            resolver.reload(step)
        elif step:
            resolver.reload(step)
        now = time.time()
        report = fresh_figures(resolver, lambda found, now=now: found["written"] > now + 0.01)
        assert family(report, "transport.") == dict.fromkeys(TRANSPORTS, total // 4)
        assert (family(report, "answers."), family(report, "cache.")) == (
            {"noerror": total},
            {"hit": total},
        )
        assert report["answer_seconds"]["count"] == total
        assert report["handshake_wait_seconds"]["count"] == total // 2
        assert report["answer_seconds"]["sum"] > sum_before
        sum_before = report["answer_seconds"]["sum"]


@pytest.mark.alone
@on_both_paths
def test_a_lookup_is_timed_from_its_query_to_its_answer(start, upstream, paths):
    resolver = start(SHM_OPTION, *paths)
    with contextlib.ExitStack() as stack:
        clients = [stack.enter_context(client_of(resolver, transport)) for transport in TRANSPORTS]
        began = time.monotonic()
        for number, client in enumerate(clients):
            client.submit(query(f"held{number}.example."))
        wait_for(lambda: len(upstream.asked) == 4, "the lookups")
        # Hits pass the held lookups, until those are known to be slow.
        held_from, hits = time.monotonic(), 0
        while (held := time.monotonic() - held_from) < 0.11:
            hits += exchange(clients[hits % 4], query()) == "noerror"
        upstream.release()
        assert [rcode_from(client) for client in clients] == ["noerror"] * 4
        times = after_answers(resolver, hits + 4)["answer_seconds"]
        lasted = time.monotonic() - began
    assert times["count"] == hits + 4
    assert hits - 1 <= within(times, 0.1) <= hits
    assert 4 * held <= times["sum"] <= 5 * lasted


def test_a_batch_counts_each_of_its_answers(start):
    resolver = start(SHM_OPTION)
    with Datagrams(resolver) as udp, Stream(resolver) as dot:
        with resolver.stopped():
            for client in (udp, dot):
                client.submit(*(query(number=n) for n in range(50)))
        assert {rcode_from(client) for client in (udp, dot) for _ in range(50)} == {"noerror"}
    report = after_answers(resolver, 100)
    assert (report["answer_seconds"]["count"], family(report, "answers.")) == (
        100,
        {"noerror": 100},
    )


@on_both_paths
def test_answers_that_unbound_does_not_count_are_counted(start, paths):
    small_list = ("num-queries-per-thread: 4", "outgoing-range: 100", "jostle-timeout: 100000")
    limits = ("wait-limit-netblock: 127.0.0.2/32 1", "access-control: 127.0.0.3/32 refuse")
    resolver = start(SHM_OPTION, *small_list, *limits, *paths)
    with (
        Stream(resolver, source="127.0.0.2") as limited,
        Stream(resolver, source="127.0.0.3") as unwelcome,
        Stream(resolver) as dot,
        open_stream(resolver, "doh") as doh,
    ):
        limited.submit(*(query(f"never{n}.example.", n) for n in range(4)))
        # Unbound lets one more in than wait-limit says.
        assert [rcode_from(limited) for _ in range(2)] == ["servfail"] * 2
        dot.submit(*(query(f"never-dot{n}.example.", n) for n in range(3)))
        assert rcode_from(dot) == exchange(doh, query("never-doh.example.")) == "servfail"
        assert exchange(unwelcome, query()) == "refused"
        assert exchange(dot, query(flags=2 << 11)) == "notimp"
        report = after_answers(resolver, 6)
    assert report["counters"]["requestlist.servfail"] == 2
    assert family(report, "answers.") == {"servfail": 4, "refused": 1, "notimp": 1}
    assert report["answer_seconds"]["count"] == 6


def test_an_answer_that_starts_a_prefetch_counts_once(start):
    options = ("serve-expired: yes", "serve-expired-client-timeout: 0", "cache-max-ttl: 1")
    resolver = start(SHM_OPTION, *options)
    answers = []
    with Stream(resolver) as client:

        def prefetched():
            answers.append(exchange(client, query("a.example.")))
            return resolver.stats()["total.num.prefetch"]

        wait_for(prefetched, "the answer to expire")
    report = after_answers(resolver, len(answers))
    assert family(report, "answers.") == {"noerror": len(answers)}
    assert family(report, "cache.") == {"hit": len(answers) - 1, "miss": 1}


def test_a_query_from_before_adtls_was_on_is_not_timed(start, upstream):
    resolver = start(SHM_OPTION, "adtls-enable: no")
    with Datagrams(resolver) as client:
        client.submit(query("held.example."))
        wait_for(lambda: upstream.asked, "the lookup")
        resolver.configure(SHM_OPTION)
        resolver.reload("fast_reload")
        upstream.release()
        assert rcode_from(client) == "noerror"
        assert exchange(client, query("nx.example.")) == "nxdomain"
    report = after_answers(resolver, 1)
    assert (report["answer_seconds"]["count"], family(report, "answers.")) == (1, {"nxdomain": 1})


@pytest.mark.alone
def test_a_hello_is_timed_while_it_is_whole_and_waits(start):
    resolver = start(SHM_OPTION, "incoming-num-tcp: 1", "adtls-max-wait: 20")

    def waits(count):
        name = "handshake_wait_seconds"
        return fresh_figures(resolver, lambda found: found[name]["count"] == count)[name]

    def let_figures_pass(waiting):
        """Two writes of the file lie 200 ms apart."""
        first = fresh_figures(resolver, lambda found: found["waiting"] == waiting)["written"]
        fresh_figures(resolver, lambda found: found["written"] > first)

    with Stream(resolver, wait=False) as holder:
        hello = holder.hello()
        holder.socket.sendall(hello[:20])
        let_figures_pass(1)
        holder.socket.sendall(hello[20:])
        holder.shake_hands()
        assert within(waits(1), 0.1) == 1

        # It is owed an answer, so its slot is not taken from it.
        holder.submit(query("never.example."))
        resolver.wait_for_count("queries", 1)
        newcomer = Stream(resolver, wait=False)
        newcomer.socket.sendall(newcomer.hello())
        let_figures_pass(1)
    with newcomer:
        newcomer.shake_hands()
    times = waits(2)
    assert within(times, 0.1) == 1 and times["sum"] > 0.1
