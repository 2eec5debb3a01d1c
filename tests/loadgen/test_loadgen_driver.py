"""Starting, stopping and refusing, and what the result says about the generator itself."""

import dataclasses
import graphlib
import json
import math
import os
import re
import select
import shutil
import signal
import socket
import subprocess
import time
from pathlib import Path

import pytest
import tomli
from loadgen_servers import ROOT

from adtls_bench.errors import BenchError
from adtls_bench.loadgen import Generator, Histogram, Load, Phase, Result, find_loadgen, run
from adtls_bench.loadgen_binary import compile_once


def test_the_window_is_announced_and_the_cpu_pinned(clients, tmp_path):
    cpu = max(os.sched_getaffinity(0))
    load = Load(populations=[clients(rate=100)], seconds=0.3, warmup=0.3)
    with Generator(load, tmp_path / "result.json", cpus=[cpu]) as generator:
        start, end = generator.wait_for_window()
        assert os.sched_getaffinity(generator.pid) == {cpu}
        assert generator.wait_for_window_start() == start <= time.monotonic()
        assert generator.wait_for_window_end() == end <= time.monotonic()
        result = generator.wait()
    assert end - start == pytest.approx(0.3)
    assert (result.window_start, result.interrupted) == (start, False)


@pytest.mark.parametrize("warmup", [0, 60])
def test_stopping_keeps_what_was_measured(clients, tmp_path, warmup):
    load = Load(populations=[clients("doh", in_flight=8)], seconds=60, warmup=warmup)
    with Generator(load, tmp_path / "result.json") as generator:
        generator.wait_for_window()
        time.sleep(0.1)
        generator.stop()
        result = generator.wait()
    assert result.interrupted
    assert result.seconds < 30
    assert (result.populations["p"].counts.queries > 0) == (warmup == 0)


@pytest.mark.parametrize(("fields", "reason"), [({"rate": 500}, "late"), ({}, "stalled")])
@pytest.mark.alone
def test_a_generator_that_was_held_up_says_so(clients, tmp_path, fields, reason):
    load = Load(populations=[clients("tcp", **fields)], seconds=0.8)
    with Generator(load, tmp_path / "result.json") as generator:
        generator.wait_for_window_start()
        os.kill(generator.pid, signal.SIGSTOP)
        time.sleep(0.4)
        os.kill(generator.pid, signal.SIGCONT)
        result = generator.wait()
    assert result.fell_behind
    assert reason in " ".join(result.fell_behind_reasons)


@pytest.mark.alone
def test_a_slow_server_is_not_blamed_on_the_generator(play, clients, query_file):
    unanswered = clients("udp", queries=query_file("drop.test"), rate=200, deadline=1)
    result = play(unanswered, lag_limit=1)
    assert result.populations["p"].counts.timeouts > 30
    assert (result.fell_behind, result.fell_behind_reasons) == (False, [])


def test_running_out_of_descriptors_is_the_generators_fault(clients, query_file, tmp_path):
    fields = {"queries": query_file("drop.test"), "rate": 500, "deadline": 0.5}
    load = Load(populations=[clients("udp", mode="per-query", **fields)], seconds=0.3)
    result = run(load, tmp_path / "result.json", prefix=["prlimit", "--nofile=40"])
    assert result.populations["p"].counts.unsent > 0
    assert "Too many open files" in " ".join(result.fell_behind_reasons)


@pytest.mark.parametrize("address", ["192.0.2.1", "0.0.0.0", "2001:db8::1", "::ffff:192.0.2.1"])
def test_a_server_outside_loopback_needs_a_flag(play, clients, tmp_path, address):
    # The query file is missing, so nothing can be sent whether or not the guard holds.
    population = clients(address=address, queries=tmp_path / "absent")
    with pytest.raises(BenchError, match="outside loopback"):
        play(population)
    with pytest.raises(BenchError, match="absent: No such file"):
        play(population, allow_remote=True)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"port": 70000}, "--port: '70000' is not a whole number from 1 to 65535"),
        ({"rate": math.nan}, "--rate: 'nan'"),
        ({"mode": "sleepy"}, "not one of persistent"),
        ({"queries": None}, "--queries is missing"),
        ({"rate": 1, "phases": [Phase(1, 1)]}, "not both"),
        ({"phases": [Phase(0, 1)]}, "--phase"),
        ({"mode": "hoard"}, "needs --rate"),
        ({"start": 5}, "not within the window"),
        ({"address": "localhost"}, "not an IPv4 or IPv6 address"),
        ({"source": "127.0.0.0/40"}, "--source"),
        ({"suites": "TLS_AES_128_GCM_SHA256:TLS_AES_512"}, "does not know 'TLS_AES_512'"),
        ({"groups": "X25518"}, "does not know 'X25518'"),
        ({"transport": "tcp", "resume": True}, "TLS settings need"),
        ({"expect_rcodes": ["FINE"]}, "'FINE' is not an rcode"),
        ({"ca_file": Path(os.devnull)}, "--ca-file"),
    ],
)
def test_a_wrong_population_is_refused_with_the_cause(play, clients, fields, cause):
    with pytest.raises(BenchError, match=cause):
        play(clients(**fields))


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("a.test AAA", "'AAA' is not a record type"),
        ("a.test TYPE70000", "not a record type"),
        ("a..test", "not a domain name"),
        ("a.test A more", "'more' follows"),
        ("1,a.test", "not a plain ASCII name"),
        ("\x1b[2Ja.test", r"'\?\[2Ja.test'"),
        ("x" * 5000, "not a line of plain text"),
    ],
)
def test_a_bad_query_line_is_named(play, clients, query_file, line, cause):
    names = query_file("\ufeff; comment\r", "a.test\ta # comment\r", line)
    with pytest.raises(BenchError, match=f"{names.name}:3: .*{cause}"):
        play(clients(queries=names))


@pytest.mark.parametrize("arguments", [[], ["--sec", "1"], ["--port", "1"], ["--seconds"]])
def test_a_wrong_call_exits_2(arguments):
    done = subprocess.run([find_loadgen(), *arguments], capture_output=True, check=False)
    assert (done.returncode, done.stdout) == (2, b"")
    assert done.stderr.startswith(b"adtls-loadgen: ")


def test_a_check_finds_mistakes_and_neither_sends_nor_writes(clients, tmp_path):
    def check(**fields):
        load = Load(populations=[clients(latencies=log, **fields)], seconds=60, processes=2)
        return subprocess.run([find_loadgen(), "--check", *load.arguments()], capture_output=True)

    log = tmp_path / "latencies"
    with socket.create_server(("127.0.0.1", 0)) as listener:
        fine = check(port=listener.getsockname()[1], connections=4)
        assert select.select([listener], [], [], 0)[0] == []
    assert (fine.returncode, fine.stdout, log.exists()) == (0, b"", False)
    assert check(groups="X25518").returncode == 2


def test_every_flag_is_in_the_manual():
    text = subprocess.run([find_loadgen(), "--help"], capture_output=True, text=True).stdout
    flags = {line.split()[0] for line in text.splitlines() if line.startswith("  --")}
    manual = (ROOT / "docs/loadgen.md").read_text()
    assert len(flags) > 40
    assert {flag for flag in flags if f"`{flag}" not in manual} == set()


def test_a_name_stays_text(play, clients):
    name = '--x "é\\\n$(y)'
    assert list(play(clients("udp", name=name, rate=1), seconds=0.01).populations) == [name]


def test_percentiles_rank_unanswered_queries_last():
    histogram = Histogram(4, 10, 101, 55, 45, [(10, 11, 2), (100, 102, 2)])
    assert [histogram.percentile_us(percent) for percent in (0, 50, 75, 100)] == [10, 11, 101, 101]
    assert histogram.percentile_us(25, unanswered=4) == 11
    assert histogram.percentile_us(51, unanswered=4) == math.inf
    assert math.isnan(Histogram(0, 0, 0, 0, 0, []).percentile_us(50))


def test_a_result_of_another_version_is_refused(tmp_path):
    path = tmp_path / "result.json"
    path.write_text('{"format": "adtls-loadgen", "version": 2}')
    with pytest.raises(BenchError, match="not version 1"):
        Result.read(path)


def test_a_result_is_read_into_dataclasses_and_a_damaged_one_is_named(play, clients, tmp_path):
    result, path = play(clients(rate=100)), tmp_path / "result.json"
    data = json.loads(path.read_text())
    written = data["populations"][0]
    assert dataclasses.asdict(result.populations["p"].counts) == written["counts"]
    assert result.populations["p"].latency.buckets[0] == tuple(written["latency"]["buckets"][0])
    written["counts"]["added_later"] = 1
    assert Result.from_json(data) == result

    written["counts"]["answered"] = "many"
    path.write_text(json.dumps(data))
    with pytest.raises(BenchError, match=r"populations\.p\.counts\.answered: .* integer"):
        Result.read(path)
    del written["counts"]["answered"]
    path.write_text(json.dumps(data))
    with pytest.raises(BenchError, match="lacks 'answered'"):
        Result.read(path)
    with pytest.raises(KeyError, match="answered"):
        Result.from_json(data)


def test_no_module_of_the_generator_depends_on_itself():
    order = graphlib.TopologicalSorter()
    for file in (ROOT / "bench/loadgen").glob("*.[ch]"):
        included = set(re.findall(r'#include "(.*)\.h"', file.read_text()))
        module = re.sub("_(openssl|aws_lc)$", "", file.stem)
        order.add(module, *included - {module})
        # Otherwise its functions would be declared by another module, unseen by this check.
        assert module == "main" or file.with_name(f"{module}.h").exists()
    modules = list(order.static_order())
    assert modules.index("exchange") < modules.index("connection") < modules.index("population")


def test_the_sources_compile_as_the_wheel_lays_them_out(tmp_path):
    folders = tomli.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]
    for package in folders["packages"]:
        if "loadgen_src" in package:
            shutil.copytree(
                ROOT / folders["package-dir"][package], tmp_path / package.replace(".", "/")
            )
    assert compile_once(tmp_path / "adtls_bench/loadgen_src", tmp_path / "cache").is_file()


def test_the_sources_are_compiled_once_into_the_cache(tmp_path):
    program = compile_once(ROOT / "bench/loadgen", tmp_path)
    built = program.stat().st_mtime_ns
    assert subprocess.run([program, "--help"], capture_output=True).stdout.startswith(b"usage")
    assert compile_once(ROOT / "bench/loadgen", tmp_path).stat().st_mtime_ns == built
    assert list(tmp_path.iterdir()) == [program]


def test_once_asks_each_query_once_and_ends_the_window(play, clients, query_file, tmp_path):
    names = query_file(*(f"n{index}.wild.test" for index in range(500)))
    log = tmp_path / "latencies"
    result = play(clients("doh", queries=names, in_flight=20, once=True, latencies=log), seconds=60)
    seen = result.populations["p"]
    assert (seen.counts.queries, seen.counts.answered, seen.query_file_wraps) == (500, 500, 0)
    assert result.seconds < 30
    assert not result.interrupted
    latencies = list(map(int, log.read_text().split()))
    assert (len(latencies), max(latencies)) == (500, pytest.approx(seen.latency.max_us, abs=1))
