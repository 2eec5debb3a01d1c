"""Reads ThreadSanitizer's reports. Unbound has races of its own, which are not ours to count."""

import re

# The plugin is compiled as adtls/ inside Unbound's tree, which is itself called adtls.
OUR_SOURCE = re.compile(r"/src/adtls/adtls/|/plugin/")
RUNTIME = re.compile(r"libtsan|libsanitizer|compiler-rt|/usr/include/")
# The stacks that say where memory, a thread or a lock was made are background.
BACKGROUND = re.compile(r"\s*(Location is|Thread T|Mutex M\d+ \(|As if synchronized)")


def reports_in(text):
    return re.findall(r"WARNING: ThreadSanitizer.*?SUMMARY: [^\n]*", text, re.DOTALL)


def is_ours(report):
    """Our stream path is below all of Unbound's work, so only the innermost frames tell."""
    for stack in report.split("\n\n"):
        frames = [frame for frame in re.findall(r"#\d+ .*", stack) if not RUNTIME.search(frame)]
        if frames and not BACKGROUND.match(stack) and OUR_SOURCE.search(frames[0]):
            return True
    return False
