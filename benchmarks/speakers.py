"""How often the face that speaks is chosen, in clips that are put together from two actors'.

Both actors talk, and the sound is one's. One is drawn at 60% of the other's size.
"""

from collections import Counter
from fractions import Fraction
from pathlib import Path

import av
import decord
import numpy as np
from PIL import Image

from benchmarks.acted_clips import acted_clips
from benchmarks.measure import scratch
from mmintent.features.clips import SAMPLE_RATE, Crops
from mmintent.features.decoding import decode_audio, decode_speaker
from mmintent.features.face_video import SIDE, detector_file
from mmintent.features.settings import PRESETS

PAIRS, OTHER_TRIALS, RATE, SMALLER = 200, 50, 30, 0.6
DEFAULT = PRESETS["default"]


def frames_of(path: Path, count: int | None = None, scale: float = 1) -> np.ndarray:
    """A clip that is too short goes back and forth."""
    frames = decord.VideoReader(str(path), num_threads=1)[:].asnumpy()
    if count:
        frames = frames[frames.mean((1, 2, 3)) > 10]
        frames = np.concatenate([frames, frames[::-1]])[np.arange(count) % (2 * len(frames))]
    if scale == 1:
        return frames
    height, width = (round(scale * length) for length in frames.shape[1:3])
    shrunk = np.zeros_like(frames)
    shrunk[:, :height, :width] = [Image.fromarray(one).resize((width, height)) for one in frames]
    return shrunk


def look_at(path: Path, frames: np.ndarray, sound: np.ndarray) -> Crops:
    with av.open(str(path), "w") as file:
        height, width = frames.shape[1:3]
        video = file.add_stream("libx264", RATE, {"preset": "veryfast"}, width=width, height=height)
        audio = file.add_stream("aac", SAMPLE_RATE, layout="mono")
        samples = av.AudioFrame.from_ndarray(sound[None].astype("f4"), "fltp", "mono")
        samples.sample_rate, samples.pts = SAMPLE_RATE, 0
        file.mux([*audio.encode(samples), *audio.encode()])
        for at, pixels in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(pixels, "rgb24")
            frame.pts, frame.time_base = at, Fraction(1, RATE)
            file.mux(video.encode(frame))
        file.mux(video.encode())
    return decode_speaker(path, DEFAULT.fps, SIDE, str(detector_file(DEFAULT.detector)), {})


def side_by_side(path: Path, speaker: Path, other: Path, sound: np.ndarray, trial: int) -> bool:
    is_left, is_larger = trial // 2 % 2, trial % 2
    own = frames_of(speaker, scale=1 if is_larger else SMALLER)
    halves = [frames_of(other, len(own), SMALLER if is_larger else 1), own]
    crops = look_at(path, np.concatenate(halves[:: -1 if is_left else 1], axis=2), sound)
    boxes = [mark.chosen for mark in crops.marks.values() if mark.chosen is not None]
    return np.mean([(box[2] <= 0.5) if is_left else (box[0] >= 0.5) for box in boxes]) > 0.9


def main() -> None:
    clips, generator = acted_clips(), np.random.default_rng(0)
    right, trials, notes = Counter[str](), Counter[str](), Counter[str]()

    def count(name: str, is_right: bool) -> None:
        trials[name] += 1
        right[name] += is_right

    with scratch() as folder:
        path = folder / "clip.mp4"
        for trial, at in enumerate(generator.permutation(len(clips))[:PAIRS]):
            speaker = clips[at].path
            others = [clip.path for clip in clips if clip.actor != clips[at].actor]
            other, third = generator.choice(np.array(others), 2, replace=False)
            sound = decode_audio(speaker)
            size = "larger" if trial % 2 else "smaller"
            count(f"the speaker is {size}", side_by_side(path, speaker, other, sound, trial))
            if trial >= OTHER_TRIALS:
                continue
            voice = np.resize(decode_audio(third), len(sound))
            for name, changed in {
                "a third voice is 6 dB lower": (sound + voice * sound.std() / voice.std() / 2) / 2,
                "the sound is 80 ms late": np.pad(sound, (SAMPLE_RATE * 80 // 1000, 0)),
                "the sound is 200 ms late": np.pad(sound, (SAMPLE_RATE // 5, 0)),
            }.items():
                count(name, side_by_side(path, speaker, other, changed, trial))
            own = frames_of(speaker)
            # The other actor alone: talking, and in the last moments of the clip, after speaking.
            talking, last = frames_of(other, len(own)), frames_of(other)[-4:]
            listening = np.concatenate([last, last[::-1]])[np.arange(len(own)) % 8]
            for name, frames in (("talks", talking), ("is silent", listening)):
                note = look_at(path, frames, sound).note.partition(":")[0] or "no note"
                notes[f"only another is seen, who {name}: {note}"] += 1
    for name in sorted(trials):
        print(f"{name:<30} {right[name]} of {trials[name]} right")
    for name, times in sorted(notes.items()):
        print(f"{name}, {times} of {OTHER_TRIALS}")


if __name__ == "__main__":
    main()
