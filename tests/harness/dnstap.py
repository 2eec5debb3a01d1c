import socket
import struct

from harness.clients import PATIENCE

ACCEPT = 1
CONTENT_TYPE = b"protobuf:dnstap.Dnstap"


class Tap:
    """The receiving end of a Frame Streams socket."""

    def __init__(self, path):
        self.listener = socket.socket(socket.AF_UNIX)
        self.listener.settimeout(PATIENCE)
        self.listener.bind(str(path))
        self.listener.listen()
        self.connection = None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.listener.close()
        if self.connection:
            self.connection.close()

    def take(self, size):
        data = b""
        while len(data) < size:
            more = self.connection.recv(size - len(data))
            assert more, "the daemon closed the tap"
            data += more
        return data

    def read(self):
        """A control frame has a length of 0 before its own."""
        size = int.from_bytes(self.take(4), "big") or int.from_bytes(self.take(4), "big")
        return self.take(size)

    def accept(self):
        self.connection, _ = self.listener.accept()
        self.connection.settimeout(PATIENCE)
        self.read()
        reply = struct.pack("!III", ACCEPT, 1, len(CONTENT_TYPE)) + CONTENT_TYPE
        self.connection.sendall(struct.pack("!II", 0, len(reply)) + reply)
        self.read()
