"""Moves a publisher's feature pickle into the feature store."""

from collections.abc import Iterator
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from mmintent import workspace
from mmintent.console import notice
from mmintent.corpora.pickles import load_pickle
from mmintent.corpora.source import FeatureFile
from mmintent.errors import UserError, some
from mmintent.store import features

FLOAT16_MAX = float(np.finfo(np.float16).max)
MAX_VALUES_IN_A_ROW = 100_000_000


def import_features(
    corpus: str, file: FeatureFile, rank: int, texts: dict[str, str], drafts: ExitStack
) -> str:
    """Writes drafts that take effect when `drafts` closes. Returns the pickle's SHA-256."""
    notice(f"Importing {file.path}")
    sha256 = workspace.file_sha256(file.path)
    content = load_pickle(file.path)
    for modality in file.modalities:
        rows = _rows(file, content, modality, texts)
        first = next(rows)
        info = features.FeatureInfo(
            features.FORMAT_VERSION,
            modality,
            name=file.path.stem.lower(),
            width=first.frames.shape[1],
            origin={"file": file.path.name},
            content=sha256,
            rank=rank,
        )
        target = features.feature_path(corpus, modality, info.name)
        draft = drafts.enter_context(workspace.replacing_file(target))
        features.write_features(draft, info, chain([first], rows))
    return sha256


def _rows(
    file: FeatureFile, content: Any, modality: str, texts: dict[str, str]
) -> Iterator[features.FeatureRow]:
    try:
        entries = dict(file.entries(content, modality))
    except (AttributeError, KeyError, TypeError, ValueError, IndexError) as error:
        raise UserError(
            f"{file.path} is not laid out as this corpus's feature files are ({error!r})."
        ) from None
    width, mended = 0, 0
    for key, text in texts.items():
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
        yield features.FeatureRow(key, text, frames.astype(np.float16))
    if not width:
        raise UserError(
            f"{file.path} has {modality} features for no row of this corpus. Its keys are "
            f"{some(list(entries), 3) or 'none'}; the corpus's ids are {some(list(texts), 3)}."
        )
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
