"""A classifier that fits in seconds, for checking labels: TF-IDF and logistic regression."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from mmintent.language.text import UNSPACED


def vectorizer() -> Any:
    from sklearn.feature_extraction.text import TfidfVectorizer

    # Words, `?` and `!`, and single characters of the scripts that are written without spaces.
    tokens = rf"[{UNSPACED}?!]|\w+|\S"
    return TfidfVectorizer(
        token_pattern=tokens, ngram_range=(1, 2), sublinear_tf=True, dtype=np.float32
    )


def probabilities(known: Any, targets: np.ndarray, unknown: Any, classes: int) -> np.ndarray:
    """(rows of `unknown`, classes), fitted on the vectors `known`. An unseen class gets 0."""
    from sklearn.linear_model import SGDClassifier

    result = np.zeros((unknown.shape[0], classes))
    seen = np.unique(targets)
    if len(seen) == 1:
        result[:, seen] = 1
        return result
    # Few passes: about 100,000 updates, and never under five over the data.
    passes = int(np.clip(100_000 // len(targets), 5, 200))
    model = SGDClassifier(
        "log_loss", alpha=0.1 / len(targets), max_iter=passes, tol=None, random_state=0, n_jobs=-1
    )
    # Every class weighs the same, or each row of a rare intent would look mislabelled.
    weights = len(targets) / len(seen) / np.bincount(targets)[targets]
    result[:, seen] = model.fit(known, targets, sample_weight=weights).predict_proba(unknown)
    return result


def fit_and_predict(
    texts: Sequence[str], targets: np.ndarray, others: Sequence[str], classes: int
) -> np.ndarray:
    vectors = vectorizer()
    return probabilities(vectors.fit_transform(texts), targets, vectors.transform(others), classes)
