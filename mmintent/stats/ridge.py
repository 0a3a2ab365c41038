"""Ridge regression on standardised vectors, for several penalties at the cost of one."""

from collections.abc import Sequence

import numpy as np

# A feature that hardly varies in train must not be blown up where it does.
LEAST_SPREAD_SHARE = 0.01


def fit_ridge(
    vectors: np.ndarray, wanted: np.ndarray, penalties: Sequence[float]
) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each penalty, weights and a bias that give a row's departure from the mean of `wanted`.

    Standardised rows have a length of about 1, so a penalty means the same at any width.
    """
    centre, spread = vectors.mean(0), vectors.std(0)
    spread = np.where(spread > 0, spread.clip(LEAST_SPREAD_SHARE * np.median(spread)), np.inf)
    scale = 1 / (spread * np.sqrt(len(centre)))
    rows, wanted = (vectors - centre) * scale, wanted - wanted.mean(0)
    # Whichever of the two squares is the smaller.
    is_wide = len(rows) < len(centre)
    values, basis = np.linalg.eigh(rows @ rows.T if is_wide else rows.T @ rows)
    projected, fits = basis.T @ (wanted if is_wide else rows.T @ wanted), []
    for penalty in penalties:
        solution = basis @ (projected / (values[:, None] + penalty))
        weights = scale[:, None] * (rows.T @ solution if is_wide else solution)
        fits.append((weights, -centre @ weights))
    return fits
