"""How a run's seeds are fitted: by the method itself, or by the gradient loop."""

from dataclasses import dataclass, field
from functools import reduce
from operator import add
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from mmintent.batches.utterances import Utterances
from mmintent.config import Config
from mmintent.errors import UserError
from mmintent.language.text import name_key
from mmintent.llm.budget import Estimate
from mmintent.models.classifier import Classifier, TrainingData
from mmintent.models.registry import asks_a_model, fits_itself, method_settings, model_class
from mmintent.schema import Labels
from mmintent.synthetic.intents import describe_intents
from mmintent.training.assist_sets import AssistSet
from mmintent.training.mixing import MixedSet


@dataclass(frozen=True)
class Fit:
    classifier: Classifier
    validation_logits: np.ndarray
    # Stored among the seed's figures, as the gradient loop's `history` and `best_epoch` are.
    figures: dict[str, Any] = field(default_factory=dict)


class Learner(Protocol):
    """Making one does the slow loading, so that a mistake shows before a run's folder exists."""

    # For the run's manifest: digests of pre-trained weights by setting, counts of rows, and the
    # versions of libraries.
    digests: dict[str, str]
    counts: dict[str, int]
    versions: dict[str, str]

    def describe(self, run_folder: Path) -> None:
        """Writes what all of the run's seeds need in order to be loaded."""

    def fit(self, seed: int, seed_folder: Path) -> Fit:
        """The folder is for checkpoints and logs."""


class DirectLearner:
    """For a `SelfFitting` method."""

    def __init__(self, config: Config, data: TrainingData) -> None:
        self.config, self.data = config, data
        self.digests: dict[str, str] = self._fitted(0).digests if asks_a_model(config) else {}
        self.counts: dict[str, int] = {}
        self.versions: dict[str, str] = {}

    def describe(self, run_folder: Path) -> None:
        """Each seed saves all that it needs."""

    def fit(self, seed: int, seed_folder: Path) -> Fit:
        classifier = self._fitted(seed)
        return Fit(classifier, classifier.logits(self.data.validation.without_targets()))

    def estimate(self, rows: Utterances) -> Estimate:
        """What it would take to ask about `rows` for every seed."""
        return reduce(add, (self._fitted(seed).estimate(rows) for seed in self.config.seeds))

    def _fitted(self, seed: int) -> Any:
        return model_class(self.config).fit(self.data, method_settings(self.config), seed)


def make_learner(
    config: Config,
    labels: Labels,
    splits: dict[str, Utterances],
    assist_set: AssistSet | None,
    mixed: MixedSet | None,
) -> Learner:
    if not fits_itself(config):
        from mmintent.training.gradient import GradientLearner

        return GradientLearner(config, labels, splits, assist_set, mixed)
    assist = None
    if config.assist.mode == "auto":
        raise UserError(f"{config.method} fits itself, once. Choose another assist.mode than auto.")
    if mixed:
        assist = mixed.lesson(config.assist.mode).rows
    elif assist_set:
        indices = labels.indices()
        targets = np.array([indices[name_key(label)] for label in assist_set.labels])
        assist = Utterances(assist_set.texts, targets=targets)
    described = describe_intents(labels, config.corpus, config.train.descriptions)
    data = TrainingData(labels, splits["train"], splits["validation"], assist, config, described)
    return DirectLearner(config, data)
