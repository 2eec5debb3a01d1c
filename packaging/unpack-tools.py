"""Unpacks Debian packages beside the bench's own. Installing them would start services."""

import sys

from adtls_bench import packages
from adtls_bench.errors import BenchError

try:
    for name in sys.argv[1:]:
        packages.fetch(name)
except BenchError as error:
    sys.exit(f"error: {error}")
