"""Ways of looking at a daemon from outside."""

import json
import subprocess

from adtls_bench.loadgen import Generator, Load, Population
from harness.resolver import LOCAL_NAME, ROOT, wait_for

SHM = 'adtls-shm-file: "{directory}/shm"'


def figures(file):
    command = [ROOT / "build/adtls/bin/adtls-stat", "--shm", file, "--json"]
    return json.loads(subprocess.run(command, capture_output=True, timeout=60).stdout)


def wait_for_file(file, status):
    def look():
        seen = figures(file)
        return seen["status"] == status and seen

    return wait_for(look, f"the shared file to be {status}")


def endless_handshakes(resolver):
    """To be used in a with statement, which stops it."""
    queries = resolver.directory / "queries"
    queries.write_text(f"{LOCAL_NAME} A\n")
    clients = Population(
        name="load", port=resolver.tls_port, mode="per-query", connections=16, queries=queries
    )
    return Generator(Load(populations=[clients], seconds=100), resolver.directory / "load.json")
