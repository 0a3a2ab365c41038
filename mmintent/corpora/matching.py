"""Finds, for each row of an edited table, the row that it was before."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable
from operator import attrgetter

from mmintent.language import typos
from mmintent.language.text import words_key
from mmintent.schema import MEDIA, Row

Key = Callable[[Row], Hashable]


def match_rows(before: list[Row], now: list[Row], by_id: bool) -> dict[int, int]:
    """From a place in `now` to one in `before`. A new row has none, and no row is used twice.

    The surest signs are tried first. With `by_id` the ids count too, but after the words, since
    some tables number their rows afresh each time that they are saved.
    """
    pairs = _Pairs(before, now)
    # A column that was added or dropped says nothing about which row is which.
    shared = [
        column
        for column in (*MEDIA, "speaker", "dialogue_id", "turn")
        if all(any(getattr(row, column) is not None for row in rows) for rows in (before, now))
    ]
    media = [column for column in shared if column in MEDIA]
    setting = [column for column in shared if column in ("speaker", "dialogue_id")]

    def clip_names(row: Row) -> tuple[str, ...]:
        return tuple(clip_name(getattr(row, column)) for column in media)

    if by_id:
        pairs.join(attrgetter("id", "text", *shared))
    # Among copies, the label and the split tell which one was deleted.
    if any(row.split for row in now):
        pairs.join(attrgetter("text", "label", "split", *shared))
    pairs.join(attrgetter("text", "label", *shared))
    pairs.join(attrgetter("text", *shared))
    # Clips were moved, or turns were numbered again.
    pairs.join(lambda row: (attrgetter("text", *setting)(row), clip_names(row)))
    if media:
        pairs.join_unique(lambda row: any(clip_names(row)) and attrgetter(*media)(row))
    # A stock phrase in another recording or dialogue is another row.
    if shared:
        pairs.join_unique(attrgetter("text"))

    ids_before = {row.id for row in before} if by_id else set()
    is_renumbered = by_id and any(
        now[new].id != before[old].id and now[new].id in ids_before
        for new, old in pairs.found.items()
    )
    if by_id and not is_renumbered:
        pairs.join(attrgetter("id"))

    def surroundings(row: Row) -> Hashable:
        return clip_names(row), row.dialogue_id if "dialogue_id" in shared else None

    pairs.join_in_place(surroundings, typos.is_typo)
    pairs.join_typos(surroundings)
    pairs.join(lambda row: (words_key(row.text), surroundings(row)))
    pairs.join_in_place(surroundings, typos.is_rewording)
    if by_id:
        pairs.join(attrgetter("id"))
    return pairs.found


def is_same_utterance(before: Row, now: Row) -> bool:
    """False where only the id joins two rows, as in another edition of a public corpus."""
    clips = [[clip_name(getattr(row, column)) for column in MEDIA] for row in (before, now)]
    return (
        before.text == now.text
        or (any(clips[0]) and clips[0] == clips[1])
        or words_key(before.text) == words_key(now.text)
        or typos.is_typo(before.text, now.text)
    )


def clip_name(path: str | None) -> str:
    return os.path.basename(path) if path else ""  # noqa: PTH119


class _Pairs:
    """The pairs found so far. Each way of joining sees only the rows that are still single."""

    def __init__(self, before: list[Row], now: list[Row]) -> None:
        self.before, self.now = before, now
        self.found: dict[int, int] = {}
        # Dicts, as sets that keep their order.
        self.gone = dict.fromkeys(range(len(before)))
        self.fresh = dict.fromkeys(range(len(now)))

    def join(self, key: Key) -> None:
        """Rows with equal keys. Of several, the one in the same place, or else the first."""
        if not (self.gone and self.fresh):
            return
        keys = {old: key(self.before[old]) for old in self.gone}
        waiting = defaultdict(list)
        for old in reversed(keys):
            waiting[keys[old]].append(old)
        for new in list(self.fresh):
            wanted = key(self.now[new])
            if olds := waiting.get(wanted):
                old = self._same_place(new)
                while olds and not (old in self.gone and keys[old] == wanted):
                    old = olds.pop()
                if old in self.gone and keys[old] == wanted:
                    self._add(new, old)

    def join_unique(self, key: Key) -> None:
        """Rows with a key that no other row of either table has."""
        if self.gone and self.fresh:
            counts = [Counter(map(key, rows)) for rows in (self.before, self.now)]
            unique = {k for k, count in counts[0].items() if k and count == counts[1][k] == 1}
            self.join(lambda row: key(row) if key(row) in unique else id(row))

    def join_typos(self, key: Key) -> None:
        """Rows with equal keys and nearly equal texts, wherever they lie."""
        groups: dict[Hashable, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
        for old in self.gone:
            groups[key(self.before[old])][0].append(old)
        for new in self.fresh:
            groups[key(self.now[new])][1].append(new)
        for olds, news in groups.values():
            texts = [self.before[at].text for at in olds], [self.now[at].text for at in news]
            for new, old in typos.likely_typos(*texts):
                if news[new] in self.fresh and olds[old] in self.gone:
                    self._add(news[new], olds[old])

    def join_in_place(self, key: Key, is_alike: Callable[[str, str], bool]) -> None:
        """Rows with equal keys and alike texts, of which one lies where the other lay."""
        for new in list(self.fresh):
            old = self._same_place(new)
            if old in self.gone:
                before, now = self.before[old], self.now[new]
                if is_alike(before.text, now.text) and key(before) == key(now):
                    self._add(new, old)

    def _same_place(self, new: int) -> int:
        """The earlier row that followed the one which this row follows, or -1."""
        return self.found.get(new - 1, -2) + 1 if new else 0

    def _add(self, new: int, old: int) -> None:
        self.found[new] = old
        del self.fresh[new], self.gone[old]
