"""Carries out a plan, and keeps what was finished whatever happens."""

import dataclasses
import datetime
import itertools
import os
import sys
import tempfile
from contextlib import ExitStack
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

from adtls_analysis import model, store
from adtls_bench import (
    lab,
    loadgen,
    machine,
    network,
    obstacles,
    packages,
    paths,
    process,
    scaling,
    servers,
)
from adtls_bench.drivers import dnsperf
from adtls_bench.errors import BenchError
from adtls_bench.ipsec import tunnel
from adtls_bench.plan import Plan
from adtls_bench.progress import Progress
from adtls_bench.queries import QueryFiles
from adtls_bench.replay import fitting
from adtls_bench.sampling import Sampler
from adtls_bench.scenario import Case, Zone
from adtls_bench.sharing import SharedServers
from adtls_bench.workload import ReadOptions

_LONGEST_TEMPORARY_FOLDER = 50  # a Unix socket's path has room for 107 bytes


@dataclass(frozen=True)
class Outcome:
    result: model.Result
    folder: Path
    stopped_by: BaseException | None


def run(
    plan: Plan, out: Path | None, *, isolated: bool, reading: ReadOptions | None = None
) -> Outcome:
    """Raises if nothing was finished. Otherwise the outcome tells what stopped the run."""
    network.raise_descriptor_limit()
    plan, left_out = obstacles.avoided(plan, isolated=isolated)
    cores = lab.available_cores()
    parent = None if len(tempfile.gettempdir()) <= _LONGEST_TEMPORARY_FOLDER else "/tmp"
    with ExitStack() as stack:
        stack.callback(os.sched_setaffinity, 0, cores)
        work = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="adtls-", dir=parent)))
        queries = QueryFiles(
            work, plan.scenario.zones, reading, for_lab=plan.needs_lab, replayed=plan.replayed_files
        )
        plan, departures = fitting.fitted(plan, queries)
        result = _empty_result(plan, queries, isolated)
        result.notes += left_out + departures
        folder = claim_folder(out, plan.name)
        stack.callback(_release_if_unused, folder)
        print(f"Running {plan.name}, for about {plan.length_in_words}.", file=sys.stderr)
        world = None
        if plan.needs_lab:
            signed = any(step.server.dnssec for step in plan.steps)
            cpus = lab.Cores.split(cores, max(step.server.workers for step in plan.steps)).load
            cpus = cpus if len(cpus) < len(cores) else cores[:1]
            annex, departures = queries.hold_own_names(referrals=isolated)
            result.notes += departures
            leaves = zones_used(plan)
            world = stack.enter_context(
                lab.running(leaves, work, cpus, signed=signed, isolated=isolated, annex=annex)
            )

        def note(text: str) -> None:
            if text not in result.notes:
                result.notes.append(text)

        ipsec = None
        if any(case.ipsec for case in plan.cases):
            split = lab.Cores.split(cores, max(step.server.workers for step in plan.steps))
            ipsec = stack.enter_context(tunnel.established(work, split))
            result.tools["IPsec"] = ipsec.description
            result.notes += [] if ipsec.in_kernel else [tunnel.USERSPACE_NOTE]
        progress = stack.enter_context(Progress(plan))
        shared = stack.enter_context(SharedServers(plan.steps))
        sampler = Sampler(
            world, work, queries, cores, plan.allow_remote, progress.reading, note, shared, ipsec
        )
        stopped_by = _take_samples(plan, sampler, progress, result, folder)
    return Outcome(result, folder, stopped_by)


def _take_samples(
    plan: Plan, sampler: Sampler, progress: Progress, result: model.Result, folder: Path
) -> BaseException | None:
    try:
        for _, groups in itertools.groupby(plan.groups, key=lambda group: group[0].round):
            for planned in groups:
                group = [dataclasses.replace(s, case=scaling.scaled(s, result)) for s in planned]
                with ExitStack() as stack:
                    progress.begin(group[0])
                    jobs = [stack.enter_context(sampler.prepared(step)) for step in group]
                    for step, job in zip(group, jobs, strict=True):
                        progress.begin(step)
                        result.samples.append(sampler.take(step, job))
                        _name_generators(result)
                        progress.finish(result.samples[-1])
            store.save(result, folder)  # as "interrupted", which holds if we are killed now
        result.status = "complete"
    except (BenchError, KeyboardInterrupt) as error:
        if not result.samples:
            raise
        if isinstance(error, BenchError):
            result.status = "failed"
            result.notes.append(f"The run stopped: {str(error).splitlines()[0]}")
        return error
    finally:
        if result.samples:
            store.save(result, folder)
    return None


def _name_generators(result: model.Result) -> None:
    if libraries := {s.generator_library for s in result.samples if s.generator_library}:
        result.tools["adtls-loadgen"] = "on " + " and ".join(sorted(libraries))


def claim_folder(out: Path | None, name: str) -> Path:
    """`out` itself if it is new or empty, and otherwise a new folder inside it."""
    base = out or Path("results")
    if base.exists() and not base.is_dir():
        raise BenchError(f"{base}: is not a folder")
    base.mkdir(parents=True, exist_ok=True)
    stem = f"{name}-{datetime.datetime.now():%Y%m%d-%H%M%S}"
    numbered = (base / f"{stem}-{number}" for number in itertools.count(2))
    for folder in itertools.chain([base] if out else [], [base / stem], numbered):
        folder.mkdir(exist_ok=True)
        if any(folder.iterdir()):
            continue
        try:
            (folder / store.FILE_NAME).touch(exist_ok=False)  # two runs at once: one wins
        except FileExistsError:
            continue
        return folder
    raise AssertionError("the numbers never run out")


def _release_if_unused(folder: Path) -> None:
    claim = folder / store.FILE_NAME
    if claim.stat().st_size == 0:
        claim.unlink()
        if not any(folder.iterdir()) and folder.absolute() != Path.cwd():
            folder.rmdir()


def zones_used(plan: Plan) -> list[Zone]:
    """A user's queries may name any of the scenario's zones."""
    workloads = [workload for case in plan.cases for workload in case.workloads]
    everything = any(workload.file for workload in workloads)
    used = {zone for workload in workloads for zone in (workload.zone, *workload.flood_zones)}
    return [zone for name, zone in plan.scenario.zones.items() if everything or name in used]


def _tool_versions(plan: Plan) -> dict[str, str]:
    tools = {"adtls-bench": metadata.version("adtls-bench"), "dnsperf": dnsperf.version()}
    for tool in sorted({case.tool for case in plan.cases} & {"resperf", "nsupdate"}):
        paths.require_program(tool)
    if any(case.tool == "loadgen" for case in plan.cases):
        loadgen.find_loadgen()
    if plan.needs_lab:
        nsd = packages.find("nsd")
        tools["NSD"] = process.output_of([nsd.program, "-v"], nsd.env).partition("\n")[0]
    return tools


def _empty_result(plan: Plan, queries: QueryFiles, isolated: bool) -> model.Result:
    """Making it reads every input and finds every program, so that a mistake shows at once."""
    cases = [_case_record(plan, case, queries) for case in plan.cases]
    about = {
        name: {"version": servers.version(server), **server.model_dump(exclude_defaults=True)}
        for name, server in plan.servers.items()
    }
    notes = [
        f"{name} ran an unpatched Unbound."
        for name, server in plan.servers.items()
        if server.kind == "unbound" and server.adtls and "unpatched" in about[name]["version"]
    ]
    if not isolated and any(s.server.kind == "knot" and s.server.dnssec for s in plan.steps):
        notes.append("Knot Resolver does not validate what comes from a stub zone.")
    if not plan.can_isolate:
        notes.append("CPU, memory and level are not known for a server named by address.")
    return model.Result(
        scenario=plan.name,
        description=plan.scenario.description,
        started=datetime.datetime.now(datetime.timezone.utc).isoformat(" ", "seconds"),
        status="interrupted",
        lab="none" if not plan.needs_lab else "namespace" if isolated else "stub-zones",
        baseline=plan.baseline,
        machine=machine.describe(),
        tools=_tool_versions(plan),
        servers=about,
        cases=cases,
        notes=notes,
        study=plan.study,
        inputs=[summary.record for summary in queries.summaries],
    )


def _zone_record(zone: Zone) -> dict[str, object]:
    """Results of the first release lack these keys, and must not look like another scenario's."""
    return zone.model_dump(exclude={"silent", "txt_kb", "varied"} - zone.model_fields_set)


def _target_records(plan: Plan, case: Case) -> list[model.Target]:
    """A target that names no server is for ours, on each library that runs."""
    builds = [name for name in model.OURS if name == "ours" or name in plan.servers]
    return [
        model.Target(**target.model_dump() | {"server": server})
        for target in case.targets
        for server in ([target.server] if "server" in target.model_fields_set else builds)
        if server not in target.versus
    ]


def _case_record(plan: Plan, case: Case, queries: QueryFiles) -> model.Case:
    """Its settings hold all that shapes the load, so that `compare` can tell unlike runs."""
    wording = {"name", "description", "servers", "rounds", "headline", "targets"}
    settings = case.model_dump(exclude=wording, exclude_defaults=True)
    settings.get("workload", {}).pop("file", None)  # the digest stands for it, wherever it lies
    settings["shared_setup"] = plan.scenario.setup.model_dump(exclude_defaults=True)
    settings["zones"] = [_zone_record(zone) for zone in plan.scenario.zone]
    settings["queries_sha256"] = [queries.of(case, clients).sha256 for clients in case.clients]
    phases = case.clients[0].phases
    rates = {rate for phase in phases for rate in (phase.rate, phase.end_rate) if rate is not None}
    return model.Case(
        name=case.name,
        description=case.description,
        headline=case.headline_keys,
        targets=_target_records(plan, case),
        varies_load=case.search is not None or len(rates) > 1 or case.tool == "resperf",
        settings=settings,
    )
