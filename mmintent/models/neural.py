"""A torch method and its text encoder, as a `Classifier`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_model

from mmintent.batches.utterances import Utterances
from mmintent.config import Config
from mmintent.errors import UserError
from mmintent.language.tokens import Reader
from mmintent.models.examples import Examples
from mmintent.models.interface import Method, Problem
from mmintent.models.registry import method_settings, model_class
from mmintent.models.text_encoder import TextEncoder
from mmintent.models.weights import save_weights
from mmintent.runtime.devices import best_device, for_device
from mmintent.runtime.packing import pack_linear_layers
from mmintent.store.run import ENCODER, WEIGHTS, Run


@dataclass(frozen=True)
class NeuralClassifier:
    model: Method
    encoder: TextEncoder

    def logits(self, utterances: Utterances) -> np.ndarray:
        return compute_logits(self.model, Examples.of(utterances, self.encoder)).numpy()

    @property
    def reader(self) -> Reader:
        return self.encoder.reader

    def save(self, folder: Path) -> None:
        save_weights(self.model, folder / WEIGHTS)

    @classmethod
    def load(cls, run: Run, seed: int) -> Self:
        """From the run's folder alone, with no need of the hub."""
        encoder = TextEncoder.described_in(run.folder / ENCODER, run.config.text)
        widths = {modality: info.width for modality, info in run.manifest.features.items()}
        model = build_model(run.config, encoder, Problem(run.manifest.labels, widths))
        path = run.seed_folder(seed) / WEIGHTS
        try:
            load_model(model, path)
        except SafetensorError:
            raise UserError(f"{path} is damaged, or was not copied whole. Copy it again.") from None
        pack_linear_layers(model.to(best_device()).eval())
        return cls(model, encoder)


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
