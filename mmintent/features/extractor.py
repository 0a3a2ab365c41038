"""Clips in, features out: the one path that `extract` and `predict` share."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import asdict, dataclass, field
from itertools import islice
from typing import Any

import msgspec
import numpy as np

from mmintent.errors import UserError
from mmintent.features.audio import AudioEncoder
from mmintent.features.clips import BadClip, Frames, Marks
from mmintent.features.encoder import Annotations, Encoded, MediaEncoder
from mmintent.features.face_video import FaceEncoder
from mmintent.features.settings import AudioSettings, Settings, VideoSettings
from mmintent.features.video import VideoEncoder
from mmintent.features.workers import Decoders
from mmintent.runtime.devices import enough_memory

PREVIEW_SIDE = 120


@dataclass(frozen=True)
class Clip:
    path: str | None
    annotations: Annotations = field(default_factory=dict)


class Extractor:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.modality = "audio" if isinstance(settings, AudioSettings) else "video"
        with self._enough_memory():
            self.encoder = _load_encoder(settings)
        self.origin: dict[str, Any] = {**asdict(settings), "weights": self.encoder.weights}
        self.decoders = Decoders()

    @classmethod
    def from_origin(cls, modality: str, origin: dict[str, Any]) -> "Extractor":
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
        return Extractor.from_origin, (self.modality, self.origin)

    def __call__(self, clips: Sequence[Clip]) -> list[Encoded]:
        encoder, results = self.encoder, []
        decoded = zip(clips, self._decode(encoder.decoder, clips), strict=True)
        while group := list(islice(decoded, encoder.group_size)):
            good = [(clip, one) for clip, one in group if not isinstance(one, BadClip)]
            with self._enough_memory():
                annotations = [clip.annotations for clip, _ in good]
                encoded = iter(encoder.encode([one for _, one in good], annotations))
            for _, one in group:
                is_bad = isinstance(one, BadClip)
                results.append(self._bad(one) if is_bad else self._checked(*next(encoded)))
        return results

    def were_misread(self, clips: Sequence[Clip]) -> list[bool]:
        """For each clip, whether the features that format 1 holds for it have to be made again."""
        verdicts = self._decode(f"was_{self.modality}_misread", clips)
        return [verdict is not False for verdict in verdicts]

    def marked_frames(self, clip: Clip) -> tuple[Frames, dict[int, Marks]] | None:
        """Of video: the frames that are sampled, and the boxes that the encoder is given."""
        settings, encoder = self.settings, self.encoder
        assert isinstance(settings, VideoSettings) and isinstance(
            encoder, VideoEncoder | FaceEncoder
        )
        [frames] = self.decoders.map("decode_video", [(clip.path, settings.fps, PREVIEW_SIDE, 1)])
        [decoded] = self._decode(encoder.decoder, [clip])
        if isinstance(frames, BadClip) or isinstance(decoded, BadClip):
            return None
        return frames, encoder.marks(decoded, clip.annotations)

    def _decode(self, function: str, clips: Sequence[Clip]) -> Iterator[Any]:
        calls = [(clip.path, *self.encoder.decoding_options(clip.annotations)) for clip in clips]
        return self.decoders.map(function, calls, ahead=self.encoder.group_size - 1)

    def _enough_memory(self) -> AbstractContextManager:
        return enough_memory(
            f"Stop other programs that use it, or give --{self.modality} a smaller model. "
            "The clips that are done are kept"
        )

    def _checked(self, frames: np.ndarray, note: str = "") -> Encoded:
        if np.isfinite(frames).all():
            return frames, note
        return self._bad(BadClip("corrupt: its features are not finite"))

    def _bad(self, cause: BadClip) -> Encoded:
        return np.zeros((0, self.encoder.width), np.float16), str(cause)


def _load_encoder(settings: Settings) -> MediaEncoder:
    if isinstance(settings, AudioSettings):
        return AudioEncoder(settings)
    return FaceEncoder(settings) if settings.finds_faces else VideoEncoder(settings)
