"""The one interface that calibration, evaluation and prediction know a model by."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, Self

import numpy as np

from mmintent.batches.utterances import Utterances
from mmintent.config import Config
from mmintent.schema import Labels
from mmintent.store.run import Run


class Classifier(Protocol):
    def logits(self, utterances: Utterances) -> np.ndarray:
        """(rows, `labels.outputs`): a logit for each intent, or the one score of a regression.

        A row of NaN is no answer, which counts as a wrong one.
        """

    def save(self, folder: Path) -> None:
        """Writes what `load` needs into a seed's folder."""

    @classmethod
    def load(cls, run: Run, seed: int) -> Self:
        """Reads what `save` wrote into `run.seed_folder(seed)`."""


@dataclass(frozen=True)
class TrainingData:
    """All that a method may learn from. The test split is not part of it."""

    labels: Labels
    train: Utterances
    validation: Utterances
    # The rows of `assist.data`, which have texts and targets alone.
    assist: Utterances | None
    # The run's settings, and by name the intents that have a description.
    config: Config
    descriptions: dict[str, str]


class SelfFitting(Classifier, Protocol):
    """A method that fits itself, with no need of the gradient loop or of torch."""

    @classmethod
    def fit(cls, data: TrainingData, settings: Any, seed: int) -> Self:
        """`settings` is an instance of the `Settings` in the method's file."""
