"""The lab's answers to a user's own names, and the check of a server's answers against them."""

import os
import random
from contextlib import ExitStack

import dns.message
import dns.query
import dns.rcode
import dns.rrset
import dpkt
import pytest
from bench_support import STOCK, bench, scenario
from hypothesis import given, settings
from hypothesis import strategies as st

from adtls_analysis import store
from adtls_bench import lab, loadgen, plan, runner, scenario_file, servers
from adtls_bench.answers import rcodes
from adtls_bench.queries import QueryFiles
from adtls_bench.scenario import BUILT_IN_SERVERS, Case, Workload
from adtls_bench.servers.base import Site

EACH_TOOL = """
servers = ["stock"]
rounds = 1
[[case]]
name = "loadgen"
seconds = 0.3
warmup = 0
workload = { names = 5 }
clients = { rate = 1000, deadline = 10 }
[[case]]
name = "dnsperf"
tool = "dnsperf"
seconds = 0.3
workload = { names = 5 }
clients = { rate = 1000, deadline = 10 }
[[case]]
name = "resperf"
tool = "resperf"
workload = { names = 5 }
clients = { transport = "udp", deadline = 10, phases = [{ seconds = 0.5, end_rate = 1000 }] }
"""
LIES = {
    "nxdomain": 'local-zone: "host1.plain.lab." always_nxdomain',
    "address": 'local-data: "host1.plain.lab. A 192.0.2.99"',
    "nodata": 'local-zone: "host1.plain.lab." always_nodata',
}
AWKWARD_NAMES = r"""
www.example.com A
www.example.com AAAA
www.example.com HTTPS
example.com MX
example.com TXT
example.com NS
example.com SOA
example.com DS
example.com DNSKEY
example.com CAA
example.com ANY
alias.example.com CNAME
_sip._udp.example.co.uk SRV
example.co.uk NAPTR
co.uk NS
uk SOA
. NS
8.8.8.8.in-addr.arpa PTR
1.0.168.192.in-addr.arpa PTR
printer.local A
wpad A
bücher.example A
a\.b\;c.example.org TXT
*.example.org A
odd.example.org TYPE65300
odd.example.org HINFO
ns.example.org A
host1.plain.lab A
absent.plain.lab A
x.any.nsec.lab A
other.lab A
"""


def run(folder, text, *flags):
    done = bench("run", scenario(folder, text), "--out", folder / "out", *flags)
    assert done.returncode == 0, done.stderr
    return store.load(folder / "out")


def run_without_report(folder, text, queries=None):
    choices = plan.Choices(queries=queries and str(queries))
    planned = plan.make("mine", scenario_file.read(scenario(folder, text)), choices)
    outcome = runner.run(planned, folder / "out", isolated=False)
    assert outcome.stopped_by is None
    return outcome.result


def write_capture(path, exchanges):
    """Takes a name, a type, an rcode, a TTL and the records for each."""
    with path.open("wb") as file:
        writer = dpkt.pcap.Writer(file, linktype=dpkt.pcap.DLT_RAW)
        for number, (name, rdtype, rcode, ttl, records) in enumerate(exchanges):
            query = dns.message.make_query(name, rdtype, use_edns=0, id=number)
            response = dns.message.make_response(query)
            response.set_rcode(dns.rcode.from_text(rcode))
            if records:
                response.answer = [dns.rrset.from_text_list(f"{name}.", ttl, "IN", rdtype, records)]
            ends = [(bytes([10, 0, 0, 1]), 4000), (bytes([10, 0, 0, 53]), 53)]
            for message, (source, target) in ((query, ends), (response, ends[::-1])):
                wire = message.to_wire(max_size=65535)
                udp = dpkt.udp.UDP(sport=source[1], dport=target[1], ulen=8 + len(wire), data=wire)
                packet = dpkt.ip.IP(src=source[0], dst=target[0], p=17, data=udp)
                writer.writepkt(bytes(packet), 1e9 + number)
    return path


CAPTURED = [
    ("www.example.com", "A", "NOERROR", 77, [f"192.0.2.{host}" for host in range(9)]),
    ("www.example.com", "AAAA", "NOERROR", 0, []),
    ("example.com", "TXT", "NOERROR", 4000, [f'"{index:0200}"' for index in range(12)]),
    ("typo.example.com", "A", "NXDOMAIN", 0, []),
    ("router.lan", "A", "NXDOMAIN", 0, []),
    ("www.broken.org", "A", "SERVFAIL", 0, []),
]


@pytest.fixture
def resolver_for(tmp_path):
    """A stock Unbound in a lab that holds the file. Gives its port, and the file with its key."""
    with ExitStack() as stack:

        def start(file):
            case, cpus = Case(name="c", workload=Workload(file=str(file))), os.sched_getaffinity(0)
            files = QueryFiles(tmp_path, {})
            queries = files.of(case, case.clients[0])
            annex, _ = files.hold_own_names(referrals=False)
            world = stack.enter_context(
                lab.running([], tmp_path, list(cpus), signed=False, isolated=False, annex=annex)
            )
            stock = BUILT_IN_SERVERS["stock"].model_copy(update={"binary": str(STOCK)})
            site = Site(world, tmp_path, list(cpus), servers.choose_ports(stock), {"tcp"}, 0)
            return stack.enter_context(servers.started("stock", stock, site)).ports["tcp"], queries

        yield start


@pytest.mark.parametrize("lie", LIES)
def test_every_tool_catches_a_resolver_that_lies_about_one_name(tmp_path, lie):
    result = run_without_report(tmp_path, f"setup.options = ['{LIES[lie]}']" + EACH_TOOL)
    by_loadgen, *others = (sample.streams[0] for sample in result.samples)
    assert 0 < by_loadgen.wrong < by_loadgen.answered
    for stream in others:
        assert (stream.recheck.answers, stream.recheck.wrong) == (5, 1)
        assert stream.wrong == stream.rcodes.get("NXDOMAIN", 0)
        assert stream.answered == stream.rcodes["NOERROR"]
    assert all(sample.metrics["wrong"] > 0 for sample in result.samples)


def test_a_case_may_allow_other_answers(tmp_path):
    text = EACH_TOOL.replace("workload =", "check_answers = false\nworkload =")
    result = run_without_report(tmp_path, f"setup.options = ['{LIES['nxdomain']}']" + text)
    assert [(s.metrics["wrong"], s.streams[0].checked) for s in result.samples] == [(0, False)] * 3


@pytest.mark.parametrize("flags", [[], ["--no-namespace"]], ids=["any-lab", "stub-zones"])
def test_own_names_of_any_kind_get_the_right_answer(tmp_path, flags):
    (tmp_path / "names").write_text(AWKWARD_NAMES)
    text = """
    servers = ["stock", "validating"]
    rounds = 1
    server.validating = { base = "stock", dnssec = true }
    zone = [{ name = "nsec.lab", signing = "nsec", names = 2 }, { name = "nsec3.lab", names = 2 }]
    case = [{ name = "once", once = true, clients = { in_flight = 1, deadline = 10 } }]
    """
    result = run(tmp_path, text, "--queries", tmp_path / "names", *flags)
    for sample in result.samples:
        (stream,) = sample.streams
        assert stream.answered == stream.due == len(AWKWARD_NAMES.strip().splitlines())
        assert stream.rcodes["NXDOMAIN"] <= 5  # the special names, and the absent one
        assert (stream.checked, stream.passes) == (True, 1)


def test_misses_follow_from_the_names_and_their_ttls(tmp_path):
    def asked(name, ttl):
        return name, "A", "NOERROR", ttl, ["192.0.2.1"]

    once = [asked(f"once{index}.example.com", 3600) for index in range(30)]
    kept, expiring = [asked("kept.example.com", 3600)] * 40, [asked("brief.example.com", 0)] * 20
    capture = write_capture(tmp_path / "c.pcap", once + kept + expiring)
    text = 'rounds = 1\ncase = [{ name = "c", once = true, clients = { deadline = 10 } }]'
    (sample,) = run_without_report(tmp_path, text, capture).samples
    assert sample.streams[0].answered == 90
    assert sum(sample.upstream_queries.values()) == 30 + 20


def test_a_captures_rcodes_sizes_and_ttls_come_back(tmp_path, resolver_for):
    port, _ = resolver_for(write_capture(tmp_path / "c.pcap", CAPTURED))
    for name, rdtype, rcode, ttl, records in CAPTURED:
        query = dns.message.make_query(name, rdtype, use_edns=0)
        answer = dns.query.tcp(query, "127.0.0.1", 10, port)
        assert (dns.rcode.to_text(answer.rcode()), bool(answer.answer)) == (rcode, bool(records))
        if records:
            original = dns.message.make_response(query)
            original.answer = [dns.rrset.from_text_list(f"{name}.", ttl, "IN", rdtype, records)]
            size = len(original.to_wire(max_size=65535))
            assert len(answer.to_wire(max_size=65535)) == pytest.approx(size, abs=8)
            assert answer.answer[0].ttl in (ttl, ttl - 1)


def test_a_captures_own_errors_count_as_answered_under_every_tool(tmp_path):
    result = run_without_report(tmp_path, EACH_TOOL, write_capture(tmp_path / "c.pcap", CAPTURED))
    for sample in result.samples:
        (stream,) = sample.streams
        assert stream.answered == sum(stream.rcodes.values())
        assert (set(stream.rcodes), stream.all_wrong) == ({"NOERROR", "NXDOMAIN", "SERVFAIL"}, 0)
    assert result.samples[2].streams[0].recheck.truncated == 1


def test_a_random_capture_with_conflicting_responses_agrees_with_its_key(tmp_path, resolver_for):
    chance, labels = random.Random(1), ["a", "b", "www", "ns", "co", "_x", "example"]
    exchanges = []
    for _ in range(600):
        tld = chance.choice(["com", "uk", "lan", "arpa", "lab", f"tld{chance.randrange(30)}"])
        name = ".".join([*chance.choices(labels, k=chance.randrange(4)), tld])
        rdtype = chance.choice(["A", "A", "AAAA", "NS", "SOA", "CNAME", "TXT", "PTR"])
        rcode = chance.choice(["NOERROR", "NOERROR", "NXDOMAIN", "SERVFAIL", "REFUSED"])
        records = ["192.0.2.1"] if (rdtype, rcode) == ("A", "NOERROR") else []
        exchanges.append((name, rdtype, rcode, 60, records))
    port, queries = resolver_for(write_capture(tmp_path / "c.pcap", exchanges))
    clients = loadgen.Population(
        name="c",
        port=port,
        transport="tcp",
        queries=queries.path,
        expect_answers=queries.answers,
        once=True,
        deadline=10,
    )
    result = loadgen.run(loadgen.Load(populations=[clients], seconds=60), tmp_path / "result")
    counts = result.populations["c"].counts
    assert (counts.answered, counts.wrong) == (600, 0)


RIGHT = st.sampled_from(["NOERROR", "NXDOMAIN", "SERVFAIL", "*"])
GOT = st.sampled_from(["NOERROR", "NXDOMAIN", "SERVFAIL", "lost"])


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.tuples(RIGHT, GOT)))
def test_totals_never_show_more_wrong_answers_than_there_were(pairs):
    got = [rcode for _, rcode in pairs]
    totals = {rcode: got.count(rcode) for rcode in got}
    wrong = sum(rcodes.outcome(rcode, right) == "wrong" for right, rcode in pairs)
    assert rcodes.surely_wrong(totals, [right for right, _ in pairs]) <= wrong
