"""A clip's frames and sound as parts of a chat message."""

import base64
import io
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from mmintent.features.clips import SAMPLE_RATE, BadClip, Frames
from mmintent.features.workers import Decoders

SIDE, JPEG_QUALITY = 336, 85
# Servers count these their own ways, so the cost limit allows generously until a reply has come.
MOST_TOKENS_FOR_A_FRAME, MOST_TOKENS_A_SECOND = 3000, 50

# The parts, and the most tokens that they may be billed as.
Attachment = tuple[list[dict[str, Any]], int]


def attach(
    decoders: Decoders, modality: str, paths: Sequence[str | None], frames: int
) -> Iterator[Attachment | BadClip]:
    if modality == "video":
        decoded = decoders.map("decode_stills", [(path, frames, SIDE) for path in paths])
        return (one if isinstance(one, BadClip) else _pictures(one) for one in decoded)
    decoded = decoders.map("decode_audio", [(path,) for path in paths])
    return (one if isinstance(one, BadClip) else _sound(one) for one in decoded)


def _pictures(frames: Frames) -> Attachment:
    from PIL import Image

    parts = []
    for pixels in frames.pixels:
        Image.fromarray(pixels).save(file := io.BytesIO(), "JPEG", quality=JPEG_QUALITY)
        url = f"data:image/jpeg;base64,{base64.b64encode(file.getvalue()).decode()}"
        parts.append({"type": "image_url", "image_url": {"url": url, "detail": "low"}})
    return parts, len(parts) * MOST_TOKENS_FOR_A_FRAME


def _sound(samples: np.ndarray) -> Attachment:
    import soundfile

    soundfile.write(file := io.BytesIO(), samples.clip(-1, 1), SAMPLE_RATE, format="WAV")
    sound = {"data": base64.b64encode(file.getvalue()).decode(), "format": "wav"}
    tokens = MOST_TOKENS_A_SECOND * (1 + len(samples) // SAMPLE_RATE)
    return [{"type": "input_audio", "input_audio": sound}], tokens
