"""From any classifier's logits to thresholds, a temperature, labels and scores."""

import numpy as np
from scipy.special import expit, log_softmax

from mmintent.schema import Labels
from mmintent.stats import metrics

TEMPERATURES: list[float] = np.geomspace(0.2, 5, 81).tolist()


def fit_thresholds(train_logits: np.ndarray, train_targets: np.ndarray) -> list[float]:
    """For each class, the sigmoid under which a row is out of scope: max(0.5, 1 - s).

    s is the root mean square of 1 - p over the class's training rows. A class with none is never
    accepted.
    """
    shortfall = 1 - expit(train_logits)
    own = (shortfall[train_targets == index, index] for index in range(shortfall.shape[1]))
    return [max(0.5, 1 - float(np.sqrt(np.mean(s**2)))) if len(s) else 1.0 for s in own]


def fit_shared_threshold(logits: np.ndarray, targets: np.ndarray) -> list[float]:
    """One sigmoid for all classes: that which gets the most validation rows right."""
    top, classes = logits.max(1).astype(float), logits.argmax(1)
    order = top.argsort()
    gains = (targets == logits.shape[1]).astype(int) - (targets == classes)
    # Halfway between the last row that is rejected and the first that is kept.
    edges = np.concatenate([[-np.inf], top[order], [np.inf]])
    totals = np.where(edges[:-1] < edges[1:], np.cumsum([0, *gains[order]]), -np.inf)
    rejected = totals.argmax()
    return [float(expit(edges[rejected : rejected + 2].mean()))] * logits.shape[1]


def fit_temperature(logits: np.ndarray, targets: np.ndarray) -> float:
    """What to divide logits by, so that scores are as sure as validation bears out.

    Every row is taken to be wrong once in len(rows) + 2 times, or a small split without a mistake
    would make all scores 1.
    """
    inside = targets < logits.shape[1]
    if logits.shape[1] == 1 or not inside.any():
        return 1.0
    known, classes = logits[inside], targets[inside]
    doubt = 1 / (len(known) + 2)

    def cross_entropy(temperature: float) -> float:
        logs = log_softmax(known / temperature, axis=1)
        return -((1 - doubt) * logs[np.arange(len(logs)), classes].mean() + doubt * logs.mean())

    return min(TEMPERATURES, key=cross_entropy)


def decide(logits: np.ndarray, labels: Labels, thresholds: list[float]) -> np.ndarray:
    """Each row's class index, or its number in regression."""
    if labels.task == "regression":
        return logits[:, 0].astype(float)
    classes = logits.argmax(1)
    if not thresholds:
        return classes
    is_unknown = expit(logits.max(1).astype(float)) < np.array(thresholds)[classes]
    return np.where(is_unknown, len(thresholds), classes)


def score(
    logits: np.ndarray, targets: np.ndarray, labels: Labels, thresholds: list[float]
) -> metrics.Scores:
    predicted = decide(logits, labels, thresholds)
    if labels.task == "regression":
        return metrics.regression(targets, predicted)
    if labels.out_of_scope:
        return metrics.open_set(targets, predicted, decide(logits, labels, []), logits.shape[1])
    return metrics.classification(targets, predicted)


def merit(scores: metrics.Scores, measure: str) -> float:
    """The validation figure that picks an epoch and a seed. Higher is better."""
    return -scores["mae"] if "mae" in scores else scores.get(f"in_scope_{measure}", scores[measure])


def label_of(value: float, labels: Labels) -> str | float:
    return labels.names[int(value)] if labels.names else float(value)
