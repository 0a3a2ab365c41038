"""From a media file to samples or frames. A decoder can hang or crash: call these in `Decoders`."""

import io
import re
from dataclasses import dataclass
from pathlib import Path

import av
import decord
import numpy as np
import soundfile
import soxr
from PIL import Image

from mmintent.features.clips import MAX_SECONDS, SAMPLE_RATE, BadClip, Frames

# The formats that soundfile reads, by FFmpeg's names for container and codec. decord has the rest.
SOUNDFILE_FORMATS = {("ogg", "vorbis"), ("wav", "pcm_s16le")}
SILENCE_PEAK = 1e-4
MAX_PIXELS = 8192 * 4320
MAX_ASPECT = 4
FRAMES_AT_A_TIME = 8
# Tracks of one file end at slightly different times, and some headers only estimate the length.
TRUNCATION_SHARE, TRUNCATION_SECONDS = 0.9, 0.3


@dataclass(frozen=True)
class _Header:
    format: tuple[str, str]
    # Without one, as in a browser's recording, decord cannot open a video.
    has_duration: bool


def decode_audio(path: Path) -> np.ndarray:
    """Mono float32 samples at `SAMPLE_RATE`."""
    if _check(path, "audio").format in SOUNDFILE_FORMATS:
        samples, rate = soundfile.read(path, dtype="float32", always_2d=True)
    else:
        reader = decord.AudioReader(str(path), sample_rate=SAMPLE_RATE, mono=False)
        samples, rate = reader[:].asnumpy().T, SAMPLE_RATE
    if not np.isfinite(samples).all():
        raise BadClip("corrupt: its samples are not numbers")
    peaks = np.abs(samples).max(0, initial=0)
    if peaks.max() < SILENCE_PEAK:
        raise BadClip("silent")
    # Surround sound keeps speech in the centre, and music and laughter around it.
    mono = samples[:, 2] if len(peaks) >= 6 and peaks[2] >= SILENCE_PEAK else samples.mean(1)
    if np.abs(mono).max() < peaks.max() / 100:
        # Channels in opposite phase cancel.
        mono = samples[:, peaks.argmax()]
    return soxr.resample(np.ascontiguousarray(mono), rate, SAMPLE_RATE)


def decode_video(path: Path, fps: float, side: int, multiple: int) -> Frames:
    """Upright frames, `fps` a second by the clip's own clock, with the shorter side at `side`."""
    source = str(path) if _check(path, "video").has_duration else _with_index(path)
    reader = decord.VideoReader(source, num_threads=1)
    spans = reader.get_frame_timestamp(range(len(reader))).astype(float)
    start, seconds = spans[0, 0], spans[-1].max() - spans[0, 0]
    count = max(1, round(seconds * fps))
    times = start + (np.arange(count) + 0.5) * seconds / count
    numbers = np.unique(np.searchsorted(spans[:, 0], times, side="right") - 1)
    pixels: list[np.ndarray] = []
    for first in range(0, len(numbers), FRAMES_AT_A_TIME):
        frames = reader.get_batch(numbers[first : first + FRAMES_AT_A_TIME]).asnumpy()
        size = frames.shape[2], frames.shape[1]
        width, height = (
            round(min(length / min(size), MAX_ASPECT) * side / multiple) * multiple
            for length in size
        )
        resized = (
            Image.fromarray(f).resize((width, height), Image.Resampling.BILINEAR) for f in frames
        )
        pixels += map(np.asarray, resized)
    return Frames(np.stack(pixels), numbers, size, seconds)


def _check(path: Path, kind: str) -> _Header:
    """Walks the packets without decoding them.

    decord would read a long clip whole, and a truncated one short, without a word.
    """
    if not path.stat().st_size:
        raise BadClip("empty: the file has no bytes")
    # As a file object, so that FFmpeg takes no name for an address. A playlist could name others.
    with (
        path.open("rb") as file,
        av.open(
            file, "r", options={"protocol_whitelist": "none"}, metadata_errors="ignore"
        ) as container,
    ):
        cover = av.stream.Disposition.attached_pic
        streams = [s for s in container.streams if s.type == kind and cover not in s.disposition]
        if not streams:
            raise BadClip("soundless: no audio track" if kind == "audio" else "no video track")
        stream, stated = streams[0], (container.duration or 0) / av.time_base
        if isinstance(stream, av.VideoStream) and stream.width * stream.height > MAX_PIXELS:
            raise BadClip(f"too large: {stream.width}x{stream.height} pixels")
        first, last = np.inf, -np.inf
        for packet in container.demux():
            if packet.pts is not None and packet.time_base:
                first = min(first, float(packet.pts * packet.time_base))
                last = max(last, float((packet.pts + (packet.duration or 0)) * packet.time_base))
            if max(stated, last - first) > MAX_SECONDS:
                raise BadClip(f"too long: over {MAX_SECONDS} s")
        if container.format.name == "wav":
            stated *= _stated_wav_bytes(path) / path.stat().st_size
        found = max(0, last - max(0, min(first, last - stated)))
        if found < min(stated * TRUNCATION_SHARE, stated - TRUNCATION_SECONDS):
            raise BadClip(f"truncated: {found:.1f} of {stated:.1f} s are there")
        if container.format.name == "ogg" and not _has_last_ogg_page(path):
            raise BadClip("truncated: its end is missing")
        if not found:
            raise BadClip("empty: its tracks hold nothing")
        codec = stream.codec_context.name if stream.codec_context else ""
        return _Header((container.format.name, codec), bool(stated))


def _stated_wav_bytes(path: Path) -> int:
    """FFmpeg and soundfile both give a WAV's length by what is there, not by its header."""
    with path.open("rb") as file:
        stated = int.from_bytes(file.read(8)[4:], "little") + 8
    # A program that writes to a pipe cannot know the length, and leaves 0 or a huge number.
    return stated if 44 < stated < 2**31 - 2**13 else path.stat().st_size


def _has_last_ogg_page(path: Path) -> bool:
    """Ogg states no length. Its last page, at most 64 kB, has a flag that ends the stream."""
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - 2**16))
        return re.search(rb"OggS\x00[\x04-\x07]", file.read()) is not None


def _with_index(path: Path) -> io.BytesIO:
    indexed = io.BytesIO()
    with av.open(str(path)) as source, av.open(indexed, "w", format="matroska") as copy:
        stream = copy.add_stream_from_template(source.streams.video[0], opaque=True)
        for packet in source.demux(video=0):
            if packet.size:
                packet.stream = stream
                copy.mux(packet)
    indexed.seek(0)
    return indexed
