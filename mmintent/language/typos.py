"""Tells a text whose typo was mended from another text."""

import re
from bisect import bisect
from collections.abc import Iterator, Sequence

from rapidfuzz import process
from rapidfuzz.distance import OSA

# Texts are compared with this many others in all, so that a wholly new table takes no longer.
MAX_COMPARISONS = 1_000_000
FEWEST_NEIGHBOURS = 2
CHARACTERS_FOR_AN_EDIT = 10
SHORTEST_FOR_ONE_EDIT, SHORTEST_FOR_TWO_EDITS = 3, 12
# A row that lies where a missing one lay may have changed more than that.
IN_PLACE_SIMILARITY = 0.8
_NUMBERS = re.compile(r"\d+")


def is_typo(before: str, now: str) -> bool:
    """Whether a letter or two were added, dropped, changed or swapped. A number is no typo."""
    limit = _most_edits(now)
    is_near = OSA.distance(before, now, score_cutoff=limit) <= limit
    return is_near and _NUMBERS.findall(before) == _NUMBERS.findall(now)


def is_rewording(before: str, now: str) -> bool:
    return OSA.normalized_similarity(before, now) >= IN_PLACE_SIMILARITY


def likely_typos(before: Sequence[str], now: Sequence[str]) -> list[tuple[int, int]]:
    """Pairs of a place in `now` and one in `before` for which `is_typo` holds, nearest first.

    A typo leaves the start of a text or its end as it was. So where there are too many to compare
    all, a text meets its neighbours in alphabetical order, read forwards and read backwards.
    """
    if not (before and now):
        return []
    reach = max(FEWEST_NEIGHBOURS, MAX_COMPARISONS // len(now) // 2)
    found = set(_near_neighbours(before, now, reach))
    if reach < len(before):
        found.update(_near_neighbours([t[::-1] for t in before], [t[::-1] for t in now], reach))
    ranked = sorted(found, key=lambda pair: (pair[0], now[pair[1]], before[pair[2]], *pair[1:]))
    return [(new, old) for _, new, old in ranked if is_typo(before[old], now[new])]


def _near_neighbours(
    before: Sequence[str], now: Sequence[str], reach: int
) -> Iterator[tuple[int, int, int]]:
    """The distance and the two places."""
    order = sorted(range(len(before)), key=before.__getitem__)
    texts = [before[at] for at in order]
    for new, text in enumerate(now):
        middle = bisect(texts, text)
        first = max(0, middle - reach)
        near = process.extract(
            text,
            texts[first : middle + reach],
            scorer=OSA.distance,
            score_cutoff=_most_edits(text),
            limit=None,
        )
        for _, distance, at in near:
            yield int(distance), new, order[first + at]


def _most_edits(text: str) -> int:
    fewest = (len(text) >= SHORTEST_FOR_ONE_EDIT) + (len(text) >= SHORTEST_FOR_TWO_EDITS)
    return max(fewest, len(text) // CHARACTERS_FOR_AN_EDIT)
