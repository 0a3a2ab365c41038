"""A classifier on fixed vectors that fits in a second, and judges each of its own rows unseen.

It is kernel ridge regression through a sample of landmark rows (Nyström's method). Being linear in
the labels, it gives what it would have said of a row without that row, with no second fit.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve_triangular

from mmintent.stats.probabilities import softmax

LANDMARKS = 2500
# Higher than a classifier's, so that a wrong label does not vouch for its neighbours.
RIDGE = 0.3
LIKELY = 5
CALIBRATED_ROWS = 500
SHARPNESSES = np.geomspace(2, 20, 12)


@dataclass(frozen=True)
class Opinions:
    """For each row, its likeliest classes and their probabilities: (rows, up to `LIKELY`)."""

    classes: np.ndarray
    probabilities: np.ndarray
    # The logarithm of how much likelier the best other class is than the row's own. For a row with
    # none, how much likelier the second is than the first.
    doubt: np.ndarray

    @classmethod
    def of(cls, logits: np.ndarray, own: np.ndarray) -> "Opinions":
        """`own` is each row's class, or -1."""
        rows, count = np.arange(len(logits)), min(LIKELY, logits.shape[1])
        classes = np.argpartition(-logits, count - 1, axis=1)[:, :count]
        classes = np.take_along_axis(classes, np.argsort(-logits[rows[:, None], classes]), 1)
        own = np.where(own < 0, classes[:, 0], own)
        rival = np.where(classes[:, 0] == own, classes[:, min(1, count - 1)], classes[:, 0])
        likely = np.take_along_axis(softmax(logits), classes, 1)
        return cls(classes, likely, logits[rows, rival] - logits[rows, own])

    @classmethod
    def joined(cls, parts: list["Opinions"]) -> "Opinions":
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))


class Judge:
    def __init__(self, vectors: np.ndarray, classes: np.ndarray, count: int) -> None:
        """`vectors` have unit length. `count` is the number of classes."""
        self._landmarks = vectors[np.random.default_rng(0).permutation(len(vectors))[:LANDMARKS]]
        size = len(self._landmarks)
        among = np.linalg.cholesky(
            self._kernel(self._landmarks).astype(float) + 1e-4 * np.eye(size)
        )
        among = among.astype(np.float32)
        features = solve_triangular(among, self._kernel(vectors).T, lower=True, check_finite=False)
        gram = np.linalg.cholesky(features @ features.T + RIDGE * np.eye(size, dtype=np.float32))
        features = solve_triangular(gram, features, lower=True, check_finite=False)
        wanted = np.eye(count, dtype=np.float32)[classes]
        weights, leverage = features @ wanted, np.einsum("ij,ij->j", features, features)[:, None]
        unseen = (features.T @ weights - leverage * wanted) / (1 - leverage)
        sharpness = _fit_sharpness(unseen, classes)
        # (rows, classes): each row's logits, had it been left out.
        self.unseen_logits = sharpness * unseen
        weights = solve_triangular(gram, weights, lower=True, trans="T")
        self._weights = sharpness * solve_triangular(among, weights, lower=True, trans="T")

    def logits(self, vectors: np.ndarray) -> np.ndarray:
        return self._kernel(vectors) @ self._weights

    def _kernel(self, vectors: np.ndarray) -> np.ndarray:
        return np.exp(vectors @ self._landmarks.T - 1)


def _fit_sharpness(scores: np.ndarray, classes: np.ndarray) -> float:
    step = 1 + len(scores) // CALIBRATED_ROWS
    scores, classes = scores[::step], classes[::step]

    def likelihood(sharpness: float) -> float:
        return np.log(softmax(sharpness * scores)[np.arange(len(scores)), classes] + 1e-12).sum()

    return float(max(SHARPNESSES.tolist(), key=likelihood))
