"""Tells the kernel which of two daemons on the same ports is to get the clients."""

import collections
import contextlib
import ctypes
import errno
import os
import socket
import struct
from collections.abc import Iterator
from pathlib import Path

MIGRATE_REQUESTS = Path("/proc/sys/net/ipv4/tcp_migrate_req")
# Linux's numbers, for which Python has no names.
PIDFD_GETFD = 438
SO_ATTACH_REUSEPORT_CBPF, SO_DETACH_REUSEPORT_BPF = 51, 68
LOAD, REMAINDER, RETURN, RANDOM_NUMBER = 0x20, 0x94, 0x16, 0xFFFFF038


def _sockets_of(pid: int) -> Iterator[socket.socket]:
    system_call = ctypes.CDLL(None, use_errno=True).syscall
    with os.fdopen(os.pidfd_open(pid)) as process:
        for entry in Path(f"/proc/{pid}/fd").iterdir():
            copy = system_call(PIDFD_GETFD, process.fileno(), int(entry.name), 0)
            if copy < 0 and ctypes.get_errno() != errno.EBADF:
                raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
            if copy >= 0:
                try:
                    yield socket.socket(fileno=copy)
                except OSError:
                    os.close(copy)


def _listeners_of(pid: int) -> list[list[socket.socket]]:
    """Our own copies of the daemon's sockets, in one list for each port."""
    groups = collections.defaultdict(list)
    for one in _sockets_of(pid):
        listens = one.getsockopt(socket.SOL_SOCKET, socket.SO_ACCEPTCONN)
        shared = one.getsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT)
        if shared and (listens or one.type == socket.SOCK_DGRAM):
            groups[one.type, one.getsockname()].append(one)
        else:
            one.close()
    return list(groups.values())


def _choose_among_first(count: int, member: socket.socket) -> None:
    steps = [(LOAD, RANDOM_NUMBER), (REMAINDER, count), (RETURN, 0)]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HxxI", *step) for step in steps))
    program = struct.pack("HP", len(steps), ctypes.addressof(code))
    member.setsockopt(socket.SOL_SOCKET, SO_ATTACH_REUSEPORT_CBPF, program)


@contextlib.contextmanager
def clients_kept_at(pid: int) -> Iterator[None]:
    """A daemon that binds the ports meanwhile gets no client, as its sockets come later."""
    with contextlib.ExitStack() as undo:
        try:
            for group in _listeners_of(pid):
                for one in group:
                    undo.enter_context(one)
                _choose_among_first(len(group), group[0])
                undo.callback(group[0].setsockopt, socket.SOL_SOCKET, SO_DETACH_REUSEPORT_BPF, 0)
        except OSError as error:
            print(f"warning: some clients may meet an empty cache: {error}")
        yield


@contextlib.contextmanager
def half_open_connections_moving() -> Iterator[None]:
    """Otherwise the kernel resets those that wait at a listener as it closes."""
    with contextlib.ExitStack() as undo:
        try:
            before = MIGRATE_REQUESTS.read_text()
            MIGRATE_REQUESTS.write_text("1")
            undo.callback(MIGRATE_REQUESTS.write_text, before)
        except OSError as error:
            print(f"warning: a connection that is just opening may be reset: {error}")
        yield
