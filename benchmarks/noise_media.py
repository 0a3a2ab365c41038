"""What `best` loses on MIntRec's text when its audio and video features are random numbers."""

import pickle
import shutil

import numpy as np

import mmintent
from benchmarks.measure import SHARED, over_seeds, scratch

FRAMES = {"audio": (24, 768), "video": (12, 256)}
SETTINGS = {
    "assist.data": "none",
    "text.encoder": "sentence-transformers/all-MiniLM-L6-v2",
    "train": {"lr": 3e-4, "epochs": 3},
}
ROWS = {
    "text alone": {},
    "with noise": {"modalities": "text,audio,video"},
    "with noise, trained votes": {"modalities": "text,audio,video", "model.votes": "trained"},
}


def main() -> None:
    if not SHARED.exists():
        return print("Skipped: it needs MIntRec's tables in ../shared/data.")
    with scratch() as folder:
        source, generator = folder / "mintrec", np.random.default_rng(0)
        source.mkdir()
        for table in SHARED.glob("mintrec/*.tsv"):
            shutil.copyfile(table, source / table.name)
        mmintent.prepare("mintrec", source)
        ids = [key for rows in mmintent.load("mintrec").values() for key in rows["id"]]
        for modality, shape in FRAMES.items():
            frames = {key: generator.standard_normal(shape, np.float32) for key in ids}
            (source / f"{modality}_feats.pkl").write_bytes(pickle.dumps(frames))
        mmintent.prepare("mintrec", source)
        for name, settings in ROWS.items():
            seeds = mmintent.train("best/mintrec", SETTINGS | settings, seeds=[0, 1, 2]).metrics[
                "seeds"
            ]
            print(
                f"{name:<26}",
                over_seeds([seed["test"]["accuracy"] for seed in seeds.values()]),
                flush=True,
            )


if __name__ == "__main__":
    main()
