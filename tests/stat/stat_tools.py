import contextlib
import http.client
import json
import struct

from harness.resolver import run
from harness.services import PACKAGING, unpacked

RULES = PACKAGING / "monitoring/alerts.yml"
DASHBOARD = json.loads((PACKAGING / "monitoring/dashboard.json").read_text())


def checksum(data):
    total = 0xCBF29CE484222325
    for byte in data:
        total = ((total ^ byte) * 0x100000001B3) % 2**64
    return total


class Forgery:
    """Writes changed copies of a real daemon's file, with a checksum that fits."""

    def __init__(self, original, layout, file):
        self.original, self.layout, self.file = original, layout, file

    def write(self, changes=None, tail=b""):
        data = bytearray(self.original + tail)
        for field, value in {"size": len(data), **(changes or {})}.items():
            if not isinstance(value, bytes):
                value = struct.pack("d" if isinstance(value, float) else "Q", value)
            data[self.layout[field] : self.layout[field] + len(value)] = value
        struct.pack_into("Q", data, self.layout["checksum"], checksum(data[self.layout["pid"] :]))
        self.file.write_bytes(data)
        return self.file


def get(port, path, method="GET", **settings):
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=30)) as client:
        client.request(method, path, **settings)
        response = client.getresponse()
        return response.status, response.read().decode()


def samples(metrics):
    pairs = (line.rsplit(" ", 1) for line in metrics.splitlines() if not line.startswith("#"))
    return {series: float(value) for series, value in pairs}


def promtool(*words, **settings):
    program, environment = unpacked("prometheus", "promtool")
    done = run(program, *words, environment=environment, **settings)
    assert done.returncode == 0, done.stdout
    return done.stdout
