"""Which encoder and layer keep the tone of voice: a linear probe on RAVDESS's validation actors.

The test actors are not read. Give model names as arguments to try others.
"""

import csv
import sys
import time

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from transformers import AutoConfig

from benchmarks.measure import SHARED
from mmintent.features.audio import AudioEncoder
from mmintent.features.decoding import decode_audio
from mmintent.features.settings import AudioSettings
from mmintent.runtime.allocator import keep_freed_memory

MODELS = ("openai/whisper-base", "openai/whisper-small", "facebook/wav2vec2-base-960h")


def layer_means(model: str, clips: list[np.ndarray]) -> np.ndarray:
    """(layers, clips, width)"""
    depth = AutoConfig.from_pretrained(model).num_hidden_layers
    encoder = AudioEncoder(AudioSettings(model, depth, stride=1))
    norm = encoder.model.layer_norm if encoder.is_whisper else lambda states: states
    means = []
    for layer in encoder.layers:
        layer.register_forward_hook(lambda _, __, out: means.append(norm(out)[0].mean(0).cpu()))
    for clip in clips:
        encoder([clip])
    return np.array(means).reshape(len(clips), depth, -1).swapaxes(0, 1)


def main() -> None:
    keep_freed_memory()
    with (SHARED / "ravdess" / "utterances.csv").open(encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if row["split"] != "test"]
    clips = [decode_audio(SHARED / "ravdess" / row["audio"]) for row in rows]
    labels = np.array([row["label"] for row in rows])
    train = np.array([row["split"] == "train" for row in rows])
    for model in sys.argv[1:] or MODELS:
        started = time.perf_counter()
        layers = layer_means(model, clips)
        seconds = time.perf_counter() - started
        probe = make_pipeline(StandardScaler(), LogisticRegression(C=0.1, max_iter=1000))
        scores = [
            probe.fit(means[train], labels[train]).score(means[~train], labels[~train])
            for means in layers
        ]
        print(f"{model} ({seconds:.0f} s):", *(f"{100 * s:.1f}" for s in scores), flush=True)


if __name__ == "__main__":
    main()
