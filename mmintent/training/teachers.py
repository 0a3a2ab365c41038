"""Runs that label the assist rows, each with a probability for every intent."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mmintent.errors import UserError
from mmintent.inference.labelling import label_map, label_texts
from mmintent.inference.leaks import learned_rows, recall_learned
from mmintent.store.corpus import Corpus
from mmintent.store.learned import Learned
from mmintent.store.run import Run, open_run


@dataclass(frozen=True)
class Teacher:
    run: Run
    learned: Learned
    # (its outputs, ours): which of our intents each of its own counts for.
    to_ours: np.ndarray


def label_with(teachers: Sequence[Teacher], texts: list[str], corpus: Corpus) -> np.ndarray:
    """Each run has one vote, however many seeds it has. A row is NaN if none has answered."""
    votes = [label_texts(teacher.run, texts) @ teacher.to_ours for teacher in teachers]
    if corpus.labels.names:
        # A teacher can know intents that this corpus lacks.
        votes = [(vote + 1e-9) / (vote + 1e-9).sum(1, keepdims=True) for vote in votes]
    return (
        np.ma.masked_invalid(np.array(votes, np.float32)).mean(0).astype(np.float32).filled(np.nan)
    )


def open_teacher(folder: str, corpus: Corpus, train_rows: np.ndarray) -> Teacher:
    """For a run that learns from `train_rows` of the corpus, and holds out all other rows."""
    run = open_run(folder)
    to_ours = label_map(run, corpus)
    learned = recall_learned(run, corpus)
    if learned is None:
        raise UserError(f"{folder} does not record what it learned from. Train it again.")
    _refuse_leaks(run, learned, corpus, train_rows)
    return Teacher(run, learned, to_ours)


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
