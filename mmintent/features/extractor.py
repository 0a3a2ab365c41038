"""Clips in, features out: the one path that `extract` and `predict` share."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import asdict, dataclass, field
from itertools import islice
from typing import Any

import msgspec
import numpy as np

from mmintent.devices import enough_memory, keep_freed_memory
from mmintent.errors import UserError
from mmintent.features.audio import AudioEncoder
from mmintent.features.clips import BadClip
from mmintent.features.settings import AudioSettings, Settings, VideoSettings
from mmintent.features.video import SIDE, Annotations, VideoEncoder
from mmintent.features.workers import Decoders

AUDIO_GROUP = 16


@dataclass(frozen=True)
class Clip:
    path: str | None
    annotations: Annotations = field(default_factory=dict)


# The frames, of which a bad clip has none, and what there is to say about the clip.
Result = tuple[np.ndarray, str]


class Extractor:
    def __init__(self, settings: Settings) -> None:
        keep_freed_memory()
        self.settings = settings
        self.modality = "audio" if isinstance(settings, AudioSettings) else "video"
        with self._enough_memory():
            self.encoder = (
                AudioEncoder(settings)
                if isinstance(settings, AudioSettings)
                else VideoEncoder(settings)
            )
        self.origin: dict[str, Any] = {**asdict(settings), "weights": self.encoder.weights}
        self.decoders = Decoders()

    @classmethod
    def repeating(cls, modality: str, origin: dict[str, Any]) -> "Extractor":
        """The extractor that made a stored set, or an error if its model is no longer the same."""
        kind: Any = AudioSettings if modality == "audio" else VideoSettings
        extractor = cls(msgspec.convert(origin, kind))
        if extractor.origin != origin:
            raise UserError(
                f"{origin['model']} has other weights than those that the {modality} features were "
                "made with. Put the earlier model back, or run extract and train again."
            )
        return extractor

    def __reduce__(self) -> tuple:
        """Another machine loads the model itself."""
        return Extractor.repeating, (self.modality, self.origin)

    def __call__(self, clips: Sequence[Clip]) -> list[Result]:
        with self._enough_memory():
            if isinstance(self.encoder, AudioEncoder):
                return list(self._audio(self.encoder, clips))
            return list(self._video(self.encoder, clips))

    def were_misread(self, clips: Sequence[Clip]) -> list[bool]:
        """For each clip, whether the features that format 1 holds for it have to be made again."""
        calls = [(clip.path, *self._decoding_options) for clip in clips]
        verdicts = self.decoders.map(f"was_{self.modality}_misread", calls)
        return [verdict is not False for verdict in verdicts]

    def _enough_memory(self) -> AbstractContextManager:
        return enough_memory(
            f"Stop other programs that use it, or give --{self.modality} a smaller model. "
            "The clips that are done are kept"
        )

    @property
    def _decoding_options(self) -> tuple:
        if isinstance(self.encoder, AudioEncoder):
            return ()
        return self.encoder.settings.fps, SIDE, self.encoder.cell

    def _audio(self, encoder: AudioEncoder, clips: Sequence[Clip]) -> Iterator[Result]:
        decoded = self.decoders.map("decode_audio", [(c.path,) for c in clips], AUDIO_GROUP)
        while group := list(islice(decoded, AUDIO_GROUP)):
            encoded = iter(encoder([one for one in group if not isinstance(one, BadClip)]))
            for one in group:
                yield self._bad(one) if isinstance(one, BadClip) else self._checked(next(encoded))

    def _video(self, encoder: VideoEncoder, clips: Sequence[Clip]) -> Iterator[Result]:
        calls = [(clip.path, *self._decoding_options) for clip in clips]
        for clip, one in zip(clips, self.decoders.map("decode_video", calls), strict=True):
            if isinstance(one, BadClip):
                yield self._bad(one)
            else:
                yield self._checked(*encoder(one, clip.annotations))

    def _checked(self, frames: np.ndarray, note: str = "") -> Result:
        if np.isfinite(frames).all():
            return frames, note
        return self._bad(BadClip("corrupt: its features are not finite"))

    def _bad(self, cause: BadClip) -> Result:
        return np.zeros((0, self.encoder.width), np.float16), str(cause)
