"""Takes one sample: a fresh server, a warm cache, and the case's load."""

import dataclasses
import os
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path

from adtls_analysis import metrics
from adtls_analysis.model import Reading, Sample, Stream
from adtls_bench import control, drivers, link, loadgen, network, servers
from adtls_bench.drivers import dnsperf, recheck
from adtls_bench.drivers.base import Job
from adtls_bench.errors import BenchError
from adtls_bench.ipsec.tunnel import Tunnel
from adtls_bench.lab import Cores, Lab
from adtls_bench.plan import Step
from adtls_bench.queries import QueryFile, QueryFiles
from adtls_bench.scenario import LOCAL_ZONE, Clients, Transport
from adtls_bench.servers import slot_weight
from adtls_bench.servers.base import Running, Site
from adtls_bench.sharing import SharedServers
from adtls_bench.watch import Watcher

_CONTROL_SECONDS = 2
_INTRUDING_SHARE = 0.15


@dataclass(frozen=True)
class Sampler:
    lab: Lab | None
    folder: Path
    queries: QueryFiles
    available_cores: list[int]
    allow_remote: bool
    on_reading: Callable[[Reading], None]
    on_note: Callable[[str], None]
    shared: SharedServers
    tunnel: Tunnel | None = None

    @contextmanager
    def prepared(self, step: Step) -> Iterator[Job]:
        """Starts the server and fills its cache."""
        case, cores = step.case, Cores.split(self.available_cores, step.server.workers)
        if step.server.address and case.generator_cores > len(cores.load):
            cores = Cores(cores.server, self.available_cores)
        os.sched_setaffinity(0, cores.load)
        if cores.shared and not step.server.address:
            self.on_note(f"{case.name}: the server shared its cores with the load.")
        slot_kb = self._unused_slot_kb(step, cores) if case.weigh_slots else None
        with (
            tempfile.TemporaryDirectory(dir=self.folder) as scratch,
            self.shared.lease(step, lambda used: self._server(step, used, cores)) as lease,
        ):
            server = lease.server
            files = [self._queries_for(step, clients) for clients in case.clients]
            job = Job(case, server, files, Path(scratch), cores.load, step.round, self.allow_remote)
            job = dataclasses.replace(job, unused_slot_kb=slot_kb)
            try:
                for names in dict.fromkeys(file.warm_up for file in files if file.warm_up):
                    if names not in lease.warmed and not step.server.authoritative:
                        transport = server.warm_up_transport or case.clients[0].transport
                        dnsperf.warm(job, names, "udp" if transport == "doq" else transport)
                        lease.warmed.add(names)
                job = self.tunnel.through(job) if self.tunnel and case.ipsec else job
                with link.delayed(job) if case.round_trip else nullcontext(job) as linked:
                    yield linked
            except BenchError:
                server.check_alive()  # a dead server explains whatever the tool said
                raise

    def _unused_slot_kb(self, step: Step, cores: Cores) -> float | None:
        used = {clients.transport for clients in step.case.clients}
        return slot_weight.unused_kb(
            step.server,
            lambda server: self._server(dataclasses.replace(step, server=server), used, cores),
        )

    def _queries_for(self, step: Step, clients: Clients) -> QueryFile:
        """With their right answers, unless the server may rightly give others."""
        file, case = self.queries.of(step.case, clients), step.case
        own_rules = clients.expect_rcodes or clients.no_recursion or not case.check_answers
        unchecked = step.server.address or case.updates or own_rules
        return dataclasses.replace(file, answers=None) if unchecked else file

    @contextmanager
    def _server(self, step: Step, transports: set[Transport], cores: Cores) -> Iterator[Running]:
        if step.server.address:
            yield servers.reach(step.server, transports)
            return
        assert self.lab
        local = max((w.names for w in step.case.workloads if w.zone == LOCAL_ZONE), default=0)
        ports = servers.choose_ports(step.server)
        held = None
        if step.server.authoritative:
            held = next(z for z in self.lab.zones if z.name == f"{step.case.workloads[0].zone}.")
        updates = bool(step.case.updates)
        ipv6 = step.case.uses_ipv6
        with tempfile.TemporaryDirectory(dir=self.folder) as folder:
            site = Site(
                self.lab, Path(folder), cores.server, ports, transports, local, held, updates, ipv6
            )
            has_sources = all(clients.source for clients in step.case.clients)
            site = dataclasses.replace(site, has_sources=has_sources, ipsec=step.case.ipsec)
            with servers.started(step.name, step.server, site) as server:
                yield server

    @contextmanager
    def _noticing_intruders(self, step: Step, job: Job) -> Iterator[None]:
        cores = Cores.split(self.available_cores, step.server.workers)
        began, before = time.monotonic(), cores.server_busy_seconds() - (job.server_cpu() or 0)
        yield
        taken = cores.server_busy_seconds() - (job.server_cpu() or 0) - before
        # The kernel's figure moves in ticks, so a brief sample says little.
        span = max(time.monotonic() - began, 1) * len(cores.server)
        if job.server.pids and not cores.shared and taken > _INTRUDING_SHARE * span:
            self.on_note(
                f"{step.case.name}: other programs used the server's cores, which lowers its "
                "rates and raises its latencies."
            )

    def _recheck(self, job: Job, stream: Stream) -> None:
        try:
            loadgen.find_loadgen()
        except BenchError as error:
            cause = str(error).splitlines()[0]
            self.on_note(f"Only the rcodes of the answers were checked: {cause}")
        else:
            stream.recheck = recheck.of(job, stream)

    def take(self, step: Step, job: Job) -> Sample:
        case, server = step.case, job.server
        recurses = any(
            file.has_unique_names or file.summary or not file.warm_up or clients.random_subdomains
            for file, clients in zip(job.queries, case.clients, strict=True)
        )
        lab = self.lab if recurses and server.children and not case.search else None
        served_before = lab.queries_served() if lab else {}
        if lab:
            read_lab = lab.queries_served
            job = dataclasses.replace(job, after_warmup=lambda: served_before.update(read_lab()))
        rss_before = job.server_rss()
        costs = control.suite_costs(server.control, _CONTROL_SECONDS) if server.control else {}
        watcher = Watcher(server, step.seconds, job.step, self.on_reading)
        tunnel = self.tunnel if case.ipsec else None
        traffic = tunnel.traffic if tunnel else network.loopback_traffic
        with self._noticing_intruders(step, job), watcher:
            before = traffic()
            with tunnel.clients.entered() if tunnel else nullcontext():
                measured = drivers.drive(job)
            packets, size = (b - a for a, b in zip(before, traffic(), strict=True))
        # Only then is all that crossed loopback part of the sample.
        alone = self.lab and not self.lab.uses_stubs and not (case.search or case.round_trip)
        whole = alone and (case.tool != "loadgen" or not (case.warmup or case.cooldown))
        server.check_alive()
        for daemon in self.lab.daemons if self.lab else []:
            daemon.check_alive()
        served = lab.queries_served() if lab else {}
        counted = [zone for zone in served if zone in served_before]
        for workload, stream in zip(case.workloads, measured.streams, strict=True):
            stream.zone = None if workload.file else workload.zone
        for file, stream in zip(job.queries, measured.streams, strict=True):
            _record_source(stream, file)
        if recheck.is_needed(job):
            with tunnel.clients.entered() if tunnel else nullcontext():
                self._recheck(job, measured.streams[0])

        for note in measured.notes:
            self.on_note(f"{case.name} on {step.name}: {note}.")
        for file, stream in zip(job.queries, measured.streams, strict=True):
            ran_out = stream.due > file.count or stream.counts.get("query_file_wraps")
            if file.has_unique_names and ran_out and not file.crowd:
                self.on_note(
                    f"{case.name} on {step.name}: the queries ran out and were asked again, so "
                    "some misses became hits. Raise the workload's count."
                )
        ends = [entry.start + entry.seconds for s in measured.streams for entry in s.series]
        raw: dict[str, str] = {case.tool: measured.raw}
        if server.children:
            raw["configuration"] = server.configuration
            raw["log"] = "".join(child.log_tail() for child in server.children)
        sample = Sample(
            case=case.name,
            server=step.name,
            round=step.round,
            seconds=measured.seconds,
            streams=measured.streams,
            responses=measured.responses,
            cpu_seconds=measured.cpu_seconds,
            rss_before_mb=rss_before,
            rss_mb=measured.rss_mb,
            unused_slot_kb=job.unused_slot_kb,
            max_rate_per_s=measured.max_rate_per_s,
            max_clients=measured.max_clients,
            upstream_queries={z: served[z].queries - served_before[z].queries for z in counted},
            upstream_nxdomains={
                z: served[z].nxdomains - served_before[z].nxdomains for z in counted
            },
            wire_packets=packets if whole else None,
            wire_bytes=size if whole else None,
            suite_ns=costs,
            generator_limited=measured.generator_limited,
            generator_library=measured.generator_library,
            usage=watcher.usage(measured.start, measured.start + max(ends, default=0)),
            readings=watcher.readings(measured.start),
            raw=raw,
        )
        sample.metrics = metrics.derive(sample)
        return sample


def _record_source(stream: Stream, file: QueryFile) -> None:
    stream.checked = file.answers is not None
    if file.summary:
        in_all_trials = sum(entry.due - entry.unsent for entry in stream.series)
        stream.file = file.summary.record.file
        stream.passes = max(stream.due - stream.unsent, in_all_trials) / file.count
