"""A stored run's classifiers, and what validation fitted for them."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from mmintent.batches.utterances import Utterances
from mmintent.errors import UserError, list_briefly
from mmintent.inference.decisions import decide, merit
from mmintent.schema import Labels
from mmintent.stats.probabilities import sigmoid, softmax

# An exported model answers in less time than these take to import.
if TYPE_CHECKING:
    from mmintent.models.classifier import Classifier
    from mmintent.store.run import Run


@dataclass(frozen=True)
class TrainedModel:
    """One seed, or an ensemble of several, whose logits and fitted values are averaged."""

    classifiers: list["Classifier"]
    thresholds: list[float]
    temperature: float
    # For a corpus with no out-of-scope label: the top logit under which an utterance is flagged.
    # None in a run of release 0.1.0.
    decline_below: float | None

    @classmethod
    def load(cls, run: "Run", seeds: list[int]) -> "TrainedModel":
        from mmintent.models.registry import load_classifier

        fitted = [figures for seed, figures in run.finished_seeds().items() if seed in seeds]
        sigmoids = np.clip([one["thresholds"] for one in fitted], 1e-15, 1 - 1e-15)
        thresholds = sigmoid(np.log(sigmoids / (1 - sigmoids)).mean(0)).tolist()
        temperature = sum(one["temperature"] for one in fitted) / len(fitted)
        limits = [one["decline_below"] for one in fitted if one.get("decline_below") is not None]
        classifiers = [load_classifier(run, seed) for seed in seeds]
        return cls(classifiers, thresholds, temperature, float(np.mean(limits)) if limits else None)

    def logits(self, utterances: Utterances) -> np.ndarray:
        asked = utterances.without_targets()
        return np.mean([classifier.logits(asked) for classifier in self.classifiers], axis=0)

    def are_cut(self, texts: list[str]) -> list[bool]:
        """Whether each is longer than the classifier reads. One that reads all need not say."""
        reader = getattr(self.classifiers[0], "reader", None)
        return reader.are_cut(texts) if reader else [False] * len(texts)

    def is_out_of_scope(self, logits: np.ndarray, labels: Labels) -> np.ndarray:
        if labels.out_of_scope:
            return decide(logits, labels, self.thresholds) == labels.outputs
        return logits.max(1) < (-np.inf if self.decline_below is None else self.decline_below)

    def probabilities(self, logits: np.ndarray) -> np.ndarray:
        return softmax(logits / self.temperature)


def choose_seeds(run: "Run", seed: int | None, ensemble: bool) -> list[int]:
    """By default, the one that did best on validation."""
    seeds, measure = run.finished_seeds(), run.config.train.choose_by
    if seed is not None and seed not in seeds:
        raise UserError(f"{run.folder} has no seed {seed}. It has {list_briefly(list(seeds), 20)}.")
    if ensemble and seed is not None:
        raise UserError("An ensemble takes every seed. Drop --seed or --ensemble.")
    best = max(seeds, key=lambda one: merit(seeds[one]["validation"], measure))
    return list(seeds) if ensemble else [best if seed is None else seed]
