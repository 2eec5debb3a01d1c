"""A DoH request is read as HTTP defines it, and its response says how long it is fresh."""

import base64
import random

import dns.edns
import dns.message
import pytest

from harness.clients import kdig, query
from harness.doh import ENDPOINT, HttpClient, base64url, curl
from harness.modes import every_mode
from harness.resolver import LOCAL_NAME

# The id becomes "-_" in base64url, and the length calls for padding.
NUMBER = 0xFBFF
QUERY = query("a." + LOCAL_NAME, NUMBER)
VALUE = base64url(QUERY)
PADDED = base64.urlsafe_b64encode(QUERY).decode()
assert VALUE.startswith("-_") and PADDED.endswith("=")


def escaped(text, chosen=lambda: True):
    return "".join(f"%{ord(letter):02x}" if chosen() else letter for letter in text)


def answers(response, message=QUERY):
    return response.status == 200 and dns.message.from_wire(message).is_response(
        dns.message.from_wire(response.body)
    )


def query_of_size(size):
    padding = dns.edns.GenericOption(dns.edns.PADDING, bytes(size - len(query(use_edns=0)) - 4))
    return query(use_edns=0, options=[padding])


STOCK_TAKES = [f"{ENDPOINT}?dns={VALUE}", f"{ENDPOINT}?dns={base64.b64encode(QUERY).decode()}"]
STOCK_MISREADS = [
    f"{ENDPOINT}?dns={VALUE}&ct=application/dns-message",
    f"{ENDPOINT}?ct=&dns={VALUE}",
    f"{ENDPOINT}?&xdns=AAAA&dnsx=%zz&dns={VALUE}&",
    f"{ENDPOINT}?dns={PADDED}",
    f"{ENDPOINT}?dns={escaped(PADDED)}",
    f"{ENDPOINT}?{escaped('dns')}={VALUE}",
    f"/dns%2Dquery?dns={VALUE}",
]
UNDECODABLE = [
    *("", "?", "?dns", "?dns=", "?ct=", "?dns=AAAA", f"?DNS={VALUE}", f"?dns%3D{VALUE}"),
    *(f"?dns={VALUE}{tail}" for tail in ("%", "%4", "%zz", "%00", "%26a", "===", "=A", "AA", "!")),
    f"?dns={VALUE[:8]}.{VALUE[8:]}",
    f"?dns={VALUE}&dns={VALUE}",
]
ELSEWHERE = ["/", "/dns-quer", "/dns-query/", "/dns-queryx", "/dns-query%3F", "/dns-query&"]


@every_mode
def test_the_target_of_a_get_is_parsed_as_a_uri(start, mode):
    resolver = start(mode)
    with HttpClient(resolver) as client:
        for target in STOCK_TAKES + STOCK_MISREADS:
            assert answers(client.get(target)), target
        for tail in UNDECODABLE:
            assert client.get(ENDPOINT + tail).status == 400, tail
        for path in ELSEWHERE:
            assert client.get(f"{path}?dns={VALUE}").status == 404, path
    assert curl(resolver, target=STOCK_MISREADS[1]).startswith("HTTP/2 200")
    kdig(resolver, "+https", "+https-get")


def test_stock_misreads_those_targets(start):
    resolver = start(flavour="stock")
    for target in STOCK_TAKES + STOCK_MISREADS:
        with HttpClient(resolver) as client:
            try:
                response = client.get(target)
                understood = response.status == 200 and response.body[:2] == QUERY[:2]
            except ConnectionError:
                understood = False
        assert understood == (target in STOCK_TAKES), target


def test_any_spelling_of_a_target_gives_the_same_query(start):
    generator = random.Random(1)
    with HttpClient(start()) as client:
        for _ in range(200):
            message = query("a" * generator.randint(1, 9) + ".invalid.", generator.getrandbits(16))
            value = generator.choice([base64url(message), base64.b64encode(message).decode()])
            parameters = generator.sample(["ct", "a=b", "", "b=dns=", "c=?/%"], 3)
            value = escaped(value, lambda: generator.random() < 0.2)
            parameters.insert(generator.randint(0, 3), f"dns={value}")
            assert answers(client.get(f"{ENDPOINT}?{'&'.join(parameters)}"), message), parameters


def test_an_endpoint_may_have_parameters_of_its_own(start):
    with HttpClient(start('http-endpoint: "/q?key=1"')) as client:
        assert answers(client.get(f"/q?key=1&dns={VALUE}"))
        assert answers(client.post(QUERY, target="/q?key=1"))
        assert client.get(f"/q?key=12&dns={VALUE}").status == 404


@every_mode
def test_a_post_goes_by_its_body_and_a_get_by_its_target(start, mode):
    other = query(number=7)
    with HttpClient(start(mode, "harden-large-queries: yes")) as client:
        for tail in ("?ct", "?dns=!", f"?dns={base64url(other)}", "?dns=" + "A" * 800):
            for path_first in (False, True):
                assert answers(client.post(QUERY, target=ENDPOINT + tail, path_first=path_first))
        assert answers(client.request("GET", f"{ENDPOINT}?dns={VALUE}", [other]))
        assert client.request("GET", f"{ENDPOINT}?dns=!", [other]).status == 400
        assert client.post(QUERY[:11]).status == 400
        for size, status in ((512, 200), (513, 414)):
            assert client.get(f"{ENDPOINT}?dns={base64url(query_of_size(size))}").status == status


@every_mode
def test_the_media_type_may_have_any_case_and_parameters(start, mode):
    statuses = {
        "Application/DNS-Message": 200,
        "application/dns-message ; charset=utf-8": 200,
        "application/dns-messages": 415,
        "application/dns": 415,
    }
    with HttpClient(start(mode)) as client:
        for name, status in statuses.items():
            assert client.post(QUERY, headers=[("content-type", name)]).status == status, name


@every_mode
def test_a_post_may_come_in_parts_without_a_length(start, mode):
    resolver = start(mode, "harden-large-queries: yes")
    with HttpClient(resolver) as client:
        assert answers(client.post(QUERY[:5], QUERY[5:]))
        assert answers(client.post(b"", *(bytes([byte]) for byte in QUERY), b""))
        number = client.post_later(QUERY)
        frames = client.http.data_to_send()
        client.send(frames[:-5])
        client.send(frames[-5:])
        assert answers(client.response(number))
        for size, status in ((512, 200), (513, 413)):
            message = query_of_size(size)
            assert client.post(message[:300], message[300:]).status == status
    assert resolver.stats()["mem.http.query_buffer"] == 0


def test_a_growing_post_stays_within_the_buffer_for_queries(start):
    resolver = start("http-query-buffer-size: 400")
    message = query_of_size(500)
    with HttpClient(resolver) as client:
        assert client.post(message[:300], message[300:]).was_reset
        assert answers(client.post(QUERY[:5], QUERY[5:]))
    assert resolver.stats()["mem.http.query_buffer"] == 0


ZONES = [
    'local-zone: "test." nodefault',
    'local-zone: "short.test." static',
    'local-data: "short.test. 20 SOA a. b. 1 1 1 1 900"',
    'local-zone: "bare.test." static',
    'local-zone: "refused.test." refuse',
    'local-data: "zero.test. 0 A 192.0.2.1"',
]
ZONE_FILE = """
@ 900 SOA a. b. 1 1 1 1 45
@ 5 NS ns
ns 5 A 192.0.2.1
mail 700 MX 1 ns
long 800 CNAME brief
brief 30 A 192.0.2.1
quick 10 CNAME lasting
lasting 600 A 192.0.2.1
dangling 800 CNAME absent
"""
LIFETIMES = [
    (query(), 300),
    (query(use_edns=0), 300),
    (query("host.example."), 3600),
    (query("zero.test."), 0),
    (query("long.zone.test."), 30),
    (query("quick.zone.test."), 10),
    (query("mail.zone.test.", rdtype="MX"), 700),
    (query("zone.test.", rdtype="SOA"), 900),
    (query("absent.zone.test."), 45),
    (query("brief.zone.test.", rdtype="TXT"), 45),
    (query("dangling.resolved.test."), 45),
    (query("absent.short.test."), 20),
    (query("absent.bare.test."), 0),
    (query("refused.test."), 0),
    (query(use_edns=1), 0),
    (query()[:-2], 0),
]


@every_mode
def test_a_response_is_fresh_for_as_long_as_its_records(start, mode, tmp_path):
    zone = tmp_path / "zone"
    zone.write_text(ZONE_FILE)
    clause = f'auth-zone:\n name: "zone.test."\n zonefile: "{zone}"\n'
    clause += f'auth-zone:\n name: "resolved.test."\n zonefile: "{zone}"\n for-downstream: no\n'
    options = (mode, "serve-original-ttl: yes", "minimal-responses: no", *ZONES)
    resolver = start(*options, clauses=clause)
    with HttpClient(resolver) as client:
        for message, seconds in LIFETIMES:
            for response in (
                client.post(message),
                client.get(f"{ENDPOINT}?dns={base64url(message)}"),
            ):
                assert response.status == 200
                assert response.headers["cache-control"] == f"max-age={seconds}", message
        assert client.get("/").headers["cache-control"] == "max-age=0"
    assert "max-age=300\n" in curl(resolver, target=f"{ENDPOINT}?dns={base64url(query())}")


def test_stock_refuses_parts_and_parameters_and_gives_no_lifetime(start):
    with HttpClient(start(flavour="stock")) as client:
        assert client.post(QUERY[:5], QUERY[5:]).status == 413
        assert client.post(QUERY, target=f"{ENDPOINT}?ct").status == 404
        assert (
            client.post(QUERY, headers=[("content-type", "Application/DNS-Message")]).status == 415
        )
        assert "cache-control" not in client.post(QUERY).headers
        with pytest.raises(ConnectionError):
            client.post(QUERY[:11])
