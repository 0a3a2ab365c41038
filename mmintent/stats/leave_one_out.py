"""How well fixed vectors tell classes apart, with no training loop and no rows held back."""

import numpy as np

RIDGE = 0.1


def leave_one_out_hits(vectors: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """For each row, whether kernel ridge regression on all the other rows finds its class.

    One matrix inverse gives every such prediction.
    """
    directions = unit(unit(vectors) - unit(vectors).mean(0))
    inverse = np.linalg.inv(np.exp(directions @ directions.T - 1) + RIDGE * np.eye(len(vectors)))
    wanted = np.eye(classes.max() + 1)[classes]
    predicted = wanted - inverse @ wanted / inverse.diagonal()[:, None]
    return predicted.argmax(1) == classes


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-12)
