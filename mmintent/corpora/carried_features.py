"""Keeps stored features with their rows when the rows change."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import cache
from pathlib import Path

from mmintent.files import atomic
from mmintent.schema import MEDIA
from mmintent.store import features
from mmintent.store.corpus import Corpus
from mmintent.store.features import FeatureInfo, FeatureRow, FeatureSet

# From a row's earlier id and text to its present ones, where either has changed.
Moves = dict[tuple[str, str], tuple[str, str]]


def carry_features(corpus: Corpus, moves: Moves, done: set[Path], drafts: ExitStack) -> None:
    """Writes drafts, which take effect when `drafts` closes, of every set but those `done`."""
    clip_digests = cache(lambda modality: _clip_digests(corpus, modality))
    for modality in MEDIA:
        for found in features.feature_sets(corpus.name, modality):
            if found.path in done:
                continue
            rows, info = moved_rows(found, moves), found.info
            if not info.is_imported:
                rows = _with_present_clips(rows, clip_digests(modality))
                info = replace(info, content=features.content_digest(rows))
            if differs(found, rows):
                write_draft(found.path, info, reading(found, rows), drafts)


def moved_rows(found: FeatureSet, moves: Moves) -> list[FeatureRow]:
    """A deleted row's frames stay, in case it returns, unless another row takes its key."""
    taken, rows = set(moves.values()), []
    for key, row in found.rows.items():
        if key in moves:
            new_id, new_text = moves[key]
            is_renamed_import = found.info.is_imported and new_id != row.id
            clip = (row.clip or row.id) if is_renamed_import else row.clip
            rows.append(row._replace(id=new_id, text=new_text, clip=clip))
        elif key not in taken:
            rows.append(row)
    return rows


def differs(found: FeatureSet, rows: list[FeatureRow]) -> bool:
    return len(rows) != len(found.rows) or any(
        found.rows.get((row.id, row.text)) is not row for row in rows
    )


def reading(found: FeatureSet, rows: list[FeatureRow]) -> Iterator[FeatureRow]:
    """Yields rows whose frames lie in `found`, without keeping the whole file in memory."""
    for row in rows:
        yield row
        found.note_read(row.frames.nbytes)


def write_draft(
    path: Path, info: FeatureInfo, rows: Iterable[FeatureRow], drafts: ExitStack
) -> None:
    if not info.is_imported:
        # `extract` writes these too.
        drafts.enter_context(atomic.exclusive(path))
    features.write_features(drafts.enter_context(atomic.replacing_file(path)), info, rows)


def _clip_digests(corpus: Corpus, modality: str) -> dict[tuple[str, str], str]:
    boxes = corpus.boxes() if modality == "video" else {}
    rows = zip(corpus.column("id"), corpus.column("text"), corpus.clips(modality), strict=True)
    return {(key, text): features.clip_digest(path, boxes.get(key)) for key, text, path in rows}


def _with_present_clips(
    rows: list[FeatureRow], digests: dict[tuple[str, str], str]
) -> list[FeatureRow]:
    """A row has the frames of the clip that it names now, if any row has had that clip."""
    by_clip = {row.clip: row for row in rows}
    kept = {
        (row.id, row.text): row
        for row in rows
        # A clip that is out of reach keeps the features that it had.
        if digests.get((row.id, row.text), "") in ("", row.clip)
    }
    for (key, text), digest in digests.items():
        if digest and digest in by_clip and (key, text) not in kept:
            kept[key, text] = by_clip[digest]._replace(id=key, text=text)
    return list(kept.values())
