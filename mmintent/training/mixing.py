"""Assist rows that are mixed with the real ones, and what each is taught as under each mode."""

from dataclasses import dataclass, replace

import numpy as np

from mmintent.batches.utterances import Utterances
from mmintent.config import Config
from mmintent.errors import UserError
from mmintent.language.text import name_key
from mmintent.runtime.console import notice
from mmintent.schema import Labels
from mmintent.store.corpus import Corpus
from mmintent.training.assist_sets import AssistSet
from mmintent.training.processes import on_first
from mmintent.training.teachers import Teacher, label_with

UNLABELLED = -1


@dataclass(frozen=True)
class Lesson:
    """Rows with a target that may be spread over the intents."""

    # Their `targets` are the likeliest intents, for a method that needs one.
    rows: Utterances
    # (rows, outputs). None in regression.
    probabilities: np.ndarray | None


@dataclass(frozen=True)
class MixedSet:
    labels: Labels
    texts: list[str]
    # The class of each row's own label, or `UNLABELLED`.
    classes: np.ndarray
    # (rows, outputs): what the teachers say, if there are any.
    taught: np.ndarray | None
    # The texts whose labels were accepted in review, which no teacher overrules.
    reviewed: frozenset[str] = frozenset()

    @property
    def has_labels(self) -> bool:
        return bool((self.classes != UNLABELLED).any())

    def taught_by(self, outputs: np.ndarray) -> "MixedSet":
        return replace(self, taught=outputs)

    def lesson(self, mode: str) -> Lesson:
        """For `labels`, `teacher` or `both`."""
        if self.labels.task == "regression":
            assert self.taught is not None
            return Lesson(Utterances(self.texts, targets=self.taught[:, 0]), None)
        is_labelled, own = self.classes != UNLABELLED, as_probabilities(self.classes, self.labels)
        if mode == "labels":
            rows = np.flatnonzero(is_labelled)
            return Lesson(Utterances(self.texts, targets=self.classes).take(rows), own[rows])
        assert self.taught is not None
        is_reviewed = [text in self.reviewed for text in self.texts]
        trust = (np.where(is_reviewed, 1, 0.5 if mode == "both" else 0) * is_labelled)[:, None]
        blend = (trust * own + (1 - trust) * self.taught).astype(np.float32)
        return Lesson(Utterances(self.texts, targets=blend.argmax(1)), blend)


def as_probabilities(classes: np.ndarray, labels: Labels) -> np.ndarray:
    """(rows, outputs). A row that is out of scope is spread evenly, as in the main stage."""
    even = np.full(labels.outputs, 1 / labels.outputs)
    return np.vstack([np.eye(labels.outputs), even]).astype(np.float32)[classes]


def make_mixed_set(
    found: AssistSet, teachers: list[Teacher], config: Config, corpus: Corpus
) -> MixedSet:
    """The same rows serve every seed, so that a teacher labels no more than `assist.max_rows`."""
    rows = np.sort(np.random.default_rng(0).permutation(len(found.texts))[: config.assist.max_rows])
    texts, indices = [found.texts[at] for at in rows], corpus.label_indices()
    classes = np.array([indices.get(name_key(found.labels[at]), UNLABELLED) for at in rows])
    mixed = MixedSet(corpus.labels, texts, classes, None, found.reviewed)
    if teachers:
        taught = on_first(lambda: label_with(teachers, texts, corpus))
        kept = np.flatnonzero(~np.isnan(taught[:, 0]))
        if not len(kept):
            raise UserError("The teacher named an intent for none of the assist rows.")
        if len(kept) < len(texts):
            notice(
                f"{len(texts) - len(kept):,} assist rows are left out: no teacher named an intent."
            )
        return replace(
            mixed, texts=[texts[at] for at in kept], classes=classes[kept], taught=taught[kept]
        )
    if not mixed.has_labels and (config.assist.mode != "auto" or config.media):
        raise UserError(
            f"The rows of {config.assist.data} have no labels. Add assist.teacher=RUN, with a run "
            "that reads the text alone."
        )
    return mixed
