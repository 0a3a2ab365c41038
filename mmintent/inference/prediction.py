"""`predict`: from words or a clip to an intent."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from mmintent.batches.context import earlier_turns
from mmintent.batches.utterances import Track, Utterances
from mmintent.errors import UserError, list_briefly
from mmintent.features.settings import TRANSCRIBER
from mmintent.inference.decisions import decide, label_of, merit
from mmintent.inference.inputs import Inputs, Texts, as_texts, gather
from mmintent.inference.trained import TrainedModel
from mmintent.runtime.console import notice, progress
from mmintent.schema import Row
from mmintent.store.run import CONFIG, Run, open_run

if TYPE_CHECKING:
    from mmintent.features.extractor import Extractor
    from mmintent.features.transcription import Transcriber

# Utterances whose features are held at one time.
GROUP = 256


@dataclass
class Prediction:
    """The answer for one input."""

    text: str
    # An intent's name, the out-of-scope label, or a number for a regression run.
    # None if the input could not be used, and then `notes` says why.
    label: str | float | None = None
    # Each intent's probability, highest first. Empty for regression.
    scores: dict[str, float] = field(default_factory=dict)
    # A clip's path, or a table row's id.
    source: str | None = None
    # What was wrong with the input.
    notes: list[str] = field(default_factory=list)
    # A table row's file and line.
    place: str | None = None
    # Whether it fits none of the intents. If the corpus has no label for that, `label` is still the
    # likeliest intent.
    out_of_scope: bool = False


class Predictor:
    """A run that is loaded once, to be called many times."""

    def __init__(
        self,
        run: str | Path | Run,
        seed: int | None = None,
        transcriber: str = TRANSCRIBER,
        ensemble: bool = False,
    ) -> None:
        """Loads the run.

        Args:
            run: A `Run`, its folder, or its folder's name in the workspace.
            seed: The seed to use. By default, the one that did best on validation.
            transcriber: The Whisper model that writes down the words of a clip that comes without
                them.
            ensemble: Whether to average all seeds.
        """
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
        measure = self.run.config.train.choose_by
        best = max(seeds, key=lambda one: merit(seeds[one]["validation"], measure))
        self.seed = best if seed is None else seed
        if self.seed not in seeds:
            raise UserError(
                f"{self.run.folder} has no seed {seed}. It has {list_briefly(list(seeds), 20)}."
            )
        if ensemble and seed is not None:
            raise UserError("An ensemble takes every seed. Drop --seed or --ensemble.")
        self._trained = TrainedModel.load(self.run, list(seeds) if ensemble else [self.seed])

    def __call__(
        self, clips: Inputs = (), *, text: Texts = None, context: Texts = None
    ) -> list[Prediction]:
        """Names the intent of texts or clips.

        Args:
            clips: Clips, folders of clips or tables, of which a `DataFrame` or a `Dataset` is one.
            text: One utterance or several. With clips, the words of each; without them it is
                transcribed.
            context: The dialogue's earlier turns, oldest first, for a run with `text.context`.

        Returns:
            One prediction for each clip, row or text, in order.
        """
        return self.predict_rows(gather(clips, text), context)

    def predict_rows(self, inputs: list[Row], context: Texts = None) -> list[Prediction]:
        media = " and ".join(self.run.manifest.features)
        if media and not any(one.clip("audio") for one in inputs):
            raise UserError(
                f"{self.run.folder} needs {media} as well as the words. Give it a clip: "
                f"mmintent predict {self.run.folder} CLIP"
            )
        count, given = self.run.config.text.context, as_texts(context)
        if given and not count:
            raise UserError(f"{self.run.folder} was trained without text.context. Drop --context.")
        predictions = [
            Prediction(one.text, source=one.id or None, place=one.place or None) for one in inputs
        ]
        self._transcribe(inputs, predictions)
        turns = (
            replace(one, text=said.text) for one, said in zip(inputs, predictions, strict=True)
        )
        contexts = earlier_turns(turns, count, self.run.manifest.marks_speakers, given)
        with progress("Predicting", len(inputs)) as advance:
            for first in range(0, len(inputs), GROUP):
                part = slice(first, first + GROUP)
                self._decide(inputs[part], contexts[part], predictions[part])
                advance(min(part.stop, len(inputs)))
        return predictions

    def _decide(
        self, inputs: list[Row], contexts: list[list[str]], predictions: list[Prediction]
    ) -> None:
        frames = {name: self._frames(name, inputs, predictions) for name in self._extractors}
        # As in training: a row without features is left blank only if the run learned that way.
        takes_blanks = self.run.config.train.missing_features == "blank"
        usable = [
            at
            for at, prediction in enumerate(predictions)
            if prediction.text and (takes_blanks or all(len(rows[at]) for rows in frames.values()))
        ]
        if not usable:
            return
        media = {
            name: Track.of([rows[at] for at in usable], self.run.config.media[name].max_frames)
            for name, rows in frames.items()
        }
        texts, labels = [predictions[at].text for at in usable], self.run.manifest.labels
        trained, contexts = self._trained, [contexts[at] for at in usable]
        logits = trained.logits(Utterances(texts, contexts, media))
        decisions = decide(logits, labels, trained.thresholds)
        scores = trained.probabilities(logits).tolist()
        for at, decision, row in zip(usable, decisions, scores, strict=True):
            ranked = sorted(zip(labels.names, row, strict=False), key=lambda pair: -pair[1])
            predictions[at].label, predictions[at].scores = label_of(decision, labels), dict(ranked)
        for at, flag in zip(usable, trained.is_out_of_scope(logits, labels).tolist(), strict=True):
            predictions[at].out_of_scope = flag

    def _transcribe(self, inputs: list[Row], predictions: list[Prediction]) -> None:
        wordless = []
        for at, one in enumerate(inputs):
            if not one.text and one.clip("audio"):
                wordless.append(at)
            elif not one.text:
                predictions[at].notes.append("text: blank, and no clip is named")
        if not wordless:
            return
        heard = self._transcriber([inputs[at].clip("audio") for at in wordless])
        for at, text in zip(wordless, heard, strict=True):
            if isinstance(text, str):
                predictions[at].text = text
            else:
                predictions[at].notes.append(f"text: {text}")

    def _frames(
        self, modality: str, inputs: list[Row], predictions: list[Prediction]
    ) -> list[np.ndarray]:
        from mmintent.features.extractor import Clip

        results = self._extractors[modality]([Clip(one.clip(modality)) for one in inputs])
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
        return {modality: Extractor.from_origin(modality, info.origin) for modality, info in sets}

    @cached_property
    def _transcriber(self) -> "Transcriber":
        from mmintent.features.transcription import Transcriber

        return Transcriber(self._transcriber_name)


def predict(
    run: str | Path | Run,
    clips: Inputs = (),
    *,
    text: Texts = None,
    context: Texts = None,
    seed: int | None = None,
    ensemble: bool = False,
    transcriber: str = TRANSCRIBER,
) -> list[Prediction]:
    """Names the intent of texts or clips. To predict many times, keep a `Predictor`.

    Args:
        run: A `Run`, its folder, or its folder's name in the workspace.
        clips: Clips, folders of clips or tables, of which a `DataFrame` or a `Dataset` is one.
        text: One utterance or several. With clips, the words of each; without them it is
            transcribed.
        context: The dialogue's earlier turns, oldest first, for a run with `text.context`.
        seed: The seed to use. By default, the one that did best on validation.
        ensemble: Whether to average all seeds.
        transcriber: The Whisper model that writes down the words of a clip that comes without them.

    Returns:
        One prediction for each clip, row or text, in order.
    """
    inputs = gather(clips, text)
    return Predictor(run, seed, transcriber, ensemble).predict_rows(inputs, context)
