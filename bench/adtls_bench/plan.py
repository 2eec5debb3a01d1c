"""A scenario and the command line's choices, as the list of samples to take."""

import ipaddress
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from adtls_analysis.model import OURS, Study
from adtls_bench.errors import BenchError
from adtls_bench.scenario import LOCAL_ZONE, Case, Scenario, Server, Transport, Workload, overlay

LEAST_PAIRED_ROUNDS = 6  # fewer cannot reach a p-value of 0.05
_SAMPLE_OVERHEAD_SECONDS = 0.4
_BRIEF_SECONDS = 0.5
_ARRIVING = ("hoard", "full-hello")  # their connections take no time to set up
_WITHOUT_TLS: dict[str, Any] = {"resume": False, "single_use_tickets": False, "padding": None}


@dataclass(frozen=True)
class Choices:
    servers: Sequence[str] = ()
    cases: Sequence[str] = ()
    rounds: int | None = None
    seconds: float | None = None
    queries: str | None = None
    builds: dict[str, str] = field(default_factory=dict)  # "ours" or "stock", to a binary
    extra_servers: dict[str, Server] = field(default_factory=dict)
    ports: dict[str, int] = field(default_factory=dict)
    allow_remote: bool = False
    generator_cores: int | None = None
    clients: int | None = None  # these three are for the modes replay and everyday
    transport: Transport | None = None
    idle_timeout: float | None = None


@dataclass(frozen=True)
class Step:
    case: Case
    name: str
    server: Server
    round: int

    @property
    def seconds(self) -> float:
        """An estimate, for the progress bar."""
        case = self.case
        trials = case.search.steps if case.search else 1
        lasting = [c for c in case.clients if c.mode not in _ARRIVING and not c.is_crowd]
        connections = sum(c.connections or 1 for c in lasting)
        return (
            (case.duration + case.warmup + case.cooldown) * trials
            + connections / 1000
            + _SAMPLE_OVERHEAD_SECONDS
        )


@dataclass(frozen=True)
class Plan:
    name: str
    scenario: Scenario
    cases: list[Case]
    servers: dict[str, Server]
    steps: list[Step]
    allow_remote: bool
    study: Study | None = None

    @property
    def seconds(self) -> float:
        return sum(step.seconds for step in self.steps)

    @property
    def groups(self) -> Iterator[list[Step]]:
        """Steps whose servers are started together.

        Brief samples then follow each other at once, before the machine's speed has moved.
        """
        for _, turn in itertools.groupby(self.steps, key=lambda step: (step.round, step.case.name)):
            steps = list(turn)
            brief = steps[0].case.duration < _BRIEF_SECONDS
            if brief and not any(step.server.ports for step in steps):
                yield steps
            else:
                yield from ([step] for step in steps)

    @property
    def length_in_words(self) -> str:
        return f"{self.seconds:.0f} s" if self.seconds < 100 else f"{self.seconds / 60:.0f} min"

    @property
    def baseline(self) -> str:
        names = [self.scenario.baseline, "stock", "stock-doq", *self.servers]
        return next(name for name in names if name is not None and name in self.servers)

    @property
    def replayed_files(self) -> set[str | None]:
        pairs = (pair for c in self.cases for pair in zip(c.clients, c.workloads, strict=True))
        return {workload.file for clients, workload in pairs if clients.mode == "replay"}

    @property
    def needs_lab(self) -> bool:
        return any(server.address is None for server in self.servers.values())

    @property
    def can_isolate(self) -> bool:
        """A server that someone else started is out of a namespace's reach."""
        return all(server.address is None for server in self.servers.values())


def make(name: str, scenario: Scenario, choices: Choices) -> Plan:
    known = scenario.known_servers | choices.extra_servers
    _require_known("server", choices.servers, list(known))
    _require_known("case", choices.cases, [case.name for case in scenario.case])
    chosen = [case for case in scenario.case if not choices.cases or case.name in choices.cases]
    if choices.transport and not choices.cases:
        # These differ from their neighbours only in the transport, and the servers that have it.
        chosen = [case for case in chosen if not (case.optional and case.uses_doq)] or chosen
    needed = {case.name for case in chosen} | {case.scale.case for case in chosen if case.scale}
    cases = [_adjusted(case, choices) for case in scenario.case if case.name in needed]
    if choices.generator_cores and all(case.tool != "loadgen" for case in cases):
        raise BenchError('--generator-cores needs a case with tool = "loadgen"')
    for_crowds = (choices.clients, choices.transport, choices.idle_timeout) != (None, None, None)
    if for_crowds and not any(clients.is_crowd for case in cases for clients in case.clients):
        raise BenchError("--clients, --transport and --idle-timeout are for replay and everyday")
    cases = [_with_generator(_with_crowds(case, choices), scenario, choices) for case in cases]
    steps = list(_steps(scenario, cases, known, choices))
    if not steps:
        raise BenchError("none of the chosen cases runs on the chosen servers")
    used = dict.fromkeys(step.name for step in steps)
    servers = {name: _with_binary(known[name], choices) for name in used}
    for server in servers.values():
        remote = server.address and not ipaddress.ip_address(server.address).is_loopback
        if remote and not choices.allow_remote:
            raise BenchError(
                f"{server.address} is outside loopback, and the load could take it down; "
                "if the server is yours to test, add --allow-remote"
            )
    for step in steps:
        _require_able(step)
    ran = [case for case in cases if any(step.case is case for step in steps)]
    return Plan(name, scenario, ran, servers, steps, choices.allow_remote)


def _require_able(step: Step) -> None:
    case, server = step.case, step.server
    tsig = any(clients.tsig for clients in case.clients)
    if server.address:
        cause = "only a server in the lab has" if tsig or case.updates else ""
    elif (tsig or case.updates) and server.kind != "bind":
        cause = "only BIND has"
    else:
        cause = ""
    if cause:
        raise BenchError(f"{case.name} on {step.name}: {cause} TSIG and dynamic updates")
    if server.newer and server.kind not in ("bind", "dnsdist", "knot"):
        raise BenchError(f"{step.name}: only bind, dnsdist and knot have a newer release")
    if case.updates and not server.authoritative:
        raise BenchError(f"{case.name} on {step.name}: updates need authoritative = true")
    if server.authoritative and not server.address:
        if server.kind not in ("unbound", "bind", "powerdns"):
            raise BenchError(f"{case.name} on {step.name}: {server.kind} is never authoritative")
        if case.workloads[0].zone == LOCAL_ZONE:
            raise BenchError(f"{case.name} on {step.name}: {LOCAL_ZONE} has no file to serve")


def _require_known(what: str, names: Sequence[str], known: list[str]) -> None:
    for name in names:
        if name not in known:
            raise BenchError(f"no {what} {name!r}; there are: {', '.join(known)}")


def _adjusted(case: Case, choices: Choices) -> Case:
    if choices.queries:
        own = Workload(file=choices.queries, warm="repeated" if case.workload.warm else False)
        clients = [entry.model_copy(update={"workload": None}) for entry in case.clients]
        case = case.model_copy(update={"workload": own, "clients": clients})
    return _stretched(case, choices.seconds / case.duration) if choices.seconds else case


def _with_crowds(case: Case, choices: Choices) -> Case:
    chosen = {
        "connections": None if case.search else choices.clients,
        "transport": choices.transport,
        "idle_timeout": choices.idle_timeout,
    }
    changes = {key: value for key, value in chosen.items() if value is not None}
    if choices.transport in ("udp", "tcp"):
        changes |= _WITHOUT_TLS
    clients = [c.model_copy(update=changes) if c.is_crowd else c for c in case.clients]
    return case.model_copy(update={"clients": clients})


def _with_generator(case: Case, scenario: Scenario, choices: Choices) -> Case:
    if case.tool != "loadgen":
        return case
    clients = [
        entry
        if "record_per_query" in entry.model_fields_set or entry.transport == "udp"
        else entry.model_copy(update={"record_per_query": scenario.record_per_query})
        for entry in case.clients
    ]
    cores = choices.generator_cores or case.generator_cores
    return case.model_copy(update={"clients": clients, "generator_cores": cores})


def _stretched(case: Case, factor: float) -> Case:
    """Phases, starts and stops keep their proportions."""
    clients = [
        entry.model_copy(
            update={
                "start": entry.start and entry.start * factor,
                "stop": entry.stop and entry.stop * factor,
                "phases": [
                    p.model_copy(update={"seconds": p.seconds * factor}) for p in entry.phases
                ],
            }
        )
        for entry in case.clients
    ]
    return case.model_copy(update={"seconds": case.duration * factor, "clients": clients})


def _with_binary(server: Server, choices: Choices) -> Server:
    build = {"unbound": server.build, "dnsdist": "stock"}.get(server.kind, "")
    return server.model_copy(update={"binary": server.binary or choices.builds.get(build)})


def _names_for(case: Case, scenario: Scenario, choices: Choices) -> list[str]:
    """A case that names its servers leaves out the scenario's others, but no newcomer."""
    names = choices.servers or [*(case.servers or scenario.servers), *choices.extra_servers]
    left_out = set(scenario.servers) - set(case.servers) if case.servers else set()
    if "ours" in left_out:
        left_out |= set(OURS) - set(case.servers)
    return [name for name in dict.fromkeys(names) if name not in left_out]


def _steps(
    scenario: Scenario, cases: list[Case], known: dict[str, Server], choices: Choices
) -> Iterator[Step]:
    """Servers take turns, in an order that reverses each round, so that drift favours none."""
    rounds = {case.name: choices.rounds or case.rounds or scenario.rounds for case in cases}
    yardsticks = [(c.scale.case, c.scale.server) for c in cases if c.scale and c.scale.server]
    # Scaled cases come last, when what they are scaled to is known.
    for scaled, index in itertools.product((False, True), range(max(rounds.values()))):
        for case in cases:
            if index >= rounds[case.name] or bool(case.scale) != scaled:
                continue
            names = _names_for(case, scenario, choices)
            names += dict.fromkeys(s for c, s in yardsticks if c == case.name and s not in names)
            for name in reversed(names) if index % 2 else names:
                server = Server()
                for layer in (scenario.setup, case.setup, known[name]):
                    server = overlay(server, layer)
                server = server.model_copy(update={"ports": server.ports | choices.ports})
                yield Step(case, name, _with_binary(server, choices), index + 1)
