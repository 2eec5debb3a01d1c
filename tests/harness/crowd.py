"""Clients of every kind that keep asking while a test disturbs the service."""

import contextlib
import time

from adtls_bench.loadgen import Generator, Load, Population
from harness.upstream import ADDRESS

SECONDS, REGULARS_RATE = 200, 200
MARGIN = 0.5


@contextlib.contextmanager
def nobody_fails(ports, names, folder):
    """Every query for `names` that is due during the `with` must get its answer."""
    queries, timing = folder / "queries", folder / "timing"
    count = SECONDS * REGULARS_RATE
    queries.write_text("".join(f"{names[at % len(names)]} A\n" for at in range(count)))
    timing.write_text("".join(f"{at / REGULARS_RATE:.3f} {at % 4}\n" for at in range(count)))
    alike = {"queries": queries, "expect_address": ADDRESS, "deadline": 5}
    crowds = [
        Population(name="udp", transport="udp", port=ports.port, rate=500, connections=16, **alike)
    ]
    for transport, port in (("dot", ports.tls_port), ("doh", ports.https_port)):
        alike |= {"transport": transport, "port": port, "resume": True}
        crowds += [
            Population(name=f"{transport}-new", mode="per-query", rate=50, **alike),
            # As stubs do, these ask again if a query crosses the close of a used connection.
            Population(name=transport, mode="replay", timing=timing, **alike),
        ]
    plan = Load(populations=crowds, seconds=SECONDS, bin_seconds=0.1)
    with Generator(plan, folder / "load.json") as load:
        began = load.wait_for_window_start()
        time.sleep(MARGIN)
        yield
        lasted = time.monotonic() - began
        # The stop cuts off the last queries, so those must be later ones.
        time.sleep(2 * MARGIN)
        load.stop()
        results = load.wait().populations
    for name, result in results.items():
        steps = [step for step in result.series if step.start <= lasted + 0.1]
        assert sum(step.counts.answered for step in steps) > 20, name
        failures = [step for step in steps if step.counts.answered != step.counts.queries]
        assert not failures, (name, result.last_error, failures[0].start, failures[0].counts)
