"""Freezes this checkout as a release: RELEASE=NAME make test-one TEST=tests/release/record.py"""

import os
import shutil

from harness.resolver import ROOT
from release import python_names, surface
from release.frozen import HERE

HEADERS = ("counters.h", "flooded.h", "level.h", "monitor.h", "shared.h", "snapshot.h")


def test_record(new_resolver):
    folder = HERE / os.environ["RELEASE"]
    (folder / "include").mkdir(parents=True)
    for header in HEADERS:
        shutil.copy(ROOT / "plugin/include" / header, folder / "include")
    facts = {part.__name__: sorted(set(part(new_resolver))) for part in surface.PARTS}
    facts["python"] = list(python_names.public_names())
    for name, lines in facts.items():
        assert lines, name
        (folder / f"{name}.txt").write_text("".join(f"{line}\n" for line in lines))
