"""What adtls-stat makes of files that are not as they should be, and of wrong calls."""

import json
import math
import os
import re
import struct
import subprocess

import pytest
from stat_tools import promtool, samples

from harness.services import STAT, stat

PATIENT = ("--stale-after", "86400")
AWKWARD = b'q"\\ \n\x1b[2J\xff\x9b'
AWKWARD_TEXT = r'q"\ \010\027[2J\255\155'


def assert_reported(file, status, words):
    summary = stat(file, *PATIENT)
    assert (summary.returncode, summary.stdout) == (1, "")
    assert f"{file}: " in summary.stderr and words in summary.stderr
    report = json.loads(stat(file, "--json", *PATIENT).stdout)
    assert (report["status"], report["weight"]) == (status, 1) and "counters" not in report
    metrics = samples(stat(file, "--prometheus", *PATIENT).stdout)
    assert metrics["adtls_up"] == 0 and metrics[f'adtls_file_status{{status="{status}"}}'] == 1
    assert "adtls_queries_total" not in metrics


@pytest.mark.parametrize(
    ("changes", "status", "words"),
    [
        ({"magic": b"#!/bin/s"}, "foreign", "not a file that adtls-shm-file names"),
        ({"version": 2}, "other_version", "it is version 2, and this program reads 1"),
        ({"size": 40}, "other_version", "declares 40 bytes"),
        ({"size": 2**64 - 1}, "other_version", "declares 18446744073709551615 bytes"),
        ({"size": 2**20}, "truncated", "cut short"),
        ({"state.level": 3}, "damaged", "level is out of range"),
        ({"state.cause": 2**32}, "damaged", "level is out of range"),
        ({"state.workers": 257}, "damaged", "workers is out of range"),
        ({"tls_library": b"x" * 16}, "damaged", "TLS library"),
        ({"flooded.attacked": 1, "flooded.zones[0].name": b"x" * 1008}, "damaged", "zones"),
    ],
)
def test_a_field_that_cannot_be_is_named(forgery, changes, status, words):
    assert_reported(forgery.write(changes), status, words)


@pytest.mark.parametrize("size", [0, 7, 31, 100, -1])
def test_a_file_cut_short_is_reported(forgery, size):
    forgery.file.write_bytes(forgery.original[:size])
    assert_reported(forgery.file, "truncated", "cut short")


@pytest.mark.parametrize("end", ["tls_library", "histograms"])
def test_an_earlier_daemons_shorter_file_is_read(forgery, end):
    forgery.original = forgery.original[: forgery.layout[end]]
    file = forgery.write()
    figures = json.loads(stat(file, "--json", *PATIENT).stdout)
    assert (figures["status"], figures["enabled"], figures["answer_seconds"]) == ("ok", True, None)
    assert (figures["tls_library"] == "") == (end == "tls_library")
    metrics = stat(file, "--prometheus", *PATIENT).stdout
    assert "adtls_queries_total 0" in metrics and "_bucket" not in metrics


def test_every_output_shows_the_same_histogram(forgery):
    buckets = [50, 0, 0, 40, *[0] * 12, 10]
    file = forgery.write({"histograms[ADTLS_ANSWER_TIME]": struct.pack("18Q", 1500001, *buckets)})
    report = json.loads(stat(file, "--json", *PATIENT).stdout)["answer_seconds"]
    assert (report["count"], report["sum"]) == (100, 1.500001)
    assert [bucket["count"] for bucket in report["buckets"]] == [50] * 3 + [90] * 13
    expected = {f'_bucket{{le="{row["le"]:g}"}}': row["count"] for row in report["buckets"]}
    expected |= {'_bucket{le="+Inf"}': 100, "_count": 100, "_sum": 1.500001}
    metrics = samples(stat(file, "--prometheus", *PATIENT).stdout)
    assert {end: metrics[f"adtls_answer_seconds{end}"] for end in expected} == expected
    rows = "hello wait   none\nanswer time  p50 <= 0.1 ms, p90 <= 1 ms, p99 > 10000 ms\n"
    assert rows in stat(file, *PATIENT).stdout


def test_a_flipped_bit_is_caught(forgery):
    data = bytearray(forgery.original)
    data[forgery.layout["counters"]] ^= 1
    forgery.file.write_bytes(data)
    assert_reported(forgery.file, "damaged", "checksum")


def test_what_is_not_a_file_is_reported_without_waiting(tmp_path):
    os.mkfifo(tmp_path / "fifo")
    assert_reported(tmp_path / "fifo", "unreadable", "not a regular file")
    assert_reported(tmp_path, "unreadable", "not a regular file")
    assert_reported(tmp_path / "absent", "missing", "is the daemon running")


def test_fields_that_a_later_daemon_adds_are_passed_over(forgery):
    done = stat(forgery.write({"counters": 2**64 - 1}, tail=b"new" * 8), "--json", *PATIENT)
    assert done.returncode == 0
    assert json.loads(done.stdout)["counters"]["queries"] == 2**64 - 1


def test_a_file_from_before_the_last_boot_is_stale(forgery):
    done = stat(forgery.write({"written_ns": 2**62}), *PATIENT)
    assert done.returncode == 1 and "stale: it was written before this machine" in done.stderr


@pytest.mark.parametrize(
    ("load", "weight"), [(0.0, 100), (0.2, 81), (0.8, 24), (1.0, 5), (7.0, 5), (math.nan, 50)]
)
def test_the_weight_falls_with_the_load_and_never_to_zero(forgery, load, weight):
    report = json.loads(stat(forgery.write({"reading.load": load}), "--json", *PATIENT).stdout)
    assert report["weight"] == weight
    assert report["load"] == (None if math.isnan(load) else load)


def test_the_last_load_of_a_silent_monitor_is_not_shown(forgery):
    file = forgery.write({"reading.heartbeat_ns": 1})
    metrics = samples(stat(file, "--prometheus", *PATIENT).stdout)
    assert metrics["adtls_monitor_up"] == 0 and "adtls_load" not in metrics
    assert "unknown: the monitor is not working" in stat(file, *PATIENT).stdout


def test_raw_control_bytes_in_the_file_stay_text(forgery):
    texts = {f"flooded.zones[0].{field}": AWKWARD for field in ("name", "signing", "action")}
    file = forgery.write({"flooded.attacked": 1, **texts})
    modes = ([], ["--watch", "--count=1"], ["--json"], ["--prometheus"])
    summary, watched, report, metrics = (stat(file, *mode, *PATIENT).stdout for mode in modes)
    assert re.fullmatch(r"[ -~\n]+", summary + watched + report + metrics)
    assert summary.count(AWKWARD_TEXT) == watched.count(AWKWARD_TEXT) == 3
    (zone,) = json.loads(report)["flooded_zones"]
    assert zone["name"] == zone["signing"] == zone["action"] == AWKWARD_TEXT
    assert f"adtls_flooded_zone_rate{{zone={json.dumps(AWKWARD_TEXT)}}}" in samples(metrics)
    promtool("check", "metrics", input=metrics)


def test_an_awkward_path_stays_text(tmp_path):
    done = stat(os.fsencode(tmp_path) + b"/" + AWKWARD, "--json")
    assert re.fullmatch(r"[ -~]+\n", done.stderr)
    assert 'q"\\' in json.loads(done.stdout)["problem"]


def test_a_full_disk_is_an_error(forgery):
    command = ["sh", "-c", '"$@" >/dev/full', "sh", STAT, "--shm", forgery.write(), *PATIENT]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 1 and "cannot write the output" in done.stderr


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--json --watch", "--json and --watch do not go together"),
        ("--interval 1", "--interval needs --watch"),
        ("--watch --interval nan", "'nan' is not from 0.25 to 86400 seconds"),
        ("--watch --count -1", "'-1' is not a whole number"),
        ("--listen 65536", "'65536' is not IPV4:PORT"),
        ("--agent dns.test:80", "'dns.test:80' is not IPV4:PORT"),
        ("--listen 0 --listen 0", "takes one address only"),
        ("--stale-after", "--stale-after needs a value"),
        ("--colour", "unknown option '--colour'"),
        ("figures", "name the file with --shm"),
    ],
)
def test_a_wrong_call_is_explained(tmp_path, flags, words):
    done = stat(tmp_path / "figures", *flags.split())
    assert (done.returncode, done.stdout) == (2, "") and words in done.stderr
