"""A torch method and its text encoder, as a `Classifier`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self
from weakref import WeakValueDictionary

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_model

from mmintent.batches.utterances import Utterances
from mmintent.config import Config, Text
from mmintent.errors import UserError
from mmintent.language.tokens import Reader
from mmintent.models.examples import Examples
from mmintent.models.interface import Method, Problem
from mmintent.models.registry import method_settings, model_class
from mmintent.models.text_encoder import TextEncoder
from mmintent.models.weights import save_weights
from mmintent.runtime.devices import best_device, for_device
from mmintent.runtime.packing import pack_linear_layers
from mmintent.store.run import CONFIG, ENCODER, WEIGHTS, Run

# By settings and digest, for as long as one is in use, so that an ensemble has its base once.
_LOADED_BASES: WeakValueDictionary[tuple[Text, str], TextEncoder] = WeakValueDictionary()


@dataclass(frozen=True)
class NeuralClassifier:
    model: Method
    encoder: TextEncoder
    # What an encoder with adapters was copied from. It is held so that other seeds can share it.
    base: TextEncoder | None = None

    def logits(self, utterances: Utterances) -> np.ndarray:
        return compute_logits(self.model, Examples.of(utterances, self.encoder)).numpy()

    @property
    def reader(self) -> Reader:
        return self.encoder.reader

    def save(self, folder: Path) -> None:
        save_weights(self.model, folder / WEIGHTS)

    @classmethod
    def load(cls, run: Run, seed: int) -> Self:
        """From the run's folder alone, but for the base that a run with adapters names."""
        base = _load_base(run) if run.config.text.lora else None
        if base:
            encoder = base.copy().cpu()
        else:
            encoder = TextEncoder.described_in(run.folder / ENCODER, run.config.text)
        widths = {modality: info.width for modality, info in run.manifest.features.items()}
        model = build_model(run.config, encoder, Problem(run.manifest.labels, widths))
        path = run.seed_folder(seed) / WEIGHTS
        try:
            load_model(model, path)
        except SafetensorError:
            raise UserError(f"{path} is damaged, or was not copied whole. Copy it again.") from None
        pack_linear_layers(model.to(best_device()).eval())
        return cls(model, encoder, base)


def _load_base(run: Run) -> TextEncoder:
    text, digest = run.config.text, run.manifest.identity["text.encoder"]
    if loaded := _LOADED_BASES.get((text, digest)):
        return loaded
    try:
        encoder = TextEncoder.pretrained(text)
    except UserError as error:
        problem = str(error).splitlines()[0]
    else:
        if encoder.digest == digest:
            _LOADED_BASES[text, digest] = encoder
            return encoder
        problem = f"{text.encoder} now has other weights than it had in training."
    raise UserError(
        f"{problem}\n{run.folder} holds only adapters for that model. Put it back, or name the "
        f"folder of a copy as the encoder in {run.folder / CONFIG}"
    )


def build_model(config: Config, text: TextEncoder, problem: Problem) -> Method:
    return model_class(config)(text, problem, method_settings(config))


@torch.no_grad()
def compute_logits(
    model: Method, examples: Examples, rows: np.ndarray | None = None
) -> torch.Tensor:
    """(rows, outputs) on the CPU. Always in 32 bits, so a prediction is the same on any machine."""
    if model.training:
        model.eval()
    order = np.arange(len(examples)) if rows is None else rows
    order = order[np.argsort(examples.lengths[order], kind="stable")]
    # A CPU is at full speed with fewer rows, and then less of a batch is padding.
    size = for_device(model.device, cpu=16, gpu=64)
    batches = np.split(order, range(size, len(order), size))
    logits = torch.cat([model(examples.batch(part, model.device)).logits for part in batches])
    return logits.cpu()[np.argsort(order)]
