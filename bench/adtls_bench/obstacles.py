"""What keeps a case from running on this machine."""

import dataclasses
import resource

from adtls_bench import doq, link, network, paths
from adtls_bench.errors import BenchError
from adtls_bench.ipsec import tunnel
from adtls_bench.plan import Plan
from adtls_bench.scenario import Case, Server

_SPARE_DESCRIPTORS = 1000  # for the server's own queries and files
_LINK_SOURCES = (None, network.LOOPBACK, f"{network.LOOPBACK}/32")


def avoided(plan: Plan, *, isolated: bool) -> tuple[Plan, list[str]]:
    """The plan without the optional cases that cannot run here, and notes that say why."""
    plan, without_doq = doq.without_unable_servers(plan)
    left_out: dict[str, list[str]] = {}
    for case in plan.cases:
        in_lab = any(step.case is case and not step.server.address for step in plan.steps)
        cause = (in_lab and _ipv6_obstacle(case, isolated)) or _obstacle(case, isolated)
        if cause := cause or doq.case_obstacle(plan, case) or _missing_build(plan, case):
            if not case.optional:
                raise BenchError(f"{case.name} cannot run: {cause}")
            left_out.setdefault(cause, []).append(case.name)
    names = {name for cases in left_out.values() for name in cases}
    notes = [f"Left out {', '.join(cases)}: {cause}." for cause, cases in left_out.items()]
    notes += without_doq
    steps = [step for step in plan.steps if step.case.name not in names]
    if not steps:
        raise BenchError("\n".join(["nothing is left to run", *notes]))
    cases = [case for case in plan.cases if any(step.case is case for step in steps)]
    used = {step.name for step in steps}
    servers = {name: server for name, server in plan.servers.items() if name in used}
    return dataclasses.replace(plan, cases=cases, servers=servers, steps=steps), notes


def _missing_build(plan: Plan, case: Case) -> str | None:
    """Of the case's own servers, or of those that its rates are scaled to."""
    needed = {case.name, case.scale.case} if case.scale else {case.name}
    servers = [step.server for step in plan.steps if step.case.name in needed]
    if any(_runs_on_aws_lc(server) for server in servers):
        try:
            paths.aws_lc_unbound()
        except BenchError as error:
            return str(error)
    return None


def _runs_on_aws_lc(server: Server) -> bool:
    named = server.binary or server.address
    return server.kind == "unbound" and server.build == "aws-lc" and not named


def _ipv6_obstacle(case: Case, isolated: bool) -> str | None:
    if not case.uses_ipv6:
        return None
    if not isolated:
        return "IPv6 sources need the lab's network namespace"
    cause = network.provide_ipv6_sources()
    return cause and f"the lab cannot have IPv6 sources ({cause})"


def _obstacle(case: Case, isolated: bool) -> str | None:
    if case.ipsec:
        return tunnel.obstacle() if isolated else "IPsec needs the lab's network namespace"
    if case.round_trip:
        if any(clients.source not in _LINK_SOURCES for clients in case.clients):
            return "a delayed link has one client address, so its clients cannot have a source"
        return link.obstacle() if isolated else "a delayed link needs the lab's network namespace"
    limit = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    connections = sum(c.connections or 1 for c in case.clients if not c.is_crowd)
    needed = max(connections, case.setup.slots) + _SPARE_DESCRIPTORS
    if case.optional and needed > limit:
        return f"that takes {needed:,} descriptors, and a process may have {limit:,} here"
    return None
