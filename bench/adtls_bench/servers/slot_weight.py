"""What a slot costs before any client has come."""

from collections.abc import Callable
from contextlib import AbstractContextManager

from adtls_bench import process
from adtls_bench.scenario import Server
from adtls_bench.servers import unbound
from adtls_bench.servers.base import Running

_FEW_SLOTS = 10
_LEAST_SLOTS = 1000  # with fewer, the allocator's steps hide the figure


def unused_kb(
    server: Server, start: Callable[[Server], AbstractContextManager[Running]]
) -> float | None:
    """Starts the server with its slots and with few. Only a tuned Unbound is given a number."""
    if server.address or server.kind != "unbound" or not server.tuned:
        return None
    if server.slots < _LEAST_SLOTS:
        return None

    def weigh(settings: Server) -> tuple[float, int]:
        with start(settings) as running:
            return process.rss_mb(running.pids), unbound.slot_count(settings, running.configuration)

    full_mb, many = weigh(server)
    bare_mb, few = weigh(server.model_copy(update={"slots": _FEW_SLOTS}))
    return max(full_mb - bare_mb, 0) * 1000 / (many - few)
