"""What was asked and what came back, so that a wrong run cannot pass for a good one."""

from collections import Counter
from collections.abc import Iterator

from adtls_analysis.metrics import number
from adtls_analysis.model import Input, Result, Stream

RESPONSES_HEAD = ["case", "server", "rcodes", "truncated", "wrong"]


def what_was_read(result: Result) -> list[str]:
    return [" ".join(_about(result, source)) for source in result.inputs or []]


def _about(result: Result, source: Input) -> Iterator[str]:
    yield source.sentence
    if source.skipped:
        yield f"Skipped {'; '.join(f'{why}: {n:,}' for why, n in source.skipped.items())}."
    yield from (f"{note.rstrip('.')}." for note in source.notes)
    streams = [x for sample in result.samples for x in sample.streams if x.file == source.file]
    if passes := [stream.passes for stream in streams if stream.passes is not None]:
        least, most = number(min(passes)), number(max(passes))
        times = least if least == most else f"{least} to {most}"
        yield "A sample played it once." if times == "1" else f"A sample played it {times} times."
        if max(passes) > 1:
            yield "What is played again hits the cache, unless its TTL is over."


def responses(result: Result) -> list[list[str]]:
    """One row under `RESPONSES_HEAD` for each case and server, over all rounds."""
    rows = []
    for case in result.cases:
        for server in result.servers_of(case.name):
            streams = [x for sample in result.samples_of(case.name, server) for x in sample.streams]
            rows.append([case.name, server, _rcodes(streams), _truncated(streams), _wrong(streams)])
    return rows


def unusual_responses(result: Result) -> list[list[str]]:
    """Leaves out the rows of the bench's own names that have nothing to tell."""
    plain = (["NOERROR 100%", "0", "0"], ["NOERROR 100%", "not known", "0"])
    return [row for row in responses(result) if result.inputs or row[2:] not in plain]


def _rcodes(streams: list[Stream]) -> str:
    counts = sum((Counter(stream.rcodes) for stream in streams), Counter[str]())
    shares = (f"{rcode} {number(100 * n / counts.total())}%" for rcode, n in counts.most_common())
    return ", ".join(shares) or "no response"


def _truncated(streams: list[Stream]) -> str:
    """dnsperf and resperf do not tell, but the questions that were asked again do."""
    if rechecks := [stream.recheck for stream in streams if stream.recheck]:
        count, asked = sum(r.truncated for r in rechecks), sum(r.answers for r in rechecks)
        return f"{count:,} of {asked:,} asked again" if count else "0"
    counts = [stream.counts["truncated"] for stream in streams if "truncated" in stream.counts]
    return f"{sum(counts):,}" if counts else "not known"


def _wrong(streams: list[Stream]) -> str:
    wrong = sum(stream.all_wrong for stream in streams)
    return f"{wrong:,}" if wrong or any(stream.checked for stream in streams) else "not checked"
