"""Whether a face is speaking: its lips part as the sound grows louder, and close as it fades."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image

from mmintent.features.clips import SAMPLE_RATE
from mmintent.features.faces import Face

# A mouth is a square of this many pixels, of which a face is `FACE_PIXELS` tall.
SIDE, FACE_PIXELS = 28, 80
# The row at which the lips meet, and the rows of each lip.
MIDDLE, UPPER_LIP, LOWER_LIP = 12, slice(1, 11), slice(14, 26)
# An open mouth lets these frequencies out. Lower ones come through the nose as well.
BAND_HERTZ = (800, 4000)
WINDOW, HOP = SAMPLE_RATE // 25, SAMPLE_RATE // 100
# In seconds: how far the sound may come after the picture, and how far it usually does. A match
# loses this much for each second between the two, since any mouth fits at some delay.
DELAYS, USUAL_DELAY, DELAY_COST = np.arange(-0.14, 0.27, 0.02), 0.04, 0.6
# Of the correlation of any movement with loudness, beside that of opening with swelling.
MOVEMENT_WEIGHT = 0.5
# In heights of the face a second. Lips that are slower while there is sound do not make it.
STILL = 0.04
# The least match that counts as moving with the sound.
IN_TIME = 0.25
FEWEST_STEPS = 4


@dataclass(frozen=True)
class Step:
    """A mouth in two frames that follow each other, cut out at one place."""

    seconds: tuple[float, float]
    # (2, SIDE, SIDE) in grey.
    pixels: np.ndarray


@dataclass(frozen=True)
class Speech:
    is_moving: bool
    is_in_time: bool
    # Ranks faces. It grows with the time for which a face was seen.
    evidence: float


def cut_mouth(picture: np.ndarray, face: Face) -> np.ndarray:
    unit = face.size / FACE_PIXELS
    start = face.landmarks[3:].mean(0) - unit * np.array([SIDE / 2, MIDDLE])
    last = np.array(picture.shape[1::-1]) - 1
    left, top = start.round().clip(0, last).astype(int)
    right, bottom = (start + unit * SIDE).round().clip(0, last).astype(int)
    mouth = Image.fromarray(picture[top : bottom + 1, left : right + 1]).convert("L")
    return np.asarray(mouth.resize((SIDE, SIDE), Image.Resampling.BILINEAR))


class Loudness:
    """That of a clip's sound, at any second of the picture's clock."""

    def __init__(self, samples: np.ndarray, start: float) -> None:
        padded = np.pad(samples, WINDOW // 2)
        windows = np.lib.stride_tricks.sliding_window_view(padded, WINDOW)[::HOP]
        low, high = (hertz * WINDOW // SAMPLE_RATE for hertz in BAND_HERTZ)
        spectra = np.fft.rfft(windows * np.hanning(WINDOW).astype(np.float32))[:, low:high]
        self._values = np.sqrt(np.linalg.norm(spectra, axis=1))
        self._seconds = start + np.arange(len(windows)) * HOP / SAMPLE_RATE

    def at(self, seconds: np.ndarray) -> np.ndarray:
        return np.interp(seconds, self._seconds, self._values, left=0, right=0)


def judge_speech(steps: Sequence[Step], loudness: Loudness | None) -> Speech:
    """Without sound, the mouth that moves most is taken to speak."""
    if len(steps) < FEWEST_STEPS:
        # Too brief to tell, so it is not ruled out.
        return Speech(True, False, -np.inf)
    seconds, pixels = np.array([s.seconds for s in steps]), np.array([s.pixels for s in steps])
    blurred = _blur(_blur(pixels.astype(np.float32), -1), -2)
    # The difference of the two is free of the head's own movement.
    opening = (_descent(blurred, LOWER_LIP) - _descent(blurred, UPPER_LIP)) / FACE_PIXELS
    weights = loudness.at(seconds.mean(1)) ** 2 + 1e-9 if loudness else None
    speeds = opening / np.diff(seconds)[:, 0].clip(1e-3)
    speed = float(np.sqrt(np.average(speeds**2, weights=weights)))
    if loudness is None:
        return Speech(speed > STILL, speed > STILL, speed / STILL * np.sqrt(len(steps)))
    heard = loudness.at(seconds + DELAYS[:, None, None])
    movement = np.sqrt(np.abs(np.diff(blurred, axis=1)).mean((1, 2, 3)))
    matches = _standardised(np.diff(heard)[..., 0]) @ _standardised(opening)
    matches += MOVEMENT_WEIGHT * _standardised(heard[..., 1]) @ _standardised(movement)
    match = float((matches - DELAY_COST * np.abs(DELAYS - USUAL_DELAY)).max())
    return Speech(speed > STILL, match > IN_TIME, match * np.sqrt(len(steps)))


def _descent(pairs: np.ndarray, rows: slice) -> np.ndarray:
    """The pixels by which these rows move down in each pair, by Lucas and Kanade's optical flow."""
    down, across = (slope[:, rows, 2:-2] for slope in np.gradient(pairs.mean(1), axis=(1, 2)))
    change = (pairs[:, 1] - pairs[:, 0])[:, rows, 2:-2]
    slopes = np.stack([down, across], axis=1).reshape(len(pairs), 2, -1)
    # The identity keeps a patch without any edges still.
    flow = np.linalg.solve(
        slopes @ slopes.mT + np.eye(2), -slopes @ change.reshape(len(pairs), -1, 1)
    )
    return flow[:, 0, 0]


def _blur(values: np.ndarray, axis: int) -> np.ndarray:
    places = np.arange(values.shape[axis])
    kernel = np.exp(-(np.subtract.outer(places, places) ** 2) / 2).astype(np.float32)
    return (values.swapaxes(axis, -1) @ (kernel / kernel.sum(0))).swapaxes(axis, -1)


def _standardised(changes: np.ndarray) -> np.ndarray:
    """Over two steps at a time, which halves the noise, and with unit length around a zero mean."""
    sums = changes[..., 1:] + changes[..., :-1]
    sums = sums - sums.mean(-1, keepdims=True)
    return sums / (np.linalg.norm(sums, axis=-1, keepdims=True) + 1e-12)
