"""Clients of every kind that keep asking while a test disturbs the service."""

import contextlib

from adtls_bench.loadgen import Generator, Load, Population
from harness.resolver import wait_for
from harness.upstream import ADDRESS


@contextlib.contextmanager
def nobody_fails(ports, names, folder, queries_so_far):
    """Every query for `names` that is due during the `with` must get its answer."""
    queries = folder / "queries"
    queries.write_text("".join(f"{name} A\n" for name in names))
    alike = {"queries": queries, "expect_address": ADDRESS, "deadline": 5}
    crowds = [
        Population(name="udp", transport="udp", port=ports.port, rate=500, connections=16, **alike)
    ]
    for transport, port in (("dot", ports.tls_port), ("doh", ports.https_port)):
        alike |= {"transport": transport, "port": port, "resume": True}
        crowds += [
            Population(name=f"{transport}-new", mode="per-query", rate=50, **alike),
            Population(name=transport, rate=100, connections=8, reconnect_delay=0, **alike),
        ]
    before = queries_so_far()
    with Generator(Load(populations=crowds, seconds=200), folder / "load.json") as load:
        wait_for(lambda: queries_so_far() > before + 500, "the load")
        yield
        before = queries_so_far()
        wait_for(lambda: queries_so_far() > before + 500, "the load to go on")
        load.stop()
        counts = {name: found.counts for name, found in load.wait().populations.items()}
    print(*counts.items(), sep="\n")
    for name, count in counts.items():
        assert count.answered == count.queries > 20, (name, count)
