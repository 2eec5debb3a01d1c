"""A second network namespace, which this thread and the children that it starts can visit."""

import ctypes
import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from adtls_bench import paths
from adtls_bench.errors import BenchError

_CLONE_NEWNET = 0x40000000
_CURRENT = "/proc/thread-self/ns/net"
_LIBC = ctypes.CDLL(None, use_errno=True)  # os.setns and os.unshare take Python 3.12


@dataclass(frozen=True)
class Namespace:
    descriptor: int

    @property
    def path(self) -> str:
        return f"/proc/{os.getpid()}/fd/{self.descriptor}"

    @contextmanager
    def entered(self) -> Iterator[None]:
        with _returning():
            _check(_LIBC.setns(self.descriptor, _CLONE_NEWNET))
            yield


@contextmanager
def created() -> Iterator[Namespace]:
    """It goes, with its devices, once this ends and no process is left in it."""
    with _returning():
        _check(_LIBC.unshare(_CLONE_NEWNET))
        descriptor = os.open(_CURRENT, os.O_RDONLY)
    try:
        yield Namespace(descriptor)
    finally:
        os.close(descriptor)


def ip(words: str) -> None:
    """Runs `ip` in the namespace that this thread is in."""
    command = [paths.require_program("ip"), *words.split()]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise BenchError(f"`ip {words}` failed: {done.stderr.strip()}")


@contextmanager
def _returning() -> Iterator[None]:
    home = os.open(_CURRENT, os.O_RDONLY)
    try:
        yield
    finally:
        status = _LIBC.setns(home, _CLONE_NEWNET)
        os.close(home)
        _check(status)


def _check(status: int) -> None:
    if status != 0:
        raise BenchError(f"cannot change network namespace: {os.strerror(ctypes.get_errno())}")
