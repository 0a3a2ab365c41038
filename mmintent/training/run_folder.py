"""Starts a run's folder or takes it up again, and sums up its seeds."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from mmintent import workspace
from mmintent.errors import UserError, some
from mmintent.inference.trained import Trained
from mmintent.metrics import of_predictions, over_seeds, without_copies
from mmintent.recipe_files import config_yaml
from mmintent.store import run as stored
from mmintent.store.learned import write_learned
from mmintent.store.run import Run
from mmintent.training.identity import differences
from mmintent.training.plan import Plan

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
                f"{folder} holds a run that differs in {some(changed)}. "
                "Choose another --out, or delete that folder."
            )
        if finished:
            kept = replace(plan.manifest, versions=before.versions, edition=before.edition)
            run = replace(run, manifest=kept)
    elif folder.is_file() or any(folder.glob("[!.]*")):
        raise UserError(f"{folder} holds something other than a run. Choose another --out.")
    workspace.write_json(folder / stored.MANIFEST, run.manifest)
    write_learned(folder, plan.learned, adds=bool(finished))
    config = replace(plan.config, seeds=tuple(sorted({*plan.config.seeds, *finished})))
    if len(finished) < len(config.seeds):
        # The summary marks the whole run as finished, and is made again from the seeds' own.
        (folder / stored.METRICS).unlink(missing_ok=True)
    with workspace.replacing_file(folder / stored.CONFIG) as draft:
        draft.write_text(config_yaml(config), encoding="utf-8")
    if not finished:
        with workspace.replacing_folder(folder / stored.ENCODER) as draft:
            plan.encoder.describe(draft)
    return replace(run, config=config)


def summarise(run: Run) -> None:
    seeds = run.finished_seeds()
    summary = over_seeds(seeds, ("validation", "test"))
    if copies := set(run.manifest.test_copies):
        rows = {s: [row for row in run.predictions(s) if row["id"] not in copies] for s in seeds}
        scores = {s: of_predictions(found, run.manifest.labels) for s, found in rows.items()}
        summary |= without_copies(scores, len(copies), run.manifest.counts["test"])
    workspace.write_json(run.folder / stored.METRICS, summary)


def _replays(run: Run, seed: int, plan: Plan) -> bool:
    """Whether today's code gets from a seed's weights what that seed stored.

    It catches an edit to a method that came with no new `REVISION`.
    """
    if not (run.seed_folder(seed) / stored.WEIGHTS).exists():
        return True
    try:
        trained = Trained.load(run, [seed])
    except RuntimeError as error:
        if "state_dict" in str(error):
            return False
        raise
    rows = run.predictions(seed)[:REPLAYED_ROWS]
    logits = trained.logits(plan.examples["test"], np.arange(len(rows)))
    if plan.problem.labels.names:
        now, field = (logits / trained.temperature).softmax(-1).amax(-1), "confidence"
    else:
        now, field = logits[:, 0], "prediction"
    return np.allclose(now.numpy(), [row[field] for row in rows], rtol=0, atol=REPLAY_TOLERANCE)
