"""Runs the real command."""

import subprocess
import sys

from adtls_analysis import store, studies


def bench(*words):
    command = [sys.executable, "-m", "adtls_bench", *map(str, words)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=280)
    assert "Traceback" not in done.stderr, done.stderr
    return done


class Run:
    """A finished run, as its user finds it."""

    def __init__(self, folder, *words):
        done = bench("run", *words, "--out", folder)
        assert done.returncode == 0, done.stderr
        self.text = done.stdout
        self.page = (folder / "report.html").read_text()
        self.plots = {file.stem for file in folder.glob("plots/*.png")}
        self.result = store.load(folder)
        self.account = studies.account(self.result)
        assert self.result.status == "complete"

    def sample(self, case, server):
        return self.result.samples_of(case, server)[0]

    def stream(self, case, server):
        return self.sample(case, server).streams[0]

    def finding(self, words):
        return next(finding for finding in self.account.findings if words in finding.claim)
