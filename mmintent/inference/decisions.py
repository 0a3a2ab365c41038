"""From any classifier's logits to labels and scores."""

import numpy as np

from mmintent.schema import NO_ANSWER, Labels
from mmintent.stats import metrics
from mmintent.stats.probabilities import sigmoid


def decide(logits: np.ndarray, labels: Labels, thresholds: list[float]) -> np.ndarray:
    """Each row's class index or `NO_ANSWER`, or its number in regression."""
    if labels.task == "regression":
        return logits[:, 0].astype(float)
    classes = np.where(np.isnan(logits[:, 0]), NO_ANSWER, logits.argmax(1))
    if not thresholds:
        return classes
    is_unknown = sigmoid(logits.max(1).astype(float)) < np.array(thresholds)[classes]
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


def label_of(value: float, labels: Labels) -> str | float | None:
    if not labels.names:
        return float(value)
    return None if value == NO_ANSWER else labels.names[int(value)]
