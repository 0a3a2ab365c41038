"""`evaluate`: a trained run scored on its own corpus or on another."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from mmintent.console import notice
from mmintent.errors import UserError, some
from mmintent.inference.corpus_rows import Rows, how_to_add, join_features
from mmintent.inference.decisions import score
from mmintent.inference.trained import Trained
from mmintent.metrics import Scores, over_seeds
from mmintent.store.corpus import Corpus, open_corpus
from mmintent.store.features import FeatureSet, feature_sets
from mmintent.store.run import Run, open_run
from mmintent.text import name_key

SPLITS = ("validation", "test")


def evaluate(
    run: str | Path | Run,
    corpus: str | None = None,
    shuffle: str | None = None,
    ensemble: bool = False,
) -> dict[str, Any]:
    """Scores every seed on the validation and test splits, in the form of `metrics.json`.

    `shuffle` names a modality to deal out among the rows at random. The fall in the scores shows
    how much the model relies on it. `ensemble` scores the seeds as one model.
    """
    run = open_run(run)
    if shuffle and shuffle not in run.config.modalities:
        raise UserError(
            f"This run has no {shuffle} to shuffle: it uses {some(run.config.modalities)}."
        )
    data = open_corpus(corpus or run.config.corpus)
    if not corpus and data.manifest.fingerprint != run.manifest.identity["corpus"]:
        raise UserError(
            f"{data.name} has changed since this run was trained, so its test rows may have been "
            f"trained on. To score it all the same, add --corpus {data.name}"
        )
    features = {name: _matching_features(run, data, name) for name in run.manifest.features}
    chosen = {split: np.arange(len(data.splits[split])) for split in SPLITS}
    splits, _ = join_features(data, chosen, features, run.config, run.manifest.marks_speakers)
    targets = {split: _in_run_labels(run, data, rows.targets) for split, rows in splits.items()}

    def scores(seeds: list[int]) -> dict[str, Scores]:
        trained, found = Trained.load(run, seeds), {}
        for split, rows in splits.items():
            rows = _shuffled(rows, shuffle, seeds[0]) if shuffle else rows
            logits = trained.logits(rows.examples(trained.encoder))
            found[split] = score(logits, targets[split], run.manifest.labels, trained.thresholds)
        return found

    seeds, described = list(run.finished_seeds()), {"corpus": data.name, "shuffled": shuffle}
    if ensemble:
        return described | {"ensemble": seeds} | scores(seeds)
    return described | over_seeds({seed: scores([seed]) for seed in seeds}, SPLITS)


def _matching_features(run: Run, corpus: Corpus, modality: str) -> FeatureSet:
    trained = run.manifest.features[modality]
    for found in feature_sets(corpus.name, modality):
        if (found.info.name, found.info.width) == (trained.name, trained.width):
            if trained.is_imported and found.info.content != trained.content:
                notice(
                    f"The {modality} features come from another file than the run's did. "
                    "The scores hold only if both were made the same way."
                )
            return found
    raise UserError(
        f"This run needs the {modality} features {trained.name} ({trained.width} wide), which "
        f"{corpus.name} lacks. {how_to_add(corpus.name, trained)}"
    )


def _in_run_labels(run: Run, corpus: Corpus, targets: np.ndarray) -> np.ndarray:
    """Two corpora can number the same labels differently, so they are matched by name."""
    labels = run.manifest.labels
    if labels.task != corpus.labels.task:
        raise UserError(
            f"This run is for {labels.task}, and {corpus.name} for {corpus.labels.task}."
        )
    if labels.task == "regression":
        return targets
    known = labels.indices()
    mapped = np.array([known.get(name_key(name), -1) for name in corpus.labels.names])[targets]
    if unknown := [corpus.labels.names[index] for index in np.unique(targets[mapped < 0])]:
        raise UserError(f"{corpus.name} has labels that this run cannot predict: {some(unknown)}.")
    return mapped


def _shuffled(rows: Rows, modality: str, seed: int) -> Rows:
    order = np.random.default_rng(seed).permutation(len(rows.ids))
    if modality == "text":
        texts, contexts = [rows.texts[at] for at in order], [rows.contexts[at] for at in order]
        return replace(rows, texts=texts, contexts=contexts)
    track = rows.media[modality]
    dealt = replace(track, frames=[track.frames[at] for at in order])
    return replace(rows, media=rows.media | {modality: dealt})
