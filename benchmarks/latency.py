"""What a user waits for: `--help`, a prediction, and the first step on MOSEI-sized features."""

import os
import sys
import time
from pathlib import Path
from statistics import median

from benchmarks.measure import mmintent as command
from benchmarks.measure import run, scratch, write_utterances

# MOSEI's unaligned features: rows, and each medium's mean frames and width.
ROWS, MEDIA = 22_856, {"audio": (150, 74), "video": (95, 35)}


def write_features() -> None:
    import numpy as np

    from mmintent.store import features
    from mmintent.store.corpus import open_corpus

    corpus = open_corpus("large")
    keys = list(zip(corpus.column("id"), corpus.column("text"), strict=True))
    for modality, shape in MEDIA.items():
        frames = np.random.default_rng(0).normal(size=shape).astype(np.float16)
        info = features.FeatureInfo(1, modality, "made-up", shape[1], {"file": "none"}, "")
        path = features.feature_path("large", modality, info.name)
        path.parent.mkdir(parents=True)
        features.write_features(path, info, (features.FeatureRow(*key, frames) for key in keys))


def stop_at_first_step() -> None:
    import mmintent
    from mmintent.training.loop import Loop

    Loop.step = lambda *_: os._exit(0)
    mmintent.train("duodn/large")


def warm_predictions(folder: Path) -> None:
    import mmintent
    from mmintent.corpora.readers.sample import TABLE

    texts = [line.split("\t")[1] for line in TABLE.read_text(encoding="utf-8").splitlines()[1:]]
    predictor, seconds = mmintent.Predictor(folder), []
    for text in texts:
        started = time.perf_counter()
        predictor(text=text)
        seconds.append(time.perf_counter() - started)
    started = time.perf_counter()
    predictor(text=texts * 10)
    rate = 10 * len(texts) / (time.perf_counter() - started)
    print(f"warm predict, BERT-base: median {1000 * median(seconds):.0f} ms; {rate:.0f}/s in bulk")


def main() -> None:
    print(f"--help: median {median(command('--help').seconds for _ in range(9)):.2f} s")
    with scratch() as folder:
        for name, rows in (("small", 60), ("large", ROWS)):
            table = write_utterances(folder / "own.tsv", rows, ["a", "b", "c"])
            command("prepare", name, "--source", table)
        command("train", "text/small", "train.epochs=1", "--out", folder / "run")
        run(sys.executable, "-m", "benchmarks.latency", "write_features")
        print(
            "train to the first step:",
            run(sys.executable, "-m", "benchmarks.latency", "stop_at_first_step"),
        )
        print("cold predict:", command("predict", folder / "run", "--text", "thanks a lot"))
        print("evaluate:", command("evaluate", folder / "run"))
        print("report:", command("report", folder / "run", "--out", folder / "report.html"))
        warm_predictions(folder / "run")


if __name__ == "__main__":
    globals()[sys.argv[1]]() if sys.argv[1:] else main()
