"""Scores, as fractions. Precision, recall and F1 are scikit-learn's."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from mmintent.schema import NO_ANSWER, Labels

Scores = dict[str, float]
# The share of rows for which a model named no intent. It is left out where there is none.
UNANSWERED = "unanswered"


def classification(truth: np.ndarray, predicted: np.ndarray) -> Scores:
    """Macro scores average over the classes that occur in either array."""
    _, precision, recall, f1, support = _by_class(truth, predicted)
    scores = {"accuracy": np.mean(truth == predicted), "macro_f1": f1.mean()}
    scores |= {"macro_precision": precision.mean(), "macro_recall": recall.mean()}
    scores["weighted_f1"] = np.average(f1, weights=support)
    scores["weighted_precision"] = np.average(precision, weights=support)
    if (predicted == NO_ANSWER).any():
        scores[UNANSWERED] = np.mean(predicted == NO_ANSWER)
    return {name: float(value) for name, value in scores.items()}


def open_set(truth: np.ndarray, predicted: np.ndarray, closed: np.ndarray, unknown: int) -> Scores:
    """`predicted` may hold the last class, `unknown`; `closed` is the top in-scope class."""
    occurring, _, _, f1, _ = _by_class(truth, predicted)
    is_intent = occurring != unknown
    scores = classification(truth, predicted)
    scores["f1_in_scope"] = float(f1[is_intent].sum() / max(is_intent.sum(), 1))
    scores["f1_out_of_scope"] = float(f1[~is_intent].sum())
    inside = truth != unknown
    if inside.any():
        in_scope = classification(truth[inside], closed[inside])
        scores |= {
            f"in_scope_{name}": value for name, value in in_scope.items() if name != UNANSWERED
        }
    return scores


def _by_class(truth: np.ndarray, predicted: np.ndarray) -> tuple[np.ndarray, ...]:
    """The classes that occur in either array, and their precision, recall, F1 and support."""
    # It takes a second to import, which `predict` should not wait for.
    from sklearn.metrics import precision_recall_fscore_support

    occurring = np.union1d(truth, predicted[predicted != NO_ANSWER])
    with warnings.catch_warnings():
        # With a row or two an intent, it suspects that the classes are scores.
        warnings.filterwarnings("ignore", "The number of unique classes")
        found = precision_recall_fscore_support(truth, predicted, labels=occurring, zero_division=0)
    return occurring, *found


def regression(truth: np.ndarray, predicted: np.ndarray) -> Scores:
    """MOSI's measures. Toolkits differ on whether a zero counts in Acc-2, so both are given."""
    varies = truth.std() > 0 and predicted.std() > 0
    scores = {
        "mae": np.abs(truth - predicted).mean(),
        "correlation": np.corrcoef(truth, predicted)[0, 1] if varies else 0.0,
    }
    for name, edge in (("acc7", 3), ("acc5", 2)):
        rounded = [np.round(values.clip(-edge, edge)) for values in (truth, predicted)]
        scores[name] = np.mean(rounded[0] == rounded[1])
    nonzero = truth != 0
    sides = {
        "with_zeros": (truth >= 0, predicted >= 0),
        "without_zeros": (truth[nonzero] > 0, predicted[nonzero] > 0),
    }
    for name, (true_side, predicted_side) in sides.items():
        if len(true_side):
            binary = classification(true_side.astype(int), predicted_side.astype(int))
            scores |= {f"acc2_{name}": binary["accuracy"], f"f1_{name}": binary["weighted_f1"]}
    return {name: float(value) for name, value in scores.items()}


def of_predictions(rows: Sequence[Mapping[str, Any]], labels: Labels) -> Scores:
    """From rows of a seed's `predictions.jsonl`. With no rows there are no scores."""
    if not rows:
        return {}
    if not labels.names:
        return regression(*(np.array([r[key] for r in rows]) for key in ("label", "prediction")))
    indices = {None: NO_ANSWER} | {name: at for at, name in enumerate(labels.names)}
    truth, predicted = (
        np.array([indices[r[key]] for r in rows]) for key in ("label", "prediction")
    )
    if not labels.out_of_scope:
        return classification(truth, predicted)
    closed = np.array([indices[row.get("top_intent", row["prediction"])] for row in rows])
    scores = open_set(truth, predicted, closed, labels.outputs)
    # A run in format 1 did not store the top intent of a row that it declined.
    has_top = "top_intent" in rows[0]
    return {key: value for key, value in scores.items() if has_top or key[:9] != "in_scope_"}


def without_copies(by_seed: Mapping[int, Scores], copies: int, rows: int) -> dict:
    """The part of `metrics.json` for the test rows that copy nothing that was learned from."""
    summary = over_seeds({seed: {"test": scores} for seed, scores in by_seed.items()}, ["test"])
    return {"without_copies": {"copies": copies, "rows": rows - copies} | summary}


def over_seeds(by_seed: Mapping[int, Mapping[str, Scores]], splits: Sequence[str]) -> dict:
    """Each split's means, then their sample standard deviations, then every seed's figures."""
    summary: dict = {split: {} for split in splits}
    spread: dict = {split: {} for split in splits}
    for split in splits:
        found = [scores[split] for scores in by_seed.values()]
        if any(UNANSWERED in scores for scores in found):
            found = [scores | {UNANSWERED: scores.get(UNANSWERED, 0.0)} for scores in found]
        first, *others = found
        for name in (name for name in first if all(name in scores for scores in others)):
            values = [scores[name] for scores in found]
            summary[split][name] = float(np.mean(values))
            # One seed has no spread, and 0 would claim that it had been measured.
            spread[split][name] = float(np.std(values, ddof=1)) if len(values) > 1 else None
    seeds = {str(seed): {s: scores[s] for s in splits} for seed, scores in sorted(by_seed.items())}
    return summary | {"std": spread, "seeds": seeds}
