"""From a media file to samples or frames. A decoder can hang or crash: call these in `Decoders`.

soundfile and decord are quick, and read the regular files on which they agree with FFmpeg's own
playback. On others they lose sound or repeat frames without a word, so `playback` reads those.
"""

from collections.abc import Iterable
from pathlib import Path

import decord
import numpy as np
import soundfile
import soxr
from PIL import Image

from mmintent.features import playback
from mmintent.features.clips import SAMPLE_RATE, BadClip, Frames
from mmintent.features.tracks import (
    MediaTrack,
    check_track,
    falls_short,
    is_chained_ogg,
    open_track,
)

SOUNDFILE_FORMATS = {("ogg", "vorbis"), ("wav", "pcm_s16le")}
DECORD_CONTAINERS = ("mov,mp4,m4a,3gp,3g2,mj2", "matroska,webm")
# soundfile skips a damaged stretch. A length this far off the packets' own gives it away.
LOST_SECONDS = 0.05
SAME_SAMPLE = 0.01
SILENCE_PEAK = 1e-4
MAX_ASPECT = 4
FRAMES_AT_A_TIME = 8


def decode_audio(path: Path) -> np.ndarray:
    """Mono float32 samples at `SAMPLE_RATE`."""
    track = check_track(path, "audio")
    if read := _read_with_soundfile(path, track):
        samples = soxr.resample(_mono(read[0]), read[1], SAMPLE_RATE)
    else:
        samples = np.concatenate([np.zeros(0, "f4"), *map(_mono, playback.play_sound(path))])
        _check_decoded(len(samples) / SAMPLE_RATE, track)
    if np.abs(samples).max(initial=0) < SILENCE_PEAK:
        raise BadClip("silent")
    return samples


def decode_video(path: Path, fps: float, side: int, multiple: int) -> Frames:
    """Upright frames, `fps` a second by the clip's own clock, with the shorter side at `side`."""
    track = check_track(path, "video")
    if frames := _read_with_decord(path, track, fps, side, multiple):
        return frames
    numbers, seconds = _sample(playback.frame_spans(path), fps)
    _check_decoded(seconds, track)
    stretch, _ = _geometry(path)
    return _scaled(playback.play_frames(path, numbers), numbers, seconds, stretch, side, multiple)


def was_audio_misread(path: Path) -> bool:
    """Whether features in format 1, for which soundfile and decord read every file, are wrong."""
    track = check_track(path, "audio")
    if (track.container, track.codec) in SOUNDFILE_FORMATS:
        return _read_with_soundfile(path, track) is None
    reader = decord.AudioReader(str(path), sample_rate=SAMPLE_RATE, mono=False)
    before, now = _mono(reader[:].asnumpy().T), decode_audio(path)
    length = min(len(before), len(now))
    is_whole = abs(len(before) - len(now)) < LOST_SECONDS * SAMPLE_RATE
    return not (is_whole and np.allclose(before[:length], now[:length], atol=SAME_SAMPLE))


def was_video_misread(path: Path, fps: float, side: int, multiple: int) -> bool:
    """As `was_audio_misread`. Every clip that decord may not read now is taken to have been."""
    return _read_with_decord(path, check_track(path, "video"), fps, side, multiple) is None


def _read_with_soundfile(path: Path, track: MediaTrack) -> tuple[np.ndarray, int] | None:
    """(samples, channels) and their rate, or None for a file that it does not read whole."""
    if (track.container, track.codec) not in SOUNDFILE_FORMATS:
        return None
    if track.container == "ogg" and is_chained_ogg(path):
        return None
    try:
        samples, rate = soundfile.read(path, dtype="float32", always_2d=True)
    except soundfile.SoundFileError:
        return None
    return (samples, rate) if abs(len(samples) / rate - track.seconds) < LOST_SECONDS else None


def _read_with_decord(
    path: Path, track: MediaTrack, fps: float, side: int, multiple: int
) -> Frames | None:
    """None for a file that it does not read as FFmpeg plays it."""
    is_regular = track.is_regular and track.container in DECORD_CONTAINERS
    if not is_regular or _geometry(path) != (1, False):
        return None
    try:
        # Without a limit on faults, it shows an earlier frame in place of one that it lost.
        reader = decord.VideoReader(str(path), num_threads=1, fault_tol=0)
        if len(reader) != track.packets:
            return None
        numbers, seconds = _sample(reader.get_frame_timestamp(range(len(reader))), fps)
        groups = np.split(numbers, range(FRAMES_AT_A_TIME, len(numbers), FRAMES_AT_A_TIME))
        pictures = (picture for group in groups for picture in reader.get_batch(group).asnumpy())
        return _scaled(pictures, numbers, seconds, 1, side, multiple)
    except (decord.DECORDError, decord.DECORDLimitReachedError):
        return None


def _mono(samples: np.ndarray) -> np.ndarray:
    if not np.isfinite(samples).all():
        raise BadClip("corrupt: its samples are not numbers")
    peaks = np.abs(samples).max(0, initial=0)
    # Surround sound keeps speech in the centre, and music and laughter around it.
    mono = samples[:, 2] if len(peaks) >= 6 and peaks[2] >= SILENCE_PEAK else samples.mean(1)
    if np.abs(mono).max(initial=0) < peaks.max() / 100:
        # Channels in opposite phase cancel.
        mono = samples[:, peaks.argmax()]
    return np.ascontiguousarray(mono)


def _check_decoded(seconds: float, track: MediaTrack) -> None:
    if falls_short(seconds, track.seconds):
        raise BadClip(f"corrupt: {seconds:.1f} of {track.seconds:.1f} s can be decoded")


def _geometry(path: Path) -> tuple[float, bool]:
    """How much wider than stored the upright picture is shown, and whether it is mirrored."""
    with open_track(path, "video") as stream:
        stretch = float(stream.sample_aspect_ratio or 1)
    first = next(playback.play(path, "video"), None)
    matrix = playback.display_matrix(first) if first else np.eye(2)
    return 1 / stretch if playback.is_sideways(matrix) else stretch, np.linalg.det(matrix) < 0


def _sample(spans: np.ndarray, fps: float) -> tuple[np.ndarray, float]:
    """The frames that are on show at evenly spread times, and the clip's length."""
    spans = spans.astype(float)
    start, seconds = spans[0, 0], spans[-1].max() - spans[0, 0]
    count = max(1, round(seconds * fps))
    times = start + (np.arange(count) + 0.5) * seconds / count
    return np.unique(np.searchsorted(spans[:, 0], times, side="right") - 1), seconds


def _scaled(
    pictures: Iterable[np.ndarray],
    numbers: np.ndarray,
    seconds: float,
    stretch: float,
    side: int,
    multiple: int,
) -> Frames:
    """Every picture takes the shape of the first, though a stream can change its size."""
    pixels: list[np.ndarray] = []
    for picture in map(Image.fromarray, pictures):
        if not pixels:
            size, shown = picture.size, (picture.width * stretch, picture.height)
            width, height = (
                round(min(length / min(shown), MAX_ASPECT) * side / multiple) * multiple
                for length in shown
            )
        pixels.append(np.asarray(picture.resize((width, height), Image.Resampling.BILINEAR)))
    return Frames(np.stack(pixels), numbers, size, seconds)
