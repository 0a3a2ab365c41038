"""A stored run's model."""

from safetensors.torch import load_model

from mmintent.devices import best_device
from mmintent.models.interface import Method, Problem
from mmintent.models.registry import build_model
from mmintent.models.text_encoder import TextEncoder
from mmintent.store.run import ENCODER, WEIGHTS, Run


def load_trained(run: Run, seed: int) -> tuple[Method, TextEncoder]:
    """One seed's model, from the run's folder alone."""
    encoder = TextEncoder.described_in(run.folder / ENCODER, run.config.text)
    widths = {modality: info.width for modality, info in run.manifest.features.items()}
    model = build_model(run.config, encoder, Problem(run.manifest.labels, widths))
    load_model(model, run.seed_folder(seed) / WEIGHTS)
    return model.to(best_device()).eval(), encoder
