"""Utterances made ready for a torch method: tokenised once, and padded only to the batch."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import torch

from mmintent.batches.utterances import Track, Utterances, padded
from mmintent.models.interface import Batch, Steps
from mmintent.models.text_encoder import TextEncoder
from mmintent.runtime.devices import send

# A padded token passes through the whole text encoder, and a padded frame through a layer or two.
TEXT_WEIGHT = 6


@dataclass(frozen=True)
class Examples:
    tokens: list[np.ndarray]
    pad_id: int
    targets: np.ndarray
    media: dict[str, Track] = field(default_factory=dict)
    # (rows, outputs), where a teacher has spread the targets.
    probabilities: np.ndarray | None = None

    @classmethod
    def of(cls, utterances: Utterances, encoder: TextEncoder) -> "Examples":
        reader = encoder.reader
        tokens = list(map(np.array, reader.tokens(utterances.texts, utterances.contexts)))
        return cls(tokens, reader.reading.pad_id, utterances.targets, utterances.media)

    def __len__(self) -> int:
        return len(self.tokens)

    @cached_property
    def lengths(self) -> np.ndarray:
        """For sorting: each row's length in every modality, against that modality's mean."""
        sequences = [self.tokens, *(track.frames for track in self.media.values())]
        lengths = np.array([[len(steps) for steps in rows] for rows in sequences])
        text, *media = lengths / lengths.mean(1, keepdims=True)
        return TEXT_WEIGHT * text + sum(media)

    def batch(self, rows: np.ndarray, device: torch.device, with_targets: bool = False) -> Batch:
        media = {}
        for name, track in self.media.items():
            values, mask = pad([track.frames[row] for row in rows], 0, device)
            if track.source:
                track.source.note_read(values.nbytes)
            # Widened after the copy, so that half as much crosses to the device.
            media[name] = Steps(values.float(), mask)
        tokens = pad([self.tokens[row] for row in rows], self.pad_id, device)
        if not with_targets:
            return Batch(tokens, media)
        kind = np.float32 if self.targets.dtype.kind == "f" else np.int64
        spread = None if self.probabilities is None else send(self.probabilities[rows], device)
        return Batch(tokens, media, send(self.targets[rows].astype(kind), device), spread)


def pad(sequences: list[np.ndarray], fill: int, device: torch.device) -> Steps:
    values, mask = padded(sequences, fill)
    return Steps(send(values, device), send(mask, device))
