"""`inspect`: what a prepared corpus holds, and what in it deserves a second look."""

from collections import Counter, defaultdict
from itertools import islice
from typing import Any

import numpy as np

from mmintent.language import probe
from mmintent.language.text import count_words, is_question, text_key
from mmintent.schema import MEDIA, SPLITS
from mmintent.store.corpus import Corpus, open_corpus
from mmintent.store.features import feature_sets

FOLDS = 5
# Each fold's classifier is fitted on at most this many rows, so a large corpus takes seconds too.
MAX_FITTED_ROWS = 20_000
# A row is a suspect when another label is this likely, and this many times likelier than its own.
SUSPECT_PROBABILITY = 0.5
SUSPECT_RATIO = 10
LISTED = 100


def inspect(name: str) -> dict[str, Any]:
    """Describes a corpus, and lists what in it deserves a second look.

    Args:
        name: The name of a prepared corpus.

    Returns:
        Plain data: `splits`, `labels`, `words`, `modalities`, `duplicates` and `shared_texts`, and
        for intents `conflicting_labels` and `likely_mislabelled`.
    """
    corpus = open_corpus(name)
    every_key = _keys(corpus)
    in_order = iter(every_key)
    keys = {split: list(islice(in_order, len(corpus.splits[split]))) for split in SPLITS}
    distinct = {split: set(keys[split]) for split in SPLITS}
    pairs = (("validation", "train"), ("test", "train"), ("test", "validation"))
    report = {
        "name": corpus.name,
        "task": corpus.labels.task,
        "splits": {split: len(keys[split]) for split in SPLITS},
        "labels": _balance(corpus),
        "words": {s: _summary(list(map(count_words, corpus.column("text", s)))) for s in SPLITS},
        "modalities": _modalities(corpus),
        "duplicates": {split: len(keys[split]) - len(distinct[split]) for split in SPLITS},
        "shared_texts": {
            f"{later}_in_{earlier}": sum(key in distinct[earlier] for key in keys[later])
            for later, earlier in pairs
        },
    }
    if corpus.labels.task == "regression":
        return report
    for title, found in (
        ("conflicting_labels", _conflicts(corpus, every_key)),
        ("likely_mislabelled", _suspects(corpus, every_key)),
    ):
        report[title] = {"count": len(found), "examples": found[:LISTED]}
    return report


def _keys(corpus: Corpus) -> list[str]:
    """Each row's `text_key`, with its question mark where that goes with another label."""
    texts = corpus.column("text")
    keys, first_labels = list(map(text_key, texts)), dict[str, Any]()
    rows = zip(keys, corpus.column("label"), strict=True)
    disputed = {key for key, label in rows if first_labels.setdefault(key, label) != label}
    return [
        f"{key} ?" if key in disputed and is_question(text) else key
        for key, text in zip(keys, texts, strict=True)
    ]


def _summary(values: Any) -> dict[str, float]:
    low, median, high, top = np.quantile(values, [0, 0.5, 0.95, 1]).tolist()
    return {"min": low, "mean": float(np.mean(values)), "median": median, "p95": high, "max": top}


def _balance(corpus: Corpus) -> dict[str, dict[str, float]]:
    """Rows of each label by split; for scores, their distribution by split."""
    names = corpus.labels.names
    if names:
        counts = {s: np.bincount(corpus.targets(s), minlength=len(names)).tolist() for s in SPLITS}
        return {
            name: {split: counts[split][at] for split in SPLITS} for at, name in enumerate(names)
        }
    summaries = {split: _summary(corpus.targets(split)) for split in SPLITS}
    return {name: {s: summaries[s][name] for s in SPLITS} for name in summaries["train"]}


def _modalities(corpus: Corpus) -> dict[str, dict[str, int]]:
    """For each kind of media file and each feature set, the rows of each split that have it."""
    found = {}
    for modality in MEDIA:
        found[f"{modality} files"] = {
            split: len(table) - table[modality].null_count for split, table in corpus.splits.items()
        }
        for features in feature_sets(corpus.name, modality):
            frames = {s: features.lookup(corpus.feature_keys(s)) for s in SPLITS}
            found[f"{modality} features {features.info.name} ({features.info.width} wide)"] = {
                split: sum(row is not None for row in frames[split]) for split in SPLITS
            }
    return found


def _conflicts(corpus: Corpus, keys: list[str]) -> list[dict[str, Any]]:
    ids, texts, targets = (corpus.column(column) for column in ("id", "text", "label"))
    copies = defaultdict(list)
    for at, key in enumerate(keys):
        copies[key].append(at)
    conflicts = []
    for rows in sorted(copies.values(), key=len, reverse=True):
        if len(rows) == 1:
            break
        labels = Counter(corpus.labels.names[targets[at]] for at in rows)
        if len(labels) > 1:
            listed = [ids[at] for at in rows[:LISTED]]
            conflicts.append(
                {
                    "text": texts[rows[0]],
                    "labels": dict(labels.most_common()),
                    "ids": listed,
                    "places": list(map(corpus.place_of, listed)),
                }
            )
    return conflicts


def _suspects(corpus: Corpus, keys: list[str]) -> list[dict[str, Any]]:
    """Each row is judged by a classifier that saw neither it nor a copy of its text."""
    ids, texts = corpus.column("id"), corpus.column("text")
    splits = [split for split in SPLITS for _ in range(len(corpus.splits[split]))]
    targets, names = np.array(corpus.column("label")), corpus.labels.names
    generator = np.random.default_rng(0)
    distinct = list(dict.fromkeys(keys))
    if len(distinct) < 2 * FOLDS:
        return []
    fold_of = dict(zip(distinct, generator.permutation(len(distinct)) % FOLDS, strict=True))
    folds = np.array([fold_of[key] for key in keys])
    sample = generator.permutation(len(texts))[:MAX_FITTED_ROWS]
    vectors = probe.vectorizer().fit([texts[at] for at in sample]).transform(texts)
    suspects = []
    for fold in range(FOLDS):
        fitted, judged = sample[folds[sample] != fold], np.flatnonzero(folds == fold)
        scores = probe.probabilities(vectors[fitted], targets[fitted], vectors[judged], len(names))
        own, best = scores[np.arange(len(judged)), targets[judged]], scores.max(1)
        # A label that the classifier never saw has no probability, and cannot be judged.
        doubtful = (own > 0) & (best >= SUSPECT_PROBABILITY) & (best >= SUSPECT_RATIO * own)
        suspects += [
            {
                "id": ids[at],
                "place": corpus.place_of(ids[at]),
                "split": splits[at],
                "text": texts[at],
                "label": names[targets[at]],
                "suggested": names[row.argmax()],
                "probability": float(row.max()),
            }
            for at, row in zip(judged[doubtful], scores[doubtful], strict=True)
        ]
    return sorted(suspects, key=lambda suspect: -suspect["probability"])
