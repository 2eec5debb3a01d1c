"""Prints whether a SYN carried a query, without and with --fast-open. Needs its own namespace."""

import subprocess
import sys
from pathlib import Path

from loadgen_servers import framed, read_queries, reply_to, tcp_mock

from adtls_bench.loadgen import Load, Population, run

CLIENT_AND_ALL_LISTENERS = 0x403


def answer(connection, reader):
    for query in read_queries(reader):
        connection.sendall(framed(reply_to(query)))


def main(directory):
    links = subprocess.run(["ip", "link", "show", "up"], check=True, capture_output=True).stdout
    assert not links, "this is no fresh namespace, so its settings are not ours to change"
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    Path("/proc/sys/net/ipv4/tcp_fastopen").write_text(str(CLIENT_AND_ALL_LISTENERS))
    queries = directory / "queries"
    queries.write_text("a.test\n")
    with tcp_mock(answer) as port:
        for fast_open in (False, True):
            fields = {"port": port, "queries": queries, "fast_open": fast_open}
            clients = Population(name="p", transport="tcp", mode="per-query", **fields)
            result = run(Load(populations=[clients], seconds=0.3), directory / "result.json")
            counts = result.populations["p"].counts
            assert counts.answered == counts.queries > 1
            print(int(counts.fast_opens > 0))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
