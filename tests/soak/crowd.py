"""The clients of one round: those who behave, and a wave of each kind of abuse."""

from adtls_bench.loadgen import Load, Population
from harness.resolver import LOCAL_ADDRESS, LOCAL_NAME

ROUND_SECONDS = 15
# They hold their connections through the round, and must not lose one answer.
ESTABLISHED = ("dot", "dot-tls12", "doh", "tcp")
# The zones of the server behind the resolver. The third has a server that never answers.
WILDCARD_ZONE, FLOODED_ZONE, DROWNED_ZONE = "any.lab.", "flooded.lab.", "drowned.lab."


def one_round(resolver, seed):
    def names(*lines):
        file = resolver.directory / f"{lines[-1]}queries"
        file.write_text("".join(f"{line} A\n" for line in lines))
        return file

    local, mixed = names(LOCAL_NAME), names(LOCAL_NAME, f"www.{WILDCARD_ZONE}")
    ports = {"dot": resolver.tls_port, "doh": resolver.https_port, "doq": resolver.quic_port}

    def clients(name, transport="dot", **settings):
        port = ports.get(transport, resolver.port)
        return Population(name=name, port=port, transport=transport, **settings)

    def established(name, transport, block, **settings):
        return clients(
            name,
            transport,
            queries=names(f"www.{WILDCARD_ZONE}"),
            random_subdomains=0.1,
            expect_address=LOCAL_ADDRESS,
            expect_rcodes=["NOERROR"],
            connections=10,
            rate=200,
            source=f"127.{block}.0.0/16",
            # So long that only an answer that is lost misses it, however busy the machine.
            deadline=20,
            **settings,
        )

    def newcomers(name, transport="dot", source="127.16.0.0/12", **settings):
        return clients(name, transport, mode="per-query", queries=mixed, source=source, **settings)

    def flood(name, transport, zone, **settings):
        return clients(name, transport, queries=names(zone), random_subdomains=1, **settings)

    populations = [
        established("dot", "dot", 1, padding=128),
        established("dot-tls12", "dot", 2, tls_version="1.2", record_per_query=True),
        established("doh", "doh", 3),
        established("tcp", "tcp", 4),
        clients("udp", "udp", queries=mixed, rate=100),
        newcomers("resuming", rate=20, resume=True, single_use_tickets=True),
        newcomers("dear-group", rate=5, groups="P-384:X25519"),
        newcomers("doh-newcomers", "doh", rate=10, graceful_close=True),
        # A closed loop on the RSA-4096 certificate saturates any machine.
        newcomers(
            "surge", connections=600, signature_algorithms="rsa_pss_rsae_sha256", start=1, stop=4
        ),
        flood("nxdomain-flood", "udp", FLOODED_ZONE, rate=1500, start=5, stop=9),
        flood("stream-flood", "dot", FLOODED_ZONE, rate=300, source="127.5.0.1", start=5, stop=9),
        flood("drowning", "doh", DROWNED_ZONE, rate=10, source="127.6.0.1", start=5, stop=9),
        clients("silent", mode="silent", connections=200, source="127.7.0.0/16", start=8, stop=12),
        clients("half", mode="half-hello", connections=200, source="127.8.0.1", start=8, stop=12),
        clients(
            "hoard", mode="hoard", queries=local, rate=150, source="127.9.0.1", start=9, stop=13
        ),
    ]
    if resolver.doq:
        populations += [
            established("doq", "doq", 10),
            newcomers("doq-resuming", "doq", rate=20, resume=True),
            newcomers("doq-surge", "doq", rate=1500, deadline=1, start=2, stop=4),
            flood(
                "doq-drowning", "doq", DROWNED_ZONE, rate=10, source="127.6.0.2", start=5, stop=9
            ),
            clients(
                "doq-unproven",
                "doq",
                connections=600,
                mode="full-hello",
                rate=300,
                deadline=1,
                start=5,
                stop=8,
            ),
            clients(
                "doq-hoard",
                "doq",
                connections=600,
                mode="hoard",
                queries=local,
                rate=150,
                source="127.9.0.2",
                start=9,
                stop=13,
            ),
        ]
    return Load(populations=populations, seconds=ROUND_SECONDS, seed=seed)
