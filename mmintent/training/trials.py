"""`assist.mode=auto`: a seed is fitted with and without the assist rows, and the best stays."""

from typing import Any

import numpy as np
from scipy.special import log_softmax

from mmintent.inference.calibration import fit_temperature
from mmintent.inference.decisions import merit, score
from mmintent.schema import Labels
from mmintent.training.mixing import MixedSet

WITHOUT = "none"


def modes_to_try(mixed: MixedSet, has_media: bool) -> list[str]:
    """With no teacher, the fit without assist rows is one, unless it needs clips."""
    if mixed.taught is None and has_media:
        return [WITHOUT, "labels"]
    if not mixed.has_labels:
        return [WITHOUT, "teacher"]
    return [WITHOUT, "labels" if mixed.taught is None else "teacher", "both"]


def judge(
    logits: dict[str, np.ndarray], targets: np.ndarray, labels: Labels, measure: str
) -> dict[str, Any]:
    """The `chosen` mode, and each mode's figure on `validation`, from its logits there.

    A mode can win if it scores at least as well as none, and about as well as the best. Among
    those the loss decides, since it varies less by chance than a count of right rows.
    """
    merits = {m: merit(score(found, targets, labels, []), measure) for m, found in logits.items()}
    chosen = max(merits, key=merits.__getitem__)
    if labels.names:
        best = merits[chosen]
        standard_error = (best * (1 - best) / len(targets)) ** 0.5
        least = max(merits[WITHOUT], best - standard_error / 2)
        close = [mode for mode in merits if merits[mode] >= least]
        chosen = min(close, key=lambda mode: _calibrated_loss(logits[mode], targets))
    figures = {mode: abs(value) for mode, value in merits.items()}
    return {"chosen": chosen, "measure": measure if labels.names else "mae", "validation": figures}


def over_trials(seeds: dict[int, dict[str, Any]]) -> dict[str, Any]:
    """For a run's summary: each seed's choice, the mean figures, and what the choices gained."""
    trials = {seed: figures["assist"] for seed, figures in seeds.items()}
    first, found = next(iter(trials.values())), [one["validation"] for one in trials.values()]
    gains = [t["validation"][t["chosen"]] - t["validation"][WITHOUT] for t in trials.values()]
    return {
        "measure": first["measure"],
        "chosen": {str(seed): one["chosen"] for seed, one in trials.items()},
        "validation": {mode: float(np.mean([f[mode] for f in found])) for mode in found[0]},
        "worth": float(np.mean(gains)),
    }


def _calibrated_loss(logits: np.ndarray, targets: np.ndarray) -> float:
    inside = np.flatnonzero(targets < logits.shape[1])
    logs = log_softmax(logits / fit_temperature(logits, targets), axis=1)
    return -float(logs[inside, targets[inside]].sum())
