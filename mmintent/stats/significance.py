"""Tells a real difference between two runs from the noise of seeds and of a small test split."""

from dataclasses import dataclass

import numpy as np
from scipy import stats


@dataclass(frozen=True)
class Difference:
    mean: float
    # Half of the 95% confidence interval, and the two-sided p. None if a run has only one seed.
    margin: float | None
    p: float | None


def paired_difference(
    ours: np.ndarray, control: np.ndarray, takes_one_seed: bool = False
) -> Difference:
    """Each array is (seeds, test rows): a hit as 0 or 1, or an absolute error.

    This is a t-test paired by test row, with each run's variance between seeds added (Welch).
    A test over seeds alone treats the test rows as the whole world, and one over rows alone takes
    a lucky seed for a better method. With `takes_one_seed`, a side that has only one adds nothing.
    """
    by_row = ours.mean(0) - control.mean(0)
    mean = float(by_row.mean())
    seeds = (side.mean(1) for side in (ours, control) if len(side) > 1 or not takes_one_seed)
    samples = (by_row, *seeds)
    if min(map(len, samples)) < 2:
        return Difference(mean, None, None)
    variances = np.array([sample.var(ddof=1) / len(sample) for sample in samples])
    if not variances.any():
        return Difference(mean, 0.0, float(mean == 0))
    freedom = variances.sum() ** 2 / (variances**2 / [len(s) - 1 for s in samples]).sum()
    error = float(np.sqrt(variances.sum()))
    p = float(2 * stats.t.sf(abs(mean) / error, freedom))
    return Difference(mean, float(stats.t.ppf(0.975, freedom)) * error, p)
