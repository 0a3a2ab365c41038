"""`train`: a recipe's seeds, each trained, scored once and stored."""

import copy
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save_file

from mmintent import workspace
from mmintent.console import is_main_process, notice
from mmintent.devices import enough_memory
from mmintent.inference.decisions import (
    decide,
    fit_shared_threshold,
    fit_temperature,
    fit_thresholds,
    label_of,
    score,
)
from mmintent.inference.examples import Examples
from mmintent.models.interface import Method
from mmintent.models.registry import build_model
from mmintent.models.weights import save_weights
from mmintent.recipe_files import Overrides, Seeds, flat_overrides, load_recipe
from mmintent.store import run as stored
from mmintent.store.run import Run
from mmintent.training import processes
from mmintent.training.assist import assist, keep_head
from mmintent.training.identity import usual_folder
from mmintent.training.loop import Loop, best_epoch, start_from_sample
from mmintent.training.plan import Plan, make_plan
from mmintent.training.processes import on_first, shared_logits
from mmintent.training.run_folder import claim_folder, summarise
from mmintent.training.tracking import epoch_logger

CHECKPOINT = "checkpoint.pt"
SUBSPACE_ROWS = 64
SCALING_FRAMES = 20_000


def train(
    recipe: str | Path,
    overrides: Overrides = (),
    *,
    seeds: Seeds = None,
    out: str | Path | None = None,
) -> Run:
    """Trains a recipe, or goes on with it. Seeds that the run already has are not trained again.

    Without `out`, the run's folder in the workspace is named after its settings and inputs.
    """
    given = flat_overrides(overrides, seeds)
    return run_plan(make_plan(load_recipe(recipe, given).config, given), out)


def run_plan(plan: Plan, out: str | Path | None = None, wait: bool = False) -> Run:
    config = plan.config
    folder = Path(out).expanduser() if out else usual_folder(plan.manifest.identity, config)
    with processes.exclusive(folder, wait):
        run = on_first(lambda: claim_folder(folder, plan))
        for seed in config.seeds:
            if seed in on_first(run.finished_seeds):
                notice(f"Seed {seed} is already trained in {folder}.")
            else:
                with enough_memory("Lower train.batch_size, text.max_tokens or the model's size"):
                    _train_seed(run, plan, seed)
            if is_main_process():
                workspace.remove_file(run.seed_folder(seed) / CHECKPOINT)
        on_first(lambda: summarise(run))
    return run


def _train_seed(run: Run, plan: Plan, seed: int) -> None:
    config, labels, folder = plan.config, plan.problem.labels, run.seed_folder(seed)
    train, validation, test = (plan.examples[split] for split in ("train", "validation", "test"))
    checkpoint = folder / CHECKPOINT
    encoder = copy.deepcopy(plan.encoder)
    assisted, resumes = None, on_first(checkpoint.exists)
    if plan.assist_set and not resumes:
        assisted = assist(encoder, plan.assist_set, config, seed)
    torch.manual_seed(seed)
    # On the CPU whether or not the assist stage ran, so that a method is built the same way.
    encoder.cpu()
    model = build_model(config, encoder, plan.problem)
    if not resumes:
        start_from_sample(model, train)
    if assisted and config.assist.keep_head:
        keep_head(model, assisted)
    for name, media in config.media.items():
        if media.standardise:
            model.scaling[name].fit(train.media[name].sample(SCALING_FRAMES))  # type: ignore[operator]
    if not resumes:
        _store_subspaces(model, validation, folder / stored.SUBSPACES.format(moment="before"))
    with epoch_logger(config, folder) as log:
        title = f"Seed {seed}"
        loop = Loop(model, train, config.train, seed, title, checkpoint, validation, log)
        history = loop.run()
    _store_subspaces(model, validation, folder / stored.SUBSPACES.format(moment="after"))

    held_out, thresholds = loop.position.best_logits, []
    if labels.out_of_scope and config.train.threshold == "validation":
        thresholds = fit_shared_threshold(held_out, validation.targets)
    elif labels.out_of_scope:
        thresholds = fit_thresholds(shared_logits(model, train), train.targets)
    temperature = fit_temperature(held_out, validation.targets)
    logits = shared_logits(model, test)
    decisions = decide(logits, labels, thresholds)
    confidences = (logits / temperature).softmax(-1).amax(-1).tolist()
    rows = plan.test_rows
    predictions = [
        {
            "id": rows.ids[at],
            "label": label_of(rows.targets[at], labels),
            "prediction": label_of(decisions[at], labels),
            "confidence": confidences[at] if labels.names else None,
            "text": rows.texts[at],
        }
        for at in range(len(test))
    ]
    if labels.out_of_scope:
        for row, top in zip(predictions, decide(logits, labels, []), strict=True):
            row["top_intent"] = label_of(top, labels)
    figures = {
        "validation": score(held_out, validation.targets, labels, thresholds),
        "test": score(logits, test.targets, labels, thresholds),
        "best_epoch": best_epoch(history),
        "thresholds": thresholds,
        "temperature": temperature,
        "history": history,
        "versions": plan.manifest.versions,
    }
    if not is_main_process():
        return
    with workspace.replacing_file(folder / stored.WEIGHTS) as draft:
        save_weights(model, draft)
    workspace.write_json_lines(folder / stored.PREDICTIONS, predictions)
    workspace.write_json(folder / stored.METRICS, figures)


@torch.no_grad()
def _store_subspaces(model: Method, examples: Examples, path: Path) -> None:
    # Short rows, since the first step of training waits for this.
    short = np.argsort(examples.lengths, kind="stable")[: max(SUBSPACE_ROWS, len(examples) // 3)]
    rows = np.random.default_rng(0).permutation(short)[:SUBSPACE_ROWS]
    found = model.eval().subspaces(model.scaled(examples.batch(rows, model.device)))
    if found and is_main_process():
        with workspace.replacing_file(path) as draft:
            save_file({name: vectors.half().cpu() for name, vectors in found.items()}, draft)
