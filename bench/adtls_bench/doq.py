"""Which servers and generators have DNS over QUIC. Most builds and peers lack it."""

import dataclasses

from adtls_bench import network, servers
from adtls_bench.drivers import generator_choice
from adtls_bench.errors import BenchError
from adtls_bench.plan import Plan, Step
from adtls_bench.scenario import Case, Server
from adtls_bench.servers import unbound

_ADVICE = "ours-aws-lc, stock-doq and knot6 have it"


def without_unable_servers(plan: Plan) -> tuple[Plan, list[str]]:
    """An optional case goes on without those that lack DoQ, and the notes say why."""
    causes: dict[str, str | None] = {}
    left_out: dict[tuple[str, str], dict[str, None]] = {}
    steps: list[Step] = []
    for step in plan.steps:
        if step.case.uses_doq and step.name not in causes:
            causes[step.name] = _server_obstacle(step.server)
        if not (cause := step.case.uses_doq and causes[step.name]):
            steps.append(step)
        elif step.case.optional:
            left_out.setdefault((step.name, cause), {})[step.case.name] = None
        else:
            raise BenchError(f"{step.case.name} cannot run on {step.name}: {cause}")
    notes = [
        f"Left {name} out of {', '.join(cases)}: {cause}."
        for (name, cause), cases in left_out.items()
    ]
    return dataclasses.replace(plan, steps=steps), notes


def case_obstacle(plan: Plan, case: Case) -> str | None:
    """For a plan that has only able servers left."""
    ran = {(step.case.name, step.name) for step in plan.steps}
    if not case.uses_doq or case.name not in dict(ran):
        return None
    if case.scale and case.scale.server and (case.scale.case, case.scale.server) not in ran:
        return f"the rates are scaled to {case.scale.server}"
    if not generator_choice.has_doq(case):
        return "DoQ needs the generator on AWS-LC; run `make aws-lc`"
    return None


def _server_obstacle(server: Server) -> str | None:
    if server.address:
        port = servers.ports_by_address(server)["doq"]
        return None if network.speaks_quic(server.address, port) else f"port {port} has no QUIC"
    if server.kind != "unbound" and not (server.kind == "knot" and server.newer):
        return f"it has no DoQ in the lab; {_ADVICE}"
    try:
        servers.version(server)
    except BenchError as error:
        return str(error)
    if server.kind == "unbound" and not unbound.has_doq(server):
        return f"this build has no DoQ; {_ADVICE}"
    return None
