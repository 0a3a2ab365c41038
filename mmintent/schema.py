"""The one schema that every corpus ends in."""

from dataclasses import dataclass, field
from typing import Literal

from mmintent.language.text import name_key

SPLITS = ("train", "validation", "test")
SCORED = ("validation", "test")
MEDIA = ("audio", "video")
COLUMNS = ("id", "text", "label", "audio", "video", "speaker", "dialogue_id", "turn")
# The usual names of the label for rows that fit no intent, by `name_key`.
OUT_OF_SCOPE_KEYS = ("oos", "unk", "outofscope")

# In place of a class index, where a model named no intent.
NO_ANSWER = -1

Task = Literal["classification", "regression"]


@dataclass(slots=True)
class Row:
    """An utterance as it was read. `place` is its file and row, for messages."""

    place: str
    id: str
    text: str
    label: str
    split: str | None  # None until `prepare` assigns one
    audio: str | None = None
    video: str | None = None
    speaker: str | None = None
    dialogue_id: str | None = None
    turn: int | None = None

    def clip(self, modality: str) -> str | None:
        return clip_of(getattr(self, modality), self.video)


def clip_of(own: str | None, video: str | None) -> str | None:
    """A row's file for a modality. Without an audio file, the sound is the video's."""
    return own or video


@dataclass(frozen=True)
class Labels:
    """A corpus's classes in order. No names means that the label is a number to regress on."""

    names: tuple[str, ...] = ()
    # Other spellings, codes and finer classes, each with the name that it stands for.
    aliases: dict[str, str] = field(default_factory=dict)
    out_of_scope: str | None = None

    @property
    def task(self) -> Task:
        return "classification" if self.names else "regression"

    @property
    def outputs(self) -> int:
        """How many logits a classifier gives: one for regression, and none for out of scope."""
        return max(1, len(self.names) - bool(self.out_of_scope))

    def indices(self) -> dict[str, int]:
        """The class index of every accepted spelling, by `name_key`."""
        by_name = {name_key(name): index for index, name in enumerate(self.names)}
        by_alias = {name_key(alias): self.names.index(name) for alias, name in self.aliases.items()}
        return by_alias | by_name
