"""Joins a corpus's rows to their features, and accounts for those that have none."""

from dataclasses import dataclass

import numpy as np

from mmintent.config import Config
from mmintent.console import notice
from mmintent.errors import UserError, some
from mmintent.inference.examples import Track
from mmintent.store.corpus import Corpus
from mmintent.store.features import FeatureSet


@dataclass(frozen=True)
class Rows:
    ids: list[str]
    texts: list[str]
    targets: np.ndarray
    media: dict[str, Track]


def join_features(
    corpus: Corpus, chosen: dict[str, np.ndarray], features: dict[str, FeatureSet], config: Config
) -> tuple[dict[str, Rows], dict[str, int]]:
    """The `chosen` rows of each split, and counts of those that were left blank or cut."""
    splits = {}
    for split, numbers in chosen.items():
        table = corpus.splits[split].take(numbers)
        ids, texts = table["id"].to_pylist(), table["text"].to_pylist()
        splits[split] = Rows(ids, texts, table["label"].to_numpy(), {})
    counts: dict[str, int] = {}
    for modality, source in features.items():
        limit = config.media[modality].max_frames
        blank = np.zeros((1, source.info.width), np.float16)
        missing, cut = [], 0
        for split, rows in splits.items():
            found = source.lookup(rows.ids, rows.texts)
            missing += [
                f"{key} ({split})" for key, f in zip(rows.ids, found, strict=True) if f is None
            ]
            cut += sum(f is not None and len(f) > limit for f in found)
            rows.media[modality] = Track(source, [blank if f is None else f[:limit] for f in found])
        counts |= {f"{modality}_blank": len(missing), f"{modality}_cut": cut}
        if cut:
            notice(f"{cut:,} rows are cut to {modality}.max_frames={limit}.")
        if not missing:
            continue
        problem = f"{len(missing):,} rows of {corpus.name} have no {modality} features"
        if config.train.missing_features == "error":
            raise UserError(
                f"{problem}: {some(missing, 12)}.\n"
                f"Add them and run: mmintent prepare {corpus.name} --source FOLDER\n"
                "Or add train.missing_features=blank, to keep each such row with one blank frame."
            )
        notice(f"{problem}, and get one blank frame each: {some(missing, 12)}.")
    return splits, counts
