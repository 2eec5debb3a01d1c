"""Leaves out the queries that a resolver sends for its clients, in traffic seen on the wire."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator

from adtls_bench.workload.entry import Entry, spell_address
from adtls_bench.workload.summary import UPSTREAM, Reading

SAMPLE_QUERIES = 20_000
_MOST_NAMED = 4

_Rule = Callable[[Entry], str | None]  # gives the cause for leaving a query out


def _listed(addresses: Iterable[str | None]) -> str:
    names = [address for address in addresses if address]
    return ", ".join(names[:_MOST_NAMED]) + (" and others" if len(names) > _MOST_NAMED else "")


def _named_rule(resolvers: Collection[str], sample: list[Entry], reading: Reading) -> _Rule:
    servers = Counter(entry.server for entry in sample if entry.server)
    is_asked = any(address in servers for address in resolvers)
    if servers and not is_asked and not any(entry.client in resolvers for entry in sample):
        raise reading.error(
            f"none of its first {len(sample):,} queries is to or from {_listed(resolvers)}; "
            f"they go to {_listed(address for address, _ in servers.most_common())}"
        )

    def rule(entry: Entry) -> str | None:
        if entry.server in resolvers:
            return None
        if entry.client in resolvers:
            return UPSTREAM
        return "queries to other servers" if is_asked else None

    return rule


def _relays(sample: list[Entry]) -> set[str]:
    """The addresses that are asked and ask others. Of two that ask each other, the busier."""
    asked = Counter(entry.server for entry in sample)
    pairs = {(entry.client, entry.server) for entry in sample if entry.client != entry.server}
    return {
        client
        for client, server in pairs
        if client and client in asked
        if (server, client) not in pairs or asked[client] > asked[server]
    }


def _inferred_rule(sample: list[Entry], reading: Reading) -> _Rule:
    relays = _relays(sample)
    recursive = {entry.server for entry in sample if entry.flags.recursion_desired}

    def rule(entry: Entry) -> str | None:
        if entry.server is None or entry.client == entry.server:
            return None
        # A resolver may send from an address that it does not listen on, but then without RD.
        iterates = entry.flags.recursion_desired is False and entry.server not in recursive
        if entry.client not in relays and not (recursive and iterates):
            return None
        reading.note(
            f"Took {_listed(sorted(relays)) or _listed([entry.client])} for the resolver. "
            "--resolver names another, and --resolver none keeps every query.",
            UPSTREAM,
        )
        return UPSTREAM

    servers = Counter(entry.server for entry in sample if not rule(entry))
    if len(servers) > 1:
        reading.note(
            f"Kept the queries to {_listed(address for address, _ in servers.most_common())}. "
            "If some are a resolver's own, give its addresses with --resolver."
        )
    return rule


def from_clients(entries: Iterable[Entry], reading: Reading) -> Iterator[Entry]:
    rest = iter(entries)
    named = reading.options.resolvers
    if named is not None and not named:
        yield from rest
        return
    sample = list(itertools.islice(rest, SAMPLE_QUERIES))
    if named:
        rule = _named_rule(sorted(map(spell_address, named)), sample, reading)
    else:
        rule = _inferred_rule(sample, reading)
    for entry in itertools.chain(sample, rest):
        if cause := rule(entry):
            reading.skip(cause)
        else:
            yield entry
