"""From any classifier's logits to labels and scores."""

import numpy as np

from mmintent.schema import Labels
from mmintent.stats import metrics
from mmintent.stats.probabilities import sigmoid


def decide(logits: np.ndarray, labels: Labels, thresholds: list[float]) -> np.ndarray:
    """Each row's class index, or its number in regression."""
    if labels.task == "regression":
        return logits[:, 0].astype(float)
    classes = logits.argmax(1)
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


def label_of(value: float, labels: Labels) -> str | float:
    return labels.names[int(value)] if labels.names else float(value)
