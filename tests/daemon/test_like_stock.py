"""With the stream path on, Unbound's features behave as they do unpatched."""

import random

import dns.rcode
import pytest

from harness.clients import Stream, every_transport, frame, open_stream, proxy_header, query
from harness.dnstap import Tap
from harness.mixes import KEEPALIVE, PADDING, STATISTICS, random_query
from harness.resolver import wait_for


@every_transport
@pytest.mark.parametrize("seed", [1, 2])
def test_random_mixes_get_the_same_answers(both, transport, seed):
    results = []
    resolvers = both("edns-tcp-keepalive: yes", "ede: yes")
    for resolver in resolvers:
        generator = random.Random(seed)
        answers = []
        for _ in range(6):
            with open_stream(resolver, transport) as client:
                for _ in range(4):
                    batch = [random_query(generator, n) for n in range(generator.randint(1, 25))]
                    wire = (
                        client.encode(*batch) if transport == "doh" else b"".join(map(frame, batch))
                    )
                    cuts = sorted(generator.choices(range(len(wire)), k=generator.randrange(4)))
                    for start, end in zip([0, *cuts], [*cuts, len(wire)], strict=True):
                        if end > start:
                            client.send(wire[start:end])
                    answers.append(sorted(client.answer_bytes() for _ in batch))
        results.append(answers)
    assert results[0] == results[1]
    ours, stock = (resolver.stats() for resolver in resolvers)
    assert [ours.get(name) for name in STATISTICS] == [stock.get(name) for name in STATISTICS]


def test_padding_and_keepalive(both):
    for resolver in both("edns-tcp-keepalive: yes"):
        with Stream(resolver) as client:
            client.submit(query(use_edns=0, options=[PADDING]))
            assert len(client.answer_bytes()) == 468
            (option,) = client.ask("host.example.", use_edns=0, options=[KEEPALIVE]).options
            assert option.data == (1200).to_bytes(2, "big")
        with Stream(resolver) as next_client:
            assert not next_client.ask(use_edns=0).options


@every_transport
def test_access_control(both, transport):
    for resolver in both("access-control: 127.1.0.1 refuse", "access-control: 127.2.0.1 deny"):
        with open_stream(resolver, transport, source="127.1.0.1") as refused:
            assert refused.ask().rcode() == dns.rcode.REFUSED
        with (
            pytest.raises(ConnectionError),
            open_stream(resolver, transport, source="127.2.0.1") as denied,
        ):
            denied.ask()


@pytest.mark.parametrize("transport", ["tcp", "dot"])
def test_a_proxy_header_inside_the_stream(both, transport):
    ports = ("proxy-protocol-port: {port}", "proxy-protocol-port: {tls_port}")
    for resolver in both(*ports, "access-control: 192.0.2.0/24 allow"):
        for address, rcode in (("192.0.2.9", "NOERROR"), ("2001:db8::9", "REFUSED")):
            with Stream(resolver, transport) as client:
                client.send(proxy_header(address))
                client.submit(query())
                assert dns.rcode.to_text(client.answer().rcode()) == rcode
        with Stream(resolver, transport) as without:
            without.submit(query())
            assert without.answers_until_closed() == []


@every_transport
@pytest.mark.parametrize("name", ["dropped.example.", "host.example."], ids=["name", "address"])
def test_an_rpz_drop_closes_the_connection(both, tmp_path, transport, name):
    zone = tmp_path / "rpz.zone"
    zone.write_text(
        "$ORIGIN rpz.\n@ 60 SOA a. b. 1 1 1 1 1\n"
        "dropped.example 60 CNAME rpz-drop.\n32.7.2.0.192.rpz-ip 60 CNAME rpz-drop.\n"
    )
    clause = f'rpz:\n name: "rpz."\n zonefile: "{zone}"\n'
    for resolver in both('module-config: "respip iterator"', clauses=clause):
        with open_stream(resolver, transport) as client:
            assert client.works()
            before = [] if transport == "doh" else [query(number=5)]
            client.submit(*before, query(name, 6))
            assert [answer.id for answer in client.answers_until_closed()] == [5] * len(before)
        with open_stream(resolver, transport) as next_client:
            assert next_client.works()


@pytest.mark.parametrize("how", ["fast_reload", "fast_reload +p"])
def test_the_first_auth_zone_and_rpz_apply_after_a_reload(start, tmp_path, how):
    resolver = start('module-config: "respip iterator"')
    (tmp_path / "rpz").write_text(
        "$ORIGIN rpz.\n@ 60 SOA a. b. 1 1 1 1 1\nbad.example 60 CNAME .\n"
    )
    (tmp_path / "own").write_text("$ORIGIN own.\n@ 60 SOA a. b. 1 1 1 1 1\n@ 60 A 192.0.2.99\n")
    with open_stream(resolver, "dot") as client:
        assert client.ask("bad.example.").answer
        resolver.clauses = (
            f'rpz:\n name: "rpz."\n zonefile: "{tmp_path}/rpz"\n'
            f'auth-zone:\n name: "own."\n zonefile: "{tmp_path}/own"\n'
        )
        resolver.configure('module-config: "respip iterator"')
        resolver.reload(how)
        assert not client.ask("bad.example.").answer
        assert client.ask("own.").answer[0][0].address == "192.0.2.99"


@every_transport
def test_a_prefetch_answers_from_within_the_query(both, transport):
    stale = ("serve-expired: yes", "serve-expired-client-timeout: 0", "cache-max-ttl: 1")
    for resolver in both(*stale):
        with open_stream(resolver, transport) as client:

            def has_prefetched(client=client, resolver=resolver):
                client.submit(query("host.example.", 1), query(number=2))
                assert {client.answer().id, client.answer().id} == {1, 2}
                return resolver.stats()["total.num.prefetch"]

            wait_for(has_prefetched, "a prefetch")


@every_transport
def test_reload_closes_and_fast_reload_keeps(both, upstream, transport):
    for resolver in both():
        with open_stream(resolver, transport) as client:
            client.submit(query("never.example."))
            resolver.reload("fast_reload")
            assert client.works()
            resolver.reload("reload")
            assert client.answers_until_closed() == []


def test_the_connection_limit_holds(both):
    for resolver in both("tcp-connection-limit: 127.1.0.0/16 1"):
        with Stream(resolver, source="127.1.0.1") as first:
            with pytest.raises(ConnectionError):
                Stream(resolver, source="127.1.0.2")
            assert first.works()


def test_dnstap_sees_every_query_and_answer(new_resolver):
    for flavour in ({}, {"flavour": "stock"}):
        resolver = new_resolver(
            **flavour,
            clauses="""dnstap:
                dnstap-enable: yes
                dnstap-socket-path: "{directory}/tap"
                dnstap-log-client-query-messages: yes
                dnstap-log-client-response-messages: yes
            """,
        )
        with Tap(resolver.directory / "tap") as tap:
            resolver.start()
            tap.accept()
            with Stream(resolver) as client:
                queries = [query(number=1), query("host.example.", 2), query(number=3)]
                client.submit(*queries)
                answers = [client.answer_bytes() for _ in queries]
            frames = [tap.read() for _ in range(6)]
            for message in queries + answers:
                assert sum(message in logged for logged in frames) == 1
