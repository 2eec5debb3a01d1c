"""Which files `make check` lints. The linters are stand-ins that print what they are given."""

import shutil

import pytest

from harness.resolver import ENVIRONMENT, ROOT, run

FILES = {
    "plugin/a/one.h": "",
    "plugin/a/one.c": '#include "a/one.h"\n',
    "plugin/b/two.c": "",
    "plugin/b/gone.c": "",
    ".gitignore": "/build/\n",
}


def git(checkout, *words):
    identity = ("-c", "user.name=Test", "-c", "user.email=test@example.org")
    run("git", *identity, "-c", "commit.gpgsign=false", *words, cwd=checkout, check=True)


@pytest.fixture
def checkout(tmp_path):
    shutil.copytree(ROOT / "scripts", tmp_path / "scripts")
    tools = tmp_path / "build/venv/bin"
    for folder in ("plugin/a", "plugin/b", "bench", "analysis", "tests", "packaging", ".ci", tools):
        (tmp_path / folder).mkdir(parents=True)
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    for tool in ("ruff", "mypy", "shellcheck", "clang-format", "clang-tidy"):
        (tools / tool).write_text(f'#!/bin/sh\necho {tool} "$@"\n[ "$FAILING" != {tool} ]\n')
        (tools / tool).chmod(0o755)
    git(tmp_path, "init", "--initial-branch=main")
    git(tmp_path, "add", ".")
    git(tmp_path, "commit", "-m", "Begin")
    git(tmp_path, "switch", "-c", "work")
    return tmp_path


def lint(checkout, *flags, **variables):
    path = f"{checkout}/build/venv/bin:{ENVIRONMENT['PATH']}"
    environment = {**ENVIRONMENT, "PATH": path, "LINT_BASE": "", **variables}
    return run(checkout / "scripts/lint.sh", *flags, environment=environment)


def tidied(done):
    assert done.returncode == 0, done.stdout
    return {line.split()[2] for line in done.stdout.splitlines() if line.startswith("clang-tidy")}


def test_committed_edited_and_new_files_are_checked_and_no_others(checkout):
    assert tidied(lint(checkout, "--changed")) == set()
    (checkout / "plugin/a/one.h").write_text("/* changed */\n")
    git(checkout, "commit", "-am", "Change a header")
    (checkout / "plugin/b/gone.c").unlink()
    (checkout / "plugin/b/new.c").touch()
    assert tidied(lint(checkout, "--changed")) == {"plugin/a/one.c", "plugin/b/new.c"}
    assert tidied(lint(checkout, "--changed", LINT_BASE="HEAD")) == {"plugin/b/new.c"}
    assert tidied(lint(checkout)) == {"plugin/a/one.c", "plugin/b/new.c", "plugin/b/two.c"}


@pytest.mark.parametrize("tool", ["ruff", "mypy", "shellcheck", "clang-format", "clang-tidy"])
def test_each_linter_can_fail_the_run(checkout, tool):
    assert lint(checkout, FAILING=tool).returncode != 0


def test_an_unknown_base_is_an_error(checkout):
    done = lint(checkout, "--changed", LINT_BASE="nowhere")
    assert (done.returncode, "LINT_BASE: nowhere" in done.stdout) == (1, True)


def test_without_history_it_says_what_it_leaves_out(checkout):
    shutil.rmtree(checkout / ".git")
    done = lint(checkout, "--changed")
    assert tidied(done) == set() and "left to 'make lint'" in done.stdout
