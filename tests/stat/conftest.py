import pytest
from stat_tools import Forgery

from harness.flood import DenyingUpstream
from harness.resolver import ROOT, Resolver, run
from harness.services import SHM_OPTION, fresh_figures


@pytest.fixture
def upstream():
    with DenyingUpstream() as server:
        yield server


@pytest.fixture(scope="session")
def layout(tmp_path_factory):
    program = tmp_path_factory.mktemp("layout") / "layout"
    run("cc", f"-I{ROOT}/plugin", ROOT / "tests/stat/layout.c", "-o", program, check=True)
    pairs = map(str.split, run(program).stdout.splitlines())
    return {field: int(offset) for field, offset in pairs}


@pytest.fixture(scope="session")
def real_file(certificates):
    """The bytes that a real daemon left."""
    with DenyingUpstream() as server:
        resolver = Resolver(certificates.pair("p256"), server.port, [SHM_OPTION])
        try:
            fresh_figures(resolver.start(), lambda found: found["enabled"] and found["worker_load"])
            assert resolver.stop() is None
            return (resolver.directory / "figures").read_bytes()
        finally:
            resolver.close()


@pytest.fixture
def forgery(real_file, layout, tmp_path):
    return Forgery(real_file, layout, tmp_path / "figures")
