import pytest
from loadgen_servers import GENERATORS, running_unbound

from adtls_bench.loadgen import Load, Population, run

OUTCOMES = ("answered", "failed", "wrong", "timeouts", "refused", "unsent")


@pytest.fixture(scope="module")
def stock(tmp_path_factory):
    with running_unbound(tmp_path_factory.mktemp("unbound")) as server:
        yield server


@pytest.fixture
def use_generator(monkeypatch):
    """Makes the generator on that library the one that is run, and gives its path."""

    def use(library):
        if not GENERATORS[library].is_file():
            pytest.skip(f"the generator on {library} is not built")
        monkeypatch.setenv("ADTLS_LOADGEN", str(GENERATORS[library]))
        return GENERATORS[library]

    return use


@pytest.fixture(params=GENERATORS)
def each_library(request, use_generator):
    use_generator(request.param)
    return request.param


@pytest.fixture
def query_file(tmp_path):
    def write(*lines):
        path = tmp_path / f"queries-{len(list(tmp_path.iterdir()))}"
        path.write_text("".join(f"{line}\n" for line in lines))
        return path

    return write


@pytest.fixture
def clients(stock, query_file):
    """Makes a population that by default asks the real server for a name that exists."""

    def make(transport="dot", **fields):
        defaults = {
            "name": "p",
            "port": stock.ports[transport],
            "queries": query_file("a.wild.test A"),
            "deadline": 10,
        }
        return Population(transport=transport, **{**defaults, **fields})

    return make


@pytest.fixture
def play(tmp_path):
    """Runs populations, and checks what holds for every result."""

    def play_load(*populations, seconds=0.3, **fields):
        load = Load(populations=populations, seconds=seconds, **fields)
        result = run(load, tmp_path / "result.json")
        for population in result.populations.values():
            for part in (population, *population.series):
                assert part.counts.queries == sum(getattr(part.counts, name) for name in OUTCOMES)
                in_buckets = sum(count for _, _, count in part.latency.buckets)
                assert part.counts.answered == part.latency.count == in_buckets
        return result

    return play_load


@pytest.fixture
def seen(play):
    """Runs one population, and gives its result."""
    return lambda population, **fields: play(population, **fields).populations[population.name]
