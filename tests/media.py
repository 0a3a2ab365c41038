"""Writes real media files with FFmpeg's encoders."""

from fractions import Fraction
from pathlib import Path

import av
import numpy as np

from tests.sources import write_table
from tests.tiny_models import WORDS

CODECS = {
    ".mp4": ("libx264", "aac"),
    ".mov": ("libx264", "aac"),
    ".mkv": ("libx264", "flac"),
    ".webm": ("libvpx", "libopus"),
    ".wav": (None, "pcm_s16le"),
    ".flac": (None, "flac"),
    ".ogg": (None, "libopus"),
    ".mp3": (None, "libmp3lame"),
    ".m4a": (None, "aac"),
}
RATE = 48_000
LAYOUTS = {1: "mono", 2: "stereo", 6: "5.1"}


def tone(hertz=440, seconds=1.0):
    return 0.5 * np.sin(2 * np.pi * hertz * np.arange(int(seconds * RATE)) / RATE)


def pictures(count=10, colour=(255, 0, 0)):
    """The left half has the colour, and the right half brightens from frame to frame."""
    frames = np.zeros((count, 48, 64, 3), np.uint8)
    frames[:, :, :32] = colour
    frames[:, :, 32:] = np.linspace(0, 250, count)[:, None, None, None]
    return frames


def write_clip(path, sound=None, frames=None, times=None, rotation=0, options=None, rate=10):
    """`sound` is (samples,) or (channels, samples). Frames come at `rate`, or at `times`."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    video_codec, audio_codec = CODECS[path.suffix.lower()]
    packets = []
    with av.open(str(path), "w", options=options or {}) as file:
        video = audio = None
        if frames is not None and video_codec:
            video = file.add_stream(
                video_codec, rate, width=frames.shape[2], height=frames.shape[1]
            )
            if rotation:
                video.set_display_rotation(rotation)
        if sound is not None:
            sound = np.atleast_2d(sound).astype(np.float32)
            audio = file.add_stream(audio_codec, RATE, layout=LAYOUTS[len(sound)])
            frame = av.AudioFrame.from_ndarray(sound, "fltp", LAYOUTS[len(sound)])
            frame.sample_rate, frame.pts = RATE, 0
            packets += [*audio.encode(frame), *audio.encode()]
        if video:
            for at, pixels in enumerate(frames):
                frame = av.VideoFrame.from_ndarray(pixels, "rgb24")
                frame.pts, frame.time_base = (
                    round(times[at] * rate) if times else at,
                    Fraction(1, rate),
                )
                packets += video.encode(frame)
            packets += video.encode()
        file.mux(packets)
    return path


def cut_in_half(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    return path


def write_clip_table(folder, size=24, suffix=".mp4"):
    """Two labels, told by the pitch and by the colour, never by the words."""
    rows = []
    for at in range(size):
        high, length = at % 2, 4 + at % 5
        sound = tone((300, 3000)[high] + at, length / 10)
        frames = pictures(length, (255 * high, at, 255 - 255 * high))
        write_clip(folder / f"clips/{at}{suffix}", sound, frames)
        split = ("train", "train", "dev", "test")[at // 2 % 4]
        rows.append(
            [f"c{at}", WORDS[at // 2 % 3], ("low", "high")[high], f"clips/{at}{suffix}", split]
        )
    column = "video" if CODECS[suffix][0] else "audio"
    return write_table(folder / "table.csv", ["id", "text", "label", column, "split"], rows)


def write_picture(path, frames, options=None, mirrored=False):
    """H.264 with no sound, in any container, with these options for the encoder."""
    with av.open(str(path), "w") as file:
        video = file.add_stream("libx264", 10, options or {})
        video.height, video.width = frames.shape[1:3]
        if mirrored:
            video.set_display_rotation(0, hflip=True)
        for at, pixels in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(pixels, "rgb24")
            frame.pts = at
            file.mux(video.encode(frame))
        file.mux(video.encode())
    return path


def cut_without_encoding(source, path, seconds):
    """As `ffmpeg -ss` with `-c copy`: the earlier frames stay in the file, not to be shown."""
    with av.open(str(source)) as whole, av.open(str(path), "w") as cut:
        stream = cut.add_stream_from_template(whole.streams.video[0])
        for packet in whole.demux(video=0):
            if packet.size:
                shift = int(seconds / packet.time_base)
                packet.pts, packet.dts = packet.pts - shift, packet.dts - shift
                packet.stream = stream
                cut.mux(packet)
    return path


def damage(path):
    """Overwrites a few hundred bytes in the middle."""
    data = bytearray(path.read_bytes())
    data[len(data) // 2 : len(data) // 2 + 600] = np.random.default_rng(0).bytes(600)
    path.write_bytes(data)
    return path
