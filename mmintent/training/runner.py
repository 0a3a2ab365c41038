"""`train`: a recipe's seeds, each fitted, calibrated, scored once and stored."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from mmintent.batches.utterances import Utterances
from mmintent.errors import UserError
from mmintent.files.recipes import Overrides, Seeds, departures, flat_overrides, load_recipe
from mmintent.inference.calibration import (
    fit_decline_limit,
    fit_shared_threshold,
    fit_temperature,
    fit_thresholds,
    fit_weighted_threshold,
)
from mmintent.inference.decisions import decide, label_of, score
from mmintent.inference.trained import TrainedModel
from mmintent.llm.budget import Estimate
from mmintent.models.registry import asks_a_model
from mmintent.runtime.console import is_main_process, notice
from mmintent.schema import NO_ANSWER, Labels
from mmintent.store import run as stored
from mmintent.store.run import Run
from mmintent.training import processes
from mmintent.training.identity import usual_folder
from mmintent.training.learner import DirectLearner, Fit
from mmintent.training.plan import Plan, make_plan
from mmintent.training.processes import on_first
from mmintent.training.run_folder import claim_folder, summarise


def train(
    recipe: str | Path,
    overrides: Overrides = (),
    *,
    seeds: Seeds = None,
    out: str | Path | None = None,
    dry_run: bool = False,
    max_cost: float | None = None,
) -> Run | Estimate:
    """Trains a recipe, or goes on with it. Seeds that the run already has are not trained again.

    Args:
        recipe: `METHOD/CORPUS`, such as `best/calls`, or a YAML file of settings.
        overrides: Settings that replace the recipe's, as `{"train.lr": 1e-4}` or
            `["train.lr=1e-4"]`.
        seeds: One model is trained for each. By default, the recipe's.
        out: The run's folder. By default, one in the workspace that is named after the run's
            settings and inputs.
        dry_run: For `chat`: whether to send nothing, and return a prompt and an estimate.
        max_cost: For `chat`: the setting `model.max_cost`.

    Returns:
        The run, whose `metrics` are the means and spreads over its seeds. With `dry_run`, an
        `Estimate`.
    """
    typed = flat_overrides(overrides, seeds)
    if max_cost is not None:
        if max_cost < 0:
            raise UserError("--max-cost cannot be negative.")
        typed["model.max_cost"] = max_cost
    config = load_recipe(recipe, typed).config
    if (dry_run or max_cost is not None) and not asks_a_model(config):
        raise UserError(
            f"--dry-run and --max-cost are for chat, and {config.method} asks no model."
        )
    # A file's settings are the user's too, unless it is a run's own, which is repeated as it is.
    path = Path(recipe).expanduser()
    is_users_file = path.is_file() and not path.with_name(stored.MANIFEST).exists()
    given = {*typed, *(departures(config) if is_users_file else ())}
    plan = make_plan(config, given)
    if not dry_run:
        return run_plan(plan, out)
    assert isinstance(plan.learner, DirectLearner)
    return plan.learner.estimate(plan.splits["validation"].followed_by(plan.splits["test"]))


def run_plan(plan: Plan, out: str | Path | None = None, wait: bool = False) -> Run:
    config = plan.config
    folder = Path(out).expanduser() if out else usual_folder(plan.manifest.identity, config)
    with processes.exclusive(folder, wait):
        run = on_first(lambda: claim_folder(folder, plan))
        for seed in config.seeds:
            if seed in on_first(run.finished_seeds):
                notice(f"Seed {seed} is already trained in {folder}.")
            else:
                _train_seed(run, plan, seed)
            if is_main_process():
                stored.remove_checkpoints(run.seed_folder(seed))
        on_first(lambda: summarise(run))
    return run


def _train_seed(run: Run, plan: Plan, seed: int) -> None:
    labels, folder = plan.manifest.labels, run.seed_folder(seed)
    fit = plan.learner.fit(seed, folder)
    trained = _calibrated(fit, plan)
    logits = {"validation": fit.validation_logits, "test": trained.logits(plan.splits["test"])}
    figures: dict[str, Any] = {
        split: score(found, plan.splits[split].targets, labels, trained.thresholds)
        for split, found in logits.items()
    }
    figures |= {"thresholds": trained.thresholds, "temperature": trained.temperature}
    figures |= (
        {"decline_below": trained.decline_below}
        | fit.figures
        | {"versions": plan.manifest.versions}
    )
    if usage := getattr(fit.classifier, "usage", None):
        figures["usage"] = asdict(usage)
    predictions = {
        split: _predictions(plan.splits[split], found, trained, labels)
        for split, found in logits.items()
    }
    if is_main_process():
        stored.write_seed(folder, fit.classifier.save, predictions, figures)


def _calibrated(fit: Fit, plan: Plan) -> TrainedModel:
    train, targets = plan.splits["train"], plan.splits["validation"].targets
    labels, rule, logits = plan.manifest.labels, plan.config.train.threshold, fit.validation_logits
    thresholds, decline_below, is_answered = [], None, ~np.isnan(logits[:, 0])
    logits, targets = logits[is_answered], targets[is_answered]
    if not is_answered.any():
        return TrainedModel([fit.classifier], [], 1.0, None)
    if not labels.out_of_scope:
        decline_below = fit_decline_limit(logits) if labels.names else None
    elif rule == "train":
        of_train = fit.classifier.logits(train.without_targets())
        is_answered = ~np.isnan(of_train[:, 0])
        thresholds = fit_thresholds(of_train[is_answered], train.targets[is_answered])
    else:
        fitter = fit_shared_threshold if rule == "validation" else fit_weighted_threshold
        thresholds = fitter(logits, targets)
    temperature = fit_temperature(logits, targets)
    return TrainedModel([fit.classifier], thresholds, temperature, decline_below)


def _predictions(
    rows: Utterances, logits: np.ndarray, trained: TrainedModel, labels: Labels
) -> list[dict[str, Any]]:
    decisions = decide(logits, labels, trained.thresholds)
    confidences = trained.probabilities(logits).max(1).tolist()
    predictions = [
        {
            "id": rows.ids[at],
            "label": label_of(rows.targets[at], labels),
            "prediction": label_of(decisions[at], labels),
            "confidence": confidences[at] if labels.names and decisions[at] != NO_ANSWER else None,
            "text": rows.texts[at],
        }
        for at in range(len(rows))
    ]
    if labels.out_of_scope:
        for row, top in zip(predictions, decide(logits, labels, []), strict=True):
            row["top_intent"] = label_of(top, labels)
    return predictions
