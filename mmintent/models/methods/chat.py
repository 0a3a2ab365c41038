"""A chat model names the intent, from the intents' descriptions and the most similar train rows."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Self

import numpy as np
from msgspec import Meta

from mmintent.batches.utterances import Utterances
from mmintent.config import Config
from mmintent.errors import UserError, list_briefly
from mmintent.features.attachments import attach
from mmintent.features.clips import BadClip
from mmintent.features.workers import Decoders
from mmintent.files.digests import short_digest
from mmintent.files.json_files import decode_versioned, write_json
from mmintent.llm.answering import Answering, Connection
from mmintent.llm.budget import BYTES_PER_TOKEN, Estimate, Usage
from mmintent.llm.intent_prompt import IntentPrompt
from mmintent.models.classifier import TrainingData
from mmintent.models.registry import method_settings
from mmintent.runtime.console import notice, progress
from mmintent.schema import Labels
from mmintent.store.journal import Request
from mmintent.store.run import Run

if TYPE_CHECKING:
    from mmintent.models.retrieval import Retriever

# It is given each row's files, and needs no features.
READS_CLIPS = True
FORMAT_VERSION = 1
STORED = "chat.json"
# Rows whose prompts are in memory together.
GROUP, GROUP_OF_CLIPS = 2048, 256
TOKENS_FOR_A_NAME = 4


@dataclass(frozen=True)
class Settings(Connection):
    # How many train rows a prompt shows: those that `text.encoder` finds most like the utterance.
    demonstrations: Annotated[int, Meta(ge=0, le=200)] = 8
    # With video among the modalities, how many of a clip's frames are sent, evenly spread.
    frames: Annotated[int, Meta(ge=1, le=32)] = 4


def idle_settings(config: Config) -> tuple[str, ...]:
    return "max_cost", "price", "concurrency", "timeout"


@dataclass(frozen=True)
class Knowledge:
    """All that a seed's prompts are made of."""

    format_version: int
    server: str
    # A seed other than 0 shuffles its intents, since models favour some places in a list.
    prompt: IntentPrompt
    # The rows that can be shown: each one's id, text and intent.
    rows: list[tuple[str, str, str]]


class Model:
    def __init__(self, config: Config, labels: Labels, knowledge: Knowledge) -> None:
        self.config, self.labels, self.knowledge = config, labels, knowledge
        self.settings: Settings = method_settings(config)
        if self.settings.local and "audio" in config.media:
            raise UserError("A local chat model takes no sound. Drop audio from modalities.")
        self.reader = knowledge.prompt
        shown = self.settings.demonstrations, self.settings.frames, config.text.context
        job = [config.corpus, config.modalities, shown]
        self._answering = Answering(self.settings, labels.names, job, "video" in config.media)

    @classmethod
    def fit(cls, data: TrainingData, settings: Settings, seed: int) -> Self:
        """Nothing is asked until there is a row to score."""
        labels = data.labels
        if not labels.names:
            raise UserError(f"chat names intents, and {data.config.corpus} has scores.")
        order = np.random.default_rng(seed).permutation(labels.names) if seed else labels.names
        prompt = IntentPrompt.of(list(map(str, order)), labels.out_of_scope, data.descriptions)
        # A row that is only an intent's name or description is in the prompt already.
        known = data.train.take([at for at, key in enumerate(data.train.ids) if key])
        known = known.followed_by(data.assist) if data.assist else known
        names = [labels.names[target] for target in known.targets]
        rows = (
            list(zip(known.ids, known.texts, names, strict=True)) if settings.demonstrations else []
        )
        return cls(data.config, labels, Knowledge(FORMAT_VERSION, settings.server, prompt, rows))

    @classmethod
    def load(cls, run: Run, seed: int) -> Self:
        path = run.seed_folder(seed) / STORED
        knowledge = decode_versioned(path.read_bytes(), Knowledge, FORMAT_VERSION, path)
        model = cls(run.config, run.manifest.labels, knowledge)
        model.settings.require_server(knowledge.server)
        return model

    def save(self, folder: Path) -> None:
        write_json(folder / STORED, self.knowledge)

    @property
    def digests(self) -> dict[str, Any]:
        """Of what its answers depend on beside the settings."""
        prompt = short_digest(self.knowledge.prompt)
        return {"the chat model": self.settings.version, "the prompt": prompt}

    @property
    def usage(self) -> Usage:
        return self._answering.questions.budget.usage

    def logits(self, utterances: Utterances) -> np.ndarray:
        """A row is NaN where the answer is no intent, or its clip cannot be read."""
        found = np.full((len(utterances), len(self.labels.names)), np.nan, np.float32)
        with progress(f"Asking {self.settings.name}", len(utterances)) as advance:
            for first, requests in self._requests(utterances):

                def on_replies(count: int, before: int = first) -> None:
                    advance(before + count)

                replies = self._answering.replies(list(requests.values()), on_replies)
                for at, reply in zip(requests, replies, strict=True):
                    if (logs := self._answering.reader.log_probabilities(reply)) is not None:
                        found[at] = logs
        # Against the out-of-scope label, so that a top logit under 0 means that it is the likelier.
        return found[:, :-1] - found[:, -1:] if self.labels.out_of_scope else found

    def estimate(self, utterances: Utterances) -> Estimate:
        """What asking about these would take, beyond the replies that are kept."""
        prompts: list[Request] = []
        sizes: dict[str, int] = {}
        for _, requests in self._requests(utterances):
            prompts = prompts or list(requests.values())[:1]
            for one in self._answering.unanswered(list(requests.values())):
                sizes[one.id] = one.written_bytes // BYTES_PER_TOKEN + one.unwritten_bytes
        sent, received = sum(sizes.values()), len(sizes) * TOKENS_FOR_A_NAME
        price = self._answering.questions.budget.price
        cost = price.of(sent, received) if price else None
        return Estimate(self.settings.name, prompts, len(sizes), sent, received, cost)

    def _requests(self, utterances: Utterances) -> Iterator[tuple[int, dict[int, Request]]]:
        """For each group of rows, its first row's place and each row's request by its place."""
        size = GROUP_OF_CLIPS if self.config.media else GROUP
        for first in range(0, len(utterances), size):
            rows = utterances.take(range(first, min(first + size, len(utterances))))
            contexts = rows.contexts or [[]] * len(rows)
            asked = zip(rows.texts, contexts, self._examples(rows), strict=True)
            requests = {
                at: Request("", "", self.reader.messages(*row), self._answering.token_limit)
                for at, row in enumerate(asked)
            }
            for modality in self.config.media:
                self._attach(requests, modality, rows.clips[modality])
            named = (replace(one, id=short_digest(one.messages)) for one in requests.values())
            yield first, {first + at: one for at, one in zip(requests, named, strict=True)}

    def _examples(self, rows: Utterances) -> list[list[tuple[str, str]]]:
        """The most similar comes last, next to the utterance. A train row is not shown itself."""
        known, count = self.knowledge.rows, self.settings.demonstrations
        if not known:
            return [[]] * len(rows)
        found, examples = self._retriever.nearest(rows.texts, count + 1), []
        for row, places in enumerate(found):
            own = (rows.ids[row], rows.texts[row]) if rows.ids else None
            others = [known[at][1:] for at in places if known[at][:2] != own]
            examples.append(others[:count][::-1])
        return examples

    def _attach(self, requests: dict[int, Request], modality: str, paths: list[str | None]) -> None:
        """A row whose clip is bad is left out or, if the run takes blanks, asked without it."""
        faults = []
        for at, found in enumerate(attach(self._decoders, modality, paths, self.settings.frames)):
            if isinstance(found, BadClip):
                faults.append(f"{Path(paths[at] or '').name}: {found}")
                if self.config.train.missing_features == "error":
                    requests.pop(at, None)
            elif request := requests.get(at):
                requests[at] = request.with_parts(*found)
        if faults:
            notice(f"{len(faults):,} clips give no {modality}: {list_briefly(faults, 5, '; ')}.")

    @cached_property
    def _retriever(self) -> "Retriever":
        from mmintent.models.retrieval import Retriever

        return Retriever(self.config.text.encoder, [text for _, text, _ in self.knowledge.rows])

    @cached_property
    def _decoders(self) -> Decoders:
        return Decoders()
