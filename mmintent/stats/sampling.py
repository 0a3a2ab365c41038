"""The part of a train split that a low-resource run, and the prompts made for it, may see."""

import hashlib
from collections.abc import Sequence

import numpy as np


def stratified_subset(
    labels: np.ndarray, fraction: float, seed: int, ids: Sequence[str] | None = None
) -> np.ndarray:
    """Sorted row numbers: `fraction` of each class, and never less than one row of it.

    For one seed, a smaller fraction is always part of a larger one. Given `ids`, rows are drawn by
    those and not by their position, so an edit to other rows leaves the subset almost as it was.
    """
    members = _shuffled_classes(labels, seed, ids)
    return np.sort(
        np.concatenate([rows[: max(1, round(fraction * len(rows)))] for rows in members])
    )


def first_of_each(
    labels: np.ndarray, count: int, seed: int, ids: Sequence[str] | None = None
) -> np.ndarray:
    """As `stratified_subset`, but `count` rows of each class, or all of a smaller one."""
    return np.sort(np.concatenate([rows[:count] for rows in _shuffled_classes(labels, seed, ids)]))


def _shuffled_classes(labels: np.ndarray, seed: int, ids: Sequence[str] | None) -> list[np.ndarray]:
    if ids is None:
        order = np.random.default_rng(seed).permutation(len(labels))
    else:
        order = np.argsort([seeded_rank(seed, key) for key in ids])
    classes = strata(labels)[order]
    return [order[classes == stratum] for stratum in np.unique(classes)]


def seeded_rank(seed: int, key: str) -> int:
    """A random number that depends on nothing but the arguments."""
    hashed = hashlib.blake2b(f"{seed}/{key}".encode(errors="replace"), digest_size=7)
    return int.from_bytes(hashed.digest())


def strata(labels: np.ndarray) -> np.ndarray:
    """Class indices as they are; real-valued labels by quintile."""
    if labels.dtype.kind != "f":
        return labels
    return np.searchsorted(np.quantile(labels, [0.2, 0.4, 0.6, 0.8]), labels)
