"""What every classifier is given: texts, their earlier turns and their frames, as columns."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from mmintent.store.features import FeatureSet


@dataclass(frozen=True)
class Track:
    """One medium's frames for each row, cut to length. Those of a corpus are views of `source`."""

    frames: list[np.ndarray]
    source: "FeatureSet | None" = None

    @classmethod
    def of(cls, found: list[np.ndarray], limit: int, source: "FeatureSet | None" = None) -> "Track":
        """A row without frames gets one blank frame."""
        blank = np.zeros((1, found[0].shape[1]), np.float16)
        return cls([frames[:limit] if len(frames) else blank for frames in found], source)

    def take(self, rows: Sequence[int] | np.ndarray) -> "Track":
        return replace(self, frames=[self.frames[at] for at in rows])

    def sample(self, count: int) -> np.ndarray:
        """(frames, width): up to `count` frames, evenly spread over the rows that are not blank."""
        rows = self.frames[:: 1 + len(self.frames) * 4 // count]
        each = count // len(rows)
        spread = (frames[:: -(-len(frames) // each)] for frames in rows)
        frames = np.concatenate([self._copied(part) for part in spread])
        return frames[frames.any(1)]

    def _copied(self, frames: np.ndarray) -> np.ndarray:
        if self.source:
            self.source.note_read(frames.strides[0] * len(frames))
        return frames.copy()


@dataclass(frozen=True)
class Utterances:
    texts: list[str]
    # For each text, the turns before it, the latest first. Empty if no row has any.
    contexts: list[list[str]] = field(default_factory=list)
    # By modality, for those of audio and video that the run uses.
    media: dict[str, Track] = field(default_factory=dict)
    # Each row's class index, or its score in regression. Empty where they are unknown.
    targets: np.ndarray = field(default_factory=lambda: np.zeros(0))
    # Each row's id in its corpus. Empty for rows of no corpus.
    ids: list[str] = field(default_factory=list)
    # Who spoke each, where that is known. Empty for rows of no corpus.
    speakers: list[str | None] = field(default_factory=list)
    # In place of `media`, for a method that reads the files itself: each row's, by modality.
    clips: dict[str, list[str | None]] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.texts)

    def take(self, rows: Sequence[int] | np.ndarray) -> "Utterances":
        def of(column: list) -> list:
            return [column[at] for at in rows] if column else []

        media = {name: track.take(rows) for name, track in self.media.items()}
        targets = self.targets[np.asarray(rows, int)] if len(self.targets) else self.targets
        clips = {name: of(paths) for name, paths in self.clips.items()}
        return Utterances(
            of(self.texts),
            of(self.contexts),
            media,
            targets,
            of(self.ids),
            of(self.speakers),
            clips,
        )

    def followed_by(self, more: "Utterances") -> "Utterances":
        """Where `more` lacks turns, ids or a medium that these have, its rows get blanks."""

        def joined(ours: list, theirs: list, blank: object) -> list:
            return [*ours, *(theirs or [blank] * len(more))] if ours else []

        media = {}
        for name, track in self.media.items():
            theirs = more.media[name].frames if name in more.media else []
            frames = joined(track.frames, theirs, np.zeros_like(track.frames[0][:1]))
            media[name] = replace(track, frames=frames)
        return Utterances(
            [*self.texts, *more.texts],
            joined(self.contexts, more.contexts, []),
            media,
            np.concatenate([self.targets, more.targets]),
            joined(self.ids, more.ids, ""),
            joined(self.speakers, more.speakers, None),
            {name: joined(own, more.clips.get(name, []), None) for name, own in self.clips.items()},
        )

    def without_targets(self) -> "Utterances":
        """What a classifier is asked about, so that no answer can depend on the labels."""
        return replace(self, targets=np.zeros(0))


def padded(sequences: Sequence[np.ndarray], fill: int) -> tuple[np.ndarray, np.ndarray]:
    """The values (B, L, ...), and a mask (B, L) that is true where they are real."""
    lengths = np.array([len(steps) for steps in sequences])
    first = sequences[0]
    values = np.full((len(sequences), lengths.max(), *first.shape[1:]), fill, first.dtype)
    for row, steps in zip(values, sequences, strict=True):
        row[: len(steps)] = steps
    return values, np.arange(lengths.max()) < lengths[:, None]
