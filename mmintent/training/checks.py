"""Refuses settings that would do nothing, and features that would give a label away."""

from collections import Counter
from collections.abc import Collection

import numpy as np

from mmintent.batches.corpus_rows import how_to_add
from mmintent.batches.utterances import Utterances
from mmintent.config import Config
from mmintent.errors import UserError, list_briefly
from mmintent.files.digests import short_digest
from mmintent.models.registry import fits_itself
from mmintent.store.corpus import Corpus
from mmintent.store.features import FeatureSet, clip_digest

OUT_OF_SCOPE_SETTINGS = ("train.out_of_scope", "train.threshold")
# By how much the share of rows without features may differ between a label and the others.
TELLING_GAP, FEWEST_TELLING_GAPS = 0.5, 5


def refuse_idle_settings(config: Config, corpus: Corpus, given: Collection[str]) -> None:
    """A recipe serves any corpus, so only the keys that were `given` are held against this one."""
    idle = {}
    if not corpus.labels.out_of_scope:
        why = (
            "no out-of-scope label. Drop it, or name that label: "
            f"mmintent prepare {corpus.name} --source TABLE --out-of-scope LABEL"
        )
        idle = dict.fromkeys(OUT_OF_SCOPE_SETTINGS, why)
    if corpus.labels.task == "regression":
        idle["train.choose_by"] = "scores, so the MAE always chooses. Drop it."
    if config.method != "best" and config.choose:
        raise UserError(f"choose=true is for best, and has no effect on {config.method}. Drop it.")
    if config.text.lora and fits_itself(config):
        raise UserError(f"{config.method} trains no encoder, so text.lora has no effect. Drop it.")
    for key, why in idle.items():
        if key in given:
            raise UserError(f"{key} has no effect on {corpus.name}, which has {why}")


def refuse_telling_gaps(corpus: Corpus, features: dict[str, FeatureSet]) -> None:
    """If one label's rows lack features and the others' do not, blanks would give it away."""
    if not (features and corpus.labels.names):
        return
    labels = np.array(corpus.column("label"))
    keys = corpus.feature_keys()
    for modality, found in features.items():
        rows = map(found.rows.get, keys)
        # A clip that is silent, say, may well be so at prediction too. A missing file is not.
        is_absent = np.array([row is None or row.note.startswith("missing") for row in rows])
        for label, count in Counter(labels[is_absent].tolist()).items():
            own, others = is_absent[labels == label].mean(), is_absent[labels != label].mean()
            if count >= FEWEST_TELLING_GAPS and own - others >= TELLING_GAP:
                raise UserError(
                    f"{own:.0%} of the {corpus.labels.names[label]} rows of {corpus.name} have no "
                    f"{modality} features, against {others:.0%} of the others. A model would learn "
                    f"the label from that.\n{how_to_add(corpus.name, found.info)}\n"
                    "To train on the words alone, add modalities=text"
                )


def checked_clips_digest(splits: dict[str, Utterances], modality: str, config: Config) -> str:
    """For a method that reads the clips of the rows that it is scored on. They have to be there."""
    rows = splits["validation"].followed_by(splits["test"])
    digests = list(map(clip_digest, rows.clips[modality]))
    missing = [key for key, digest in zip(rows.ids, digests, strict=True) if not digest]
    if missing and (config.train.missing_features == "error" or len(missing) == len(rows)):
        raise UserError(
            f"{len(missing):,} rows of {config.corpus} have no file with {modality}: "
            f"{list_briefly(missing)}.\nPut the clips in place and prepare it again, or add "
            "train.missing_features=blank to ask about those rows without."
        )
    return short_digest(digests)
