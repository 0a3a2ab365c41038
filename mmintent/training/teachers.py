"""Runs that label the assist rows, each with a probability for every intent."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mmintent.batches.utterances import Utterances
from mmintent.errors import UserError, list_briefly
from mmintent.files.digests import short_digest
from mmintent.inference.leaks import learned_rows, recall_learned
from mmintent.inference.trained import TrainedModel
from mmintent.language.text import name_key
from mmintent.runtime.console import progress
from mmintent.store.corpus import Corpus
from mmintent.store.learned import Learned
from mmintent.store.run import CONFIG, Run, open_run
from mmintent.store.states import StateCache

# Labelled between two writes to the cache.
GROUP = 1024


@dataclass(frozen=True)
class Teacher:
    run: Run
    learned: Learned
    # (its outputs, ours): which of our intents each of its own counts for.
    to_ours: np.ndarray

    @property
    def digest(self) -> str:
        seeds = self.run.finished_seeds()
        return short_digest([self.run.manifest.identity, list(seeds.items())])

    def outputs(self, texts: list[str]) -> np.ndarray:
        """(texts, outputs): its seeds' calibrated probabilities, or its score in regression."""
        cache, trained = StateCache(self.digest), None
        missing = sorted(cache.lacks(texts), key=len)
        with progress(f"Labelling by {self.run.folder.name}", len(missing)) as advance:
            for first in range(0, len(missing), GROUP):
                trained = trained or TrainedModel.load(self.run, list(self.run.finished_seeds()))
                group = missing[first : first + GROUP]
                logits = trained.logits(Utterances(group))
                is_regression = self.run.manifest.labels.task == "regression"
                cache.put(group, list(logits if is_regression else trained.probabilities(logits)))
                advance(first + len(group))
        return np.array(cache.get(texts)) @ self.to_ours


def label_with(teachers: Sequence[Teacher], texts: list[str], corpus: Corpus) -> np.ndarray:
    """Each run has one vote, however many seeds it has."""
    votes = [teacher.outputs(texts) for teacher in teachers]
    if corpus.labels.names:
        # A teacher can know intents that this corpus lacks.
        votes = [(vote + 1e-9) / (vote + 1e-9).sum(1, keepdims=True) for vote in votes]
    return np.array(votes, np.float32).mean(0)


def open_teacher(folder: str, corpus: Corpus, train_rows: np.ndarray) -> Teacher:
    """For a run that learns from `train_rows` of the corpus, and holds out all other rows."""
    run = open_run(folder)
    if media := " and ".join(run.manifest.features):
        raise UserError(
            f"{folder} needs {media}, and assist rows have only words. For a teacher that can "
            f"label them, run: mmintent train {run.folder / CONFIG} modalities=text"
        )
    to_ours = _label_map(run, corpus)
    learned = recall_learned(run, corpus)
    if learned is None:
        raise UserError(f"{folder} does not record what it learned from. Train it again.")
    _refuse_leaks(run, learned, corpus, train_rows)
    return Teacher(run, learned, to_ours)


def _label_map(run: Run, corpus: Corpus) -> np.ndarray:
    theirs, ours = run.manifest.labels, corpus.labels
    if theirs.task != ours.task:
        raise UserError(f"{run.folder} is for {theirs.task}, and {corpus.name} for {ours.task}.")
    if ours.task == "regression":
        return np.ones((1, 1), np.float32)
    indices = corpus.label_indices()
    classes = [indices.get(name_key(name), -1) for name in theirs.names[: theirs.outputs]]
    if unknown := [name for at, name in enumerate(ours.names[: ours.outputs]) if at not in classes]:
        raise UserError(
            f"{run.folder} cannot teach {corpus.name}: it does not know {list_briefly(unknown)}. "
            f"Train a teacher on {corpus.name} as it now is."
        )
    return np.equal.outer(classes, np.arange(ours.outputs)).astype(np.float32)


def _refuse_leaks(run: Run, learned: Learned, corpus: Corpus, train_rows: np.ndarray) -> None:
    # A held-out row that has a copy in train is known to the student anyway, and counted as such.
    own = Learned.of(corpus, train_rows, {}, (), ())
    met = {}
    # Of two runs on the same few rows, one's assist set can hold another train text by chance.
    if run.manifest.counts["train"] != len(train_rows) or not own.trained <= learned.trained:
        met["unused train"] = learned.finds(corpus, "train", {}, as_test=False)
        met["unused train"][train_rows] = False
    for kind, flags in (met | learned_rows(run, corpus, {})).items():
        split = kind.split()[-1]
        if count := int((flags & ~own.finds(corpus, split, {}, split == "test")).sum()):
            refit = " and train.refit=false" if run.config.train.refit else ""
            raise UserError(
                f"{run.folder} learned from {count:,} {kind} rows of {corpus.name}, which this run "
                f"holds out, and would pass them on. Train the teacher with this run's rows{refit}."
            )
