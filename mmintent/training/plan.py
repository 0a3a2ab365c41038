"""Gathers and checks all that a run needs, so that a mistake shows before any long work."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import reduce
from importlib.util import find_spec
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from mmintent.batches.corpus_rows import join_features
from mmintent.batches.utterances import Utterances
from mmintent.config import Config
from mmintent.errors import UserError
from mmintent.files.digests import short_digest
from mmintent.models.registry import fits_itself, reads_clips, resolve_method
from mmintent.runtime.console import notice
from mmintent.runtime.pretrained import resolve_model_path
from mmintent.store.corpus import Corpus, open_corpus
from mmintent.store.features import FeatureSet, open_features
from mmintent.store.learned import Learned
from mmintent.store.run import FORMAT_VERSION, RunManifest
from mmintent.training.assist_modes import resolve_assist
from mmintent.training.assist_sets import CORPUS_PREFIX, load_assist_set, locate_assist_set
from mmintent.training.checks import checked_clips_digest, refuse_idle_settings, refuse_telling_gaps
from mmintent.training.identity import identity_of
from mmintent.training.label_rows import label_rows
from mmintent.training.learner import Learner, make_learner
from mmintent.training.mixing import make_mixed_set
from mmintent.training.processes import on_first
from mmintent.training.teachers import open_teacher
from mmintent.version import __version__


@dataclass(frozen=True)
class Inputs:
    """What the settings name, found but not yet read."""

    config: Config
    corpus: Corpus
    features: dict[str, FeatureSet]
    # For the assist stage with a head of its own, and for the one that is mixed with train.
    separate_source: Path | Corpus | None
    mixed_source: Path | Corpus | None


@dataclass(frozen=True)
class Plan:
    config: Config
    manifest: RunManifest
    splits: dict[str, Utterances]
    learner: Learner
    learned: Learned


def find_inputs(config: Config, given: Collection[str] = ()) -> Inputs:
    """The quick part of planning: is everything there that the settings name?

    `given` are the keys that the user set.
    """
    # accelerate would skip a missing tracker without a word.
    if config.log_with != "none" and not find_spec(config.log_with):
        raise UserError(f"log_with={config.log_with} needs it. Run: pip install {config.log_with}")
    config = _with_absolute_paths(resolve_method(config))
    config = replace(config, assist=resolve_assist(config, given))
    corpus = open_corpus(config.corpus)
    refuse_idle_settings(config, corpus, given)
    features = {}
    for modality, media in () if reads_clips(config) else config.media.items():
        features[modality] = found = open_features(corpus.name, modality, media.features)
        config = replace(config, **{modality: replace(media, features=found.info.name)})  # type: ignore[arg-type]
    refuse_telling_gaps(corpus, features)
    separate, mixed = locate_assist_set(config.assist.data, config, corpus), None
    if config.assist.mode != "separate":
        related = config.assist.related
        data = "none" if related == "none" else CORPUS_PREFIX + related
        separate, mixed = locate_assist_set(data, _untaught(config), corpus), separate
    if separate and not fits_itself(config):
        from mmintent.training.gradient import check_assist_head

        check_assist_head(config)
    return Inputs(config, corpus, features, separate, mixed)


def make_plan(config: Config, given: Collection[str] = ()) -> Plan:
    inputs = find_inputs(config, given)
    config, corpus, features = inputs.config, inputs.corpus, inputs.features
    chosen = {split: np.arange(len(table)) for split, table in corpus.splits.items()}
    chosen["train"] = _train_rows(corpus, config)
    marks_speakers = any(corpus.column("speaker", "train"))
    splits, counts = join_features(corpus, chosen, features, config, marks_speakers)
    counts |= {split: len(rows) for split, rows in splits.items()}
    choice = None
    if config.choose:
        from mmintent.training.choosing import choose

        config, choice = on_first(lambda: choose(inputs.config, corpus, splits["train"], given))
        notice(choice.explanation)
    added = label_rows(corpus.labels, config.train)
    splits["train"] = splits["train"].followed_by(added)
    teachers = [open_teacher(folder, corpus, chosen["train"]) for folder in config.assist.teacher]
    separate = assist_set = mixed = None
    if inputs.separate_source:
        separate = load_assist_set(
            inputs.separate_source, _untaught(config), corpus, chosen["train"]
        )
    if inputs.mixed_source:
        assist_set = load_assist_set(inputs.mixed_source, config, corpus, chosen["train"])
        mixed = make_mixed_set(assist_set, teachers, config, corpus)
    related, assist_set = (separate, assist_set) if assist_set else (None, separate)
    learner = make_learner(config, corpus.labels, splits, separate, mixed)
    counts |= learner.counts | {"label_rows": len(added)}
    counts |= assist_set.counts if assist_set else {}

    infos = {modality: found.info for modality, found in features.items()}
    digests: dict[str, Any] = learner.digests | {
        "corpus": corpus.manifest.fingerprint,
        "assist.data": assist_set and assist_set.digest,
        **{f"{name}.features": info.identity for name, info in infos.items()},
    }
    for modality in config.media.keys() - features.keys():
        digests[f"the {modality} clips"] = checked_clips_digest(splits, modality, config)
    if teachers:
        digests["assist.teacher"] = [teacher.run.digest for teacher in teachers]
    if related:
        digests["assist.related"] = related.digest
    if corpus.manifest.draws_by_id and config.train.fraction < 1:
        digests["how train.fraction is drawn"] = "by id"
    if config.train.descriptions != "none":
        digests["train.descriptions"] = short_digest([added.texts, added.targets.tolist()])
    learned = Learned.of(
        corpus,
        chosen["train"],
        features,
        [text for found in (assist_set, related) if found for text in found.texts],
        assist_set.demonstrations if assist_set else (),
        config.train.refit,
    )
    learned = reduce(Learned.together_with, (teacher.learned for teacher in teachers), learned)
    is_copy = learned.finds(corpus, "test", features, as_test=True)
    manifest = RunManifest(
        FORMAT_VERSION,
        identity_of(config, digests),
        corpus.labels,
        infos,
        counts,
        {"mmintent": __version__} | learner.versions,
        marks_speakers,
        corpus.manifest.edition,
        list(compress(splits["test"].ids, is_copy)),
        choice,
        corpus.corrected.lines,
        corpus.corrected.counts,
    )
    return Plan(config, manifest, splits, learner, learned)


def _train_rows(corpus: Corpus, config: Config) -> np.ndarray:
    targets = corpus.targets("train")
    train = config.train
    rows = corpus.train_subset(train.fraction, train.subset_seed, train.shots)
    if corpus.labels.out_of_scope and not train.out_of_scope:
        return rows[targets[rows] != len(corpus.labels.names) - 1]
    return rows


def _untaught(config: Config) -> Config:
    """A separate stage has no teacher, even where the mixed one after it does."""
    return replace(config, assist=replace(config.assist, teacher=()))


def _with_absolute_paths(config: Config) -> Config:
    """So that the stored settings repeat the run from any folder."""
    descriptions = config.train.descriptions
    if descriptions != "none":
        descriptions = str(Path(descriptions).expanduser().resolve())
    return replace(
        config,
        train=replace(config.train, descriptions=descriptions),
        text=replace(config.text, encoder=resolve_model_path(config.text.encoder)),
    )
