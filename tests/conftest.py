import pytest

from harness.certificates import Certificates
from harness.resolver import Resolver
from harness.upstream import Upstream


def pytest_make_parametrize_id(val, argname):
    """An archive holds the time, and side-by-side workers must agree on each test's name."""
    return argname if isinstance(val, bytes) and (not val.isascii() or b"\0" in val) else None


@pytest.fixture(scope="session")
def certificates(tmp_path_factory):
    return Certificates(tmp_path_factory.mktemp("certificates"))


@pytest.fixture
def upstream():
    with Upstream() as server:
        yield server


@pytest.fixture
def new_resolver(certificates, upstream):
    """Makes a configured resolver, and stops it after the test, which fails on an unclean exit."""
    made = []

    def make(*options, key="p256", **settings):
        made.append(Resolver(certificates.pair(key), upstream.port, options, **settings))
        return made[-1]

    yield make
    problems = [resolver.close() for resolver in made]
    assert not any(problems), "\n".join(filter(None, problems))


@pytest.fixture
def start(new_resolver):
    return lambda *options, **settings: new_resolver(*options, **settings).start()
