import pytest

from harness.flood import DenyingUpstream


@pytest.fixture
def upstream():
    with DenyingUpstream() as server:
        yield server
