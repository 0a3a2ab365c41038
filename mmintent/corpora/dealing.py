"""Deals the rows that have no split: seeded, stratified, and whatever their order."""

from collections import Counter, defaultdict

import numpy as np

from mmintent.corpora.grouping import Link, choose_links, components
from mmintent.corpora.identity import content_digest
from mmintent.schema import Row
from mmintent.stats.sampling import seeded_rank, strata

SHARES = {"train": 0.7, "validation": 0.15, "test": 0.15}


def deal(rows: list[Row], targets: np.ndarray, splits: list[str], seed: int) -> None:
    """Rows that have a split keep it. The others join their kin, or go where most are lacking."""
    if all(row.split for row in rows):
        return
    links = choose_links(rows)
    if any(row.split for row in rows):
        for count in range(1, len(links) + 1):
            _join_kin(rows, links[:count], splits)
    groups = _waiting_groups(rows, links)

    def rank(group: list[int]) -> tuple[int, int, str]:
        # By what the rows hold, since the user's ids may be no more than their positions.
        drawn = min([seeded_rank(seed, content_digest(rows[at])) for at in group])
        return -len(group), drawn, min([rows[at].id for at in group])

    groups.sort(key=rank)
    classes = strata(targets).tolist()
    _deal_groups(rows, groups, classes, splits)
    _fill_empty_splits(rows, groups, classes, splits)


def _waiting_groups(rows: list[Row], links: list[Link]) -> list[list[int]]:
    waiting = [at for at, row in enumerate(rows) if not row.split]
    if not waiting:
        return []
    members = defaultdict(list)
    numbers = components([[link[at] for at in waiting] for link in links])
    for at, group in zip(waiting, numbers.tolist(), strict=True):
        members[group].append(at)
    return list(members.values())


def _join_kin(rows: list[Row], links: list[Link], splits: list[str]) -> None:
    """A group of new rows goes where the rows lie that it shares a value of the last link with."""
    groups, link = _waiting_groups(rows, links), links[-1]
    kin: dict[str | None, Counter] = {link[at]: Counter() for group in groups for at in group}
    for row, value in zip(rows, link, strict=True):
        if row.split and value and value in kin:
            kin[value][row.split] += 1
    for group in groups:
        votes: Counter[str] = Counter()
        for value in {link[at] for at in group}:
            votes.update(kin[value])
        if votes:
            _assign(rows, group, max(splits, key=votes.__getitem__))


def _deal_groups(
    rows: list[Row], groups: list[list[int]], classes: list[int], splits: list[str]
) -> None:
    """Each group goes to the split that most lacks its labels."""
    totals = Counter(classes)
    dealt = {split: dict.fromkeys(totals, 0) for split in splits}
    for row, kind in zip(rows, classes, strict=True):
        if row.split:
            dealt[row.split][kind] += 1
    sizes = {split: sum(have.values()) for split, have in dealt.items()}
    for group in groups:
        kinds = [classes[at] for at in group]
        counts = sorted(Counter(kinds).items()) if len(kinds) > 1 else [(kinds[0], 1)]
        fullness = {
            # Counting half of the group (Sainte-Laguë's rule) sends large groups to large splits.
            split: sum([n * (have[c] + n / 2) / totals[c] for c, n in counts]) / SHARES[split]
            for split, have in dealt.items()
        }
        _, _, split = min([(fullness[split], sizes[split], split) for split in splits])
        for kind, count in counts:
            dealt[split][kind] += count
        sizes[split] += len(group)
        _assign(rows, group, split)


def _fill_empty_splits(
    rows: list[Row], groups: list[list[int]], classes: list[int], splits: list[str]
) -> None:
    """Moves a group from train to each empty split: the one whose labels train has most of."""
    for split in [split for split in splits if all(row.split != split for row in rows)]:
        trained = Counter(c for row, c in zip(rows, classes, strict=True) if row.split == "train")
        spare = [g for g in groups if rows[g[0]].split == "train" and len(g) < trained.total()]
        if spare:
            least_missed = min(spare, key=lambda g: sum(1 / trained[classes[at]] for at in g))
            _assign(rows, least_missed, split)


def _assign(rows: list[Row], group: list[int], split: str) -> None:
    for at in group:
        rows[at].split = split
