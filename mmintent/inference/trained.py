"""A stored run's classifiers, and what validation fitted for them."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit, softmax

from mmintent.batches.utterances import Utterances
from mmintent.inference.decisions import decide
from mmintent.models.classifier import Classifier
from mmintent.models.registry import load_classifier
from mmintent.schema import Labels
from mmintent.store.run import Run


@dataclass(frozen=True)
class TrainedModel:
    """One seed, or an ensemble of several, whose logits and fitted values are averaged."""

    classifiers: list[Classifier]
    thresholds: list[float]
    temperature: float
    # For a corpus with no out-of-scope label: the top logit under which an utterance is flagged.
    # None in a run of release 0.1.0.
    decline_below: float | None

    @classmethod
    def load(cls, run: Run, seeds: list[int]) -> "TrainedModel":
        fitted = [figures for seed, figures in run.finished_seeds().items() if seed in seeds]
        sigmoids = np.clip([one["thresholds"] for one in fitted], 1e-15, 1 - 1e-15)
        thresholds = expit(logit(sigmoids).mean(0)).tolist()
        temperature = sum(one["temperature"] for one in fitted) / len(fitted)
        limits = [one["decline_below"] for one in fitted if one.get("decline_below") is not None]
        classifiers = [load_classifier(run, seed) for seed in seeds]
        return cls(classifiers, thresholds, temperature, float(np.mean(limits)) if limits else None)

    def logits(self, utterances: Utterances) -> np.ndarray:
        asked = utterances.without_targets()
        return np.mean([classifier.logits(asked) for classifier in self.classifiers], axis=0)

    def is_out_of_scope(self, logits: np.ndarray, labels: Labels) -> np.ndarray:
        if labels.out_of_scope:
            return decide(logits, labels, self.thresholds) == labels.outputs
        return logits.max(1) < (-np.inf if self.decline_below is None else self.decline_below)

    def probabilities(self, logits: np.ndarray) -> np.ndarray:
        return softmax(logits / self.temperature, axis=1)
