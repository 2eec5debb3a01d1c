"""The command line's grammar."""

import argparse
import re
from collections.abc import Callable
from importlib import metadata
from pathlib import Path
from typing import TypeVar, get_args

from adtls_bench import packages
from adtls_bench.scenario import (
    MAX_GENERATOR_CORES,
    MAX_ROUNDS,
    MAX_SECONDS,
    MOST_CLIENTS,
    NAME_PATTERN,
    Transport,
)
from adtls_bench.workload.options import parse_columns, parse_resolvers

_Number = TypeVar("_Number", int, float)
_Value = TypeVar("_Value")
_STATUS = "Exit status: 0 fine, 1 a regression, 2 a wrong call or bad input, 130 interrupted."


def _between(kind: type[_Number], low: float, high: float) -> Callable[[str], _Number]:
    def parse(text: str) -> _Number:
        try:
            if low <= kind(text) <= high:
                return kind(text)
        except ValueError:
            pass
        raise argparse.ArgumentTypeError(f"{text!r} is not a number from {low:g} to {high:g}")

    return parse


def _names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def _named_binary(text: str) -> tuple[str, str]:
    name, _, path = text.partition("=")
    if not path or not re.fullmatch(NAME_PATTERN, name):
        raise argparse.ArgumentTypeError(f"{text!r} is not NAME=PATH, as in old=/usr/sbin/unbound")
    return name, path


def _port(text: str) -> tuple[str, int]:
    transport, _, number = text.partition("=")
    if transport not in get_args(Transport):
        raise argparse.ArgumentTypeError(f"{text!r} is not TRANSPORT=PORT, as in dot=8853")
    return transport, _between(int, 1, 65535)(number)


def _explained(parse: Callable[[str], _Value]) -> Callable[[str], _Value]:
    """argparse hides the message of a ValueError."""

    def checked(text: str) -> _Value:
        try:
            return parse(text)
        except ValueError as error:
            raise argparse.ArgumentTypeError(str(error)) from error

    return checked


def _add_read_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("reading queries").add_argument
    add(
        "--columns",
        metavar="ROLE=COLUMN,...",
        type=_explained(parse_columns),
        help="pick a table's columns by number or heading, as in name=2,count=hits",
    )
    add("--skip-bad-lines", action="store_true", help="count bad lines, and go on")
    add(
        "--resolver",
        metavar="IP,...",
        type=_explained(parse_resolvers),
        action="extend",
        help="keep only the queries to these addresses; `none` keeps upstream queries too",
    )


def _add_run_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--queries", metavar="FILE", help="a query file, table, log or capture, as the workload")
    add("--out", metavar="DIR", type=Path, help="where the result goes (default: under results/)")
    add("--cases", metavar="A,B", type=_names, action="extend", help="only these cases")
    add("--rounds", metavar="N", type=_between(int, 1, MAX_ROUNDS), help="rounds of each case")
    add("--seconds", metavar="S", type=_between(float, 0.1, MAX_SECONDS), help="length of a sample")
    add(
        "--generator-cores",
        metavar="N",
        type=_between(int, 1, MAX_GENERATOR_CORES),
        help="share the generator's load among so many processes",
    )
    add("--no-namespace", action="store_true", help="use stub zones on the machine's own loopback")
    add = parser.add_argument_group("replay and everyday").add_argument
    add("--clients", metavar="N", type=_between(int, 1, MOST_CLIENTS), help="so many clients")
    add("--transport", choices=get_args(Transport), help="what they all use")
    add(
        "--idle-timeout",
        metavar="S",
        type=_between(float, 0, MAX_SECONDS),
        help="when a client closes an idle connection (default: 10)",
    )
    _add_read_options(parser)


def _add_run(run: argparse.ArgumentParser) -> None:
    add = run.add_argument
    add("scenario", help="a built-in name or a TOML file")
    _add_run_options(run)
    add("--servers", metavar="A,B", type=_names, action="extend", help="only these servers")
    add("--unbound", metavar="PATH", help="the binary to run as `ours`")
    add("--stock", metavar="PATH", help="the binary to run as `stock`")
    add("--binary", metavar="NAME=PATH", type=_named_binary, action="append", help="add an Unbound")
    add("--address", metavar="IP[@PORT]", help="test a server that is already running")
    add("--port", metavar="TRANSPORT=PORT", type=_port, action="append", help="as in dot=8853")
    add("--allow-remote", action="store_true", help="permit a server outside loopback")
    size = run.add_mutually_exclusive_group().add_argument
    size(
        "--full",
        dest="size",
        action="store_const",
        const="full",
        help="a study at its paper's size",
    )
    size(
        "--tiny",
        dest="size",
        action="store_const",
        const="tiny",
        help="a study in seconds, as a test",
    )
    add(
        "--trace", metavar="FILE", type=Path, help="a capture or log for the study connection-reuse"
    )
    add("--plan", action="store_true", help="check the scenario, show what would run, and stop")


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(
        prog="adtls-bench", description="Measures DNS servers under load.", epilog=_STATUS
    )
    top.add_argument("--version", action="version", version=metadata.version("adtls-bench"))
    commands = top.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, purpose: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=purpose, description=purpose, epilog=_STATUS)

    command("list", "show the built-in scenarios and servers")
    _add_run(command("run", "run a scenario, and write its result and report"))

    read = command("read", "say what a query file, table, log or capture holds")
    read.add_argument("file", metavar="FILE", type=Path, help="as for --queries")
    read.add_argument("--out", metavar="FILE", type=Path, help="write its `name TYPE` lines here")
    _add_read_options(read)

    report = command("report", "write a stored result's report, plots and CSV files again")
    report.add_argument("result", metavar="DIR", type=Path, help="a run's folder or result.json")
    report.add_argument("--markdown", action="store_true", help="print the tables as Markdown")

    compare = command("compare", "judge two stored results, or run two builds in turns")
    for side in ("before", "after"):
        compare.add_argument(
            side, type=Path, help="a result, an Unbound binary or a build's prefix"
        )
    compare.add_argument(
        "--threshold",
        metavar="PERCENT",
        type=_between(float, 0, 1000),
        default=5.0,
        help="how much worse a metric must be to count as a regression (default: 5)",
    )
    compare.add_argument("--markdown", action="store_true", help="print the table as Markdown")
    compare.add_argument("--all", action="store_true", help="print every metric's row")
    compare.add_argument("--scenario", help="what two builds run (default: regression)")
    _add_run_options(compare)

    zones = command("zones", "write a scenario's zone files, for a server that you run yourself")
    zones.add_argument("scenario", help="a built-in name or a TOML file")
    zones.add_argument("folder", metavar="DIR", type=Path, help="where they go")
    zones.add_argument(
        "--full", dest="size", action="store_const", const="full", help="at a study's paper's size"
    )

    fetch = command("fetch", "unpack Debian's NSD, a peer or strongSwan, without installing it")
    fetch.add_argument("packages", nargs="+", choices=list(packages.PROGRAMS))
    return top
