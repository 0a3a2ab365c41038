"""A run or an exported model that is loaded once, and answers texts and clips."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from mmintent.batches.context import earlier_turns
from mmintent.batches.utterances import Track, Utterances
from mmintent.errors import UserError
from mmintent.features.settings import TRANSCRIBER
from mmintent.files.digests import short_digest
from mmintent.inference.decisions import decide, label_of
from mmintent.inference.inputs import Input, Inputs, Texts, as_texts, gather
from mmintent.inference.trained import TrainedModel, choose_seeds
from mmintent.runtime.console import notice, progress
from mmintent.schema import NO_ANSWER, Row
from mmintent.store.model import Needs, is_model, read_model_manifest

if TYPE_CHECKING:
    from mmintent.features.extractor import Extractor
    from mmintent.features.transcription import Transcriber
    from mmintent.store.run import Run

# Inputs that are answered together: fewer where their features are held or their words are heard.
GROUP, GROUP_OF_CLIPS = 4096, 256
UNANSWERED = "the model's answer is none of the intents"
UNANSWERED_CLIP = f"the clip cannot be read, or {UNANSWERED}"
CUT = "text: cut, since the model reads only its beginning"


@dataclass
class Prediction:
    """The answer for one input."""

    text: str
    # An intent's name, the out-of-scope label, or a number for a regression run.
    # None if the input could not be used, and then `notes` says why.
    label: str | float | None = None
    # Each intent's probability, highest first, or only the `top` few. Empty for regression.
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
    """A run or an exported model that is loaded once, to be called many times."""

    def __init__(
        self,
        run: "str | Path | Run",
        seed: int | None = None,
        transcriber: str = TRANSCRIBER,
        ensemble: bool = False,
    ) -> None:
        """Loads the run or the model.

        Args:
            run: A `Run`, its folder or its folder's name in the workspace, or an exported model.
            seed: The seed to use. By default, the one that did best on validation.
            transcriber: The Whisper model that writes down the words of a clip that comes without
                them.
            ensemble: Whether to average all seeds.
        """
        self._transcriber_name, self._one_at_a_time = transcriber, Lock()
        if not is_model(run):
            self._load_run(run, seed, ensemble)
        elif seed is not None or ensemble:
            raise UserError("An exported model has its seeds. Give --seed or --ensemble to export.")
        else:
            self._load_model(Path(str(run)).expanduser())
        if any(medium.annotated for medium in self.needs.media.values()):
            notice("This run learned from annotated speaker boxes, which new clips do not have.")

    def _load_run(self, name: "str | Path | Run", seed: int | None, ensemble: bool) -> None:
        from mmintent.store.run import open_run

        self.run = run = open_run(name)
        self.folder, self.labels, self.needs = run.folder, run.manifest.labels, Needs.of(run)
        seeds = choose_seeds(run, seed, ensemble)
        self.seed, self._trained = seeds[0], TrainedModel.load(run, seeds)
        self.digest = short_digest([run.digest, seeds, self._transcriber_name])

    def _load_model(self, folder: Path) -> None:
        from mmintent.models.exported import ExportedClassifier

        about = read_model_manifest(folder)
        self.folder, self.labels, self.needs = folder, about.labels, about.needs
        classifiers: list = [ExportedClassifier(folder, about.reading)]
        self._trained = TrainedModel(
            classifiers, about.thresholds, about.temperature, about.decline_below
        )
        self.seed, self.digest = about.seeds[0], short_digest([about, self._transcriber_name])

    def __call__(
        self,
        clips: Inputs = (),
        *,
        text: Texts = None,
        context: Texts = None,
        text_column: str | None = None,
        top: int | None = None,
    ) -> list[Prediction]:
        """Names the intent of texts or clips.

        Args:
            clips: Clips, folders of clips or tables, of which a `DataFrame` or a `Dataset` is one.
            text: One utterance or several. With clips, the words of each; without them it is
                transcribed.
            context: The dialogue's earlier turns, oldest first, for a run with `text.context`.
            text_column: The heading of a table's texts, if it is not `text`.
            top: How many of the highest scores to give. By default, all.

        Returns:
            One prediction for each clip, row or text, in order.
        """
        with gather(clips, text, text_column) as inputs:
            return list(self.stream(inputs, context, top))

    def stream(
        self, inputs: list[Input], context: Texts, top: int | None, skip: int = 0
    ) -> Iterator[Prediction]:
        """A prediction for each row but the first `skip`, with only a group of them in memory."""
        has_clips = any(one.has_clips for one in inputs)
        opening, size = (
            self.checked(has_clips, context, top),
            GROUP_OF_CLIPS if has_clips else GROUP,
        )
        rows = chain.from_iterable(one.rows() for one in inputs)
        if self.needs.context:
            # The turns of a dialogue can lie anywhere in a table.
            asked: Iterator = islice(self.questions(list(rows), opening), skip, None)
        else:
            asked = chain.from_iterable(
                self.questions(group, []) for group in _groups(islice(rows, skip, None), size)
            )
        with progress("Predicting", sum(one.count for one in inputs)) as advance:
            for group in _groups(asked, size):
                yield from self.answers(group, top)
                advance(skip := skip + len(group))

    def checked(self, has_clips: bool, context: Texts, top: int | None) -> list[str]:
        """Refuses what this model cannot be asked, and returns the turns of `context`."""
        if self.needs.modalities and not has_clips:
            raise UserError(
                f"{self.folder} needs {' and '.join(self.needs.modalities)} as well as the words. "
                f"Give it a clip: mmintent predict {self.folder} CLIP"
            )
        if (opening := as_texts(context)) and not self.needs.context:
            raise UserError(f"{self.folder} was trained without text.context. Drop --context.")
        if top is not None and top < 1:
            raise UserError("--top should be 1 or more.")
        return opening

    def questions(self, rows: list[Row], opening: list[str]) -> list["Question"]:
        """The rows with their words, which may have to be heard, and the turns before them."""
        wordless = [at for at, row in enumerate(rows) if not row.text and row.clip("audio")]
        heard = self._transcriber([rows[at].clip("audio") for at in wordless]) if wordless else []
        rows, faults = list(rows), {}
        for at, words in zip(wordless, heard, strict=True):
            if isinstance(words, str):
                rows[at] = replace(rows[at], text=words)
            else:
                faults[at] = str(words)
        contexts = earlier_turns(rows, self.needs.context, self.needs.marks_speakers, opening)
        return [
            Question(row, turns, "" if row.text else faults.get(at, "blank, and no clip is named"))
            for at, (row, turns) in enumerate(zip(rows, contexts, strict=True))
        ]

    def answers(self, questions: list["Question"], top: int | None) -> Iterator[Prediction]:
        predictions = [
            Prediction(
                row.text,
                None,
                {},
                row.id or None,
                [f"text: {fault}"] * bool(fault),
                row.place or None,
            )
            for row, _, fault in questions
        ]
        frames = {name: self._frames(name, questions, predictions) for name in self._extractors}
        # As in training: a row without features is left blank only if the run learned that way.
        usable = [
            at
            for at, prediction in enumerate(predictions)
            if prediction.text
            and (self.needs.takes_blanks or all(len(rows[at]) for rows in frames.values()))
        ]
        if not usable:
            yield from predictions
            return
        media = {
            name: Track.of([rows[at] for at in usable], self.needs.media[name].max_frames)
            for name, rows in frames.items()
        }
        texts, contexts = zip(
            *((questions[at].row.text, questions[at].turns) for at in usable), strict=True
        )
        clips = {name: [questions[at].row.clip(name) for at in usable] for name in self.needs.clips}
        trained, labels = self._trained, self.labels
        # A tokenizer cannot serve two threads.
        with self._one_at_a_time:
            logits = trained.logits(Utterances(list(texts), list(contexts), media, clips=clips))
            are_cut = trained.are_cut(list(texts))
        decisions = decide(logits, labels, trained.thresholds).tolist()
        are_outside = trained.is_out_of_scope(logits, labels).tolist()
        probabilities = trained.probabilities(logits)
        ranks = np.argsort(-probabilities, axis=1, kind="stable")[:, : top if labels.names else 0]
        places = {at: place for place, at in enumerate(usable)}
        # Each leaves as it is made, since the scores of many intents take far more room as a dict.
        for at, prediction in enumerate(predictions):
            if (
                (place := places.get(at)) is not None
                and labels.names
                and decisions[place] == NO_ANSWER
            ):
                prediction.notes.append(UNANSWERED_CLIP if clips else UNANSWERED)
            elif place is not None:
                names = [labels.names[index] for index in ranks[place].tolist()]
                scores = dict(zip(names, probabilities[place, ranks[place]].tolist(), strict=True))
                prediction = replace(
                    prediction,
                    label=label_of(decisions[place], labels),
                    scores=scores,
                    notes=prediction.notes + [CUT] * are_cut[place],
                    out_of_scope=are_outside[place],
                )
            yield prediction

    def warm_up(self) -> None:
        """Loads what the first clip would otherwise wait for, but the transcriber."""
        self._extractors.keys()

    def _frames(
        self, modality: str, questions: list["Question"], predictions: list[Prediction]
    ) -> list[np.ndarray]:
        from mmintent.features.extractor import Clip

        results = self._extractors[modality]([Clip(one.row.clip(modality)) for one in questions])
        for prediction, (_, note) in zip(predictions, results, strict=True):
            if note:
                prediction.notes.append(f"{modality}: {note}")
        return [frames for frames, _ in results]

    @cached_property
    def _extractors(self) -> dict[str, "Extractor"]:
        if not self.needs.media:
            return {}
        from mmintent.features.extractor import Extractor

        return {
            name: Extractor.from_origin(name, one.origin) for name, one in self.needs.media.items()
        }

    @cached_property
    def _transcriber(self) -> "Transcriber":
        from mmintent.features.transcription import Transcriber

        return Transcriber(self._transcriber_name)


class Question(NamedTuple):
    row: Row
    # The turns before it, the latest first.
    turns: list[str]
    # Why it has no words.
    fault: str


def _groups(items: Iterator, size: int) -> Iterator[list]:
    return iter(lambda: list(islice(items, size)), [])
