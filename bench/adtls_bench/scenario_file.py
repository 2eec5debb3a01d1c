"""Reads a scenario's TOML, and points at the line of whatever is wrong with it."""

import codecs
import difflib
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import tomli
from pydantic import ValidationError

from adtls_bench.errors import BenchError
from adtls_bench.scenario import (
    BUILT_IN_SERVERS,
    LINE_PATTERN,
    LOCAL_ZONE,
    NAME_PATTERN,
    VERSION,
    Scenario,
)

_BUILT_IN = Path(__file__).parent / "scenarios"
_MAX_BYTES = 1 << 20
_PATH_KEYS = ("file", "binary", "preset")

_RULES = {
    NAME_PATTERN: "a name is 1 to 48 ASCII letters, digits, - and _",
    LINE_PATTERN: "must be a single line",
}

_Place = Sequence[str | int]


def built_in() -> dict[str, Path]:
    return {file.stem: file for file in sorted(_BUILT_IN.glob("*.toml"))}


def find(name: str, other_names: Sequence[str] = ()) -> Path:
    """A built-in scenario by its name, or else a file."""
    known = built_in()
    if name in known:
        return known[name]
    if Path(name).is_file() or name == "/dev/stdin":
        return Path(name)
    if "/" in name or "." in name:
        raise BenchError(f"{name}: no such file")
    hint = _hint(name, [*known, *other_names])
    raise BenchError(f"no scenario {name!r}{hint}; see `adtls-bench list`")


def read(path: Path) -> Scenario:
    text = _decode(path)
    try:
        data = tomli.loads(text)
    except tomli.TOMLDecodeError as error:
        line = text.split("\n")[error.lineno - 1][:80]  # quoted, so that an odd space shows
        raise BenchError(f"{path}:{error.lineno}: not valid TOML: {error.msg}: {line!r}") from None
    except (RecursionError, ValueError) as error:
        raise BenchError(f"{path}: not valid TOML: {error}") from None

    def refuse(problems: Sequence[tuple[_Place, str]]) -> BenchError:
        lines = [f"{path}:{_line_of(text, place)}: {cause}" for place, cause in problems[:10]]
        return BenchError("\n".join(lines))

    if data.get("version", VERSION) != VERSION:
        cause = f"version {data['version']!r} is unknown; this bench reads `version = {VERSION}`"
        raise refuse([(["version"], cause)])
    _anchor_paths(data, path.parent)
    try:
        scenario = Scenario.model_validate(data)
    except ValidationError as error:
        raise refuse([(entry["loc"], _cause(dict(entry))) for entry in error.errors()]) from None
    if problems := list(_broken_references(scenario)):
        raise refuse(problems)
    return scenario


def _decode(path: Path) -> str:
    with path.open("rb") as file:
        data = file.read(_MAX_BYTES + 1)
    if len(data) > _MAX_BYTES:
        raise BenchError(f"{path}: a scenario may hold 1 MiB at most")
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        encoding = "utf-16"
    elif b"\0" in data[:2]:
        encoding = "utf-16-le" if data[0] else "utf-16-be"
    else:
        encoding = "utf-8-sig"
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise BenchError(f"{path}:{line}: cannot be decoded; save the file as UTF-8") from None
    return re.sub(r"\r+\n?", "\n", text).rstrip("\x1a")


def _anchor_paths(node: object, folder: Path) -> None:
    """A relative path in a scenario counts from the scenario's own folder."""
    if isinstance(node, list):
        for child in node:
            _anchor_paths(child, folder)
    elif isinstance(node, dict):
        for key, value in node.items():
            if key in _PATH_KEYS and isinstance(value, str):
                if key != "preset" or "/" in value or value.endswith(".conf"):
                    home = value.startswith("~/")
                    node[key] = str(Path.home() / value[2:] if home else folder.absolute() / value)
            elif key != "env":
                _anchor_paths(value, folder)


def _cause(error: dict[str, Any]) -> str:
    key = next((part for part in reversed(error["loc"]) if isinstance(part, str)), "")
    if error["type"] == "extra_forbidden":
        return f"unknown key {key!r}{_hint(key, _keys_allowed(error['loc'][:-1]))}"
    if error["type"] == "missing":
        return "a scenario needs at least one [[case]]" if key == "case" else f"{key} is missing"
    if error["type"] == "value_error":
        return f"{key}: {error['ctx']['error']}"
    if error["type"] == "list_type" and isinstance(error["input"], dict):
        return f"write [[{key}]], with two brackets"
    rule = _RULES.get(error.get("ctx", {}).get("pattern"), error["msg"])
    return f"{key} = {repr(error['input'])[:60]}: {rule[0].lower()}{rule[1:]}"


def _keys_allowed(place: _Place) -> list[str]:
    schema = Scenario.model_json_schema()
    tables = {name.lower(): table for name, table in schema["$defs"].items()}
    for part in reversed(place):
        if table := tables.get(str(part)) or tables.get(str(part).removesuffix("s")):
            return list(table["properties"])
    return list(schema["properties"])


def _hint(word: str, known: list[str]) -> str:
    close = difflib.get_close_matches(word.lower(), known, 1)
    return f" (did you mean {close[0]!r}?)" if close else f" (there are: {', '.join(known)})"


def _broken_references(scenario: Scenario) -> Iterator[tuple[_Place, str]]:
    servers, cases = list(scenario.known_servers), [case.name for case in scenario.case]

    def unknown(
        place: _Place, what: str, names: Sequence[str | None], known: list[str]
    ) -> Iterator[tuple[_Place, str]]:
        for name in names:
            if name is not None and name not in known:
                yield place, f"no {what} {name!r}{_hint(name, known)}"

    yield from unknown(["servers"], "server", scenario.servers, servers)
    yield from unknown(["baseline"], "server", [scenario.baseline], servers)
    earlier = list(BUILT_IN_SERVERS)
    for name, server in scenario.server.items():
        yield from unknown(["server", name, "base"], "earlier server", [server.base], earlier)
        earlier.append(name)
    if any(zone.name == LOCAL_ZONE for zone in scenario.zone):
        yield ["zone"], f"the name {LOCAL_ZONE} is kept for local data"
    for index, case in enumerate(scenario.case):
        if case.name in cases[:index]:
            yield ["case", index, "name"], f"two cases are named {case.name!r}"
        yield from unknown(["case", index, "servers"], "server", case.servers, servers)
        for target in case.targets:
            place: _Place = ["case", index, "targets"]
            yield from unknown(
                place, "server", [target.server, *target.versus, target.versus_server], servers
            )
            yield from unknown(place, "case", [target.versus_case], cases)
        if case.scale:
            plain = [other.name for other in scenario.case if not other.scale]
            yield from unknown(["case", index, "scale"], "unscaled case", [case.scale.case], plain)
            yield from unknown(["case", index, "scale"], "server", [case.scale.server], servers)
        flooded = [zone for workload in case.workloads for zone in workload.flood_zones]
        yield from unknown(["case", index, "flood_zones"], "zone", flooded, list(scenario.zones))
        zones = [workload.zone for workload in case.workloads]
        yield from unknown(["case", index, "zone"], "zone", zones, [*scenario.zones, LOCAL_ZONE])


def _line_of(text: str, place: _Place) -> int:
    """TOML parsers keep no positions, so this follows the keys through the text."""
    bare = re.sub(r'"(?:[^"\\\n]|\\.)*"(?!\s*=)|#.*', lambda m: " " * len(m[0]), text)
    position, key = 0, ""
    for part in place:
        if isinstance(part, str):
            key = re.escape(part)
            found = list(re.compile(rf"(?<![\w-]){key}\"?\s*[=.\]]").finditer(bare, position))[:1]
        else:
            line_start = bare.rfind("\n", 0, position) + 1
            headers = re.compile(rf"\[\[\s*(?:\w+\.)*{key}\s*\]\]")
            in_header = headers.match(bare[line_start:].lstrip())
            pattern = headers if in_header else re.compile(r"\{" if key != "options" else r"$^")
            found = list(pattern.finditer(bare, line_start if in_header else position))[part:]
        if found:
            position = found[0].start()
    return bare.count("\n", 0, position) + 1
