"""`predict`: from words or a clip to an intent."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from mmintent.console import notice, progress
from mmintent.errors import UserError, some
from mmintent.features.settings import TRANSCRIBER
from mmintent.inference.decisions import compute_logits, decide, label_of, merit
from mmintent.inference.examples import Examples, Track
from mmintent.inference.inputs import Paths, Texts, Utterance, gather
from mmintent.inference.trained import load_trained
from mmintent.store.run import CONFIG, Run, open_run

if TYPE_CHECKING:
    from mmintent.features.extractor import Extractor
    from mmintent.features.transcription import Transcriber

# Utterances whose features are held at one time.
GROUP = 256


@dataclass
class Prediction:
    text: str
    # An intent's name, the out-of-scope label, or a number for a regression run.
    # None if the input could not be used, and then `notes` says why.
    label: str | float | None = None
    # Each intent's probability, highest first. Empty for regression.
    scores: dict[str, float] = field(default_factory=dict)
    source: str | None = None
    notes: list[str] = field(default_factory=list)


class Predictor:
    """Loads a run once. Without `seed`, takes the seed that did best on validation."""

    def __init__(
        self, run: str | Path | Run, seed: int | None = None, transcriber: str = TRANSCRIBER
    ) -> None:
        self.run, self._transcriber_name = open_run(run), transcriber
        sets = self.run.manifest.features
        if imported := " and ".join(name for name, info in sets.items() if info.is_imported):
            raise UserError(
                f"{self.run.folder} was trained on imported {imported} features, which cannot be "
                f"made again for a new clip. Run `mmintent extract {self.run.config.corpus}` and "
                "train again. Or, for a model that needs only the text: "
                f"mmintent train {self.run.folder / CONFIG} modalities=text"
            )
        if any(info.annotated for info in sets.values()):
            notice("This run learned from annotated speaker boxes, which new clips do not have.")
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

    def __call__(self, clips: Paths = (), *, text: Texts = None) -> list[Prediction]:
        """`clips` are files, folders or tables. A clip without a text is transcribed."""
        return self.of(gather(clips, text))

    def of(self, utterances: list[Utterance]) -> list[Prediction]:
        media = " and ".join(self.run.manifest.features)
        if media and not any(one.clip("audio") for one in utterances):
            raise UserError(
                f"{self.run.folder} needs {media} as well as the words. Give it a clip: "
                f"mmintent predict {self.run.folder} CLIP"
            )
        predictions: list[Prediction] = []
        with progress("Predicting", len(utterances)) as advance:
            for first in range(0, len(utterances), GROUP):
                predictions += self._predict_group(utterances[first : first + GROUP])
                advance(len(predictions))
        return predictions

    def _predict_group(self, utterances: list[Utterance]) -> list[Prediction]:
        predictions = [Prediction(one.text, source=one.source) for one in utterances]
        self._transcribe(utterances, predictions)
        frames = {name: self._frames(name, utterances, predictions) for name in self._extractors}
        # As in training: a row without features is left blank only if the run learned that way.
        takes_blanks = self.run.config.train.missing_features == "blank"
        usable = [
            at
            for at, prediction in enumerate(predictions)
            if prediction.text and (takes_blanks or all(len(rows[at]) for rows in frames.values()))
        ]
        if not usable:
            return predictions
        media = {
            name: Track.of([rows[at] for at in usable], self.run.config.media[name].max_frames)
            for name, rows in frames.items()
        }
        texts, labels = [predictions[at].text for at in usable], self.run.manifest.labels
        logits = compute_logits(self._model, Examples.from_texts(self._encoder, texts, media=media))
        decisions = decide(logits, labels, self._thresholds)
        for at, decision, row in zip(usable, decisions, logits.softmax(-1).tolist(), strict=True):
            ranked = sorted(zip(labels.names, row, strict=False), key=lambda pair: -pair[1])
            predictions[at].label, predictions[at].scores = label_of(decision, labels), dict(ranked)
        return predictions

    def _transcribe(self, utterances: list[Utterance], predictions: list[Prediction]) -> None:
        for one, prediction in zip(utterances, predictions, strict=True):
            if not one.text:
                [heard] = self._transcriber([one.clip("audio")])
                if isinstance(heard, str):
                    prediction.text = heard
                else:
                    prediction.notes.append(f"text: {heard}")

    def _frames(
        self, modality: str, utterances: list[Utterance], predictions: list[Prediction]
    ) -> list[np.ndarray]:
        from mmintent.features.extractor import Clip

        results = self._extractors[modality]([Clip(one.clip(modality)) for one in utterances])
        for prediction, (_, note) in zip(predictions, results, strict=True):
            if note:
                prediction.notes.append(f"{modality}: {note}")
        return [frames for frames, _ in results]

    @cached_property
    def _extractors(self) -> dict[str, "Extractor"]:
        if not self.run.manifest.features:
            return {}
        from mmintent.features.extractor import Extractor

        sets = self.run.manifest.features.items()
        return {modality: Extractor.repeating(modality, info.origin) for modality, info in sets}

    @cached_property
    def _transcriber(self) -> "Transcriber":
        from mmintent.features.transcription import Transcriber

        return Transcriber(self._transcriber_name)


def predict(
    run: str | Path | Run,
    clips: Paths = (),
    *,
    text: Texts = None,
    seed: int | None = None,
    transcriber: str = TRANSCRIBER,
) -> list[Prediction]:
    """One prediction for each clip, row or text. To predict many times, keep a `Predictor`."""
    utterances = gather(clips, text)
    return Predictor(run, seed, transcriber).of(utterances)
