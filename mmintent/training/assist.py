"""Assist learning: the text encoder first trains on synthetic utterances, with its own head."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_model, save_model

from mmintent import downloads, workspace
from mmintent.config import Config
from mmintent.console import notice
from mmintent.devices import best_device, fast_precision, weights_digest
from mmintent.errors import UserError
from mmintent.inference.examples import Examples
from mmintent.models.interface import Method, Problem
from mmintent.models.methods import text as text_method
from mmintent.models.text_encoder import TextEncoder
from mmintent.schema import Labels
from mmintent.store import utterances
from mmintent.store.corpus import Corpus
from mmintent.synthetic.filtering import clean_table
from mmintent.text import name_key
from mmintent.training import processes
from mmintent.training.loop import Loop

KEYWORDS = ("none", "augment", "published")


@dataclass(frozen=True)
class AssistSet:
    texts: list[str]
    # Their own labels, so a binary corpus still learns from all twenty intents.
    labels: list[str]
    counts: dict[str, int]


def load_assist_set(config: Config, corpus: Corpus, train_rows: np.ndarray) -> AssistSet | None:
    """The cleaned utterances. `train_rows` are the rows of train that this run may see."""
    path = locate_assist_set(config, corpus)
    if path is None:
        return None
    if config.assist.data == "published":
        notice("The SDIF-DA authors prompted for their utterances with all three MIntRec splits.")
    train_texts = corpus.splits["train"]["text"].take(train_rows).to_pylist()
    if unseen := utterances.unseen_demonstrations(path, train_texts):
        problem = f"{path} was prompted with {unseen:,} rows that this run does not train on"
        if config.assist.data == "augment":
            raise UserError(
                f"{problem}: {corpus.name} has changed. Run: {_augment_command(config)}"
            )
        notice(f"{problem}, so the scores may flatter it.")
    cleaned = clean_table(path, corpus, train_rows, config.assist.check_labels)
    dropped = ", ".join(f"{count:,} {reason}" for reason, count in cleaned.dropped.items())
    notice(
        f"Assist set: {len(cleaned.rows):,} utterances from {path}. Dropped: {dropped or 'none'}."
    )
    counts = {f"assist_dropped: {reason}": count for reason, count in cleaned.dropped.items()}
    counts |= {"assist": len(cleaned.rows), "assist_unseen_demonstrations": unseen}
    return AssistSet(
        [row.text for row in cleaned.rows], [row.label for row in cleaned.rows], counts
    )


def assist(encoder: TextEncoder, data: AssistSet, config: Config, seed: int) -> text_method.Model:
    """Trains `encoder` in place, and returns it with its head. The result is cached."""
    stage = replace(config.assist, data="none", check_labels=False, keep_head=False)
    machine = [best_device().type, fast_precision()]
    text = replace(config.text, encoder=weights_digest(encoder), context=0)
    key = workspace.digest([text, stage, data.texts, data.labels, seed, machine])
    cached = workspace.home() / "cache" / f"assist-{key}.safetensors"
    names, targets = np.unique(data.labels, return_inverse=True)
    torch.manual_seed(seed)
    problem = Problem(Labels(tuple(names.tolist())), {})
    model = text_method.Model(encoder, problem, text_method.Settings(stage.dropout))
    with processes.exclusive(cached, wait=True):
        if processes.on_first(cached.exists):
            notice(f"Seed {seed}, assist: reusing {cached}")
            load_model(model, cached)
            return model
        rows = np.sort(np.random.default_rng(seed).permutation(len(targets))[: stage.max_rows])
        examples = Examples.from_texts(encoder, [data.texts[at] for at in rows], targets[rows])
        checkpoint = cached.with_suffix(".checkpoint")
        Loop(model, examples, stage, seed, f"Seed {seed}, assist", checkpoint).run()
        processes.on_first(lambda: _store(model, cached, checkpoint))
    return model


def _store(model: Method, cached: Path, checkpoint: Path) -> None:
    with workspace.replacing_file(cached) as draft:
        save_model(model, str(draft))
    checkpoint.unlink(missing_ok=True)


@torch.no_grad()
def keep_head(model: Method, assisted: text_method.Model) -> None:
    """Each class starts from the assist head's row for it, or the mean of its finer labels."""
    assert isinstance(model, text_method.Model)
    indices = model.problem.labels.indices()
    classes = np.array([indices[name_key(name)] for name in assisted.problem.labels.names])
    for ours, theirs in zip(model.head.parameters(), assisted.head.parameters(), strict=True):
        for index in np.unique(classes[classes < len(ours)]):
            ours[index] = theirs.cpu()[classes == index].mean(0)


def locate_assist_set(config: Config, corpus: Corpus) -> Path | None:
    if config.assist.data == "none":
        return None
    if corpus.labels.task == "regression":
        raise UserError(
            f"Assist learning needs classes, and {corpus.name} has none. Add assist.data=none"
        )
    if config.assist.keep_head and config.method not in ("text", "best"):
        raise UserError(
            "Only text and best have the assist stage's head. Add assist.keep_head=false"
        )
    if config.assist.data == "published":
        return downloads.fetch("sdif-da", "assist.data=FILE") / "augment_train.tsv"
    path = Path(config.assist.data)
    if config.assist.data == "augment":
        train = config.train
        path = utterances.default_path(_intents_name(config), train.fraction, train.subset_seed)
    if not path.is_file():
        out = "" if config.assist.data == "augment" else f" --out {path}"
        raise UserError(
            f"There is no assist set at {path}. Run: {_augment_command(config)}{out}\n"
            "Or add assist.data=FILE, assist.data=published or assist.data=none"
        )
    return path


def _intents_name(config: Config) -> str:
    """As in the paper, binary MIntRec learns from the twenty intents. Its subsets are its own."""
    shared = config.corpus == "mintrec-binary" and config.train.fraction == 1
    return (
        "mintrec"
        if shared and not utterances.default_path(config.corpus).exists()
        else config.corpus
    )


def _augment_command(config: Config) -> str:
    command = f"mmintent augment --intents {_intents_name(config)} --n 1250"
    if config.train.fraction < 1:
        command += f" --fraction {config.train.fraction:g} --subset-seed {config.train.subset_seed}"
    return command
