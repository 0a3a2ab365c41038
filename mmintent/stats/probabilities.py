"""Two functions that SciPy has too, though it takes a third of a second to import."""

import numpy as np


def softmax(logits: np.ndarray) -> np.ndarray:
    """Over each row."""
    powers = np.exp(logits - logits.max(1, keepdims=True))
    return powers / powers.sum(1, keepdims=True)


def sigmoid(logits: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-logits.clip(-700, None)))
