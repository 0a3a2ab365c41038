"""Video on the acted clips: `speed` of extraction, the `probe` of its features, and the `wait`.

`person` is `--detector facebook/detr-resnet-50`. The plain loop is the least that a user could
write: whole frames through the same encoder, at the same rate. Models are loaded before any clock
starts. `probe` and `wait` work in MMINTENT_HOME, and so keep their features.
"""

import sys
import time
from collections.abc import Callable
from statistics import median

import decord
import numpy as np
import torch
import torch.nn.functional as F
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import LeaveOneGroupOut, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from transformers import AutoModel

import mmintent
from benchmarks.acted_clips import acted_clips, write_fold
from benchmarks.measure import SHARED
from mmintent.features.extractor import Clip, Extractor
from mmintent.features.settings import DETR, PRESETS, VideoSettings
from mmintent.runtime import workspace
from mmintent.runtime.allocator import keep_freed_memory
from mmintent.store.corpus import open_corpus
from mmintent.store.features import FeatureSet

DEFAULT = PRESETS["default"]
DETECTORS = {"default": DEFAULT.detector, "person": DETR}
EVERY_NTH_CLIP, REPEATS = 10, 7


def plain_loop() -> Callable[[list[Clip]], object]:
    model = AutoModel.from_pretrained(DEFAULT.video).eval()

    @torch.inference_mode()
    def encode(clip: Clip) -> torch.Tensor:
        reader = decord.VideoReader(clip.path)
        numbers = np.arange(0, len(reader), reader.get_avg_fps() / DEFAULT.fps).astype(int)
        pixels = torch.from_numpy(reader.get_batch(numbers).asnumpy()).movedim(-1, 1) / 255
        return model(F.interpolate(pixels, (224, 224), mode="bilinear")).last_hidden_state.mean(1)

    return lambda clips: list(map(encode, clips))


def speed() -> None:
    sets = {"acted": [clip.path for clip in acted_clips()[::EVERY_NTH_CLIP]]}
    sets |= {"MOSI": sorted(SHARED.glob("clips/*.mp4")) * 2} if SHARED.exists() else {}
    ways = {
        name: Extractor(VideoSettings(DEFAULT.video, DEFAULT.fps, detector))
        for name, detector in DETECTORS.items()
    }
    for title, paths in sets.items():
        clips, seconds = [Clip(str(path)) for path in paths], {}
        for name, extract in (ways | {"plain loop": plain_loop()}).items():
            extract(clips[:1])
            started = time.perf_counter()
            extract(clips)
            seconds[name] = (time.perf_counter() - started) / len(clips)
            ratio = seconds[name] / seconds["default"]
            print(
                f"{len(clips)} {title} clips, {name:<10} {seconds[name]:.3f} s each, {ratio:.1f}x"
            )


def prepare() -> None:
    workspace.home().mkdir(parents=True, exist_ok=True)
    mmintent.prepare("acted", write_fold(workspace.home() / "acted.csv", acted_clips(), 0))


def probe() -> None:
    """A logistic regression on each clip's mean features, leaving one actor out at a time."""
    prepare()
    corpus, model = open_corpus("acted"), make_pipeline(StandardScaler(), LogisticRegression())

    def means(done: mmintent.Extracted) -> np.ndarray:
        found = FeatureSet(done.path).lookup(corpus.feature_keys())
        return np.array([frames.mean(0, "f4") for frames in found])

    def accuracy(*parts: np.ndarray) -> str:
        rows = np.hstack(parts), corpus.column("label")
        by_actor = cross_val_score(
            model, *rows, groups=corpus.column("speaker"), cv=LeaveOneGroupOut()
        )
        return f"{100 * by_actor.mean():.1f}"

    for name, detector in reversed(DETECTORS.items()):
        audio, video = map(means, mmintent.extract("acted", detector=detector).values())
        print(
            name, "video", accuracy(video), "audio", accuracy(audio), "both", accuracy(audio, video)
        )


def wait() -> None:
    """From a clip to its intent, with `best` on RoBERTa-base and every default encoder."""
    prepare()
    mmintent.extract("acted")
    settings = {"modalities": "text,audio,video", "choose": False, "train.epochs": 1}
    predictor = mmintent.Predictor(mmintent.train("best/acted", settings))
    clips = [clip.path for clip in acted_clips()[:240:40]] + sorted(SHARED.glob("clips/*.mp4"))
    for path in clips:
        times = []
        for _ in range(REPEATS):
            started = time.perf_counter()
            [answer] = predictor(path)
            times.append(time.perf_counter() - started)
        reader = decord.VideoReader(str(path))
        length = len(reader) / reader.get_avg_fps()
        print(
            f"{path.name}, {length:.1f} s, {len(answer.text.split())} words: {median(times):.2f} s"
        )


if __name__ == "__main__":
    acted_clips()
    # As the command line does.
    keep_freed_memory()
    for part in sys.argv[1:] or ["speed", "probe", "wait"]:
        {"speed": speed, "probe": probe, "wait": wait}[part]()
