"""Seeded mixes of queries, for comparing our answers with stock's."""

import dns.edns
import dns.flags
import dns.message

from harness.resolver import LOCAL_NAME

PADDING = dns.edns.GenericOption(dns.edns.OptionType.PADDING, bytes(8))
KEEPALIVE = dns.edns.GenericOption(dns.edns.OptionType.KEEPALIVE, b"")
STATISTICS = [
    *("total.num.queries", "num.query.tcp", "num.query.tls", "num.query.https"),
    *("num.query.type.A", "num.query.edns.present", "unwanted.queries"),
    *("num.answer.rcode.NOERROR", "num.answer.rcode.NXDOMAIN", "num.answer.rcode.REFUSED"),
]


def random_query(generator, number, may_damage=True):
    name = generator.choice([LOCAL_NAME, "HERE.example.", "host{}.example.", "nx{}.example."])
    options = generator.sample([PADDING, KEEPALIVE], generator.randrange(2))
    message = dns.message.make_query(
        name.format(generator.randrange(30)),
        generator.choice(["A", "A", "A", "TXT", "ANY"] * 5 + ["AXFR"]),
        id=number,
        use_edns=generator.choice([0] * 15 + [1]) if options else generator.choice([None, 0]),
        options=options or None,
    )
    if message.question[0].rdtype == dns.rdatatype.ANY:
        message.question[0].name = dns.name.from_text(LOCAL_NAME)
    if not may_damage:
        return message.to_wire()
    # Few enough errors to stay under Unbound's limit of 100 a second, past which it closes.
    message.flags ^= generator.choice([0] * 20 + [dns.flags.CD] * 5 + [dns.flags.RD, 0x2000])
    wire = message.to_wire()
    return wire[: generator.randrange(12, len(wire))] if generator.random() < 0.05 else wire
