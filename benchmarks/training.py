"""An epoch of SDIF-DA and DuoDN at full size, against the same models in the papers' regime.

The regimes take turns, each in a fresh process after a warm-up. A CPU times a tenth of MIntRec.
"""

import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from statistics import mean

import torch

from benchmarks.full_size import full_size_model, rows_like_mintrec
from benchmarks.papers_regime import PaddedLists, PapersLoop
from mmintent.runtime.allocator import keep_freed_memory
from mmintent.runtime.devices import best_device, fast_precision
from mmintent.training.loop import Loop

REGIMES = ("papers", "ours", "ours-32")
ROUNDS = 2
# The papers score the test split whenever validation improves: about one epoch in three.
SHARE_OF_GAINS = 1 / 3


def timed(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    if best_device().type != "cpu":
        torch.accelerator.synchronize()
    return time.perf_counter() - started


def epoch_seconds(method: str, regime: str) -> float:
    config, model = full_size_model(method, mixed_precision=regime == "ours")
    sizes = (128, 43) if best_device().type == "cpu" else (1334, 445)
    train, validation = map(rows_like_mintrec, [config] * 2, ("train", "dev"), sizes)
    batch = config.train.batch_size
    if regime == "papers":
        papers = PapersLoop(model, config)
        timed(lambda: papers.train(PaddedLists(rows_like_mintrec(config, "train", batch), config)))
        rows, held_out = PaddedLists(train, config), PaddedLists(validation, config)
        training, scoring = timed(lambda: papers.train(rows)), timed(lambda: papers.score(held_out))
        # The test split is as large as the validation split.
        return training + scoring * (1 + SHARE_OF_GAINS)
    # As the command line does.
    keep_freed_memory()
    loop = Loop(model, train, config.train, 0, method, Path("unused"), validation)
    # The first epoch also grows the heap and makes room for the best weights, once in a run.
    timed(loop.epoch)
    return timed(loop.epoch)


def main() -> None:
    print(f"{best_device()}, {torch.get_num_threads()} threads, {fast_precision()}")
    for method in ("sdif-da", "duodn"):
        seconds: dict[str, list[float]] = {regime: [] for regime in REGIMES}
        for regime in REGIMES * ROUNDS:
            command = [sys.executable, "-m", "benchmarks.training", method, regime]
            result = subprocess.run(command, capture_output=True, text=True)
            if result.returncode:
                sys.exit(result.stderr)
            seconds[regime].append(float(result.stdout))
        for regime, times in seconds.items():
            ratio = mean(seconds["papers"]) / mean(times)
            each = ", ".join(f"{one:.1f}" for one in times)
            print(f"{method:<8} {regime:<8} {each} s an epoch: {ratio:.1f}x", flush=True)


if __name__ == "__main__":
    print(epoch_seconds(*sys.argv[1:])) if sys.argv[1:] else main()
