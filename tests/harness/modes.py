"""The ways to run the patched daemon. A plain fix must hold in each."""

import pytest

MODES = {
    "on": "adtls-enable: yes",
    "no-stream": "adtls-stream: no",
    "no-admission": "adtls-admission: no",
    "dry-run": "adtls-dry-run: yes",
    "off": "adtls-enable: no",
}
every_mode = pytest.mark.parametrize("mode", MODES.values(), ids=MODES)
