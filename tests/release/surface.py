"""Describes what this checkout and its build offer to users, as one line for each fact."""

import argparse
import json
import re

from adtls_bench import arguments
from harness.flood import FLOOD_OPTIONS, flooding
from harness.resolver import ENVIRONMENT, ROOT, run
from harness.services import SHM_OPTION, fresh_figures, stat

TOOLS = ROOT / "build/adtls/bin"
STAT = TOOLS / "adtls-stat"
# What these lines of adtls_status say depends on the machine.
LOCAL_LINES = re.compile(r"monitor|groups accepted|suite at \w+")
# So that a busy machine does not lead to fallback, which reads differently.
PATIENT = "adtls-monitor-timeout: 600"
COMMANDS = (
    *("adtls_level strong", "adtls_level balanced 1", "adtls_level fast 31536000"),
    *("adtls_level auto", "adtls_level auto 60", "adtls_level quick", "adtls_level"),
)


def without_numbers(text):
    return re.sub(r"(?<![A-Za-z_0-9])\d+(\.\d+)?", "N", text)


def defaults(new_resolver):
    names = re.findall(r'OPTION\(\s*"([a-z0-9-]+)"', (ROOT / "plugin/options/table.c").read_text())
    resolver = new_resolver()
    resolver.enable = []
    resolver.configure()
    for name in names:
        yield f"adtls-{name}: {resolver.checkconf('-o', f'adtls-{name}').stdout}".strip()


def commands(new_resolver):
    resolver = new_resolver("adtls-level: strong", PATIENT).start()
    for name in re.findall(r"^\s+(adtls_\w+)", resolver.control("-h").stdout, re.MULTILINE):
        yield f"help: {name}"
    for command in COMMANDS:
        done = resolver.control(*command.split())
        yield f"{command} -> {done.stdout.split()[0]}, status {done.returncode}"
    last_change = resolver.control("adtls_history").stdout.splitlines()[-1]
    when, what = last_change.split(" ", 1)
    yield f"adtls_history -> {re.sub('[0-9]', 'N', when)} {_without_levels(what)}"


def _without_levels(text):
    return without_numbers(re.sub(r"\b(strong|balanced|fast)\b", "LEVEL", text))


def figures(new_resolver):
    """Taken during an override, a dry run and a flood, so that every optional figure shows."""
    resolver = new_resolver(SHM_OPTION, PATIENT, "adtls-dry-run: yes", *FLOOD_OPTIONS).start()
    resolver.set_level("balanced 600")
    file = resolver.directory / "figures"

    def is_whole(found):
        return found["flooded_zones"] and found["worker_load"] and found["override_seconds_left"]

    with flooding(resolver):
        yield from _json_fields("json ", fresh_figures(resolver, is_whole, STAT))
        yield from _metrics(stat(file, "--prometheus", "--stale-after=60", program=STAT).stdout)
        yield from _status_lines(resolver.status())
        for field in re.findall(r" (\w+)=", resolver.command("adtls_zones")):
            yield f"adtls_zones {field}="
    yield from (f"stats {name}" for name in resolver.stats() if name.startswith("adtls."))


def _status_lines(status):
    for label, text in status.items():
        if keys := re.findall(r"(\S+)=", text):
            yield from (f"adtls_status {label}: {key}=" for key in keys)
        elif LOCAL_LINES.fullmatch(label):
            yield f"adtls_status {label}:"
        else:
            yield f"adtls_status {label}: {without_numbers(text)}"


def _json_fields(path, value):
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _json_fields(f"{path}/{key}", inner)
    elif isinstance(value, list):
        yield from _json_fields(f"{path}[]", value[0])
    elif path.endswith(("/format", "/version", "/status", "/level", "/cause")):
        yield f"{path} = {json.dumps(value)}"
    else:
        yield f"{path}: {type(value).__name__}"


def _metrics(text):
    for line in text.splitlines():
        if line.startswith("# TYPE "):
            yield f"prometheus {line.removeprefix('# ')}"
        elif not line.startswith("#"):
            yield f"prometheus {line.rpartition(' ')[0]}"


def flags(_):
    for program in ("adtls-stat", "adtls-loadgen"):
        for flag in re.findall(r"--[a-z][a-z0-9-]*", run(TOOLS / program, "--help").stdout):
            yield f"{program} {flag}"
    yield from _parser_flags("adtls-bench", arguments.parser())
    for scenario in (ROOT / "bench/adtls_bench/scenarios").glob("*.toml"):
        yield f"adtls-bench run {scenario.stem}"


def _parser_flags(command, parser):
    yield command
    for action in parser._actions:
        yield from (f"{command} {flag}" for flag in action.option_strings)
        if isinstance(action, argparse._SubParsersAction):
            for name, inner in action.choices.items():
                yield from _parser_flags(f"{command} {name}", inner)


def targets(_):
    """A name that is left in .PHONY alone does nothing, and so does not count."""
    environment = {**ENVIRONMENT, "MAKEFLAGS": "", "LC_ALL": "C"}
    database = run("make", "-C", ROOT, "-pqrR", "help", environment=environment).stdout
    for entry in database.split("\n\n"):
        rule = re.search(r"^([a-z][a-z0-9-]*):(.*)", entry, re.MULTILINE)
        if rule and (rule[2].strip() or "recipe to execute" in entry):
            yield f"make {rule[1]}"


# Each takes the maker of resolvers, and is recorded in a file of its name.
PARTS = (defaults, commands, figures, flags, targets)
