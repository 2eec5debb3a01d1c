"""Scenario files, and the plans that are made from them."""

import contextlib
import re

import pytest
from bench_support import ROOT, scenario
from hypothesis import given, settings
from hypothesis import strategies as st

from adtls_bench import obstacles, plan, scenario_file, studies
from adtls_bench.errors import BenchError
from adtls_bench.scenario import Server

CLEAN = """\
description = "Größe"
servers = ["ours", "stock"]
rounds = 2

[setup]
slots = 50
options = ["verbosity: 0"]

[server.ours]
options = ["adtls-dry-run: yes"]
env = { A = "1" }

[[case]]
name = "first"
clients = { connections = 2 }

[[case]]
name = "second"  # rate = 1
setup = { slots = 70 }
clients = [
  { name = "a", rate = 10 },
  { name = "b", rate = 20, start = 1 },
]
"""


def planned(folder, text=CLEAN, **choices):
    return plan.make("mine", scenario_file.read(scenario(folder, text)), plan.Choices(**choices))


@pytest.mark.parametrize("name", scenario_file.built_in())
def test_each_built_in_scenario_can_be_planned(name):
    made = plan.make(name, scenario_file.read(scenario_file.find(name)), plan.Choices())
    assert made.scenario.description
    assert (
        0 < made.seconds < {"smoke": 15, "standard": 12 * 60, "surge": 25 * 60}.get(name, 20 * 60)
    )


@pytest.mark.parametrize("name", [*scenario_file.built_in(), *studies.NAMES])
def test_no_built_in_scenario_packs_queries_into_a_record(name):
    if name in studies.NAMES:
        read = studies.scenario(name, "tiny")
    else:
        read = scenario_file.read(scenario_file.find(name))
    cases = [case for case in plan.make(name, read, plan.Choices()).cases if case.tool == "loadgen"]
    assert all(c.record_per_query for case in cases for c in case.clients if c.transport != "udp")


@pytest.mark.parametrize(
    ("top", "own", "expected"),
    [("", "true", [True, False]), ("record_per_query = true\n", "false", [False, True])],
)
def test_a_population_outranks_the_scenarios_choice_of_packing(tmp_path, top, own, expected):
    text = top + CLEAN.replace("rate = 10", f"record_per_query = {own}")
    assert [c.record_per_query for c in planned(tmp_path, text).cases[1].clients] == expected


def test_only_the_generator_takes_more_cores(tmp_path):
    text = CLEAN.replace('"first"', '"first"\ntool = "dnsperf"')
    assert [c.generator_cores for c in planned(tmp_path, text, generator_cores=3).cases] == [1, 3]
    with pytest.raises(BenchError, match="--generator-cores needs"):
        planned(tmp_path, text, cases=["first"], generator_cores=3)


def test_the_manuals_examples_are_valid(tmp_path):
    examples = re.findall(r"```toml\n(.*?)```", (ROOT / "docs/bench.md").read_text(), re.DOTALL)
    assert examples
    assert all(planned(tmp_path, example).steps for example in examples)


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("utf-16-be"),
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.replace("\n", "\r").encode(),
        CLEAN.replace(" = ", "\t=\t").rstrip().encode(),
    ],
    ids=["bom", "utf-16", "utf-16-be", "crlf", "cr", "tabs"],
)
def test_a_file_as_people_save_it_reads_as_a_clean_one(tmp_path, saved):
    (tmp_path / "saved.toml").write_bytes(saved)
    clean = scenario_file.read(scenario(tmp_path, CLEAN))
    assert scenario_file.read(tmp_path / "saved.toml") == clean


@pytest.mark.parametrize(
    ("old", "new", "line", "cause"),
    [
        ("rounds = 2", "ronuds = 2", 3, "unknown key 'ronuds' (did you mean 'rounds'?)"),
        ("connections", "conections", 15, "did you mean 'connections'?"),
        ("slots = 70", "slots = 0", 19, "greater than or equal to 1"),
        ("rate = 20", "rate = -1", 22, "rate = -1"),
        ("rate = 20", "rate = nan", 22, "finite"),
        ("rounds = 2", "rounds = ", 3, "not valid TOML"),
        ("rounds = 2", "version = 7", 3, "version 7 is unknown"),
        ('"stock"]', '"stok"]', 2, "did you mean 'stock'?"),
        ('"second"', '"first"', 18, "two cases are named"),
        ('"first"', '"../first"', 14, "a name is 1 to 48"),
        ('"second"', '"second"\ntool = "dnsperf"', 17, "plays one population"),
        ('"first"', '"first"\nheadline = ["speed"]', 13, "no metric 'speed'"),
        ('"first"', '"first"\nworkload = { zone = "no.lab" }', 15, "no zone 'no.lab'"),
        ("env =", "address = 'dns.example'\nenv =", 11, "IPv4 or IPv6 address"),
    ],
)
def test_a_mistake_is_reported_with_its_line(tmp_path, old, new, line, cause):
    with pytest.raises(BenchError, match=f"mine.toml:{line}: .*{re.escape(cause)}"):
        planned(tmp_path, CLEAN.replace(old, new))


def test_sources_behind_a_delayed_link_are_refused_before_anything_runs(tmp_path):
    text = CLEAN.replace("2 }", '2, source = "127.9.0.0/16" }\nround_trip = 0.1')
    with pytest.raises(BenchError, match="first cannot run: a delayed link has one client address"):
        obstacles.avoided(planned(tmp_path, text), isolated=True)


@settings(derandomize=True, deadline=None, max_examples=200, database=None)
@given(st.integers(0, len(CLEAN)), st.integers(0, 12), st.text('[]{}=",.\n#ae01-', max_size=4))
def test_any_edit_gives_a_plan_or_an_error_with_a_line(tmp_path_factory, place, cut, inserted):
    text = CLEAN[:place] + inserted + CLEAN[place + cut :]
    try:
        assert planned(tmp_path_factory.getbasetemp(), text).steps
    except BenchError as error:
        line = re.search(r"mine\.toml:(\d+): ", str(error))
        assert 1 <= int(line[1]) <= text.count("\n") + 1


def test_servers_take_turns_in_an_order_that_reverses(tmp_path):
    steps = planned(tmp_path, cases=["first"], rounds=3).steps
    assert [step.name for step in steps] == ["ours", "stock", "stock", "ours", "ours", "stock"]


def test_settings_are_layered_and_options_add_up(tmp_path):
    ours, stock = (step.server for step in planned(tmp_path, cases=["second"], rounds=1).steps)
    assert (ours.slots, ours.env) == (70, {"A": "1"})
    assert ours.options == ["verbosity: 0", "adtls-dry-run: yes"]
    assert (stock.options, stock.adtls) == (["verbosity: 0"], False)


def test_a_changed_length_keeps_the_proportions(tmp_path):
    case = planned(tmp_path, cases=["second"], seconds=8).cases[0]
    assert (case.duration, case.clients[1].start) == (8, 4)


def test_a_path_counts_from_the_scenarios_folder(tmp_path):
    made = planned(tmp_path, '[[case]]\nname = "a"\nworkload = { file = "names.txt" }')
    assert made.cases[0].workload.file == str(tmp_path / "names.txt")


@pytest.mark.parametrize(
    ("address", "remote"),
    [("192.0.2.1", True), ("2001:db8::1", True), ("0.0.0.0", True), ("127.9.9.9", False)],
)
def test_a_server_outside_loopback_needs_the_flag(tmp_path, address, remote):
    """Making a plan opens no socket, so nothing is sent whatever the outcome."""
    there = {"there": Server(address=address)}
    with pytest.raises(BenchError, match="--allow-remote") if remote else contextlib.nullcontext():
        planned(tmp_path, extra_servers=there)
    assert "there" in planned(tmp_path, extra_servers=there, allow_remote=True).servers
