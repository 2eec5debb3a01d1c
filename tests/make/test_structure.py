"""The layout that docs/architecture.md describes."""

import graphlib
import re

import pytest

from harness.resolver import ROOT

PLUGIN = ROOT / "plugin"
# Logging and the build's settings show no private field.
UNBOUNDS_UTILITIES = {"config.h", "util/log.h"}


def sources(folder):
    return sorted(path for path in folder.rglob("*") if path.suffix in (".c", ".h"))


def includes(path):
    return re.findall(r'(?m)^#include "(.+)"', path.read_text())


def find(header, user, folder):
    return next((root / header for root in (user.parent, folder) if (root / header).exists()), None)


@pytest.mark.parametrize("folder", [PLUGIN, ROOT / "bench/loadgen"], ids=lambda path: path.name)
def test_no_modules_include_each_other(folder):
    modules = graphlib.TopologicalSorter()
    for path in sources(folder):
        headers = filter(None, (find(name, path, folder) for name in includes(path)))
        module = path.with_suffix("")
        modules.add(module, *{header.with_suffix("") for header in headers} - {module})
    assert len(list(modules.static_order())) > 10


def test_only_the_adapter_sees_unbounds_structs():
    users = {
        path.parent
        for path in sources(PLUGIN)
        for name in set(includes(path)) - UNBOUNDS_UTILITIES
        if not find(name, path, PLUGIN)
    }
    assert users == {PLUGIN / "unbound/adapter"}


def test_only_one_folder_calls_the_tls_library():
    call = re.compile(r"<openssl/|\b(SSL|EVP|X509|BIO|ERR|RAND)_\w+\(")
    assert {path.parent.name for path in sources(PLUGIN) if call.search(path.read_text())} == {
        "tls"
    }


def test_admission_knows_no_transport_and_reads_no_clock():
    for path in sources(PLUGIN / "admission"):
        assert {name.split("/")[0] for name in includes(path)} <= {"admission", "base", "include"}
        assert not re.search(r"\badtls_now\(|\bfd\b", path.read_text()), path
