"""What a result records about where it was measured."""

import os
import platform
import re
from pathlib import Path

import psutil


def describe() -> dict[str, str]:
    cpuinfo = Path("/proc/cpuinfo").read_text()
    model = re.search(r"^model name\s*:\s*(.*)", cpuinfo, re.MULTILINE)
    try:
        system = platform.freedesktop_os_release()["PRETTY_NAME"]
    except OSError:
        system = platform.system()
    return {
        "processor": model[1] if model else platform.machine(),
        "cores": str(len(os.sched_getaffinity(0))),
        "AES instructions": "yes" if re.search(r"\baes\b", cpuinfo) else "no",
        "memory": f"{psutil.virtual_memory().total / 2**30:.0f} GiB",
        "system": system,
        "kernel": platform.release(),
    }
