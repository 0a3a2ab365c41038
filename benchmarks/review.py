"""`review` on BANKING77 and CLINC150, with the true labels standing in for the person.

`swaps`: are labels that were swapped to the nearest intent at the top of the queue? cleanlab runs
beside it if it is installed. `labelling`: what do labels in the queue's order gain over random
ones? `waiting`: how long the page takes to open and to answer a key.
"""

import json
import re
import subprocess
import sys
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict

import mmintent
from benchmarks.measure import SHARED, TINY_ENCODER, over_seeds, scratch, write_utterances
from mmintent.files.json_files import write_json_lines
from mmintent.files.tables import read_table
from mmintent.reviewing.desk import DECISIONS_BETWEEN_RANKINGS
from mmintent.reviewing.queues import Queues, Sources
from mmintent.reviewing.vectors import ENCODERS, text_vectors
from mmintent.stats.leave_one_out import unit
from mmintent.stats.sampling import first_of_each
from mmintent.store.standing import Standing

CORPORA, SEEDS = ("banking77", "clinc150"), (0, 1, 2)


def read(name: str, split: str) -> tuple[list[str], np.ndarray, np.ndarray]:
    columns = {"text": ["text"], "label": ["label"]}
    records = read_table(SHARED / "few-shot" / name / f"{split}.csv", columns)
    texts = [" ".join(record["text"].split()) for record in records]
    labels = np.array([record["label"] for record in records])
    return texts, labels, text_vectors(texts, ENCODERS["english"])


def prepare(folder: Path, name: str, texts: list[str], labels: np.ndarray) -> None:
    """All of them are train rows. The two others only make it a corpus."""
    pairs = enumerate(zip(texts, labels.tolist(), strict=True))
    rows = [{"id": f"r{n}", "text": t, "label": label, "split": "train"} for n, (t, label) in pairs]
    rows += [rows[0] | {"id": s, "text": s, "split": s} for s in ("validation", "test")]
    write_json_lines(folder / "table.jsonl", rows)
    mmintent.prepare(name, folder / "table.jsonl")


def swaps(folder: Path, name: str) -> None:
    texts, labels, vectors = read(name, "train")
    names, truth = np.unique(labels, return_inverse=True)
    centres = unit(np.array([vectors[truth == at].mean(0) for at in range(len(names))]))
    nearest = (centres @ centres.T - 2 * np.eye(len(names))).argmax(1)
    found: dict[str, list[float]] = {}
    for seed in SEEDS:
        swapped = np.random.default_rng(seed).permutation(len(texts))[: len(texts) * 8 // 100]
        classes = truth.copy()
        classes[swapped] = nearest[truth[swapped]]
        prepare(folder, name, texts, names[classes])
        orders = {"review": Queues(Sources(name)).rankings["real"].order}
        if find_spec("cleanlab"):
            from cleanlab.rank import get_label_quality_scores

            model = LogisticRegression(C=10)
            unseen = cross_val_predict(model, vectors, classes, cv=5, method="predict_proba")
            for method in ("self_confidence", "normalized_margin"):
                quality = get_label_quality_scores(classes, unseen, method=method)
                orders[f"cleanlab, {method}"] = quality.argsort()
        for title, order in orders.items():
            found.setdefault(title, []).append(np.isin(order[: len(swapped)], swapped).mean())
    print(name, {title: over_seeds(shares) for title, shares in found.items()}, flush=True)


def labelling(folder: Path, name: str) -> None:
    texts, labels, vectors = read(name, "train")
    _, test_labels, test_vectors = read(name, "test")
    places, found = {text: at for at, text in enumerate(texts)}, dict[str, list[float]]()
    write_json_lines(folder / "pile.jsonl", [{"text": text} for text in texts])
    for seed in SEEDS:
        start = first_of_each(labels, 3, seed)
        prepare(folder, f"{name}-{seed}", [texts[at] for at in start], labels[start])
        queues = Queues(Sources(f"{name}-{seed}", unlabelled=folder / "pile.jsonl"))
        ledger, items = queues.ledger, queues.rankings["unlabelled"].rows.items
        rows = np.array([places[item.row.text] for item in items])
        at_once, in_turn = rows[queues.rankings["unlabelled"].order], []
        while len(in_turn) < 600:
            waiting = (
                at for at in queues.rankings["unlabelled"].order if ledger.is_open(items[at])
            )
            for at in [next(waiting) for _ in range(DECISIONS_BETWEEN_RANKINGS)]:
                wanted = Standing(items[at].row.text, str(labels[rows[at]]))
                with ledger.log.writing():
                    ledger.log.append([ledger.entry_for(items[at], wanted, "model")])
                in_turn.append(rows[at])
            queues.rank_unlabelled_again()
        random = np.random.default_rng(seed).permutation(rows)
        chosen = {"none": [], "600 at random": random[:600], "1,000 at random": random[:1000]}
        chosen |= {"600 on the page": in_turn, "600 from one sheet": at_once[:600]}
        for title, more in chosen.items():
            known = [*start, *more]
            model = LogisticRegression(C=100, max_iter=200).fit(vectors[known], labels[known])
            found.setdefault(title, []).append(model.score(test_vectors, test_labels))
    print(name, {title: over_seeds(scores) for title, scores in found.items()}, flush=True)


@contextmanager
def page(*words: str) -> Iterator[tuple[str, float]]:
    """The address, and the seconds until the first rows were there."""
    started, command = time.perf_counter(), [sys.executable, "-m", "mmintent", "review", *words]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            address = re.search(r"http://[\d.:]+", process.stdout.readline())[0]
            call(f"{address}/api/rows?queue=real")
            yield address, time.perf_counter() - started
        finally:
            process.kill()


def call(url: str, body: Any = None) -> Any:
    data = body and json.dumps(body).encode()
    request = urllib.request.Request(url, data, {"Content-Type": "application/json"})
    with urllib.request.urlopen(request) as reply:
        return json.load(reply)


def key_presses(address: str) -> str:
    """All that the page asks for after a key: the decision, the counts, and the next neighbours."""
    seconds = []
    for row in call(f"{address}/api/rows?queue=real&limit=100"):
        started, seen = time.perf_counter(), {key: row[key] for key in ("text", "label")}
        call(
            f"{address}/api/decide",
            {"queue": "real", "id": row["id"], "seen": seen, "wanted": seen},
        )
        saved = time.perf_counter()
        call(f"{address}/api/state")
        call(f"{address}/api/surroundings?queue=real&id={row['id']}")
        seconds.append([saved - started, time.perf_counter() - started])
    (saved, whole), (slow_saved, slow_whole) = 1000 * np.quantile(seconds, [0.5, 0.99], axis=0)
    neighbours = f"with neighbours {whole:.0f} ({slow_whole:.0f})"
    return f"a key is saved in {saved:.0f} ms (p99 {slow_saved:.0f}), {neighbours}"


def waiting(folder: Path) -> None:
    real = [SHARED / "few-shot" / "banking77" / f"{split}.csv" for split in ("train", "validation")]
    (folder / "10162.csv").write_bytes(b"".join(path.read_bytes() for path in real))
    made_up = write_utterances(folder / "250000.tsv", 250_000, [f"i{n}" for n in range(100)])
    for table, options in ((folder / "10162.csv", []), (made_up, ["--encoder", TINY_ENCODER])):
        mmintent.prepare(table.stem, table)
        with (
            page(table.stem, *options) as (_, first),
            page(table.stem, *options) as (address, again),
        ):
            print(
                f"{table.stem} rows: opens in {first:.1f} s, then {again:.1f} s;",
                key_presses(address),
                flush=True,
            )


if __name__ == "__main__":
    parts = sys.argv[1:] or ["waiting", "swaps", "labelling"]
    with scratch() as folder:
        for part in parts:
            for arguments in [()] if part == "waiting" else [(name,) for name in CORPORA]:
                globals()[part](folder, *arguments)
