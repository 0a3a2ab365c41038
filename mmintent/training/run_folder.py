"""Starts a run's folder or takes it up again, and sums up its seeds."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from mmintent.errors import UserError, list_briefly
from mmintent.inference.trained import TrainedModel
from mmintent.stats.metrics import of_predictions, over_seeds, without_copies
from mmintent.store import run as stored
from mmintent.store.learned import write_learned
from mmintent.store.run import Run
from mmintent.training.identity import differences
from mmintent.training.plan import Plan
from mmintent.training.trials import over_trials

REPLAYED_ROWS = 32
# Far above the rounding between machines, and far below what a change to a model makes.
REPLAY_TOLERANCE = 0.005


def claim_folder(folder: Path, plan: Plan) -> Run:
    """Makes sure that any seeds which it holds came from the same settings, inputs and code."""
    run = Run(folder, plan.manifest, plan.config)
    finished = run.finished_seeds()
    if (folder / stored.MANIFEST).exists():
        before = stored.read_manifest(folder)
        changed = differences(before.identity, plan.manifest.identity, plan.config)
        if not changed and finished and not finished.keys() >= set(plan.config.seeds):
            seed = next(iter(finished))
            changed = [] if _replays(run, seed, plan) else [f"how the code runs seed {seed}"]
        if changed and any(folder.glob("seed-*/*")):
            raise UserError(
                f"{folder} holds a run that differs in {list_briefly(changed)}. "
                "Choose another --out, or delete that folder."
            )
        if finished:
            kept = replace(plan.manifest, versions=before.versions, edition=before.edition)
            run = replace(
                run, manifest=replace(kept, choice=before.choice, reviewed=before.reviewed)
            )
    elif folder.is_file() or any(folder.glob("[!.]*")):
        raise UserError(f"{folder} holds something other than a run. Choose another --out.")
    seeds = tuple(sorted({*plan.config.seeds, *finished}))
    run = replace(run, config=replace(plan.config, seeds=seeds))
    if len(finished) < len(seeds):
        stored.write_summary(run, None)
    stored.write_description(run)
    write_learned(folder, plan.learned, adds=bool(finished))
    if not finished:
        plan.learner.describe(folder)
    return run


def summarise(run: Run) -> None:
    seeds = run.finished_seeds()
    summary = over_seeds(seeds, ("validation", "test"))
    if copies := set(run.manifest.test_copies):
        rows = {s: [row for row in run.predictions(s) if row["id"] not in copies] for s in seeds}
        scores = {s: of_predictions(found, run.manifest.labels) for s, found in rows.items()}
        summary |= without_copies(scores, len(copies), run.manifest.counts["test"])
    if run.config.assist.mode == "auto":
        summary["assist"] = over_trials(seeds)
    stored.write_summary(run, summary)


def _replays(run: Run, seed: int, plan: Plan) -> bool:
    """Whether today's code gets from a seed's weights what that seed stored.

    It catches an edit to a method that came with no new `REVISION`.
    """
    try:
        trained = TrainedModel.load(run, [seed])
    except FileNotFoundError:
        # The user has deleted the weights, to save space.
        return True
    except RuntimeError as error:
        if "state_dict" in str(error):
            return False
        raise
    rows = run.predictions(seed)[:REPLAYED_ROWS]
    logits = trained.logits(plan.splits["test"].take(range(len(rows))))
    if plan.manifest.labels.names:
        now, field = trained.probabilities(logits).max(1), "confidence"
    else:
        now, field = logits[:, 0], "prediction"
    before = np.array([row[field] for row in rows], float)
    return np.allclose(now, before, rtol=0, atol=REPLAY_TOLERANCE, equal_nan=True)
