"""From a model to logits, and from logits to labels and scores."""

import numpy as np
import torch
import torch.nn.functional as F

from mmintent import metrics
from mmintent.inference.examples import Examples
from mmintent.models.interface import Method
from mmintent.schema import Labels

# A CPU is at full speed with fewer rows, and then less of a batch is padding.
BATCH_SIZES = {"cpu": 16, "gpu": 64}
TEMPERATURES: list[float] = np.geomspace(0.2, 5, 81).tolist()


@torch.no_grad()
def compute_logits(
    model: Method, examples: Examples, rows: np.ndarray | None = None
) -> torch.Tensor:
    """(rows, outputs) on the CPU. Always in 32 bits, so a prediction is the same on any machine."""
    if model.training:
        model.eval()
    order = np.arange(len(examples)) if rows is None else rows
    order = order[np.argsort(examples.lengths[order], kind="stable")]
    size = BATCH_SIZES["cpu" if model.device.type == "cpu" else "gpu"]
    batches = np.split(order, range(size, len(order), size))
    logits = torch.cat([model(examples.batch(part, model.device)).logits for part in batches])
    return logits.cpu()[np.argsort(order)]


def fit_thresholds(train_logits: torch.Tensor, train_targets: np.ndarray) -> list[float]:
    """For each class, the sigmoid under which a row is out of scope: max(0.5, 1 - s).

    s is the root mean square of 1 - p over the class's training rows. A class with none is never
    accepted.
    """
    shortfall = 1 - train_logits.sigmoid().numpy()
    own = (shortfall[train_targets == index, index] for index in range(shortfall.shape[1]))
    return [max(0.5, 1 - float(np.sqrt(np.mean(s**2)))) if len(s) else 1.0 for s in own]


def fit_shared_threshold(logits: torch.Tensor, targets: np.ndarray) -> list[float]:
    """One sigmoid for all classes: that which gets the most validation rows right."""
    top, classes = logits.double().max(-1)
    order = top.argsort().numpy()
    gains = (targets == logits.shape[1]).astype(int) - (targets == classes.numpy())
    # Halfway between the last row that is rejected and the first that is kept.
    edges = np.concatenate([[-np.inf], top.numpy()[order], [np.inf]])
    totals = np.where(edges[:-1] < edges[1:], np.cumsum([0, *gains[order]]), -np.inf)
    rejected = totals.argmax()
    return [float(torch.tensor(edges[rejected : rejected + 2].mean()).sigmoid())] * logits.shape[1]


def fit_temperature(logits: torch.Tensor, targets: np.ndarray) -> float:
    """What to divide logits by, so that scores are as sure as validation bears out.

    Every row is taken to be wrong once in len(rows) + 2 times, or a small split without a mistake
    would make all scores 1.
    """
    inside = torch.from_numpy(targets < logits.shape[1])
    if logits.shape[1] == 1 or not inside.any():
        return 1.0
    known, classes = logits[inside], torch.tensor(targets)[inside]
    doubt = 1 / (len(known) + 2)
    return min(
        TEMPERATURES,
        key=lambda t: F.cross_entropy(known / t, classes, label_smoothing=doubt).item(),
    )


def decide(logits: torch.Tensor, labels: Labels, thresholds: list[float]) -> np.ndarray:
    """Each row's class index, or its number in regression."""
    if labels.task == "regression":
        return logits[:, 0].double().numpy()
    top, classes = logits.max(-1)
    if not thresholds:
        return classes.numpy()
    is_unknown = top.double().sigmoid() < torch.tensor(thresholds, dtype=torch.float64)[classes]
    return np.where(is_unknown, len(thresholds), classes)


def score(
    logits: torch.Tensor, targets: np.ndarray, labels: Labels, thresholds: list[float]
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
