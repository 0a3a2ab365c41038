"""Pairs the test rows of runs from before and after an edit."""

from collections import defaultdict
from typing import Any

from mmintent.language.text import name_key
from mmintent.language.typos import is_rewording, is_typo

# A seed's `predictions.jsonl`.
Predictions = list[dict[str, Any]]


def shared_rows(first: Predictions, second: Predictions) -> dict[int, int]:
    """From a place in `first` to that of the same row in `second`, if its label is the same too.

    Ids are trusted only where the texts bear them out, since some are no more than positions.
    """
    by_id = {row["id"]: at for at, row in enumerate(second)}
    pairs = {}
    for at, row in enumerate(first):
        if (other := by_id.get(row["id"])) is not None and row["text"] == second[other]["text"]:
            pairs[at] = other
    firsts, seconds = _by_text(first), _by_text(second)
    for text, places in firsts.items():
        if len(places) == len(seconds.get(text, ())) == 1:
            pairs[places[0]] = seconds[text][0]
    taken = set(pairs.values())
    for at, row in enumerate(first):
        if at not in pairs and (other := by_id.get(row["id"])) is not None and other not in taken:
            texts = row["text"], second[other]["text"]
            if is_typo(*texts) or is_rewording(*texts):
                pairs[at] = other
    return {at: other for at, other in pairs.items() if _label(first[at]) == _label(second[other])}


def _by_text(rows: Predictions) -> dict[str, list[int]]:
    places = defaultdict(list)
    for at, row in enumerate(rows):
        places[row["text"]].append(at)
    return places


def _label(row: dict[str, Any]) -> object:
    return name_key(row["label"]) if isinstance(row["label"], str) else row["label"]
