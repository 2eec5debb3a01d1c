"""What Debian's unbound has, with adtls on, and the presets that serve clients."""

import ipaddress
import socket

import dns.edns
import dns.flags
import dns.message
import dns.rcode
import dns.resolver
import dns.rrset
import pytest

from harness.certificates import NAME
from harness.clients import Stream, every_transport, kdig, open_stream
from harness.resolver import LOCAL_ADDRESS, LOCAL_NAME, ROOT, free_ports, wait_for
from harness.services import Service, unpacked
from harness.upstream import ADDRESS, Upstream

PRESETS = ROOT / "unbound.conf.d"
both_builds = pytest.mark.parametrize("flavour", ["adtls", "aws-lc"])


class SubnetUpstream(Upstream):
    """Answers with the first address of the client's subnet, for that subnet alone."""

    def answer(self, query, client):
        (subnet,) = [option for option in query.options if option.otype == dns.edns.ECS]
        response = dns.message.make_response(query, recursion_available=True)
        response.use_edns(options=[dns.edns.ECSOption(subnet.address, 24, 24)])
        name = query.question[0].name
        response.answer.append(dns.rrset.from_text(name, 3600, "IN", "A", subnet.address))
        self.socket.sendto(response.to_wire(), client)


@both_builds
@every_transport
def test_each_client_subnet_gets_its_own_cached_answer(new_resolver, flavour, transport):
    options = ['module-config: "subnetcache iterator"', "send-client-subnet: 127.0.0.1"]
    resolver = new_resolver(flavour=flavour)
    with SubnetUpstream() as upstream:
        resolver.upstream_port = upstream.port
        resolver.configure(*options)
        resolver.start()
        for network in ["127.8.1", "127.9.2"] * 2:
            with open_stream(resolver, transport, source=f"{network}.5") as client:
                assert client.ask("www.example.").answer[0][0].address == f"{network}.0"
    assert resolver.stats()["num.query.subnet_cache"] == 2
    assert resolver.status()["stream path"] == "on"


@both_builds
def test_a_second_resolver_answers_from_redis(start, upstream, tmp_path, flavour):
    (port,) = free_ports(1)
    program, environment = unpacked("redis-server", "redis-server")
    command = [program, "--bind", "127.0.0.1", "--port", port, "--save", "", "--dir", tmp_path]
    clause = f"cachedb:\n backend: redis\n redis-server-port: {port}\n redis-timeout: 10000\n"
    with Service(command, tmp_path / "log", environment) as redis:
        redis.wait_for(lambda: "Ready to accept" in redis.log, "Redis to start")
        for asked in ({"www.example."}, set()):
            upstream.asked.clear()
            resolver = start('module-config: "cachedb iterator"', clauses=clause, flavour=flavour)
            with Stream(resolver) as client:
                assert client.ask("www.example.").answer[0][0].address == ADDRESS
            assert upstream.asked == asked
        assert resolver.stats()["num.query.cachedb"] == resolver.count("handshakes.full") == 1


@both_builds
def test_the_daemon_tells_systemd_when_it_serves(new_resolver, flavour):
    resolver = new_resolver(flavour=flavour)
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.settimeout(30)
        systemd.bind(str(resolver.directory / "notify"))
        resolver.environment["NOTIFY_SOCKET"] = systemd.getsockname()
        resolver.launch()
        assert systemd.recv(100) == b"READY=1"
        with Stream(resolver) as client:
            assert client.works()
    assert resolver.checkconf("-o", "dnstap-socket-path").stdout == "/run/dnstap.sock\n"


def test_the_service_preset_refuses_an_answer_that_the_root_did_not_sign(start):
    lines = (PRESETS / "service.conf").read_text().splitlines()
    options = [line for line in lines if line.strip().startswith(("trust-", "ede:"))]
    resolver = start('module-config: "validator iterator"', *options)
    with Stream(resolver) as client:
        assert client.ask("www.example.").rcode() == dns.rcode.SERVFAIL
        assert client.ask("www.example.", flags=dns.flags.RD | dns.flags.CD).answer
    wait_for(lambda: resolver.stats()["num.answer.bogus"], "the answer to count as bogus")


def test_a_client_finds_every_transport_by_ddr(new_resolver, certificates, monkeypatch):
    resolver = new_resolver()
    pair = certificates.fresh("p256", names=(NAME, ipaddress.ip_address("127.0.0.1")))
    resolver.install(pair, "first")
    preset = (PRESETS / "ddr.conf").read_text().replace("dns.example.net", NAME)
    preset = preset.replace("=853", f"={resolver.tls_port}").replace("192.0.2.53", "127.0.0.1")
    preset = preset.replace("=443", f"={resolver.https_port}")
    (resolver.directory / "ddr.conf").write_text(preset)
    resolver.configure('include: "{directory}/ddr.conf"')
    resolver.start()

    monkeypatch.setenv("SSL_CERT_FILE", str(pair.pem))
    client = dns.resolver.Resolver(configure=False)
    client.port, client.nameservers = resolver.port, ["127.0.0.1"]
    by_name = client.resolve(f"_dns.{NAME}", "SVCB")
    client.try_ddr(20)
    dot, doh, doq = client.nameservers
    assert (dot.kind(), doh.kind(), doq.kind(), len(by_name)) == ("DoT", "DoH", "DoQ", 3)
    assert client.resolve(LOCAL_NAME)[0].address == LOCAL_ADDRESS
    assert resolver.stats()["num.query.tls"] == 1
    assert doh.url == f"https://{NAME}:{resolver.https_port}/dns-query"
    assert "HTTP" in kdig(resolver, "+https", f"+tls-ca={pair.pem}", f"+tls-hostname={NAME}")
