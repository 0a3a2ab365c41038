"""Checks a media file by its header and packets, before anything is decoded."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import av
import numpy as np

from mmintent.features.clips import MAX_SECONDS, BadClip

MAX_PIXELS = 8192 * 4320
# Tracks of one file end at slightly different times, and some headers only estimate the length.
TRUNCATION_SHARE, TRUNCATION_SECONDS = 0.9, 0.3
# These have no index, and FFmpeg guesses their length from their first frames.
GUESSED_LENGTHS = ("aac",)
_FIRST_OGG_PAGE = re.compile(rb"OggS\x00\x02")
# Ogg states no length. Its last page has a flag that ends the stream.
_LAST_OGG_PAGE = re.compile(rb"OggS\x00[\x04-\x07]")
LONGEST_OGG_PAGE = 2**16


@dataclass(frozen=True)
class MediaTrack:
    """A file's sound or picture. The container and the codec go by FFmpeg's names."""

    container: str
    codec: str
    # The lengths of its packets, added up.
    seconds: float
    packets: int
    # Whether it is the only track of its kind, has a stated length, and shows every packet after
    # the key frame that precedes it. A cut without re-encoding, for one, does not.
    is_regular: bool


@contextmanager
def open_track(path: Path, kind: str) -> Iterator[Any]:
    """The `audio` or `video` stream that a player would choose."""
    # As a file object, so that FFmpeg takes no name for an address. A playlist could name others.
    options = {"protocol_whitelist": "none"}
    with (
        path.open("rb") as file,
        av.open(file, "r", options=options, metadata_errors="ignore") as c,
    ):
        cover, default = av.stream.Disposition.attached_pic, av.stream.Disposition.default
        streams = [s for s in c.streams if s.type == kind and cover not in s.disposition]
        if not streams:
            raise BadClip("soundless: no audio track" if kind == "audio" else "no video track")
        yield max(streams, key=lambda stream: default in stream.disposition)


def check_track(path: Path, kind: str) -> MediaTrack:
    """Raises `BadClip` for what a decoder would read whole though too long, or short unremarked."""
    if not path.stat().st_size:
        raise BadClip("empty: the file has no bytes")
    with open_track(path, kind) as stream:
        container, name = stream.container, stream.container.format.name
        stated = (container.duration or 0) / av.time_base
        if kind == "video":
            check_size(stream.width, stream.height)
        first, last, own, seconds = np.inf, -np.inf, [], 0.0
        for packet in container.demux():
            if packet.size and packet.stream is stream:
                own.append((packet.pts, packet.is_keyframe, packet.is_discard or packet.is_corrupt))
                seconds += 0 if packet.is_discard else (packet.duration or 0) * packet.time_base
            if (at := packet.dts if packet.pts is None else packet.pts) is not None:
                last = max(last, float((at + (packet.duration or 0)) * packet.time_base))
                first = first if packet.is_discard else min(first, float(at * packet.time_base))
            check_length(max(stated, last - first))
        if name == "wav":
            stated *= _stated_wav_bytes(path) / path.stat().st_size
        found = max(0, last - max(0, min(first, last - stated)))
        if falls_short(found, stated) and name not in GUESSED_LENGTHS:
            raise BadClip(f"truncated: {found:.1f} of {stated:.1f} s are there")
        if name == "ogg" and not _LAST_OGG_PAGE.search(path.read_bytes()[-LONGEST_OGG_PAGE:]):
            raise BadClip("truncated: its end is missing")
        if not (found and own):
            raise BadClip("empty: its tracks hold nothing")
        is_alone = sum(other.type == kind for other in container.streams) == 1
        is_regular = is_alone and bool(stated) and _plays_from_key_frames(own)
        codec = stream.codec_context.codec.canonical_name if stream.codec_context else ""
        return MediaTrack(name, codec, seconds, len(own), is_regular)


def check_length(seconds: float) -> None:
    if seconds > MAX_SECONDS:
        raise BadClip(f"too long: over {MAX_SECONDS} s")


def check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise BadClip(f"too large: {width}x{height} pixels")


def falls_short(found_seconds: float, expected_seconds: float) -> bool:
    least = min(expected_seconds * TRUNCATION_SHARE, expected_seconds - TRUNCATION_SECONDS)
    return found_seconds < least


def is_chained_ogg(path: Path) -> bool:
    """Whether several Ogg files were put end to end."""
    return len(_FIRST_OGG_PAGE.findall(path.read_bytes())) > 1


def _plays_from_key_frames(packets: list[tuple[int | None, bool, bool]]) -> bool:
    """Each packet is its time, whether it is a key frame, and whether it is not to be shown."""
    key_time = np.inf
    for time, is_key, is_hidden in packets:
        if time is None or is_hidden:
            return False
        key_time = time if is_key else key_time
        if time < key_time:
            return False
    return len({time for time, _, _ in packets}) == len(packets)


def _stated_wav_bytes(path: Path) -> int:
    """FFmpeg and soundfile both give a WAV's length by what is there, not by its header."""
    with path.open("rb") as file:
        stated = int.from_bytes(file.read(8)[4:], "little") + 8
    # A program that writes to a pipe cannot know the length, and leaves 0 or a huge number.
    return stated if 44 < stated < 2**31 - 2**13 else path.stat().st_size
