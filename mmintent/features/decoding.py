"""From a media file to samples or frames. A decoder can hang or crash: call these in `Decoders`.

soundfile and decord are quick, and read the regular files on which they agree with FFmpeg's own
playback. On others they lose sound or repeat frames without a word, so `playback` reads those.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TypeVar

import decord
import numpy as np
import soundfile
import soxr
from PIL import Image

from mmintent.features import playback
from mmintent.features.clips import SAMPLE_RATE, BadClip, Crops, Frames
from mmintent.features.encoder import Annotations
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

Result = TypeVar("Result")


@dataclass(frozen=True)
class _Video:
    # (frames, 2): the second at which each appears, and that at which it goes.
    spans: np.ndarray
    # Takes frame numbers in order, and gives those frames, upright and in RGB.
    pictures: Callable[[np.ndarray], Iterator[np.ndarray]]
    # How much wider than stored the picture is shown.
    stretch: float

    @property
    def seconds(self) -> float:
        return self.spans[-1].max() - self.spans[0, 0]

    def sample(self, fps: float) -> np.ndarray:
        """The numbers of the frames that are on show at evenly spread times."""
        count = max(1, round(self.seconds * fps))
        times = self.spans[0, 0] + (np.arange(count) + 0.5) * self.seconds / count
        return np.unique(np.searchsorted(self.spans[:, 0], times, side="right") - 1)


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
    return _read_video(path, partial(_scaled, fps=fps, side=side, multiple=multiple))


def decode_stills(path: Path, count: int, side: int) -> Frames:
    """As `decode_video`, but `count` frames from a clip of any length."""
    return _read_video(path, lambda video: _scaled(video, count / video.seconds, side, 1))


def decode_speaker(
    path: Path, fps: float, side: int, detector: str, annotations: Annotations
) -> Crops:
    """The speaker's face, `side` pixels square, in those of the same frames that show it."""
    # Only this needs onnxruntime.
    from mmintent.features.mouths import Loudness
    from mmintent.features.speakers import MOUTH_RATE, SpeakerFinder

    def watch(video: _Video) -> SpeakerFinder:
        wanted, finder = video.sample(fps), SpeakerFinder(detector, side, annotations)
        numbers = wanted if annotations else np.union1d(wanted, video.sample(MOUTH_RATE))
        seconds = video.spans[numbers, 0] - video.spans[0, 0]
        frames = zip(numbers.tolist(), seconds, video.pictures(numbers), strict=True)
        finder.watch(frames, set(wanted.tolist()), video.stretch)
        return finder

    finder, loudness = _read_video(path, watch), None
    if finder.tracks and not annotations:
        # The picture is of use though the sound is not.
        with suppress(BadClip):
            loudness = Loudness(decode_audio(path), playback.sound_delay(path))
    return finder.crops(loudness)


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
    read = partial(_scaled, fps=fps, side=side, multiple=multiple)
    return _read_with_decord(path, check_track(path, "video"), read) is None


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


def _read_video(path: Path, read: Callable[[_Video], Result]) -> Result:
    track = check_track(path, "video")
    if found := _read_with_decord(path, track, read):
        return found
    spans = playback.frame_spans(path)
    video = _Video(spans, partial(playback.play_frames, path), _geometry(path)[0])
    _check_decoded(video.seconds, track)
    return read(video)


def _read_with_decord(
    path: Path, track: MediaTrack, read: Callable[[_Video], Result]
) -> Result | None:
    """None for a file that it does not read as FFmpeg plays it."""
    is_regular = track.is_regular and track.container in DECORD_CONTAINERS
    if not is_regular or _geometry(path) != (1, False):
        return None
    try:
        # Without a limit on faults, it shows an earlier frame in place of one that it lost.
        reader = decord.VideoReader(str(path), num_threads=1, fault_tol=0)
        if len(reader) != track.packets:
            return None

        def pictures(numbers: np.ndarray) -> Iterator[np.ndarray]:
            for group in np.split(numbers, range(FRAMES_AT_A_TIME, len(numbers), FRAMES_AT_A_TIME)):
                yield from reader.get_batch(group).asnumpy()

        return read(
            _Video(reader.get_frame_timestamp(range(len(reader))).astype(float), pictures, 1)
        )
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


def _scaled(video: _Video, fps: float, side: int, multiple: int) -> Frames:
    """Every picture takes the shape of the first, though a stream can change its size."""
    pixels: list[np.ndarray] = []
    numbers = video.sample(fps)
    for picture in map(Image.fromarray, video.pictures(numbers)):
        if not pixels:
            size, shown = picture.size, (picture.width * video.stretch, picture.height)
            width, height = (
                round(min(length / min(shown), MAX_ASPECT) * side / multiple) * multiple
                for length in shown
            )
        pixels.append(np.asarray(picture.resize((width, height), Image.Resampling.BILINEAR)))
    return Frames(np.stack(pixels), numbers, size, video.seconds)
