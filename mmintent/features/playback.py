"""Decodes a track from start to end with FFmpeg, as a player does. It is right for any file."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import groupby
from pathlib import Path
from typing import Any

import av
import numpy as np

from mmintent.features.clips import SAMPLE_RATE, BadClip
from mmintent.features.tracks import check_length, check_size, open_track

# For a frame that does not say how long it is shown.
USUAL_FRAME_SECONDS = 1 / 25
# In seconds: how far the time of a frame can lag that of the one before, within one recording.
LONGEST_REORDERING = 1.0


def play(path: Path, kind: str) -> Iterator[Any]:
    """Each frame of sound or picture. A packet that cannot be decoded is passed over."""
    with open_track(path, kind) as stream:
        stream.thread_count = 1
        for packet in stream.container.demux(stream):
            with suppress(av.FFmpegError):
                yield from packet.decode()


def play_sound(path: Path) -> list[np.ndarray]:
    """(samples, channels) at `SAMPLE_RATE`, for each stretch that has one rate and layout."""
    stretches, seconds = [], 0.0
    frames = play(path, "audio")
    for _, alike in groupby(frames, lambda f: (f.sample_rate, f.layout.name, f.format.name)):
        resampler, parts = av.AudioResampler("fltp", rate=SAMPLE_RATE), []
        for frame in alike:
            seconds += frame.samples / frame.sample_rate
            check_length(seconds)
            parts += resampler.resample(frame)
        if parts := parts + resampler.resample(None):
            stretches.append(np.concatenate([part.to_ndarray() for part in parts], axis=1).T)
    return stretches


def frame_spans(path: Path) -> np.ndarray:
    """(frames, 2): the second at which each frame appears, and that at which it goes."""
    # The clock starts again where two recordings were put end to end.
    recordings: list[list[tuple[float, float]]] = []
    played = 0.0
    for frame in play(path, "video"):
        check_size(frame.width, frame.height)
        length = float(frame.duration * frame.time_base) if frame.duration else USUAL_FRAME_SECONDS
        start = played if frame.time is None else frame.time
        spans = recordings[-1] if recordings else None
        if not spans or start <= spans[0][0] or start < spans[-1][0] - LONGEST_REORDERING:
            recordings.append([])
        recordings[-1].append((start, start + length))
        played += length
        # Stated lengths of frames can be off, so this only stops a clip that is far too long.
        check_length(played / 2)
    if not recordings:
        raise BadClip("corrupt: no frame can be decoded")
    joined, end = [], 0.0
    for spans in recordings:
        # Frames come in the order of showing, but an AVI file gives them their times out of order.
        in_order = np.array(sorted(spans))
        joined.append(in_order - in_order[0, 0] + end)
        end = joined[-1].max()
    check_length(end)
    return np.concatenate(joined)


def play_frames(path: Path, numbers: np.ndarray) -> Iterator[np.ndarray]:
    """The frames at these places, upright and in RGB."""
    wanted = set(numbers.tolist())
    for number, frame in zip(range(max(wanted) + 1), play(path, "video"), strict=False):
        if number in wanted:
            yield _upright(frame.to_ndarray(format="rgb24"), display_matrix(frame))


def sound_delay(path: Path) -> float:
    """The seconds by which the first sample comes after the first picture."""
    sound, picture = (next(play(path, kind)).time or 0.0 for kind in ("audio", "video"))
    return sound - picture


def display_matrix(frame: Any) -> np.ndarray:
    """How a phone says that the picture is turned or mirrored: (x, y) is shown at (x, y) @ it."""
    data = frame.side_data.get("DISPLAYMATRIX")
    return np.frombuffer(bytes(data), np.int32).reshape(3, 3)[:2, :2] / 2**16 if data else np.eye(2)


def is_sideways(matrix: np.ndarray) -> bool:
    return bool(abs(matrix[0, 1]) > abs(matrix[0, 0]))


def _upright(pixels: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    if is_sideways(matrix):
        pixels, matrix = pixels.swapaxes(0, 1), matrix[::-1]
    return pixels[:: -1 if matrix[1, 1] < 0 else 1, :: -1 if matrix[0, 0] < 0 else 1]
