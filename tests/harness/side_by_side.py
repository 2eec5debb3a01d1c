"""A pytest plugin: under xdist, a test marked `alone` runs while no other test does."""

import fcntl
import os
import tempfile
from pathlib import Path

import pytest

# Most tests wait for a daemon about half of their time.
_WORKERS_PER_CORE = 2
_MOST_WORKERS = 12
_LOCK = pytest.StashKey()


def _is_alone(item):
    return item.get_closest_marker("alone") is not None


# The first answer counts, and xdist has one of its own.
@pytest.hookimpl(optionalhook=True, tryfirst=True)
def pytest_xdist_auto_num_workers(config):
    if config.getoption("capture") == "no":
        return 0  # a worker's output cannot be shown as it comes
    return min(_WORKERS_PER_CORE * len(os.sched_getaffinity(0)), _MOST_WORKERS)


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node):
    config = node.config
    if _LOCK not in config.stash:
        config.stash[_LOCK] = tempfile.NamedTemporaryFile(prefix="adtls-lock-")  # noqa: SIM115
        config.add_cleanup(config.stash[_LOCK].close)
    node.workerinput["lock"] = config.stash[_LOCK].name


def pytest_collection_modifyitems(config, items):
    """They come last, so that no worker idles behind one while other tests are left."""
    if hasattr(config, "workerinput"):
        items.sort(key=_is_alone)


# The outermost wrapper, so that the wait does not count towards the test's timeout.
@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_protocol(item):
    if not hasattr(item.config, "workerinput"):
        return (yield)
    with Path(item.config.workerinput["lock"]).open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX if _is_alone(item) else fcntl.LOCK_SH)
        return (yield)
