"""Keeps a server running across samples, where loading a zone or filling a cache takes long."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from adtls_bench.plan import Step
from adtls_bench.scenario import Transport
from adtls_bench.servers.base import Running

_Start = Callable[[set[Transport]], AbstractContextManager[Running]]


@dataclass(frozen=True)
class Lease:
    server: Running
    warmed: set[Path] = field(default_factory=set)  # the query files that it has been through


def _key(step: Step) -> tuple[str | None, str, str, str | None, bool, bool]:
    held = step.case.workloads[0].zone if step.server.authoritative else None
    return (
        step.case.shares_server,
        step.name,
        step.server.model_dump_json(),
        held,
        step.case.uses_ipv6,
        step.case.ipsec,
    )


class SharedServers(ExitStack):
    def __init__(self, steps: Sequence[Step]) -> None:
        super().__init__()
        self._steps = [step for step in steps if step.case.shares_server]
        self._uses_left = Counter(map(_key, self._steps))
        self._running: dict[object, tuple[Lease, ExitStack]] = {}

    @contextmanager
    def lease(self, step: Step, start: _Start) -> Iterator[Lease]:
        """A shared server listens on every transport that its samples use, until the last."""
        if not step.case.shares_server:
            with start({clients.transport for clients in step.case.clients}) as server:
                yield Lease(server)
            return
        key = _key(step)
        if key not in self._running:
            cases = [other.case for other in self._steps if _key(other) == key]
            transports = {clients.transport for case in cases for clients in case.clients}
            stack = self.enter_context(ExitStack())
            self._running[key] = Lease(stack.enter_context(start(transports))), stack
        yield self._running[key][0]
        self._uses_left[key] -= 1
        if not self._uses_left[key]:
            self._running.pop(key)[1].close()
