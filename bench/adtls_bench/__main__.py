import sys

from adtls_bench.cli import main

sys.exit(main())
