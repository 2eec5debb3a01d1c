import shutil
import tempfile
from pathlib import Path

import pytest

from harness.resolver import ROOT, run


@pytest.fixture(scope="session")
def deb():
    for package in (ROOT / "build/deb").glob("*.deb"):
        return package
    pytest.fail("there is no package in build/deb; run `make deb`")


@pytest.fixture(scope="session")
def unpacked_deb(deb):
    """The package's files, outside the checkout and where any user can run them."""
    root = Path(tempfile.mkdtemp(prefix="adtls-deb-"))
    run("dpkg-deb", "--raw-extract", deb, root, check=True)
    root.chmod(0o755)
    yield root
    shutil.rmtree(root)


@pytest.fixture
def packaged_resolver(new_resolver, unpacked_deb):
    def make(*options, **settings):
        resolver = new_resolver(*options, **settings)
        # The harness knows the programs by Unbound's names.
        resolver.programs = resolver.directory / "sbin"
        resolver.programs.mkdir()
        for suffix in ("", "-control", "-checkconf"):
            program = unpacked_deb / f"usr/sbin/unbound-adtls{suffix}"
            (resolver.programs / f"unbound{suffix}").symlink_to(program)
        return resolver

    return make
