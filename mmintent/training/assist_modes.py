"""Settles the `assist.` settings, so that a run stores only those which have an effect."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

from mmintent.config import Assist, Config
from mmintent.errors import UserError
from mmintent.runtime.console import notice
from mmintent.store.corpus import is_prepared
from mmintent.store.run import open_run
from mmintent.training.assist_sets import CORPUS_PREFIX, full_name

# A papers' recipe has these for a stage that trains the encoder alone, and only a little.
FROM_THE_MAIN_STAGE = ("lr", "new_layers_factor", "weight_decay", "clip_value", "clip_norm")
MIXED_STAGE: dict[str, Any] = {"schedule": "linear", "epochs": 2, "batch_size": 32}


def resolve_assist(config: Config, given: Collection[str]) -> Assist:
    """`given` are the keys that the user set."""
    teachers = [name for name in config.assist.teacher if name.lower() != "none"]
    stage = replace(
        config.assist,
        data=full_name(config.assist.data),
        teacher=tuple(dict.fromkeys(str(open_run(name).folder.resolve()) for name in teachers)),
        related=config.assist.related.lower(),
    )
    if stage.data == "none":
        if teachers:
            raise UserError("assist.teacher needs rows to label. Add assist.data=FILE")
        return replace(stage, mode="separate", related="none")
    asks_for_separate = stage.data == CORPUS_PREFIX + stage.related or "assist.keep_head" in given
    if asks_for_separate and not teachers and "assist.mode" not in given:
        stage = replace(stage, mode="separate")
    if teachers and stage.mode == "separate" and "assist.mode" not in given:
        stage, given = replace(stage, mode="teacher"), {*given, "assist.mode"}
    _check_teachers(stage)
    if stage.mode == "separate":
        return replace(stage, related="none")
    if config.method != "best" and "assist.mode" in given:
        usual = {key: getattr(config.train, key) for key in FROM_THE_MAIN_STAGE} | MIXED_STAGE
        stage = replace(stage, **{k: v for k, v in usual.items() if f"assist.{k}" not in given})
    if stage.related != "none" and not is_prepared(stage.related) and "assist.related" not in given:
        notice(f"{stage.related} is not prepared, so this run does not learn from it first.")
        return replace(stage, related="none")
    return stage


def _check_teachers(stage: Assist) -> None:
    if stage.teacher and stage.mode in ("separate", "labels"):
        raise UserError(f"assist.mode={stage.mode} has no use for assist.teacher. Drop one.")
    if not stage.teacher and stage.mode in ("teacher", "both"):
        raise UserError(f"assist.mode={stage.mode} needs a teacher. Add assist.teacher=RUN")
