"""`predict`: a trained run applied to new utterances."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from safetensors.torch import load_model

from mmintent.devices import best_device
from mmintent.errors import UserError, some
from mmintent.inference.decisions import compute_logits, decide, label_of, merit
from mmintent.inference.examples import Examples
from mmintent.models.interface import Method, Problem
from mmintent.models.registry import build_model
from mmintent.models.text_encoder import TextEncoder
from mmintent.store.run import CONFIG, ENCODER, WEIGHTS, Run, open_run
from mmintent.text import clean_text


@dataclass(frozen=True)
class Prediction:
    text: str
    # An intent's name, the out-of-scope label, or a number for a regression run.
    label: str | float
    # Each intent's probability, highest first. Empty for regression.
    scores: dict[str, float]


def load_trained(run: Run, seed: int) -> tuple[Method, TextEncoder]:
    """One seed's model, from the run's folder alone."""
    encoder = TextEncoder.described_in(run.folder / ENCODER, run.config.text)
    widths = {modality: info.width for modality, info in run.manifest.features.items()}
    model = build_model(run.config, encoder, Problem(run.manifest.labels, widths))
    load_model(model, run.seed_folder(seed) / WEIGHTS)
    return model.to(best_device()).eval(), encoder


class Predictor:
    """Loads a run once. Without `seed`, takes the seed that did best on validation."""

    def __init__(self, run: str | Path | Run, seed: int | None = None) -> None:
        self.run = open_run(run)
        if media := " and ".join(self.run.manifest.features):
            raise UserError(
                f"{self.run.folder} was trained on imported {media} features, which cannot be made "
                "again for a new utterance. For a model that needs only the text, run: "
                f"mmintent train {self.run.folder / CONFIG} modalities=text"
            )
        seeds = self.run.finished_seeds()
        self.seed = (
            max(seeds, key=lambda s: merit(seeds[s]["validation"])) if seed is None else seed
        )
        if self.seed not in seeds:
            raise UserError(
                f"{self.run.folder} has no seed {seed}. It has {some(list(seeds), 20)}."
            )
        self._thresholds = seeds[self.seed]["thresholds"]
        self._model, self._encoder = load_trained(self.run, self.seed)

    def __call__(self, text: str | Sequence[str]) -> list[Prediction]:
        texts = [clean_text(one) for one in ([text] if isinstance(text, str) else text)]
        if not texts or not all(texts):
            raise UserError('There is no text to predict from. Give it as --text "thanks a lot"')
        labels = self.run.manifest.labels
        logits = compute_logits(self._model, Examples.from_texts(self._encoder, texts))
        decisions = decide(logits, labels, self._thresholds)
        predictions = []
        for one, decision, row in zip(texts, decisions, logits.softmax(-1).tolist(), strict=True):
            ranked = sorted(zip(labels.names, row, strict=False), key=lambda pair: -pair[1])
            predictions.append(Prediction(one, label_of(decision, labels), dict(ranked)))
        return predictions


def predict(
    run: str | Path | Run, *, text: str | Sequence[str], seed: int | None = None
) -> list[Prediction]:
    """One prediction for each text. To predict many times, keep a `Predictor`."""
    return Predictor(run, seed)(text)
