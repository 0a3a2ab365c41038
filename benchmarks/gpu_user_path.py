"""What a user does, with every method: train, stop, resume, save, load and predict.

It works in the tiny stored workspace of the tests, so it needs no network, `datasets` or decoder.
With the argument `fp16`, a GPU that has bf16 is treated as one that has not.
"""

import contextlib
import io
import os
import sys
import tarfile
import traceback
from pathlib import Path
from unittest.mock import patch

import torch

import mmintent
from benchmarks.measure import scratch
from mmintent.models.registry import network_names
from mmintent.runtime.devices import fast_precision
from mmintent.training import loop

WORKSPACE = Path(__file__).parents[1] / "tests" / "releases" / "0.1.0.tar.xz"
SETTINGS = {
    "text.encoder": "models/text",
    "modalities": "text,audio,video",
    "assist.data": "augment",
    "train": {"epochs": 2, "lr": 1e-3, "batch_size": 8, "clip_norm": 1},
}
# The assist stage takes up to four steps, and each epoch after it four.
STOP_AT_STEP = 5


def train_until_stopped(recipe: str) -> None:
    step = loop.Loop.step

    def step_or_stop(self: loop.Loop, rows: object) -> None:
        if self.validation and self.position.step == STOP_AT_STEP:
            raise KeyboardInterrupt
        step(self, rows)

    every_step = {"FIRST_CHECKPOINT_SECONDS": 0, "CHECKPOINT_RATIO": 0}
    with (
        patch.multiple(loop, **every_step),
        patch.object(loop.Loop, "step", step_or_stop),
        contextlib.suppress(KeyboardInterrupt),
    ):
        mmintent.train(recipe, SETTINGS)


def check(method: str) -> None:
    recipe = f"{method}/calls"
    with contextlib.redirect_stderr(io.StringIO()) as notices:
        train_until_stopped(recipe)
        run = mmintent.train(recipe, SETTINGS)
        assert "resuming in epoch 2" in notices.getvalue()
        assert mmintent.evaluate(run)["test"] == run.metrics["test"]
        # To predict with media takes a decoder, so that step has the words alone.
        words_only = mmintent.train(recipe, SETTINGS | {"modalities": "text"})
        stored = words_only.predictions(0)[0]
        [answer] = mmintent.predict(words_only, text=stored["text"])
        assert abs(max(answer.scores.values()) - stored["confidence"]) < 1e-3


def main(precision: str | None) -> None:
    if precision == "fp16":
        torch.cuda.is_bf16_supported = lambda **_: False
    failures = 0
    with scratch() as folder, tarfile.open(WORKSPACE) as archive, contextlib.chdir(folder):
        archive.extractall(folder, filter="data")
        os.environ["HF_HUB_OFFLINE"] = "1"
        for method in network_names():
            try:
                check(method)
                print(f"{method:<9} ok      mixed precision: {fast_precision()}", flush=True)
            except Exception:
                failures += 1
                print(f"{method:<9} FAILED\n{traceback.format_exc()}", flush=True)
    sys.exit(failures)


if __name__ == "__main__":
    main(next(iter(sys.argv[1:]), None))
