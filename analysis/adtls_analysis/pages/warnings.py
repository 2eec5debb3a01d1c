"""Says each warning once, with all the places where it applies."""

from collections.abc import Mapping

from adtls_analysis.model import Result


def in_places(sentence: str, details: Mapping[str, str]) -> str:
    places = (f"{place} ({detail})" for place, detail in details.items())
    return f"{sentence}: {', '.join(places)}."


def merged_notes(result: Result) -> list[str]:
    """A note about one sample starts with `CASE: ` or `CASE on SERVER: `."""
    known = {case.name for case in result.cases}
    known |= {f"{case.name} on {server}" for case in result.cases for server in result.servers}
    places: dict[str, list[str]] = {}
    for note in dict.fromkeys(result.notes):
        place, colon, text = note.partition(": ")
        if colon and place in known:
            places.setdefault(text, []).append(place)
        else:
            places.setdefault(note, [])
    return [f"{', '.join(where)}: {text}" if where else text for text, where in places.items()]
