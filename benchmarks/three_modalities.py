"""Every method on the acted clips, with text, audio and video, over five folds of two actors.

It works in MMINTENT_HOME, and so goes on where it stopped. Name methods to run only those.
"""

import sys
from collections import defaultdict

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import mmintent
from benchmarks.acted_clips import FOLDS, acted_clips, write_fold
from benchmarks.measure import TINY_ENCODER, over_seeds
from mmintent.runtime import workspace
from mmintent.store.corpus import open_corpus
from mmintent.store.features import open_features

SEEDS = (0, 1, 2)
# The words say nothing, so the text encoder is tiny. No method has settings of its own.
SETTINGS = {
    "modalities": "text,audio,video",
    "assist.data": "none",
    "text.encoder": TINY_ENCODER,
    "train": {"lr": 5e-4, "epochs": 15, "batch_size": 16, "schedule": "linear"},
}
ROWS = {
    "text": ("text", {"modalities": "text"}),
    "best": ("best", {}),
    "best, audio": ("best", {"modalities": "text,audio"}),
    "best, video": ("best", {"modalities": "text,video"}),
    "best, refit": ("best", {"train.refit": True}),
    "best, trained votes": ("best", {"model.votes": "trained"}),
    **{name: (name, {}) for name in ("sdif-da", "duodn", "mag-bert", "misa", "tcl-map", "mult")},
}


def logistic_regression() -> float:
    """What a user could write instead: one classifier on the clips' mean features."""
    corpus, sets = (
        open_corpus("acted"),
        [open_features("acted", m, "auto") for m in ("audio", "video")],
    )

    def means(split: str) -> np.ndarray:
        found = (one.lookup(corpus.feature_keys(split)) for one in sets)
        return np.hstack([[frames.mean(0, "f4") for frames in rows] for rows in found])

    model = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
    return model.fit(means("train"), corpus.targets("train")).score(
        means("test"), corpus.targets("test")
    )


def main(methods: list[str]) -> None:
    clips, accuracies, plain = acted_clips(), defaultdict(list), []
    workspace.home().mkdir(parents=True, exist_ok=True)
    for fold in range(FOLDS):
        mmintent.prepare("acted", write_fold(workspace.home() / "acted.csv", clips, fold))
        mmintent.extract("acted")
        plain.append(logistic_regression())
        for name, (method, settings) in ROWS.items():
            if method in methods or not methods:
                # MulT takes twice as long as all the others together.
                seeds = SEEDS[:1] if method == "mult" else SEEDS
                run = mmintent.train(f"{method}/acted", SETTINGS | settings, seeds=seeds)
                found = run.finished_seeds()
                accuracies[name].append([found[seed]["test"]["accuracy"] for seed in seeds])
    print(f"logistic regression  {100 * np.mean(plain):.1f}; over folds {over_seeds(plain)}")
    for name, by_fold in accuracies.items():
        seeds, folds = (np.mean(by_fold, axis).tolist() for axis in (0, 1))
        figure = over_seeds(seeds) if len(seeds) > 1 else f"{100 * seeds[0]:.1f}"
        print(f"{name:<20} over seeds {figure}; over folds {over_seeds(folds)}")


if __name__ == "__main__":
    main(sys.argv[1:])
