"""Which prompt writes the most useful utterances, from three rows an intent?

`python -m benchmarks.prompts CORPUS [VARIANT ...]`. The local model gets the same number of
requests under each variant. A logistic regression on frozen embeddings learns from the real rows
and what it wrote, and is scored on the validation rows and the unused train rows.
Replies stay in MMINTENT_HOME, so that it can be stopped and run again.
"""

import json
import random
import sys
from dataclasses import replace
from functools import cache

import numpy as np
from sklearn.linear_model import LogisticRegression

import mmintent
from benchmarks import three_rows
from benchmarks.measure import over_seeds
from mmintent.files.json_files import write_json
from mmintent.language.text import text_key
from mmintent.reviewing.vectors import text_vectors
from mmintent.runtime import workspace
from mmintent.runtime.allocator import keep_freed_memory
from mmintent.stats.leave_one_out import leave_one_out_hits
from mmintent.synthetic.intents import load_intents
from mmintent.synthetic.local import LocalModel
from mmintent.synthetic.prompts import Prompter, Style, load_style
from mmintent.synthetic.replies import read_utterances

GENERATOR = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
JUDGE = "sentence-transformers/all-MiniLM-L6-v2"
REQUESTS, PER_REQUEST = 1, 24

Rows = list[tuple[str, str]]


def without(style: Style, field: str) -> Style:
    return replace(style, request=[part for part in style.request if f"${field}" not in part])


def variants() -> dict[str, tuple[Style, int]]:
    """Each style, with the number of examples that open the reply."""
    varied, paper = load_style("varied"), load_style("paper")
    return {
        "varied": (varied, 3),
        "varied, reply not opened with examples": (varied, 0),
        "paper": (paper, 3),
        "plain": (load_style("plain"), 3),
        "varied without speaker, mood, manner and topic": (without(varied, "mood"), 3),
        "varied without confusable intents": (without(varied, "confusable"), 3),
        "varied without lengths": (without(varied, "typical"), 3),
    }


def written(name: str, title: str) -> Rows:
    path = workspace.home() / "prompts" / f"{name}, {title}.json"
    if not path.exists():
        intents = load_intents(three_rows.INTENTS[name], name, 1, 0)
        style, opening = variants()[title]
        prompter = Prompter(intents, style, PER_REQUEST, "list", 0, opening)
        requests = [prompter.request(one, n) for one in intents.intents for n in range(REQUESTS)]
        replies = ((generator().ask(r, PER_REQUEST, 0), r.label) for r in requests)
        rows = [(text, label) for reply, label in replies for text in read_utterances(reply)]
        write_json(path, rows)
    return list({text_key(row[0]): row for row in json.loads(path.read_bytes())}.values())


@cache
def generator() -> LocalModel:
    return LocalModel(GENERATOR)


def accuracy(real: Rows, more: Rows, scored: Rows) -> float:
    """The real rows weigh as much as all the others."""
    train, weights = real + more, [1] * len(real) + [len(real) / max(len(more), 1)] * len(more)
    vectors = text_vectors([text for text, _ in train + scored], JUDGE)
    model = LogisticRegression(C=30, max_iter=500)
    model.fit(vectors[: len(train)], [label for _, label in train], weights)
    return 100 * model.score(vectors[len(train) :], [label for _, label in scored])


def budget(name: str, real: Rows, scored: Rows) -> None:
    """What more rows an intent gain, and whether those that are confused should get the most."""
    done = mmintent.augment(three_rows.INTENTS[name], 48, corpus=name, local=True, model=GENERATOR)
    written = [json.loads(line) for line in done.out.read_bytes().splitlines()]
    names, classes = np.unique([label for _, label in real], return_inverse=True)
    hits = leave_one_out_hits(text_vectors([text for text, _ in real], JUDGE), classes)
    need = 0.5 + np.bincount(classes, ~hits) / np.bincount(classes)
    plans = {f"{n} each": [n] * len(names) for n in (6, 12, 24, 48)}
    plans["24 each on average, aimed"] = (24 * need / need.mean()).round().astype(int).tolist()
    for title, counts in plans.items():
        scores = []
        for seed in range(3):
            shuffled = random.Random(seed).sample(written, len(written))
            texts = ([row["text"] for row in shuffled if row["label"] == label] for label in names)
            rows = zip(names, texts, counts, strict=True)
            more = [(text, label) for label, own, n in rows for text in own[:n]]
            scores.append(accuracy(real, more, scored) / 100)
        print(f"{title}: {over_seeds(scores)}", flush=True)


if __name__ == "__main__":
    keep_freed_memory()
    name, *titles = sys.argv[1:]
    scored = [(row["text"], row["label"]) for row in three_rows.prepare(name)]
    real = load_intents(three_rows.INTENTS[name], name, 1, 0).train_rows
    print(f"{name}, on {len(scored):,} rows. The real rows alone: {accuracy(real, [], scored):.1f}")
    for title in titles or variants():
        rows = written(name, title)
        print(f"{title}: {len(rows)} distinct, {accuracy(real, rows, scored):.1f}", flush=True)
    budget(name, real, scored)
