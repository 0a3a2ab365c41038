"""The part of a train split that a low-resource run, and the prompts made for it, may see."""

import numpy as np


def stratified_subset(labels: np.ndarray, fraction: float, seed: int) -> np.ndarray:
    """Sorted row numbers: `fraction` of each class, and never less than one row of it.

    For one seed, a smaller fraction is always part of a larger one.
    """
    order = np.random.default_rng(seed).permutation(len(labels))
    classes = strata(labels)[order]
    members = (order[classes == stratum] for stratum in np.unique(classes))
    return np.sort(
        np.concatenate([rows[: max(1, round(fraction * len(rows)))] for rows in members])
    )


def strata(labels: np.ndarray) -> np.ndarray:
    """Class indices as they are; real-valued labels by quintile."""
    if labels.dtype.kind != "f":
        return labels
    return np.searchsorted(np.quantile(labels, [0.2, 0.4, 0.6, 0.8]), labels)
