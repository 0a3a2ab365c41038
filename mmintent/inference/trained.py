"""A stored run's classifiers, and what validation fitted for them."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit, softmax

from mmintent.batches.utterances import Utterances
from mmintent.models.classifier import Classifier
from mmintent.models.registry import load_classifier
from mmintent.store.run import Run


@dataclass(frozen=True)
class TrainedModel:
    """One seed, or an ensemble of several, whose logits and fitted values are averaged."""

    classifiers: list[Classifier]
    thresholds: list[float]
    temperature: float

    @classmethod
    def load(cls, run: Run, seeds: list[int]) -> "TrainedModel":
        fitted = [figures for seed, figures in run.finished_seeds().items() if seed in seeds]
        sigmoids = np.clip([one["thresholds"] for one in fitted], 1e-15, 1 - 1e-15)
        thresholds = expit(logit(sigmoids).mean(0)).tolist()
        temperature = sum(one["temperature"] for one in fitted) / len(fitted)
        return cls([load_classifier(run, seed) for seed in seeds], thresholds, temperature)

    def logits(self, utterances: Utterances) -> np.ndarray:
        asked = utterances.without_targets()
        return np.mean([classifier.logits(asked) for classifier in self.classifiers], axis=0)

    def probabilities(self, logits: np.ndarray) -> np.ndarray:
        return softmax(logits / self.temperature, axis=1)
