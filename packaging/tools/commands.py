"""Runs other programs."""

import os
import subprocess
from typing import Any


class ToolError(Exception):
    """Its text is all that the operator needs to see."""


def run(*command: object, **settings: Any) -> subprocess.CompletedProcess[str]:
    """Standard error is kept apart, and programs are also looked for in /usr/sbin."""
    environment = {**os.environ, "PATH": f"{os.environ.get('PATH', os.defpath)}:/usr/sbin"}
    settings = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **settings}
    words = [str(word) for word in command]
    return subprocess.run(words, env=environment, errors="replace", **settings)


def must(*command: object, **settings: Any) -> str:
    done = run(*command, **settings)
    if done.returncode:
        said = f"{done.stdout or ''}{done.stderr or ''}".strip()
        raise ToolError(f"`{' '.join(done.args)}` failed" + (f":\n{said}" if said else ""))
    return done.stdout or ""
