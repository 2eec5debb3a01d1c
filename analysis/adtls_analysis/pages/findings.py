"""What a result's figures mean, in words. The figures themselves are in the table."""

from collections import Counter
from collections.abc import Iterator, Sequence

from adtls_analysis import summary
from adtls_analysis.metrics import describe, number
from adtls_analysis.model import LEVELS, OURS, Case, Result

_SAME_WITHIN = 1.1
_SAME_WITHIN_ALONE = 1.25  # a single round shows nothing of the noise
_SAME_POINTS = 1.0  # between two percentages
_LOSS_WORTH_A_WORD = 0.001
_CORE_FULL_PERCENT = 85
_LOSSES = {
    "timeouts": "timed out",
    "refused": "were refused",
    "failed": "got an error",
    "wrong": "got a wrong answer",
    "unsent": "could not be sent",
}


def of(result: Result) -> list[str]:
    found = []
    for case in result.cases:
        if sentences := [*_about(result, case)]:
            found.append(f"{case.name}: {' '.join(sentences)}")
    if outcomes := Counter(check.outcome for check in summary.checks(result)):
        found.append("Targets: " + ", ".join(f"{n} {o}" for o, n in outcomes.items()) + ".")
    return found


def _about(result: Result, case: Case) -> Iterator[str]:
    servers = result.servers_of(case.name)
    if not servers:
        return
    others = [server for server in servers if server != result.baseline]
    builds = [server for server in OURS if server in servers]
    # With no other server to hold them against, the two builds are held against each other.
    subjects = (
        builds if builds and len(builds) < len(servers) else (builds or others or servers)[:1]
    )
    rivals = sorted(
        set(servers) - set(subjects), key=lambda s: (s != result.baseline, servers.index(s))
    )
    if mistaken := [s for s in servers if summary.wrong_answers(result, case.name, s)]:
        yield f"{_joined(mistaken)} gave wrong answers, which no speed makes up for."
        rivals = [server for server in rivals if server not in mistaken]
    sound = [subject for subject in subjects if subject not in mistaken]
    # What is said of a rival need not be said twice.
    yield from dict.fromkeys(text for s in sound for text in _about_one(result, case, s, rivals))
    if sound and (limited := [s for s in servers if _is_limited(result, case, s)]):
        yield f"The rate was limited by the generator, so {_joined(limited)} may hold more."


def _about_one(result: Result, case: Case, subject: str, rivals: list[str]) -> Iterator[str]:
    if rivals:
        yield from _against(result, case, subject, rivals[0])
        yield from _beaten(result, case, subject, rivals[1:])
    else:
        yield from _headroom(result, case, subject)
    if {"max_rate_per_s", "max_clients"} & set(case.headline):
        yield from _limit(result, case, subject)
    else:
        yield from _losses(result, case, [subject, *rivals[:1]])
    yield from _level(result, case, subject)


def _is_limited(result: Result, case: Case, server: str) -> bool:
    figures = (summary.figure(result, case.name, server, key) for key in case.headline)
    return any(figure and figure.generator_limited for figure in figures)


def _joined(words: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def _topic(key: str) -> str:
    population, _, name = key.rpartition(".")
    label = {"answered_percent": "share answered"}.get(name) or describe(name).label
    return f"{label} ({population})" if population else label


def _standing(result: Result, case: Case, key: str, one: str, other: str) -> tuple[str, str] | None:
    """Whether `one` is better, worse or level, and by how much. None without sound figures."""
    own, theirs = (summary.figure(result, case.name, server, key) for server in (one, other))
    metric = describe(key)
    if not (own and theirs and metric.better) or own.generator_limited or theirs.generator_limited:
        return None
    lower, higher = sorted((own, theirs), key=lambda figure: figure.median)
    if metric.unit == "%":
        gap = higher.median - lower.median
        clear, margin = gap >= _SAME_POINTS, f"by {number(round(gap, 1))} points"
    else:
        times = summary.ratio(higher, lower)
        clear = times > (_SAME_WITHIN if len(own.rounds) > 1 else _SAME_WITHIN_ALONE)
        margin = f"by a factor of {number(float(f'{times:.2g}'))}" if lower.median else "outright"
    shared = lower.rounds.keys() & higher.rounds.keys()
    agreeing = sum(lower.rounds[index] < higher.rounds[index] for index in shared)
    if not clear or agreeing < 0.75 * len(shared):
        return "level", ""
    return ("better" if (own is lower) == (metric.better == "lower") else "worse"), margin


def _against(result: Result, case: Case, subject: str, rival: str) -> Iterator[str]:
    topics: dict[str, list[str]] = {"better": [], "worse": [], "level": []}
    for key in case.headline:
        if standing := _standing(result, case, key, subject, rival):
            topics[standing[0]].append(f"{_topic(key)} {standing[1]}".strip())
    if topics["better"]:
        yield f"{subject} beats {rival} in {_joined(topics['better'])}."
    if topics["worse"]:
        yield f"{rival} beats {subject} in {_joined(topics['worse'])}."
    if topics["level"]:
        who = "them" if topics["better"] or topics["worse"] else f"{subject} and {rival}"
        yield f"Nothing clear separates {who} in {_joined(topics['level'])}."


def _beaten(result: Result, case: Case, subject: str, rivals: list[str]) -> Iterator[str]:
    wins = []
    standings = {
        (key, rival): standing
        for key in case.headline
        for rival in rivals
        if (standing := _standing(result, case, key, rival, subject))
    }
    for key in case.headline:
        if ahead := [r for r in rivals if standings.get((key, r), ("",))[0] == "better"]:
            wins.append(f"{_joined(ahead)} in {_topic(key)}")
    if wins:
        yield f"Of the others, these beat {subject}: {'; '.join(wins)}."
    elif standings:
        yield f"No other server clearly beats {subject}."


def _headroom(result: Result, case: Case, server: str) -> Iterator[str]:
    cost = summary.figure(result, case.name, server, "cpu_us_per_answer")
    if cost and cost.median and cost.key in case.headline:
        rate = number(float(f"{1e6 / cost.median:.2g}"))
        yield f"At this cost, one core is full at about {rate} answers a second."


def _limit(result: Result, case: Case, server: str) -> Iterator[str]:
    """Tells a full core from other limits, by the CPU that the rates past the limit took."""
    sample = summary.typical_sample(result, case, server)
    if sample.max_rate_per_s == 0:
        yield f"{server} did not hold even the lowest load that was tried."
    elif sample.usage and not sample.generator_limited:
        workers = case.settings.get("setup", {}).get("workers")
        workers = workers or case.settings.get("shared_setup", {}).get("workers", 1)
        workers = result.servers[server].get("workers", workers)
        peak = max(usage.cpu_percent for usage in sample.usage) / workers
        if peak >= _CORE_FULL_PERCENT:
            yield f"{server} ran out of CPU, so a higher load takes more workers."
        else:
            yield f"{server} used at most {peak:.0f}% of its CPU, so the limit lies elsewhere."


def _losses(result: Result, case: Case, servers: list[str]) -> Iterator[str]:
    """Of the populations that the headline is about, since a heavy party's losses are meant."""
    named = {key.rpartition(".")[0] for key in case.headline} - {""}
    sentences, asked = [], False
    for server in servers:
        samples = result.samples_of(case.name, server)
        streams = [x for sample in samples for x in sample.streams if x.name in named or not named]
        asked = asked or any(stream.due for stream in streams)
        for name in dict.fromkeys(stream.name for stream in streams):
            own = [stream for stream in streams if stream.name == name]
            due, lost = sum(stream.due for stream in own), sum(stream.lost for stream in own)
            if lost > _LOSS_WORTH_A_WORD * due:
                counts = {
                    words: sum(getattr(x, key) for x in own) for key, words in _LOSSES.items()
                }
                cause = max(counts, key=lambda words: counts[words])
                whose = f" from {name}" if len(samples[0].streams) > 1 else ""
                sentences.append(
                    f"On {server}, {_share(lost / due)} queries{whose} went unanswered; "
                    f"{'all' if counts[cause] == lost else 'most'} of those {cause}."
                )
    yield from sentences or ["Practically every query was answered."] * asked


def _share(share: float) -> str:
    if share >= 0.95:
        return "all" if share == 1 else "nearly all"
    return f"{round(share * 10)} in 10" if share >= 0.25 else f"1 in {round(1 / share):,}"


def _level(result: Result, case: Case, server: str) -> Iterator[str]:
    sample = summary.typical_sample(result, case, server)
    changes = summary.level_changes(sample)
    if len(changes) < 2 or sample.max_rate_per_s is not None:
        return
    time, lowest = max(changes[1:], key=lambda change: LEVELS.index(change[1]))
    load = max(reading.values.get("adtls.load", 0) for reading in sample.readings)
    back, last = changes[-1]
    ending = f"it was back at {last} by {back:.0f} s" if last != lowest else "it ended there"
    yield f"A load of up to {load:.2f} took {server} to level {lowest} by {time:.0f} s; {ending}."
