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
_ENABLED = {name: option for name, option in MODES.items() if name != "off"}
when_enabled = pytest.mark.parametrize("mode", _ENABLED.values(), ids=_ENABLED)
# Only in these is anybody evicted or refused.
with_admission = pytest.mark.parametrize(
    "mode", [MODES["on"], MODES["no-stream"]], ids=["on", "no-stream"]
)
