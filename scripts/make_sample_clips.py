"""Draws and voices the sample's clips. Needs piper-tts, av, pillow, soxr and huggingface_hub.

The voice is Piper's `ljspeech`, trained on a public-domain corpus. The face's smile is drawn from a
range that depends on the label, so that the video says something, but not everything.
"""

import csv
import random
from pathlib import Path

import av
import numpy as np
import soxr
from huggingface_hub import hf_hub_download
from PIL import Image, ImageDraw
from piper import PiperVoice

FOLDER = Path(__file__).parents[1] / "mmintent" / "data" / "sample"
VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
SMILES = {"Apologise": -0.4, "Ask for help": 0, "Complain": -0.8, "Greet": 0.7}
RATE, FPS, SIDE = 16_000, 4, 64


def face(smile: float, loudness: float, colour: tuple[int, ...]) -> Image.Image:
    image = Image.new("RGB", (SIDE, SIDE), colour)
    draw = ImageDraw.Draw(image)
    draw.ellipse((8, 6, 56, 58), "gold")
    for x in (23, 41):
        draw.circle((x, 25), 3, "black")
    mouth = [(32 + 12 * t, 43 + 6 * smile * (0.5 - t * t)) for t in np.linspace(-1, 1, 9)]
    draw.line(mouth, "black", 2 + round(20 * loudness))
    return image


def write_clip(path: Path, samples: np.ndarray, smile: float, colour: tuple[int, ...]) -> None:
    with av.open(str(path), "w") as file:
        video = file.add_stream("libvpx-vp9", FPS, {"crf": "50"}, width=SIDE, height=SIDE)
        audio = file.add_stream("libopus", RATE, layout="mono", bit_rate=14_000)
        sound = av.AudioFrame.from_ndarray(samples[None], "flt", "mono")
        sound.sample_rate, sound.pts = RATE, 0
        file.mux([*audio.encode(sound), *audio.encode()])
        for part in np.array_split(samples, max(1, len(samples) * FPS // RATE)):
            file.mux(video.encode(av.VideoFrame.from_image(face(smile, part.std(), colour))))
        file.mux(video.encode())


def main() -> None:
    model, config = (hf_hub_download("rhasspy/piper-voices", VOICE + end) for end in ("", ".json"))
    voice, generator = PiperVoice.load(model, config), random.Random(0)
    (FOLDER / "clips").mkdir(exist_ok=True)
    with (FOLDER / "utterances.tsv").open(encoding="utf-8") as file:
        for row in csv.DictReader(file, delimiter="\t"):
            speech = np.concatenate(
                [part.audio_float_array for part in voice.synthesize(row["text"])]
            )
            samples = soxr.resample(speech * 0.8, voice.config.sample_rate, RATE)
            smile = SMILES.get(row["label"], 0.5) + generator.uniform(-0.5, 0.5)
            colour = tuple(generator.randrange(40, 200) for _ in range(3))
            write_clip(FOLDER / row["video"], samples, smile, colour)


if __name__ == "__main__":
    main()
