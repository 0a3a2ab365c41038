"""`evaluate`: a trained run scored on its own corpus or on another."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from mmintent.batches.corpus_rows import how_to_add, join_features
from mmintent.batches.utterances import Utterances
from mmintent.errors import UserError, list_briefly
from mmintent.inference.decisions import score
from mmintent.inference.leaks import learned_rows
from mmintent.inference.trained import TrainedModel
from mmintent.language.text import name_key
from mmintent.runtime.console import notice
from mmintent.schema import SCORED
from mmintent.stats.metrics import Scores, over_seeds, without_copies
from mmintent.store.corpus import Corpus, open_corpus
from mmintent.store.features import FeatureSet, feature_sets
from mmintent.store.run import Run, open_run


def evaluate(
    run: str | Path | Run,
    corpus: str | None = None,
    shuffle: str | None = None,
    ensemble: bool = False,
) -> dict[str, Any]:
    """Scores a run on the validation and test splits.

    On an edited corpus or another one, rows that the run learned from are left out.

    Args:
        run: A `Run`, its folder, or its folder's name in the workspace.
        corpus: The corpus to score on. By default, the run's own, as it now is.
        shuffle: A modality to deal out among the rows at random. The fall in the scores shows how
            much the model relies on it.
        ensemble: Whether to score all seeds as one model.

    Returns:
        The scores in the form of `metrics.json`, with the scored rows counted under `rows` and the
        others under `left_out`.
    """
    run = open_run(run)
    if shuffle and shuffle not in run.config.modalities:
        raise UserError(
            f"This run has no {shuffle} to shuffle: it uses {list_briefly(run.config.modalities)}."
        )
    data = open_corpus(corpus or run.config.corpus)
    features = {name: _matching_features(run, data, name) for name in run.manifest.features}
    is_learned = learned_rows(run, data, features)
    # On the corpus that it was trained on, a run's figures stay those of the whole splits.
    is_own = data.manifest.fingerprint == run.manifest.identity["corpus"]
    chosen = {split: np.flatnonzero(~flags | is_own) for split, flags in is_learned.items()}
    if run.config.train.refit:
        # Its stored validation figures are those of the fit before it learned these rows.
        chosen["validation"] = np.flatnonzero(~is_learned["validation"])
    left_out = {split: len(data.splits[split]) - len(rows) for split, rows in chosen.items()}
    if not len(chosen["test"]):
        raise UserError(
            f"This run learned from all {left_out['test']:,} test rows of {data.name}, or from "
            "copies of them, so none is left to score. Add new rows, or train it again."
        )
    chosen = {split: rows for split, rows in chosen.items() if len(rows)}
    splits, _ = join_features(data, chosen, features, run.config, run.manifest.marks_speakers)
    targets = {split: _in_run_labels(run, data, rows.targets) for split, rows in splits.items()}
    is_fresh = ~is_learned["test"][chosen["test"]]

    def scores(seeds: list[int]) -> dict[str, Scores]:
        trained, labels = TrainedModel.load(run, seeds), run.manifest.labels
        found: dict[str, Scores] = {"validation": {}, "fresh": {}}
        for split, rows in splits.items():
            rows = _shuffled(rows, shuffle, seeds[0]) if shuffle else rows
            logits = trained.logits(rows)
            found[split] = score(logits, targets[split], labels, trained.thresholds)
            if split == "test" and is_fresh.any():
                fresh_targets = targets[split][is_fresh]
                found["fresh"] = score(logits[is_fresh], fresh_targets, labels, trained.thresholds)
        return found

    seeds = list(run.finished_seeds())
    result: dict[str, Any] = {"corpus": data.name, "shuffled": shuffle, "left_out": left_out}
    result["rows"] = {split: len(chosen.get(split, ())) for split in SCORED}
    by_seed = {seeds[0]: scores(seeds)} if ensemble else {seed: scores([seed]) for seed in seeds}
    if ensemble:
        result |= {"ensemble": seeds} | {split: by_seed[seeds[0]][split] for split in SCORED}
    else:
        result |= over_seeds(by_seed, SCORED)
    if copies := int((~is_fresh).sum()):
        fresh = {seed: found["fresh"] for seed, found in by_seed.items()}
        result |= without_copies(fresh, copies, len(is_fresh))
    return result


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
    if labels.out_of_scope and corpus.labels.out_of_scope:
        known[name_key(corpus.labels.out_of_scope)] = len(labels.names) - 1
    renamed = [(name_key(old), name_key(new)) for old, new in corpus.manifest.renamed.items()]
    for old, new in renamed:
        # Of two intents that were merged, neither is the new one.
        if old in known and new not in known and [key for _, key in renamed].count(new) == 1:
            known[new] = known[old]
    mapped = np.array([known.get(name_key(name), -1) for name in corpus.labels.names])[targets]
    if unknown := [corpus.labels.names[index] for index in np.unique(targets[mapped < 0])]:
        raise UserError(
            f"{corpus.name} has labels that this run cannot predict: {list_briefly(unknown)}."
        )
    return mapped


def _shuffled(rows: Utterances, modality: str, seed: int) -> Utterances:
    dealt = rows.take(np.random.default_rng(seed).permutation(len(rows)))
    if modality == "text":
        return replace(rows, texts=dealt.texts, contexts=dealt.contexts)
    if modality in rows.clips:
        return replace(rows, clips=rows.clips | {modality: dealt.clips[modality]})
    return replace(rows, media=rows.media | {modality: dealt.media[modality]})
