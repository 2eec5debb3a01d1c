"""What a scenario can say. docs/bench.md describes each key."""

import ipaddress
from typing import Annotated, Literal, TypeVar, get_args

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    model_validator,
)

from adtls_analysis import metrics

VERSION = 1
LOCAL_ZONE = "local.lab"  # held by the server under test, and not by NSD
MAX_SECONDS = 3600
MAX_ROUNDS = 200
MAX_GENERATOR_CORES = 256
MOST_CLIENTS = 1_000_000
NAME_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9_-]{0,47}$"
LINE_PATTERN = r"^[^\x00\r\n]*$"

Transport = Literal["udp", "tcp", "dot", "doh", "doq"]
CrowdMode = Literal["replay", "everyday"]  # each client has a connection and a timing of its own
Mode = Literal[
    "persistent", "per-query", "idle", "hoard", "silent", "half-hello", "full-hello", CrowdMode
]
KeyType = Literal["ecdsa", "rsa-2048", "rsa-4096"]
Name = Annotated[str, StringConstraints(pattern=NAME_PATTERN)]
Names = Annotated[list[Name], BeforeValidator(lambda v: [v] if isinstance(v, str) else v)]
Line = Annotated[str, StringConstraints(pattern=LINE_PATTERN)]
Variable = Annotated[str, StringConstraints(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")]
Seconds = Annotated[float, Field(ge=0.1, le=MAX_SECONDS)]
Moment = Annotated[float, Field(ge=0, le=MAX_SECONDS)]
Rate = Annotated[float, Field(ge=0, le=10_000_000)]
Share = Annotated[float, Field(ge=0, le=1)]
Port = Annotated[int, Field(ge=1, le=65535)]
Count = Annotated[int, Field(ge=1, le=MOST_CLIENTS)]
Rounds = Annotated[int, Field(ge=1, le=MAX_ROUNDS)]


def _address(text: str) -> str:
    """Takes no host name, since looking one up would already send a query."""
    return str(ipaddress.ip_address("127.0.0.1" if text == "localhost" else text))


Address = Annotated[str, AfterValidator(_address)]
Network = Annotated[str, AfterValidator(lambda text: str(ipaddress.ip_network(text)))]


class Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Setup(Table):
    """How a server is configured. A case overrides the scenario, and a server the case."""

    certificate: KeyType = "ecdsa"
    second_certificate: KeyType | None = None
    ticket_key: bool = False  # Unbound: a key file for tickets, as servers that share them have
    workers: int = Field(default=1, ge=1, le=256)
    slots: Count = 1000
    idle_timeout: Seconds = 120
    dnssec: bool = False
    authoritative: bool = False  # serves the workload's zone itself, and resolves nothing
    cache_mb: int = Field(default=256, ge=16, le=65536)
    in_order: bool = False  # dnsdist: finishes a connection's query before it reads the next
    deny: list[Network] = []  # clients that the server's access control drops
    ports: dict[Transport, Port] = {}
    options: list[Line] = []
    env: dict[Variable, Line] = {}


class Server(Setup):
    base: Name | None = None
    kind: Literal["unbound", "bind", "dnsdist", "knot", "powerdns", "recursor"] = "unbound"
    newer: bool = False  # bind, dnsdist and knot: today's release, with its defences on
    build: Literal["ours", "aws-lc", "stock", "stock-doq"] = "ours"
    binary: Line | None = None
    tuned: bool = True
    adtls: bool = True  # `adtls-enable: yes`, if the binary knows it
    level: Literal["strong", "balanced", "fast"] | None = None
    preset: Line | None = None
    address: Address | None = None


class Zone(Table):
    name: Annotated[str, StringConstraints(pattern=r"^[a-z0-9][a-z0-9-]{0,40}\.lab$")]
    signing: Literal["none", "nsec", "nsec3"] = "none"
    names: int = Field(default=4500, ge=1, le=2_000_000)
    scattered: bool = False  # names all over the alphabet, so that a flood meets every NSEC record
    ttl: int | None = Field(default=None, ge=0, le=86400)  # of its hosts
    delay: float = Field(default=0, ge=0, le=10)  # of its server's replies
    silent: bool = False  # its server never replies
    txt_kb: int = Field(default=0, ge=0, le=60)  # of TXT records at each host
    varied: bool = False  # its hosts have A and AAAA records of mixed numbers
    copies: int = Field(default=0, ge=0, le=100_000)  # NAME-0.lab and so on, on the same server
    signed_share: Share = 1  # of the copies

    @property
    def members(self) -> list["Zone"]:
        """The copies. The signed ones are spread evenly among them."""
        share, stem = self.signed_share, self.name.removesuffix(".lab")
        return [
            self.model_copy(
                update={"name": f"{stem}-{index}.lab", "copies": 0}
                | ({} if int((index + 1) * share) > int(index * share) else {"signing": "none"})
            )
            for index in range(self.copies)
        ]


class Workload(Table):
    file: Line | None = None
    zone: str = "plain.lab"
    type: Literal["A", "TXT"] = "A"
    names: int = Field(default=1000, ge=1, le=2_000_000)
    exponent: float = Field(default=1.0, ge=0, le=5)
    miss_share: Share = 0
    nxdomain_share: Share = 0
    count: int | None = Field(default=None, ge=1, le=10_000_000)
    seed: int = 1
    warm: bool | Literal["repeated"] = True  # or only the questions that a file asks again
    distinct: bool = False  # a data set: no name comes twice, and the warm-up asks them all
    flood_share: Share = 0  # of all queries: random names, spread evenly over `flood_zones`
    flood_zones: tuple[str, ...] = ()

    @model_validator(mode="after")
    def _check(self) -> "Workload":
        if self.miss_share + self.nxdomain_share > 1:
            raise ValueError("miss_share and nxdomain_share add up to more than 1")
        if self.flood_share and not self.flood_zones:
            raise ValueError("flood_share needs flood_zones")
        if self.distinct and (not self.count or self.miss_share):
            raise ValueError("distinct needs a count, and takes no miss_share")
        if self.zone == LOCAL_ZONE and self.miss_share:
            raise ValueError(f"{LOCAL_ZONE} is local data, which cannot miss the cache")
        return self


class Phase(Table):
    seconds: Seconds
    rate: Rate | None = None
    end_rate: Rate | None = None
    connections: Count | None = None  # dnsperf only


class Clients(Table):
    """One population. Most keys are flags of the load generator (docs/loadgen.md)."""

    name: Name = "clients"
    transport: Transport = "dot"
    mode: Mode = "persistent"
    workload: Workload | None = None
    connections: Count | None = None
    in_flight: Count | None = None
    rate: Annotated[Rate, Field(gt=0)] | None = None
    phases: list[Phase] = Field(default=[], max_length=64)
    deadline: float = Field(default=2, gt=0, le=60)
    dnssec_ok: bool = False
    doh_get: bool = False
    even_arrivals: bool = False
    start: Moment | None = None
    stop: Moment | None = None
    source: Line | None = None
    reconnect_delay: Moment | None = None
    no_reconnect: bool = False
    graceful_close: bool = False
    fast_open: bool = False
    random_subdomains: Share | None = None
    checking_disabled: bool = False
    no_recursion: bool = False
    no_edns: bool = False
    padding: int | None = Field(default=None, ge=1, le=4096)
    expect_rcodes: list[Line] = []
    resume: bool = False
    single_use_tickets: bool = False
    record_per_query: bool = False
    tls_version: Literal["1.2", "1.3"] | None = None
    suites: Line | None = None
    ciphers: Line | None = None
    groups: Line | None = None
    signature_algorithms: Line | None = None
    server_name: Line | None = None
    doh_window: int | None = Field(default=None, ge=0, le=1 << 30)
    repeat: int | None = Field(default=None, ge=1, le=1000)
    never_read: bool = False
    key_updates: int | None = Field(default=None, ge=1, le=1_000_000_000)
    idle_timeout: Moment | None = None  # of a crowd's clients
    asks: bool = True  # idle and hoard: one query on each connection
    background: bool = False  # played by a second generator, which starts after the set-up
    tsig: bool = False  # not with the load generator, and only BIND has the key

    @property
    def uses_ipv6(self) -> bool:
        return ":" in (self.source or "")

    @property
    def is_crowd(self) -> bool:
        return self.mode in get_args(CrowdMode)

    @property
    def idle_seconds(self) -> float:
        return 10 if self.idle_timeout is None else self.idle_timeout

    @model_validator(mode="after")
    def _check(self) -> "Clients":
        if self.rate and self.phases:
            raise ValueError("give rate or phases, not both")
        if self.is_crowd and (self.rate or self.phases or self.start):
            raise ValueError(f"{self.mode} clients have their own timing: no rate, phases or start")
        if self.idle_timeout is not None and not self.is_crowd:
            raise ValueError("idle_timeout needs the mode replay or everyday")
        if self.stop is not None and self.stop <= (self.start or 0):
            raise ValueError("stop must come after start")
        return self


_DNSPERF_KEYS = frozenset(
    {"name", "transport", "mode", "workload", "connections", "in_flight", "rate", "phases"}
    | {"deadline", "dnssec_ok", "doh_get", "tsig"}
)


class Search(Table):
    """Looks for the first population's highest rate, or largest crowd, within both bounds."""

    low: Annotated[Rate, Field(gt=0)] = 1000
    high: Rate = 500_000
    steps: int = Field(default=7, ge=2, le=30)
    max_loss_percent: float = Field(default=0.1, ge=0, lt=100)
    max_p99_ms: float = Field(default=50, gt=0)

    @model_validator(mode="after")
    def _check(self) -> "Search":
        if self.low >= self.high:
            raise ValueError("low must be below high")
        return self


class Bounds(Table):
    """What the highest rate of resperf's ramp keeps within. It reports no percentiles."""

    max_loss_percent: float = Field(default=0.1, ge=0, le=100)
    max_mean_ms: float = Field(default=10, gt=0)  # in a simple queue, a p99 of 46 ms


class Scale(Table):
    """Makes a case's rates multiples of the throughput that another case measured."""

    case: Name
    server: Name | None = None  # by default, each server's own


class Target(Table):
    metric: str
    server: Name = "ours"  # if it is left out, ours-aws-lc is judged too
    versus: Names = []
    versus_case: Name | None = None
    versus_server: Name | None = None  # in `versus_case`; by default the one that is judged
    at_least: float | None = None
    at_most: float | None = None

    @model_validator(mode="after")
    def _check(self) -> "Target":
        if self.at_least is None and self.at_most is None:
            raise ValueError("a target needs at_least or at_most")
        if self.versus_server and not self.versus_case:
            raise ValueError("versus_server needs versus_case")
        return self


class Case(Table):
    name: Name
    description: str = ""
    tool: Literal["loadgen", "dnsperf", "resperf", "nsupdate"] = "loadgen"
    servers: Names = []
    rounds: Rounds | None = None
    seconds: Seconds | None = None
    warmup: Moment = 0.2
    cooldown: Moment = 0
    setup: Setup = Setup()
    workload: Workload = Workload()
    clients: Annotated[
        list[Clients], BeforeValidator(lambda v: [v] if isinstance(v, dict) else v)
    ] = Field(default=[Clients()], min_length=1, max_length=16)
    search: Search | None = None
    bounds: Bounds = Bounds()
    scale: Scale | None = None
    once: bool = False  # one pass through the queries, which `seconds` only estimates
    updates: Count | None = None  # sends this many dynamic updates, and no queries
    step: Annotated[float, Field(ge=0.02, le=60)] | None = None  # of the time series
    round_trip: Annotated[float, Field(gt=0, le=2)] | None = None  # of a delayed link
    ipsec: bool = False  # the clients reach the server through an ESP tunnel
    shares_server: Name | None = None  # samples with the same label keep one running server
    check_answers: bool = True  # against what the lab holds
    optional: bool = False  # left out, with a note, where the machine cannot run it
    headline: list[str] = []
    targets: list[Target] = []
    generator_cores: int = Field(default=1, ge=1, le=MAX_GENERATOR_CORES)
    weigh_slots: bool = False  # also measures the memory of an unused slot

    @property
    def duration(self) -> float:
        """Of one run of the tool. Phases set it, unless `seconds` does."""
        ends = [(c.start or 0) + sum(p.seconds for p in c.phases) for c in self.clients if c.phases]
        return self.seconds or max(ends, default=2.0)

    @property
    def workloads(self) -> list[Workload]:
        return [clients.workload or self.workload for clients in self.clients]

    @property
    def uses_ipv6(self) -> bool:
        return any(clients.uses_ipv6 for clients in self.clients)

    @property
    def uses_doq(self) -> bool:
        return any(clients.transport == "doq" for clients in self.clients)

    @property
    def headline_keys(self) -> list[str]:
        if self.headline:
            return self.headline
        if self.search:
            return ["max_clients"] * self.clients[0].is_crowd + ["max_rate_per_s"]
        if len(self.clients) > 1:
            return [f"{c.name}.{k}" for c in self.clients for k in ("answered_percent", "p99_ms")]
        latency = "mean_ms" if self.tool == "resperf" else "p99_ms"
        return ["cpu_us_per_answer", "answers_per_s", latency]

    @model_validator(mode="after")
    def _check(self) -> "Case":
        names = [clients.name for clients in self.clients]
        if len(set(names)) < len(names):
            raise ValueError("each population of clients needs a name of its own")
        if self.duration > MAX_SECONDS:
            raise ValueError(f"a case may last {MAX_SECONDS} s at most")
        if self.clients[0].background:
            raise ValueError("the first population cannot be in the background")
        if self.round_trip and self.uses_ipv6:
            raise ValueError("a delayed link carries no IPv6")
        if self.ipsec and (self.round_trip or any(clients.source for clients in self.clients)):
            raise ValueError("the IPsec tunnel has one client address, and no delay")
        known = metrics.possible_keys(names)
        for key in [*self.headline, *(target.metric for target in self.targets)]:
            if key not in known:
                raise ValueError(f"no metric {key!r}; there are: {', '.join(known)}")
        if self.search and (self.clients[0].phases or self.clients[0].rate):
            raise ValueError("a search sets the rate itself: leave out rate and phases")
        if self.search and self.clients[0].is_crowd and (self.clients[0].connections or self.scale):
            raise ValueError("a search sets a crowd's size itself: leave out connections and scale")
        for clients, spec in zip(self.clients, self.workloads, strict=True):
            if clients.is_crowd and (spec.distinct or spec.flood_share or spec.type != "A"):
                raise ValueError(f"{clients.mode} clients take no distinct, flood_share or type")
        if self.tool != "resperf" and self.bounds != Bounds():
            raise ValueError("bounds are for resperf's ramp; a search has its own")
        if self.tool != "dnsperf" and any(p.connections for c in self.clients for p in c.phases):
            raise ValueError("only under dnsperf can a phase have connections of its own")
        first = self.clients[0]
        paced = self.search or first.phases or first.rate or first.is_crowd
        if self.once and (self.tool not in ("loadgen", "dnsperf") or paced or len(names) > 1):
            raise ValueError("once needs loadgen or dnsperf, one population, and no rate")
        if self.tool not in ("nsupdate", "dnsperf") if self.updates else self.tool == "nsupdate":
            raise ValueError("updates need nsupdate or dnsperf, and nsupdate needs updates")
        if self.tool == "loadgen":
            if any(clients.tsig for clients in self.clients):
                raise ValueError("tsig needs dnsperf, resperf or nsupdate")
            if any(phase.rate is None for c in self.clients for phase in c.phases):
                raise ValueError("each phase needs a rate, except under dnsperf")
        else:
            self._check_dnsperf()
        return self

    def _check_dnsperf(self) -> None:
        clients = self.clients[0]
        if self.generator_cores > 1:
            raise ValueError('generator_cores needs tool = "loadgen"')
        if len(self.clients) > 1:
            raise ValueError(f'{self.tool} plays one population; several need tool = "loadgen"')
        if extra := sorted(clients.model_fields_set - _DNSPERF_KEYS):
            raise ValueError(f'{self.tool} cannot do {extra[0]}; that needs tool = "loadgen"')
        if clients.transport == "doq":
            raise ValueError(f'{self.tool} has no DoQ; that needs tool = "loadgen"')
        if clients.mode not in ("persistent", "per-query"):
            raise ValueError(f'the mode {clients.mode} needs tool = "loadgen"')
        if clients.phases and self.seconds:
            raise ValueError(f"under {self.tool} the phases set the length: leave out seconds")
        if self.tool == "nsupdate":
            if clients.transport not in ("udp", "tcp") or clients.phases or self.search:
                raise ValueError("nsupdate sends over udp or tcp, one update at a time")
            return
        if self.tool == "dnsperf":
            if any(p.end_rate is not None or p.rate == 0 for p in clients.phases):
                raise ValueError("dnsperf has no ramp and no rate of 0; use resperf or loadgen")
            return
        phases = clients.phases
        ramps = bool(phases) and not phases[0].rate and bool(phases[0].end_rate)
        holds = all(p.rate == phases[0].end_rate and p.end_rate is None for p in phases[1:])
        if not ramps or not holds or self.search:
            raise ValueError("resperf needs phases: a ramp from 0 to end_rate, which it may hold")


BUILT_IN_SERVERS = {
    "ours": Server(),
    "ours-aws-lc": Server(build="aws-lc"),
    "ours-strong": Server(level="strong"),
    "ours-balanced": Server(level="balanced"),
    "ours-fast": Server(level="fast"),
    "ours-adaptive": Server(preset="adaptive"),
    "ours-dry-run": Server(preset="dry-run"),
    "ours-paper": Server(preset="paper"),
    "ours-off": Server(adtls=False),
    "stock": Server(build="stock", adtls=False),
    "stock-doq": Server(build="stock-doq", adtls=False),
    "stock-defaults": Server(build="stock", adtls=False, tuned=False),
    "bind": Server(kind="bind"),
    "dnsdist": Server(kind="dnsdist"),
    "knot": Server(kind="knot"),
    "bind920": Server(kind="bind", newer=True),
    "dnsdist2": Server(kind="dnsdist", newer=True),
    "knot6": Server(kind="knot", newer=True),
    "powerdns": Server(kind="powerdns", authoritative=True),
    "recursor": Server(kind="recursor"),
}
BUILT_IN_ZONES = (
    Zone(name="plain.lab"),
    Zone(name="nsec.lab", signing="nsec"),
    Zone(name="nsec3.lab", signing="nsec3"),
)


class Scenario(Table):
    version: Literal[1] = 1
    description: str = ""
    servers: Names = Field(default=["ours"], min_length=1)
    baseline: Name | None = None
    rounds: Rounds = 5
    setup: Setup = Setup()
    server: dict[Name, Server] = {}
    zone: list[Zone] = Field(default=[], max_length=100)
    case: list[Case] = Field(min_length=1, max_length=200)
    record_per_query: bool = False  # for each population of the generator that does not say

    @property
    def zones(self) -> dict[str, Zone]:
        return {zone.name: zone for zone in (*BUILT_IN_ZONES, *self.zone)}

    @property
    def known_servers(self) -> dict[str, Server]:
        """A table that is named after a built-in server, or has one as its base, amends it."""
        known = dict(BUILT_IN_SERVERS)
        for name, server in self.server.items():
            known[name] = overlay(known.get(server.base or name, Server()), server)
        return known


_Settings = TypeVar("_Settings", bound=Setup)


def overlay(below: _Settings, above: Setup) -> _Settings:
    """What `above` sets wins. Options and the environment add up."""
    changes = {key: getattr(above, key) for key in above.model_fields_set}
    changes["options"] = [*below.options, *above.options]
    changes["env"] = below.env | above.env
    return below.model_copy(update=changes)
