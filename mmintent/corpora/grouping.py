"""Which rows have to share a split, or a score would reward memory."""

import numpy as np

from mmintent.language.text import words_key
from mmintent.runtime.console import notice
from mmintent.schema import Row

# Past this share of the rows, one group leaves too little to fill the other splits evenly.
LARGEST_GROUP = 0.3
# With fewer speakers, or one who says more than train can hold, the splits cannot be filled.
FEWEST_SPEAKERS = 4
LARGEST_SPEAKER = 0.7

# A value for each row. Rows with the same value belong together, and None joins nothing.
Link = list[str | None]


def choose_links(rows: list[Row]) -> list[Link]:
    """The dialogue, the recording, the speaker and the words, the most binding first."""
    texts: Link = [words_key(row.text) for row in rows]
    has_clips = any(row.clip("audio") for row in rows)
    links: list[Link] = [[row.dialogue_id for row in rows]]
    if not (has_clips or any(links[0])):
        # Where a row is only its text, a copy is a pure leak and is never let through.
        return [texts]
    recordings: Link = [row.clip("audio") for row in rows]
    if has_clips and _sizes([*links, recordings]).max() <= LARGEST_GROUP * len(rows):
        links.append(recordings)
    if has_clips and any(speakers := [row.speaker for row in rows]):
        sizes = _sizes([*links, speakers])
        is_enough = min(len(sizes), len(set(speakers) - {None})) >= FEWEST_SPEAKERS
        if is_enough and sizes.max() <= LARGEST_SPEAKER * len(rows):
            links.append(speakers)
        else:
            notice(
                "There are too few speakers to keep each in one split, so scores will not show "
                "how a model does on people that it has not met."
            )
    return [*links, _without_stock_phrases(texts, links)]


def components(links: list[Link]) -> np.ndarray:
    """A group number for each row."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    size = len(links[0])
    firsts = []
    for column in links:
        first: dict[str, int] = {}
        firsts += [first.setdefault(value, at) if value else at for at, value in enumerate(column)]
    edges = (np.tile(np.arange(size), len(links)), firsts)
    graph = coo_array((np.ones(len(firsts)), edges), shape=(size, size))
    return connected_components(graph, directed=False)[1]


def _sizes(links: list[Link]) -> np.ndarray:
    return np.bincount(components(links))


def _without_stock_phrases(texts: Link, links: list[Link]) -> Link:
    """A phrase such as "yeah" can chain every dialogue, or every recording, into one group."""
    apart = _sizes(links)
    largest = max(apart.max(), LARGEST_GROUP * len(texts))
    for shortest in (0, 2, 3, 4, 6, 8, 12, np.inf):
        linked = [text if text and text.count(" ") + 1 >= shortest else None for text in texts]
        sizes = _sizes([*links, linked])
        if sizes.max() <= largest and len(sizes) >= min(len(apart), FEWEST_SPEAKERS):
            break
    if shortest:
        which = "Texts" if shortest == np.inf else f"Texts of under {shortest} words"
        notice(
            f"{which} recur in too many dialogues or recordings to keep each in one split. "
            "`mmintent inspect` counts the shared ones."
        )
    return linked
