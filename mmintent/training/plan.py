"""Gathers and checks all that a run needs, so that a mistake shows before any long work."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from importlib.util import find_spec
from itertools import compress
from pathlib import Path

import numpy as np

from mmintent.batches.corpus_rows import join_features
from mmintent.batches.utterances import Utterances
from mmintent.config import Config
from mmintent.errors import UserError
from mmintent.files.digests import short_digest
from mmintent.models.registry import fits_itself, resolve_method
from mmintent.runtime.console import notice
from mmintent.runtime.pretrained import resolve_model_path
from mmintent.stats.sampling import first_of_each
from mmintent.store.corpus import Corpus, open_corpus
from mmintent.store.features import FeatureSet, open_features
from mmintent.store.learned import Learned
from mmintent.store.run import FORMAT_VERSION, RunManifest
from mmintent.training.assist_sets import full_name, load_assist_set, locate_assist_set
from mmintent.training.checks import refuse_idle_settings, refuse_telling_gaps
from mmintent.training.identity import identity_of
from mmintent.training.label_rows import label_rows
from mmintent.training.learner import Learner, make_learner
from mmintent.training.processes import on_first
from mmintent.version import __version__


@dataclass(frozen=True)
class Inputs:
    """What the settings name, found but not yet read."""

    config: Config
    corpus: Corpus
    features: dict[str, FeatureSet]
    assist_source: Path | Corpus | None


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
    corpus = open_corpus(config.corpus)
    refuse_idle_settings(config, corpus, given)
    features = {}
    for modality, media in config.media.items():
        features[modality] = found = open_features(corpus.name, modality, media.features)
        config = replace(config, **{modality: replace(media, features=found.info.name)})  # type: ignore[arg-type]
    refuse_telling_gaps(corpus, features)
    assist_source = locate_assist_set(config, corpus)
    if assist_source and not fits_itself(config):
        from mmintent.training.gradient import check_assist_head

        check_assist_head(config)
    return Inputs(config, corpus, features, assist_source)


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
    assist_set = None
    if inputs.assist_source:
        assist_set = load_assist_set(inputs.assist_source, config, corpus, chosen["train"])
    learner = make_learner(config, corpus.labels, splits, assist_set)
    counts |= learner.counts | {"label_rows": len(added)}
    counts |= assist_set.counts if assist_set else {}

    infos = {modality: found.info for modality, found in features.items()}
    digests = learner.digests | {
        "corpus": corpus.manifest.fingerprint,
        "assist.data": assist_set and short_digest([assist_set.texts, assist_set.labels]),
        **{f"{name}.features": info.identity for name, info in infos.items()},
    }
    if corpus.manifest.draws_by_id and config.train.fraction < 1:
        digests["how train.fraction is drawn"] = "by id"
    if config.train.descriptions != "none":
        digests["train.descriptions"] = short_digest([added.texts, added.targets.tolist()])
    learned = Learned.of(
        corpus,
        chosen["train"],
        features,
        assist_set.texts if assist_set else (),
        assist_set.demonstrations if assist_set else (),
        config.train.refit,
    )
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
    )
    return Plan(config, manifest, splits, learner, learned)


def _train_rows(corpus: Corpus, config: Config) -> np.ndarray:
    targets = corpus.targets("train")
    train = config.train
    rows = corpus.train_subset(train.fraction, train.subset_seed)
    if train.shots:
        if train.fraction < 1 or corpus.labels.task == "regression":
            raise UserError("train.shots needs intents, and cannot go with train.fraction.")
        shots = first_of_each(targets, train.shots, train.subset_seed, corpus.column("id", "train"))
        # Out of scope is no intent, so all of its rows stay.
        rows = np.union1d(shots, np.flatnonzero(targets == corpus.labels.outputs))
    if corpus.labels.out_of_scope and not train.out_of_scope:
        return rows[targets[rows] != len(corpus.labels.names) - 1]
    return rows


def _with_absolute_paths(config: Config) -> Config:
    """So that the stored settings repeat the run from any folder."""
    descriptions = config.train.descriptions
    if descriptions != "none":
        descriptions = str(Path(descriptions).expanduser().resolve())
    return replace(
        config,
        train=replace(config.train, descriptions=descriptions),
        assist=replace(config.assist, data=full_name(config.assist.data)),
        text=replace(config.text, encoder=resolve_model_path(config.text.encoder)),
    )
