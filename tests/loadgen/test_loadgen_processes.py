"""Several processes play the load of one, and their results add up."""

import collections
import statistics

import dns.message
import psutil
import pytest
from loadgen_servers import framed, read_queries, reply_to, tcp_mock

from adtls_bench.errors import BenchError
from adtls_bench.loadgen import Generator, Load


def test_the_same_queries_come_from_the_same_addresses(play, clients, query_file):
    names = query_file(*(f"q{number}.wild.test" for number in range(1000)))

    def heard_and_counted(processes):
        heard = collections.Counter()

        def answer(connection, reader):
            for query in read_queries(reader):
                name = dns.message.from_wire(query).question[0].name
                heard[name, connection.getpeername()[0]] += 1
                connection.sendall(framed(reply_to(query)))

        with tcp_mock(answer) as port:
            common = {"port": port, "queries": names}
            result = play(
                clients("tcp", name="a", connections=5, rate=300, source="127.1.0.0/16", **common),
                clients("tcp", name="b", connections=1, rate=100, source="127.2.0.0/16", **common),
                clients(
                    "tcp", name="c", mode="per-query", rate=50, source="127.3.0.0/16", **common
                ),
                bin_seconds=0.1,
                processes=processes,
            )
        return heard, {
            name: ([entry.counts.answered for entry in own.series], own.rcodes, own.send_lag.count)
            for name, own in result.populations.items()
        }

    alone = heard_and_counted(1)
    assert len(alone[0]) > 100
    assert heard_and_counted(3) == alone


def test_one_pass_is_shared_and_its_histogram_is_that_of_all(seen, clients, query_file, tmp_path):
    names = query_file(*(f"q{number}.wild.test" for number in range(1001)))
    log = tmp_path / "latencies"
    population = clients(queries=names, once=True, connections=4, in_flight=5, latencies=log)
    result = seen(population, seconds=60, processes=3)
    each = list(map(int, log.read_text().split()))
    assert (result.counts.answered, len(each), result.query_file_wraps) == (1001, 1001, 0)
    assert (result.open_at_start, result.kept_connections, result.tls_versions) == (
        4,
        4,
        {"TLSv1.3": 4},
    )
    latency = result.latency
    exact = [min(each), max(each), statistics.mean(each), statistics.stdev(each)]
    merged = [latency.min_us, latency.max_us, latency.mean_us, latency.stddev_us]
    assert merged == pytest.approx(exact, abs=1.01)  # the log has whole microseconds
    for low, high, count in latency.buckets:
        assert sum(low <= value < high for value in each) == count


@pytest.fixture
def running(clients, tmp_path):
    population = clients("udp", connections=3, rate=100)
    load = Load(populations=[population], seconds=60, processes=3)
    with Generator(load, tmp_path / "result.json") as generator:
        generator.wait_for_window_start()
        followers = psutil.Process(generator.pid).children()
        assert len(followers) == 2
        yield generator, followers


def test_an_interruption_ends_all_and_keeps_the_result(running):
    generator, followers = running
    generator.stop()
    assert generator.wait().interrupted
    assert not any(follower.is_running() for follower in followers)


def test_a_process_that_dies_fails_the_run(running):
    generator, followers = running
    followers[1].kill()
    with pytest.raises(BenchError, match="ended early"):
        generator.wait()
