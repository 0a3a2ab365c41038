"""Moves a publisher's feature pickle into the feature store."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import cache, partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from mmintent.corpora.carried_features import Moves, differs, moved_rows, reading, write_draft
from mmintent.corpora.identity import Lineage
from mmintent.corpora.pickles import load_pickle
from mmintent.corpora.source import FeatureFile, Source
from mmintent.errors import UserError, list_briefly
from mmintent.files.digests import file_sha256, short_digest
from mmintent.runtime.console import notice
from mmintent.schema import Row
from mmintent.store import features
from mmintent.store.features import FeatureInfo, FeatureRow, FeatureSet

FLOAT16_MAX = float(np.finfo(np.float16).max)
MAX_VALUES_IN_A_ROW = 100_000_000


def import_features(
    corpus: str, source: Source, lineage: Lineage, drafts: ExitStack
) -> tuple[dict[Path, str], set[Path]]:
    """Writes drafts that take effect when `drafts` closes.

    Returns each pickle's SHA-256, and the feature sets that it has seen to.
    """
    checksums: dict[Path, str] = {}
    done = set()
    moves = lineage.moved_keys(source.has_ids) if source.features else {}
    for rank, file in enumerate(source.features):
        parts = {path: file_sha256(path) for path in file.parts}
        checksums |= parts
        sha256 = short_digest(sorted(parts.values())) if file.other_parts else parts[file.path]
        content = cache(_load)
        for modality in file.modalities:
            name = file.path.stem.lower()
            target = features.feature_path(corpus, modality, name)
            done.add(target)
            entries = partial(_entries, file, content, modality)
            stored = FeatureSet(target) if target.exists() else None
            if stored and stored.info.content == sha256:
                _keep_stored(stored, rank, file, entries, source, moves, drafts)
                continue
            found = entries()
            rows = _rows(file, found, modality, _keyed_rows(file, found, source, lineage))
            if (first := next(rows, None)) is None:
                raise UserError(
                    f"{file.path} has {modality} features for no row of this corpus. Its keys are "
                    f"{list_briefly(list(found), 3) or 'none'}; the corpus's ids are "
                    f"{list_briefly([row.id for row in source.rows], 3)}."
                )
            origin, width = {"file": file.path.name}, first.frames.shape[1]
            info = FeatureInfo(features.FORMAT_VERSION, modality, name, width, origin, sha256, rank)
            write_draft(target, info, chain([first], rows), drafts)
    return checksums, done


def _keep_stored(
    stored: FeatureSet,
    rank: int,
    file: FeatureFile,
    entries: Callable[[], dict[str, Any]],
    source: Source,
    moves: Moves,
    drafts: ExitStack,
) -> None:
    """Keeps the stored features of an unchanged file with their rows, wherever those have moved."""
    kept = moved_rows(stored, moves)
    covered = {(row.id, row.text) for row in kept}
    others_keys = {row.clip for row in kept if row.clip not in ("", row.id)}
    lacking = {
        row.id: row
        for row in (source.rows if source.has_ids else ())
        if (row.id, row.text) not in covered and row.id not in others_keys
    }
    if lacking or differs(stored, kept) or stored.info.rank != rank:
        modality, width = stored.info.modality, stored.info.width
        more = _rows(file, entries(), modality, lacking, width) if lacking else ()
        info = replace(stored.info, rank=rank)
        write_draft(stored.path, info, chain(reading(stored, kept), more), drafts)


def _keyed_rows(
    file: FeatureFile, entries: dict[str, Any], source: Source, lineage: Lineage
) -> dict[str, Row]:
    """The rows by their keys in the file: their ids, or in a table with none their positions."""
    if source.has_ids or not (entries and all(key.isdecimal() for key in entries)):
        return {row.id: row for row in source.rows}
    numbered = {str(number): row for number, row in enumerate(source.rows, start=1)}
    # A corpus in format 1 took its ids from the positions, which may have changed since.
    is_unclear = any(row.id.isdecimal() and row.id != key for key, row in numbered.items())
    has_moved = any(old not in (None, at) for at, old in enumerate(lineage.earlier_positions))
    if entries.keys() != numbered.keys() or is_unclear or has_moved:
        cause = (
            "rows have moved since the table was first prepared"
            if entries.keys() == numbered.keys()
            else f"its {len(entries):,} keys are not 1 to {len(numbered):,}, one for each row"
        )
        raise UserError(
            f"{file.path} is keyed by the rows' positions, and {cause}. A row could get another's "
            "features. Give the table an id column that holds each row's key in that file."
        )
    return numbered


def _load(path: Path) -> Any:
    notice(f"Importing {path}")
    return load_pickle(path)


def _entries(file: FeatureFile, content: Callable[[Path], Any], modality: str) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for path in reversed(file.parts):
        try:
            found.update(file.entries(content(path), modality))
        except (AttributeError, KeyError, TypeError, ValueError, IndexError) as error:
            raise UserError(
                f"{path} is not laid out as this corpus's feature files are ({error!r})."
            ) from None
    return found


def _rows(
    file: FeatureFile, entries: dict[str, Any], modality: str, rows: dict[str, Row], width: int = 0
) -> Iterator[FeatureRow]:
    mended = 0
    for key, row in rows.items():
        frames = _frames(entries.get(key, []), file.path, key)
        if not frames.size:
            continue
        width = width or frames.shape[1]
        if frames.shape[1] != width:
            raise UserError(
                f"{file.path}, key {key}: {frames.shape[1]} wide, where earlier rows are {width}."
            )
        if not max(frames.max(), -frames.min()) <= FLOAT16_MAX:
            mended += int(np.count_nonzero(~(np.abs(frames) <= FLOAT16_MAX)))
            frames = np.nan_to_num(frames, posinf=0, neginf=0).clip(-FLOAT16_MAX, FLOAT16_MAX)
        yield FeatureRow(row.id, row.text, frames.astype(np.float16), "" if key == row.id else key)
    if mended:
        notice(
            f"{file.path}: mended {mended:,} {modality} values "
            "(NaN and infinities to 0, others past float16's range to its edge)."
        )


def _frames(value: Any, path: Path, key: str) -> np.ndarray:
    """(T, D) from (T, D), (T, 1, D), a list of (1, D) or a single vector."""
    try:
        frames = np.asarray(value)
        if frames.size > MAX_VALUES_IN_A_ROW:
            raise ValueError(f"over {MAX_VALUES_IN_A_ROW:,} values")
        if not frames.ndim or sum(size != 1 for size in frames.shape[:-1]) > 1:
            raise ValueError(f"shape {frames.shape}")
        frames = frames.astype(np.float32, copy=False)
    except (TypeError, ValueError) as error:
        raise UserError(f"{path}, key {key}: not a sequence of vectors ({error}).") from None
    return frames.reshape(-1, frames.shape[-1]) if frames.size else frames
