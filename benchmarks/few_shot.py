"""`best` on BANKING77 and CLINC150, given only the shots and the test file, and beside its peers.

`accuracy [CASE ...]` trains three seeds of each case, and `speed` times one against the peers.
SetFit and AutoIntent run if MMINTENT_PEER_PYTHON names a Python that has them.
"""

import csv
import json
import os
import resource
import sys
import time
from pathlib import Path

import numpy as np

from benchmarks.measure import SHARED, mmintent, over_seeds, run, scratch

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
# The files of train, and those of test.
CASES = {
    f"{name}-{shots}": ([f"{name}/shots-{shots}.csv"], [f"{name}/test.csv"])
    for name in ("banking77", "clinc150")
    for shots in (5, 10)
} | {
    "clinc150-10-oos": (
        ["clinc150/shots-10.csv", "clinc150/out-of-scope/train.csv"],
        ["clinc150/test.csv", "clinc150/out-of-scope/test.csv"],
    )
}


def prepare(folder: Path, case: str) -> Path:
    (folder / case).mkdir()
    for split, files in zip(("train", "test"), CASES[case], strict=True):
        content = b"".join((SHARED / "few-shot" / file).read_bytes() for file in files)
        (folder / case / f"{split}.csv").write_bytes(content)
    mmintent("prepare", case, "--source", folder / case)
    return folder / case


def accuracy(cases: list[str]) -> None:
    from mmintent.store.run import open_run

    with scratch() as folder:
        for case in cases or CASES:
            out = prepare(folder, case) / "run"
            mmintent("train", f"best/{case}", "--seeds", "0,1,2", "--out", out)
            seeds = list(map(open_run(out).predictions, range(3)))
            hits = [np.array([row["label"] == row["prediction"] for row in s]) for s in seeds]
            line = f"{case:<16} accuracy {over_seeds([one.mean() for one in hits])}"
            if any(outside := [row["label"] == "oos" for row in seeds[0]]):
                line += f", recall out of scope {over_seeds([one[outside].mean() for one in hits])}"
            print(line, flush=True)


def speed(case: str = "banking77-10") -> None:
    """Each time is a whole process: loading, training, and scoring the test rows."""

    def show(title: str, out: Path, *command: object) -> None:
        before, started = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
        run(*command, out)
        seconds, after = time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN)
        cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
        score = json.loads((out / "metrics.json").read_bytes())["test"]["accuracy"]
        print(f"{title:<28} {seconds:6.0f} s, {cpu:6.0f} CPU s, accuracy {score:.1%}", flush=True)

    with scratch() as folder:
        source = prepare(folder, case)
        train = [sys.executable, "-m", "mmintent", "train", f"best/{case}"]
        show("best", folder / "best", *train, "--out")
        with (source / "train.csv").open("a", encoding="utf-8", newline="") as file:
            csv.writer(file).writerow(["my card is not here yet", "card_arrival"])
        mmintent("prepare", case, "--source", source)
        show("best, again after an edit", folder / "again", *train, "--out")
        show("best on MiniLM", folder / "small", *train, f"text.encoder={MINILM}", "--out")
        peers = Path(__file__).with_name("few_shot_peers.py")
        show("frozen MiniLM, regression", folder / "plain", sys.executable, peers, "plain", source)
        if python := os.environ.get("MMINTENT_PEER_PYTHON"):
            show("AutoIntent on MiniLM", folder / "auto", python, peers, "autointent", source)
            show("SetFit on MiniLM", folder / "setfit", python, peers, "setfit", source)


if __name__ == "__main__":
    if not SHARED.exists():
        sys.exit(print("Skipped: the few-shot benchmark needs ../shared/data."))
    part, *names = sys.argv[1:] or ["both"]
    if part != "speed":
        accuracy(names)
    if part != "accuracy":
        speed(*names)
