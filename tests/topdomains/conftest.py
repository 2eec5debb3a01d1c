import pytest
from topdomains_clients import THRESHOLD, Flood
from topdomains_lab import Authority, Relay


@pytest.fixture(scope="session")
def authority(tmp_path_factory):
    with Authority(tmp_path_factory.mktemp("authority")) as server:
        yield server


@pytest.fixture
def upstream(authority):
    """Takes the place of the mock, so that a resolver forwards to NSD."""
    with Relay(authority) as relay:
        yield relay


@pytest.fixture
def options_for(authority):
    """The options of a validating resolver in a mode; None is for stock Unbound."""

    def options(mode, *more):
        lines = ['module-config: "validator iterator"', authority.trust_anchor]
        lines += ['local-zone: "test." nodefault', "rrset-roundrobin: no", "so-rcvbuf: 1m"]
        lines += ["trust-anchor-signaling: no"]
        if mode:
            lines += [f"adtls-topdomains: {mode}", f"adtls-topdomains-rate: {THRESHOLD}"]
            lines += ["adtls-topdomains-hold: 3"]
        return [*lines, *more]

    return options


@pytest.fixture
def resolver_in(start, options_for, upstream):
    def make(mode, *options, stubs=(), clauses=""):
        flavour = {} if mode else {"flavour": "stock"}
        clauses += upstream.stub(*stubs)
        return start(*options_for(mode, *options), clauses=clauses, **flavour)

    return make


@pytest.fixture
def flood(new_resolver):
    """Starts floods, which end before their resolver does."""
    started = []

    def begin(*arguments, **settings):
        started.append(Flood(*arguments, **settings))
        return started[-1]

    yield begin
    for running in started:
        running.close()
