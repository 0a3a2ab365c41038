"""What decoding gives, and what it refuses."""

from dataclasses import dataclass

import numpy as np

SAMPLE_RATE = 16_000
MAX_SECONDS = 120
# Whisper has no positions past this, and attention over a longer stretch costs its square.
WINDOW = 30 * SAMPLE_RATE
VIDEO_SUFFIXES = (".mp4", ".mov", ".webm", ".mkv", ".avi", ".m4v", ".mpg", ".mpeg")
AUDIO_SUFFIXES = (".wav", ".flac", ".ogg", ".mp3", ".m4a", ".opus", ".aac")
NO_CLIP = "missing: no clip is named"
FACELESS = "faceless: nobody was found, so the whole frame is used"


class BadClip(Exception):
    """A file that gives no features. The message is `cause` or `cause: detail`."""


@dataclass(frozen=True)
class Frames:
    # (frames, height, width, 3) in RGB bytes.
    pixels: np.ndarray
    # Each frame's place among all of the clip's, from 0.
    numbers: np.ndarray
    # The clip's own width and height, which annotated boxes refer to.
    size: tuple[int, int]
    seconds: float


@dataclass(frozen=True)
class Marks:
    """Boxes in shares of a frame: the one that was encoded, if any, and every face."""

    chosen: np.ndarray | None
    faces: list[np.ndarray]


@dataclass(frozen=True)
class Crops:
    # (frames, side, side, 3) in RGB bytes.
    pixels: np.ndarray
    # By number, for each frame that was sampled.
    marks: dict[int, Marks]
    note: str


def windows(samples: np.ndarray) -> list[np.ndarray]:
    """The fewest equal parts that an encoder can take."""
    return np.array_split(samples, max(1, -(-len(samples) // WINDOW)))
