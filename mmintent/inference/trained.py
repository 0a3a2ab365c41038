"""A stored run's models, and what validation fitted for them."""

from dataclasses import dataclass

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_model

from mmintent.devices import best_device, pack_linear_layers
from mmintent.errors import UserError
from mmintent.inference.decisions import compute_logits
from mmintent.inference.examples import Examples
from mmintent.models.interface import Method, Problem
from mmintent.models.registry import build_model
from mmintent.models.text_encoder import TextEncoder
from mmintent.store.run import ENCODER, WEIGHTS, Run


@dataclass(frozen=True)
class Trained:
    """One seed, or an ensemble of several, whose logits and fitted values are averaged."""

    models: list[Method]
    encoder: TextEncoder
    thresholds: list[float]
    temperature: float

    @classmethod
    def load(cls, run: Run, seeds: list[int]) -> "Trained":
        models, encoders = zip(*(_load_seed(run, seed) for seed in seeds), strict=True)
        fitted = [figures for seed, figures in run.finished_seeds().items() if seed in seeds]
        sigmoids = torch.tensor([one["thresholds"] for one in fitted], dtype=torch.float64)
        thresholds = sigmoids.logit(eps=1e-15).mean(0).sigmoid().tolist()
        temperature = sum(one["temperature"] for one in fitted) / len(fitted)
        return cls(list(models), encoders[0], thresholds, temperature)

    def logits(self, examples: Examples, rows: np.ndarray | None = None) -> torch.Tensor:
        return torch.stack([compute_logits(model, examples, rows) for model in self.models]).mean(0)


def _load_seed(run: Run, seed: int) -> tuple[Method, TextEncoder]:
    """From the run's folder alone."""
    encoder = TextEncoder.described_in(run.folder / ENCODER, run.config.text)
    widths = {modality: info.width for modality, info in run.manifest.features.items()}
    model = build_model(run.config, encoder, Problem(run.manifest.labels, widths))
    weights = run.seed_folder(seed) / WEIGHTS
    try:
        load_model(model, weights)
    except SafetensorError:
        raise UserError(f"{weights} is damaged, or was not copied whole. Copy it again.") from None
    pack_linear_layers(model.to(best_device()).eval())
    return model, encoder
