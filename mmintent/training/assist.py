"""The separate assist stage: the text encoder trains on other utterances, with its own head."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_model

from mmintent.batches.utterances import Utterances
from mmintent.config import Assist, Config
from mmintent.files import atomic
from mmintent.files.digests import short_digest
from mmintent.language.text import name_key
from mmintent.models.examples import Examples
from mmintent.models.interface import Method, Problem
from mmintent.models.methods import text as text_method
from mmintent.models.text_encoder import TextEncoder
from mmintent.models.weights import save_weights
from mmintent.runtime import workspace
from mmintent.runtime.console import notice
from mmintent.runtime.devices import best_device, fast_precision
from mmintent.schema import Labels
from mmintent.training import processes
from mmintent.training.assist_sets import AssistSet
from mmintent.training.heads import start_cosine_head
from mmintent.training.identity import TRAINING_REVISION
from mmintent.training.loop import Loop, start_from_sample
from mmintent.version import __version__


def assist(encoder: TextEncoder, data: AssistSet, config: Config, seed: int) -> text_method.Model:
    """Trains `encoder` in place, and returns it with its head. The result is cached."""
    stage = replace(config.assist, data="none", keep_head=False)
    if stage.mode != "separate":
        # These are for the mixed stage that follows.
        stage = replace(
            stage, mode="separate", teacher=(), related="none", max_rows=Assist.max_rows
        )
    head = config.model.get("head", "linear")
    machine = [best_device().type, fast_precision()]
    text = replace(config.text, encoder=encoder.digest, context=0)
    # Another release can tokenize or train differently under the same settings.
    code = [__version__, TRAINING_REVISION]
    key = short_digest([text, stage, head, data.texts, data.labels, seed, machine, code])
    cached = workspace.home() / "cache" / f"assist-{key}.safetensors"
    names, targets = np.unique(data.labels, return_inverse=True)
    torch.manual_seed(seed)
    problem = Problem(Labels(tuple(names.tolist())), {})
    model = text_method.Model(encoder, problem, text_method.Settings(stage.dropout, head))
    checkpoint = cached.with_suffix(".checkpoint")
    with processes.exclusive(cached, wait=True):
        if processes.on_first(cached.exists):
            notice(f"Seed {seed}, assist: reusing {cached}")
            load_model(model, cached)
        else:
            rows = np.sort(np.random.default_rng(seed).permutation(len(targets))[: stage.max_rows])
            examples = Examples.of(Utterances(data.texts, targets=targets).take(rows), encoder)
            start_from_sample(model, examples)
            start_cosine_head(model, examples, None)
            Loop(model, examples, stage, seed, f"Seed {seed}, assist", checkpoint).run()
            processes.on_first(lambda: _store(model, cached))
        # Also on reuse, since a kill can fall between storing the result and this.
        processes.on_first(lambda: atomic.remove_file(checkpoint))
    return model


def _store(model: Method, cached: Path) -> None:
    with atomic.replacing_file(cached) as draft:
        save_weights(model, draft)


@torch.no_grad()
def keep_head(model: Method, assisted: text_method.Model) -> None:
    """Each class starts from the assist head's row for it, or the mean of its finer labels."""
    assert isinstance(model, text_method.Model)
    indices = model.problem.labels.indices()
    classes = np.array([indices[name_key(name)] for name in assisted.problem.labels.names])
    for ours, theirs in zip(model.head.parameters(), assisted.head.parameters(), strict=True):
        for index in np.unique(classes[classes < len(ours)]):
            ours[index] = theirs.cpu()[classes == index].mean(0)
