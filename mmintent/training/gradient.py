"""Fits a torch method: the assist stage, if there is one, and then the main stage."""

import copy
from importlib.metadata import version
from pathlib import Path

import numpy as np
import torch

from mmintent.batches.utterances import Utterances
from mmintent.config import Config
from mmintent.errors import UserError
from mmintent.files import atomic
from mmintent.models.examples import Examples
from mmintent.models.interface import Method, Problem
from mmintent.models.methods import text as text_method
from mmintent.models.neural import NeuralClassifier, build_model
from mmintent.models.registry import model_class
from mmintent.models.text_encoder import TextEncoder
from mmintent.runtime.console import is_main_process, notice
from mmintent.runtime.devices import enough_memory
from mmintent.runtime.pretrained import weights_digest
from mmintent.schema import Labels
from mmintent.store import run as stored
from mmintent.training.assist import assist, keep_head
from mmintent.training.assist_sets import AssistSet
from mmintent.training.learner import Fit
from mmintent.training.loop import Loop, best_epoch, shared_logits, start_from_sample
from mmintent.training.processes import on_first
from mmintent.training.tracking import epoch_logger

SUBSPACE_ROWS = 64
SCALING_FRAMES = 20_000
LESS_MEMORY = "Lower train.batch_size, text.max_tokens or the model's size"


class GradientLearner:
    def __init__(
        self,
        config: Config,
        labels: Labels,
        splits: dict[str, Utterances],
        assist_set: AssistSet | None,
    ) -> None:
        self.config, self.assist_set = config, assist_set
        self.encoder = TextEncoder.pretrained(config.text)
        examples = {split: Examples.of(rows, self.encoder) for split, rows in splits.items()}
        self.train, self.validation = examples["train"], examples["validation"]
        widths = {name: track.frames[0].shape[1] for name, track in self.train.media.items()}
        self.problem = Problem(labels, widths)
        self.counts = {"text_cut": sum(part.texts_cut for part in examples.values())}
        if cut := self.counts["text_cut"]:
            notice(f"{cut:,} texts are cut to text.max_tokens={self.encoder.max_tokens}.")
        self.digests = {"text.encoder": weights_digest(self.encoder)}
        self.versions = {"torch": str(torch.__version__), "transformers": version("transformers")}

    def describe(self, run_folder: Path) -> None:
        with atomic.replacing_folder(run_folder / stored.ENCODER) as draft:
            self.encoder.describe(draft)

    @enough_memory(LESS_MEMORY)
    def fit(self, seed: int, seed_folder: Path) -> Fit:
        checkpoint = seed_folder / stored.CHECKPOINT
        resumes = on_first(checkpoint.exists)
        encoder = copy.deepcopy(self.encoder)
        model = self._first_model(encoder, seed, resumes)
        if not resumes:
            self._store_subspaces(model, seed_folder, "before")
        with epoch_logger(self.config, seed_folder) as log:
            stage, title = self.config.train, f"Seed {seed}"
            loop = Loop(model, self.train, stage, seed, title, checkpoint, self.validation, log)
            history = loop.run()
        self._store_subspaces(model, seed_folder, "after")
        figures = {"best_epoch": best_epoch(history), "history": history}
        return Fit(_SharedClassifier(model, encoder), loop.position.best_logits.numpy(), figures)

    def _first_model(self, encoder: TextEncoder, seed: int, resumes: bool) -> Method:
        """The model as the main stage finds it. A checkpoint replaces its weights."""
        config, assisted = self.config, None
        if self.assist_set and not resumes:
            assisted = assist(encoder, self.assist_set, config, seed)
        torch.manual_seed(seed)
        # On the CPU whether or not the assist stage ran, so that a method is built the same way.
        model = build_model(config, encoder.cpu(), self.problem)
        if not resumes:
            start_from_sample(model, self.train)
        if assisted and config.assist.keep_head:
            keep_head(model, assisted)
        for name, media in config.media.items():
            if media.standardise:
                frames = torch.from_numpy(self.train.media[name].sample(SCALING_FRAMES))
                model.scaling[name].fit(frames.float())  # type: ignore[operator]
        return model

    @torch.no_grad()
    def _store_subspaces(self, model: Method, seed_folder: Path, moment: str) -> None:
        examples = self.validation
        # Short rows, since the first step of training waits for this.
        count = max(SUBSPACE_ROWS, len(examples) // 3)
        short = np.argsort(examples.lengths, kind="stable")[:count]
        rows = np.random.default_rng(0).permutation(short)[:SUBSPACE_ROWS]
        found = model.eval().subspaces(model.scaled(examples.batch(rows, model.device)))
        if found and is_main_process():
            vectors = {name: values.half().cpu().numpy() for name, values in found.items()}
            stored.write_subspaces(seed_folder, moment, vectors)


def check_assist_head(config: Config) -> None:
    if config.assist.keep_head and not issubclass(model_class(config), text_method.Model):
        raise UserError(f"{config.method} has a head of its own. Add assist.keep_head=false")


class _SharedClassifier(NeuralClassifier):
    """Just trained, perhaps by several processes, which then share the scoring too."""

    @enough_memory(LESS_MEMORY)
    def logits(self, utterances: Utterances) -> np.ndarray:
        return shared_logits(self.model, Examples.of(utterances, self.encoder)).numpy()
