"""What is fitted to a classifier's logits: out-of-scope thresholds, and a temperature."""

import numpy as np
from scipy.special import expit, log_softmax, ndtr, stdtrit

TEMPERATURES: list[float] = np.geomspace(0.2, 5, 81).tolist()
# With no out-of-scope row to go by, this share of in-scope utterances is declined.
DECLINED_SHARE = 0.05
# A table has few out-of-scope rows because they are hard to think of, not because they are rare.
LEAST_OUT_OF_SCOPE_SHARE = 0.2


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


def fit_weighted_threshold(logits: np.ndarray, targets: np.ndarray) -> list[float]:
    """As `fit_shared_threshold`, but fit for a validation split with few out-of-scope rows.

    Those count for at least `LEAST_OUT_OF_SCOPE_SHARE` of it, and every row's top logit is blurred
    (by Silverman's rule), so that the threshold does not hang on one row.
    """
    top, is_outside = logits.max(1).astype(float), targets == logits.shape[1]
    if not 0 < is_outside.sum() < len(top):
        limit = fit_decline_limit(logits[~is_outside]) if not is_outside.all() else top.max()
        return [float(expit(limit))] * logits.shape[1]
    share = max(is_outside.mean(), LEAST_OUT_OF_SCOPE_SHARE)
    limits, gains = np.linspace(top.min() - 1, top.max() + 1, 1000), np.zeros(1000)
    lost = -(1 - share) * (logits.argmax(1) == targets)[~is_outside]
    for rows, worth in ((top[is_outside], share), (top[~is_outside], lost)):
        blur = max(rows.std() * len(rows) ** -0.2, 0.01 * top.std(), 1e-6)
        gains += [np.mean(worth * ndtr((limit - rows) / blur)) for limit in limits]
    # Where the two kinds lie far apart, the middle of the gap.
    return [float(expit(limits[gains >= gains.max() - 1e-4].mean()))] * logits.shape[1]


def fit_decline_limit(logits: np.ndarray) -> float:
    """From in-scope rows alone: the top logit under which an utterance is out of scope.

    A few rows say little about their lowest twentieth, so the limit is also no higher than the
    bound that Student's t gives for a new row.
    """
    top = logits.max(1).astype(float)
    if len(top) < 2:
        return float(top.min(initial=0) - np.ptp(logits))
    spread = top.std(ddof=1) * np.sqrt(1 + 1 / len(top))
    bound = top.mean() + stdtrit(len(top) - 1, DECLINED_SHARE) * spread
    return float(min(np.quantile(top, DECLINED_SHARE), bound))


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
