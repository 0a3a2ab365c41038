"""Splits rows that came without a split: seeded, stratified, and with no easy leaks."""

from collections import Counter, defaultdict

import numpy as np

from mmintent.console import notice
from mmintent.sampling import strata
from mmintent.schema import Row
from mmintent.text import text_key

SHARES = {"train": 0.7, "validation": 0.15, "test": 0.15}
# Past this share of the rows, one group leaves too little to fill the other splits evenly.
LARGEST_GROUP = 0.3


def assign_splits(rows: list[Row], targets: np.ndarray, splits: list[str], seed: int) -> None:
    """Deals whole groups to `splits`, each to the one that most lacks the group's labels."""
    classes = strata(targets).tolist()
    members = defaultdict(list)
    for at, group in enumerate(_groups(rows).tolist()):
        members[group].append(at)
    groups = list(members.values())
    groups = [groups[at] for at in np.random.default_rng(seed).permutation(len(groups))]
    groups.sort(key=len, reverse=True)

    totals = Counter(classes)
    dealt: dict[str, Counter[int]] = {split: Counter() for split in splits}
    sizes = dict.fromkeys(splits, 0)
    for group in groups:
        counts = Counter(classes[at] for at in group)
        fullness = {
            # Counting half of the group (Sainte-Laguë's rule) sends large groups to large splits.
            split: sum(n * (have[c] + n / 2) / totals[c] for c, n in counts.items()) / SHARES[split]
            for split, have in dealt.items()
        }
        _, _, split = min((fullness[split], sizes[split], split) for split in splits)
        dealt[split].update(counts)
        sizes[split] += len(group)
        for at in group:
            rows[at].split = split


def _groups(rows: list[Row]) -> np.ndarray:
    """A group number for each row. A dialogue stays together, and so do copies of a text."""
    keys = [text_key(row.text) for row in rows]
    # Where a row is only its text, a copy is a pure leak and is never let through. Elsewhere a
    # phrase such as "yeah" can chain every dialogue, or every recording, into one group.
    may_repeat = any(row.dialogue_id or row.audio or row.video for row in rows)
    for shortest in (0, 2, 3, 4, 6, 8, 12, np.inf):
        linked = [key if key.count(" ") + 1 >= shortest else None for key in keys]
        groups = _components([row.dialogue_id for row in rows], linked)
        if not may_repeat or np.bincount(groups).max() <= max(1, LARGEST_GROUP * len(rows)):
            break
    if shortest:
        which = "Texts" if shortest == np.inf else f"Texts of under {shortest} words"
        notice(
            f"{which} recur in too many dialogues or recordings to keep each in one split. "
            "`mmintent inspect` counts the shared ones."
        )
    return groups


def _components(*links: list[str | None]) -> np.ndarray:
    """Joins the rows that share a value in any of the columns `links`."""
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
