"""Gives rows their ids, and carries what the corpus knew of each row over an edit."""

import os
from collections import Counter, defaultdict
from dataclasses import dataclass

from mmintent.corpora.matching import clip_name, is_same_utterance, match_rows
from mmintent.corpora.source import Source
from mmintent.files.digests import short_digest
from mmintent.language.text import name_key
from mmintent.schema import Row
from mmintent.store.corpus import Corpus
from mmintent.store.history import History, RemovedRow
from mmintent.store.marks import text_mark, words_mark

ID_DIGITS = 12
MAX_REMOVED_ROWS = 2_000_000


@dataclass(frozen=True)
class Lineage:
    """How the rows of a source descend from those of the corpus that it replaces."""

    # Each surviving row, as it was and as it is.
    survivors: list[tuple[Row, Row]]
    added: list[Row]
    removed: list[Row]
    # For each row of the source, the split that it had. None for a new row.
    earlier_splits: list[str | None]
    # For each row of the source, its position in the earlier one. None for a new row.
    earlier_positions: list[int | None]
    history: History

    def moved_keys(self, by_id: bool) -> dict[tuple[str, str], tuple[str, str]]:
        """For each row whose features should follow it, its (id, text) before and now."""
        return {
            (old.id, old.text): (new.id, new.text)
            for old, new in self.survivors
            if (old.id != new.id or old.text != new.text)
            and (not by_id or is_same_utterance(old, new))
        }


def identify(source: Source, earlier: Corpus | None, resplit: bool) -> Lineage:
    """Fills in the ids of a source that has none."""
    rows = source.rows
    before = earlier.rows() if earlier else []
    known = earlier.history if earlier else History()
    matches = match_rows(before, rows, source.has_ids) if before else {}
    positions = [matches.get(at) for at in range(len(rows))]
    splits = [None if old is None else before[old].split for old in positions]
    survivors = [
        (before[old], row) for old, row in zip(positions, rows, strict=True) if old is not None
    ]
    surviving = set(matches.values())
    removed = [row for at, row in enumerate(before) if at not in surviving]

    former = {}
    for old, new in survivors:
        new.id = new.id or old.id
        marks = known.former_marks.get(old.id, [])
        if old.text != new.text:
            marks = sorted({*marks, text_mark(old.text), words_mark(old.text)})
        if marks:
            former[new.id] = marks

    gone = known.removed + [
        RemovedRow(content_digest(row), row.id, row.split, known.former_marks.get(row.id, []))
        for row in removed
    ]
    taken = {row.id for row in rows}
    fresh = [at for at, old in enumerate(positions) if old is None]
    returned = _returning_rows({at: rows[at] for at in fresh}, gone)
    for at, earlier_self in returned.items():
        splits[at] = earlier_self.split
        if not rows[at].id and earlier_self.id not in taken:
            rows[at].id = earlier_self.id
            taken.add(earlier_self.id)
    _give_new_ids([row for row in rows if not row.id], taken | {row.id for row in gone})
    former |= {rows[at].id: row.former_marks for at, row in returned.items() if row.former_marks}

    back = set(map(id, returned.values()))
    gone = [row._replace(split=None) if resplit else row for row in gone if id(row) not in back]
    # Without their folders, which a corpus that is shared should not give away.
    places = {row.id: row.place.rpartition(os.sep)[2] for row in rows}
    added = [rows[at] for at in fresh]
    history = History(
        places, former, gone[-MAX_REMOVED_ROWS:], _review_keys(survivors, added, known)
    )
    return Lineage(survivors, added, removed, splits, positions, history)


def _review_keys(
    survivors: list[tuple[Row, Row]], added: list[Row], known: History
) -> dict[str, str]:
    """A row keeps its first id as its key, so that its corrections follow it when ids shift."""
    keys = {new.id: key for old, new in survivors if (key := known.review_key(old.id)) != new.id}
    taken = set(keys.values())
    keys |= {row.id: f"{row.id}@{content_digest(row)}" for row in added if row.id in taken}
    return dict(sorted(keys.items()))


def content_digest(row: Row) -> str:
    """Of all that the row says but its label, wherever the table and its clips lie."""
    clips = clip_name(row.audio), clip_name(row.video)
    return short_digest([row.text, clips, row.speaker, row.dialogue_id, row.turn])


def renamed_labels(lineage: Lineage, earlier: Corpus, names: tuple[str, ...]) -> dict[str, str]:
    """A label is renamed, or merged, if it is gone and most of its rows now have one other."""
    if not names:
        return {}
    spelled = {name_key(name): name for name in names}
    sizes = Counter(row.label for row in lineage.removed)
    moves = Counter((old.label, new.label) for old, new in lineage.survivors)
    targets = defaultdict(list)
    for (old, new), count in moves.items():
        targets[old].append((new, count))
    renamed = {
        old: found[0][0]
        for old, found in targets.items()
        if old in earlier.labels.names and len(found) == 1 and found[0][1] > sizes[old]
    }
    chained = {old: renamed.get(new, new) for old, new in earlier.manifest.renamed.items()}
    return {
        old: spelled[name_key(new)]
        for old, new in sorted((chained | renamed).items())
        if name_key(old) not in spelled and name_key(new) in spelled
    }


def _returning_rows(fresh: dict[int, Row], gone: list[RemovedRow]) -> dict[int, RemovedRow]:
    """Rows that were deleted at some time, and are back."""
    waiting = defaultdict(list)
    for row in gone:
        waiting[row.content].append(row)
    found = ((at, waiting.get(content_digest(row))) for at, row in fresh.items() if waiting)
    return {at: selves.pop() for at, selves in found if selves}


def _give_new_ids(rows: list[Row], taken: set[str]) -> None:
    """Makes each id from a digest, after a letter, so that no spreadsheet reads it as a number."""
    copies = defaultdict(list)
    for row in rows:
        copies[f"r{content_digest(row)[:ID_DIGITS]}"].append(row)
    for stem, alike in copies.items():
        if len(alike) > 1:
            alike.sort(key=lambda r: (r.audio or "", r.video or "", r.split or "", r.label))
        number = 1
        for row in alike:
            while (key := stem if number == 1 else f"{stem}-{number}") in taken:
                number += 1
            row.id, number = key, number + 1
