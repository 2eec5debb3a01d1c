"""The `adtls-bench` command. Plotting and statistics are imported late, since that is slow."""

import argparse
import dataclasses
import os
import re
import signal
import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import get_args

from pydantic import ValidationError

from adtls_analysis import store, tables
from adtls_analysis.errors import AnalysisError
from adtls_analysis.model import Result, Size
from adtls_bench import arguments, network, packages, paths, plan, scenario_file, studies, zones
from adtls_bench.errors import BenchError
from adtls_bench.scenario import BUILT_IN_SERVERS, Scenario, Server, Transport, overlay
from adtls_bench.workload import ReadOptions, Source, write_plain

FINE, REGRESSION, BAD_INPUT, INTERRUPTED = 0, 1, 2, 130
_MOST_PLOTS_LISTED = 3
_RUN_FLAGS = (
    *("queries", "cases", "rounds", "seconds", "generator_cores"),
    *("clients", "transport", "idle_timeout"),
)


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    options = arguments.parser().parse_args(words, argparse.Namespace(words=words))
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # nohup
            signal.signal(number, _interrupt)
    commands = {
        "list": _list,
        "run": _run,
        "read": _read,
        "report": _report,
        "compare": _compare,
        "zones": _zones,
        "fetch": _fetch,
    }
    try:
        return commands[options.command](options)
    except KeyboardInterrupt:
        _complain("interrupted")
        return INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except (BenchError, AnalysisError) as error:
        _complain(str(error))
    except OSError as error:
        _complain(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    return BAD_INPUT


def _interrupt(*_: object) -> None:
    raise KeyboardInterrupt


def _complain(message: str) -> None:
    lines = map(tables.printable, message.split("\n"))
    print("adtls-bench: " + "\n".join(lines), file=sys.stderr)


def _list(_: argparse.Namespace) -> int:
    rows = [["scenario", "takes", "what it measures"]]
    for name in [*scenario_file.built_in(), *studies.NAMES]:
        planned = plan.make(*_read_scenario(name), plan.Choices())
        rows.append([name, planned.length_in_words, planned.scenario.description])
    print(tables.plain(rows), f"servers: {', '.join(BUILT_IN_SERVERS)}", sep="\n\n")
    return FINE


def _read_options(options: argparse.Namespace) -> ReadOptions:
    return ReadOptions(options.columns or {}, options.skip_bad_lines, options.resolver)


def _read(options: argparse.Namespace) -> int:
    source = Source(options.file, _read_options(options))
    if options.out:
        write_plain(source, options.out)
    print(source.summary)
    return FINE


def _fetch(options: argparse.Namespace) -> int:
    for package in options.packages:
        if not packages.is_unpacked(package):
            print(f"Fetching {package}", file=sys.stderr)
        print(f"{package} is unpacked in {packages.fetch(package)}")
    return FINE


def _zones(options: argparse.Namespace) -> int:
    from adtls_bench import runner

    planned = plan.make(*_read_scenario(options.scenario, options.size), plan.Choices())
    options.folder.mkdir(parents=True, exist_ok=True)
    files = zones.build(runner.zones_used(planned), options.folder.absolute(), signed=True)
    for file in zones.with_members(files[2:]):
        print(f"{file.name} is in {tables.printable(str(file.path))}")
    return FINE


def _common_choices(options: argparse.Namespace) -> plan.Choices:
    given = {name: getattr(options, name) for name in _RUN_FLAGS}
    return plan.Choices(**given | {"cases": options.cases or []})


def _run(options: argparse.Namespace) -> int:
    extra = {name: Server(binary=path) for name, path in options.binary or []}
    ports = dict(options.port or [])
    if options.address:
        extra["running"] = _running_server(options.address, ports)
    builds = {"ours": options.unbound, "stock": options.stock}
    choices = dataclasses.replace(
        _common_choices(options),
        servers=options.servers or (list(extra) if options.address else []),
        builds={build: path for build, path in builds.items() if path},
        extra_servers=extra,
        ports={} if options.address else ports,
        allow_remote=options.allow_remote,
    )
    planned = plan.make(*_read_scenario(options.scenario, options.size), choices)
    if options.trace and options.scenario != studies.READS_TRACES:
        raise BenchError(f"--trace is for the study {studies.READS_TRACES}")
    if options.plan:
        _show_plan(planned)
        return FINE
    result, folder, status = _carry_out(planned, options)
    _write_report(result, folder, as_markdown=False)
    return status


def _running_server(text: str, ports: dict[str, int]) -> Server:
    found = re.fullmatch(r"\[(.*)\](?::(\d+))?|([^:@]*):(\d+)|([^@]*)(?:@(\d+))?", text)
    address, *port = [part for part in found.groups() if part is not None] if found else [text]
    every = dict.fromkeys(get_args(Transport), port[0]) if port else {}
    try:
        return Server.model_validate({"address": address, "ports": every | ports})
    except ValidationError:
        raise BenchError(f"--address {text}: give an IP address, as in 127.0.0.1@853") from None


def _read_scenario(name: str, size: Size | None = None) -> tuple[str, Scenario]:
    if name in studies.NAMES:
        return name, studies.scenario(name, size or "default")
    path = scenario_file.find(name, studies.NAMES)
    if size:
        raise BenchError(f"--{size} is for the studies: {', '.join(studies.NAMES)}")
    return re.sub(r"[^\w.-]", "_", path.stem)[:100], scenario_file.read(path)


def _show_plan(planned: plan.Plan) -> None:
    rows = [["case", "tool", "seconds", "rounds", "servers"]]
    for case in planned.cases:
        counts = Counter(step.name for step in planned.steps if step.case is case)
        rounds = max(counts.values())
        rows.append([case.name, case.tool, f"{case.duration:g}", str(rounds), ", ".join(counts)])
    print(tables.plain(rows), f"About {planned.length_in_words}.", sep="\n\n")


def _carry_out(planned: plan.Plan, options: argparse.Namespace) -> tuple[Result, Path, int]:
    wanted = planned.can_isolate and not options.no_namespace
    isolated = wanted and network.enter_namespace(options.words)
    from adtls_bench import runner

    reading = _read_options(options)
    if options.command == "run" and options.scenario in studies.NAMES:
        study = studies.record(options.scenario, options.size or "default", options.trace, reading)
        planned = dataclasses.replace(planned, study=study)
    outcome = runner.run(planned, options.out, isolated=isolated, reading=reading)
    if outcome.stopped_by is None:
        return outcome.result, outcome.folder, FINE
    _complain(str(outcome.stopped_by) or "interrupted")
    _complain(f"the finished samples are kept in {outcome.folder}")
    status = BAD_INPUT if isinstance(outcome.stopped_by, BenchError) else INTERRUPTED
    return outcome.result, outcome.folder, status


def _write_report(result: Result, folder: Path, *, as_markdown: bool) -> None:
    from adtls_analysis import report

    plots = report.write(result, folder)
    print(report.text(result, as_markdown=as_markdown), end="\n\n")
    places = [f"Plot:   {plot}" for plot in plots]
    if len(plots) > _MOST_PLOTS_LISTED:
        places = [*places[: plots[0].stem == "overview"], f"Plots:  {plots[0].parent}"]
    places.append(f"Report: {folder / 'report.html'}")
    print("\n".join(map(tables.printable, places)), file=sys.stderr if as_markdown else sys.stdout)


def _report(options: argparse.Namespace) -> int:
    file = store.locate(options.result)
    _write_report(store.load(file), file.parent, as_markdown=options.markdown)
    return FINE


def _is_build(path: Path) -> bool:
    if not path.exists():
        raise BenchError(f"{path}: no such file or folder")
    if path.is_dir():
        return (path / "sbin/unbound").is_file()
    with path.open("rb") as file:
        return file.read(4).startswith((b"\x7fELF", b"#!"))


def _compare(options: argparse.Namespace) -> int:
    builds = [_is_build(options.before), _is_build(options.after)]
    if builds[0] != builds[1]:
        raise BenchError("compare takes two results or two builds, not one of each")
    status = FINE
    if builds[0]:
        result, folder, status = _carry_out(_plan_for_builds(options), options)
        print(f"Result: {folder / store.FILE_NAME}", file=sys.stderr)
    else:
        for name in ("scenario", *_RUN_FLAGS):
            if getattr(options, name) is not None:
                flag = name.replace("_", "-")
                raise BenchError(f"--{flag} is for comparing builds, and these are stored results")
    from adtls_analysis import compare
    from adtls_analysis.pages import comparison as page

    if builds[0]:
        results = result, result
        comparison = compare.interleaved(result, "before", "after", options.threshold)
    else:
        results = store.load(options.before), store.load(options.after)
        comparison = compare.stored(*results, options.threshold)
    print(compare.render(comparison, as_markdown=options.markdown, everything=options.all))
    sides = list(zip(map(str, (options.before, options.after)), results, strict=True))
    try:
        written = page.write(comparison, sides, folder if builds[0] else _new_folder(options.out))
        print(f"Report: {tables.printable(str(written))}", file=sys.stderr)
    except OSError as error:  # the verdict stands without its page
        _complain(f"no report was written: {error.filename}: {error.strerror}")
    return status or (REGRESSION if comparison.regressions else FINE)


def _new_folder(out: Path | None) -> Path:
    """For the comparison of two stored results, which has no result of its own."""
    from adtls_bench import runner

    folder = runner.claim_folder(out, "compare")
    (folder / "plots").mkdir()
    (folder / store.FILE_NAME).unlink()
    return folder


def _plan_for_builds(options: argparse.Namespace) -> plan.Plan:
    """Both builds take the place of the scenario's `ours`."""
    name, scenario = _read_scenario(options.scenario or "regression")
    ours = scenario.known_servers["ours"]
    sides = {
        side: overlay(ours, Server(binary=str(paths.executable(getattr(options, side)))))
        for side in ("before", "after")
    }
    choices = dataclasses.replace(
        _common_choices(options),
        servers=list(sides),
        rounds=options.rounds or max(scenario.rounds, plan.LEAST_PAIRED_ROUNDS),
        extra_servers=sides,
    )
    return plan.make(name, scenario, choices)
