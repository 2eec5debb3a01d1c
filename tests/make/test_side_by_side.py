"""What lets the tests run side by side."""

import itertools
import json
import os
import subprocess
import sys

import pytest

from harness.ports import free_ports
from harness.resolver import ENVIRONMENT, ROOT, run

SUITE = """
import json, pathlib, time
import pytest

@pytest.fixture(autouse=True)
def span(request):
    start = time.monotonic()
    yield
    pathlib.Path(f"{request.node.name}.span").write_text(json.dumps([start, time.monotonic()]))

@pytest.mark.alone
@pytest.mark.parametrize("number", range(3))
def test_alone(number):
    time.sleep(0.2)

@pytest.mark.parametrize("number", range(4))
def test_together(number):
    pathlib.Path(f"{number}.started").touch()
    while len(list(pathlib.Path().glob("*.started"))) < 2:
        time.sleep(0.01)
    time.sleep(0.1 * number)
"""


def test_marked_tests_run_alone_and_the_others_together(tmp_path):
    (tmp_path / "test_suite.py").write_text(SUITE)
    flags = ("-c", ROOT / "pyproject.toml", "-o", f"cache_dir={tmp_path}", "-n", 2, "--timeout", 30)
    done = run(sys.executable, "-m", "pytest", *flags, "test_suite.py", cwd=tmp_path)
    assert done.returncode == 0, done.stdout
    spans = {file.name: json.loads(file.read_text()) for file in tmp_path.glob("*.span")}
    overlapping = {
        name.partition("[")[0]
        for name, other in itertools.permutations(spans, 2)
        if spans[name][0] < spans[other][1] and spans[other][0] < spans[name][1]
    }
    assert (len(spans), overlapping) == (7, {"test_together"})


def test_a_core_gets_two_workers(tmp_path):
    (tmp_path / "test_suite.py").write_text("")
    one_core = ("taskset", "--cpu-list", min(os.sched_getaffinity(0)))
    flags = ("-c", ROOT / "pyproject.toml", "-o", f"cache_dir={tmp_path}", "-n", "auto")
    done = run(*one_core, sys.executable, "-m", "pytest", *flags, "test_suite.py", cwd=tmp_path)
    assert "created: 2/2 workers" in done.stdout


@pytest.mark.alone  # it tries every port
def test_another_process_never_gets_a_port_that_is_still_unused():
    ours = free_ports(100)
    more_than_there_are = "from harness.ports import free_ports; print(*free_ports(10000))"
    theirs = subprocess.check_output(
        [sys.executable, "-c", more_than_there_are], cwd=ROOT / "tests", env=ENVIRONMENT, text=True
    )
    assert len(set(ours)) == 100
    assert set(ours).isdisjoint(map(int, theirs.split()))
