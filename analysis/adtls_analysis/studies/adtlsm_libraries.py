"""The part of the study `adtlsm` that asks what a suite gains on each library and certificate."""

import itertools
import math
from collections.abc import Iterator

from matplotlib.axes import Axes

from adtls_analysis.model import Result
from adtls_analysis.studies import charts
from adtls_analysis.studies.account import (
    Finding,
    Table,
    cell,
    change,
    interval,
    ratio,
    value,
    verdict,
)

SUITE_NAMES = {"aes256": "AES-256", "chacha20": "ChaCha20", "aes128": "AES-128"}
CLAIMED_GAINS = (1.15, 1.25)
_LIBRARIES = {"openssl": "OpenSSL", "aws-lc": "AWS-LC"}
_CERTIFICATES = {"rsa-2048": "RSA-2048", "ecdsa": "ECDSA"}
_SETUPS = list(itertools.product(_LIBRARIES, _CERTIFICATES))
_KEY = "handshakes_per_cpu_s"


def _place(library: str, certificate: str, suite: str) -> tuple[str, str]:
    return f"suites-{library}-{certificate}", f"{library}-{suite}"


def _against_aes256(
    library: str, certificate: str, suite: str
) -> tuple[tuple[str, str], tuple[str, str]]:
    return _place(library, certificate, suite), _place(library, certificate, "aes256")


def _gain(result: Result, library: str, certificate: str, suite: str) -> float:
    return ratio(result, _KEY, *_against_aes256(library, certificate, suite))


def findings(result: Result) -> Iterator[Finding]:
    for library, certificate in _SETUPS:
        gains = [_gain(result, library, certificate, suite) for suite in ("chacha20", "aes128")]
        lacks_build = library == "aws-lc" and any("make aws-lc" in note for note in result.notes)
        yield Finding(
            f"The ladder's suites make 15 to 25% more handshakes than AES-256 "
            f"(ours on {_LIBRARIES[library]}, {_CERTIFICATES[certificate]}).",
            "ChaCha20 / AES-128: +25% / +15%",
            " / ".join(map(change, gains)),
            "Holds if either suite gains 15% or more in handshakes per CPU second.",
            verdict(max(gains) >= CLAIMED_GAINS[0], *gains),
            "that takes the build of `make aws-lc`" if lacks_build else Finding.why_not_shown,
        )


def table(result: Result) -> Table:
    rows = [
        [
            _LIBRARIES[library],
            _CERTIFICATES[certificate],
            name,
            cell(result, *_place(library, certificate, suite), _KEY),
            change(_gain(result, library, certificate, suite)),
            interval(result, _KEY, *_against_aes256(library, certificate, suite)),
        ]
        for library, certificate in _SETUPS
        for suite, name in SUITE_NAMES.items()
        if result.samples_of(*_place(library, certificate, suite))
    ]
    head = ["library", "certificate", "suite", "handshakes per CPU second", "against AES-256"]
    return Table("Capacity by suite, on ours", [*head, "95% interval"], rows)


def draw(axes: Axes, result: Result) -> None:
    """Each suite's capacity, with its gain over AES-256 written above it."""
    heights = {
        name: [value(result, *_place(*setup, suite), _KEY) for setup in _SETUPS]
        for suite, name in SUITE_NAMES.items()
    }
    groups = [f"{_LIBRARIES[library]}, {_CERTIFICATES[key]}" for library, key in _SETUPS]
    charts.bars(axes, groups, heights)
    width = 0.8 / len(SUITE_NAMES)
    for place, setup in enumerate(_SETUPS):
        own = [values[place] for values in heights.values()]
        if not any(map(math.isfinite, own)):
            axes.text(place, 0.5, "not run", ha="center", transform=axes.get_xaxis_transform())
        for index, (suite, height) in enumerate(zip(SUITE_NAMES, own, strict=True)):
            if index and math.isfinite(gain := _gain(result, *setup, suite)):
                axes.text(
                    place + (index - 1) * width, height, change(gain), ha="center", va="bottom"
                )
    axes.set_xlim(-0.5, len(_SETUPS) - 0.5)
    charts.dress(axes, y="handshakes per CPU second", title="ours, by library and certificate")
