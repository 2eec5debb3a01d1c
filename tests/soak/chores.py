"""An operator who never rests: reloads, overrides, renewals and changed options."""

import collections
import itertools
import os
import random

from soak.crowd import DROWNED_ZONE

LASTING_OPTIONS = (
    "num-threads: 3",
    "incoming-num-tcp: 80",
    "quic-size: 24m",
    "outgoing-range: 2048",
    "num-queries-per-thread: 1024",
    "tcp-idle-timeout: 10000",
    # Caches that are soon full, so that any later growth is a leak.
    "msg-cache-size: 1m",
    "rrset-cache-size: 1m",
    'tls-session-ticket-keys: "{directory}/ticket.new"',
    'tls-session-ticket-keys: "{directory}/ticket.old"',
    'adtls-second-key: "{directory}/second.key"',
    'adtls-second-pem: "{directory}/second.pem"',
    'adtls-shm-file: "{directory}/shm"',
    "adtls-max-wait: 0.5",
    "adtls-hold: 1",
    "adtls-topdomains: protect",
    "adtls-topdomains-rate: 200",
    "adtls-topdomains-hold: 2",
)
# One of these is added at each reload. Most of the time, the defaults hold.
VARIATIONS = (
    *[None] * 9,
    "adtls-enable: no",
    "adtls-dry-run: yes",
    "adtls-admission: no",
    "adtls-stream: no",
    "adtls-udp-batch: no",
    "adtls-tickets: no",
    "adtls-sources: no",
    "adtls-floor: balanced",
    "adtls-waiting-room: 32",
    "adtls-second-by-level: yes",
    "adtls-rule: 127.16.0.0/13 level strong",
    "adtls-topdomains: off",
    "adtls-topdomains: selective",
)
# They meet newcomers only, and spare the clients whose answers are checked.
ORDERS = (
    "adtls_block 127.16.0.0/16 1",
    "adtls_exempt 127.17.0.0/16 1",
    f"adtls_zone {DROWNED_ZONE} protect 1",
)


def drowned_clause(port):
    return f'forward-zone:\n    name: "{DROWNED_ZONE}"\n    forward-addr: 127.0.0.1@{port}\n'


class Operator:
    def __init__(self, resolver, certificates):
        self.resolver = resolver
        self.random = random.Random(1)
        self.done = collections.Counter()
        self.chores = itertools.cycle(
            [self.give_orders, self.change_options, self.look, self.renew]
        )
        self.spare_pairs = collections.deque(
            (certificates.fresh("rsa4096"), certificates.fresh("p256")) for _ in range(2)
        )
        (resolver.directory / "ticket.new").write_bytes(os.urandom(80))
        self.replace_keys()
        self.variation = None
        self.configure(None)

    def configure(self, variation):
        self.variation = variation
        self.resolver.configure(*LASTING_OPTIONS, *filter(None, [variation]))

    def replace_keys(self):
        self.spare_pairs.rotate()
        for pair, name in zip(self.spare_pairs[0], ("first", "second"), strict=True):
            self.resolver.install(pair, name)
        newest = self.resolver.directory / "ticket.new"
        newest.replace(newest.with_suffix(".old"))
        newest.write_bytes(os.urandom(80))

    def reload(self, how, variation):
        self.configure(variation)
        self.resolver.reload(how)
        self.done[how] += 1

    def change_options(self):
        how = self.random.choice(["fast_reload", "fast_reload +p"])
        self.reload(how, self.random.choice(VARIATIONS))

    def renew(self):
        self.replace_keys()
        if self.variation != "adtls-enable: no":
            assert self.resolver.command("adtls_reload_keys").startswith("ok\n")
        self.change_options()
        self.done["renewal"] += 1

    def give_orders(self):
        if self.variation != "adtls-enable: no":
            level = self.random.choice(["strong 1", "balanced 1", "fast 1", "auto"])
            assert self.resolver.command(f"adtls_level {level}").startswith("ok\n")
            self.done["override"] += 1
            for order in ORDERS:
                self.resolver.command(order)

    def look(self):
        self.resolver.command("adtls_source 127.16.0.1")
        for command in ("adtls_status", "adtls_history", "adtls_sources", "stats"):
            self.resolver.command(command)

    def do_a_chore(self):
        next(self.chores)()
