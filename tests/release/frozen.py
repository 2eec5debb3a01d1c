"""The frozen records of the releases."""

from pathlib import Path

import pytest

HERE = Path(__file__).parent
RELEASES = sorted(folder.parent for folder in HERE.glob("*/include"))
assert RELEASES, f"{HERE} holds no release"

every_release = pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)


def lines_of(file):
    lines = [line for line in file.read_text().splitlines() if line and not line.startswith("#")]
    assert lines, f"{file} is empty"
    return lines


def assert_kept(released, today):
    """Anything may be added, and nothing may go."""
    lost = sorted(set(released) - set(today))
    assert not lost, "released, and now gone or changed:\n" + "\n".join(lost)
