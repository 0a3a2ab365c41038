"""Which prompt writes the most useful utterances, from three rows an intent?

`python -m benchmarks.prompts CORPUS [VARIANT ...]`. The local model gets the same number of
requests under each variant. A logistic regression on frozen embeddings learns from the real rows
and what it wrote, and is scored on the validation rows and the unused train rows.
Replies stay in MMINTENT_HOME, so that it can be stopped and run again.
"""

import json
import sys
from dataclasses import replace
from functools import cache

import numpy as np
from sklearn.linear_model import LogisticRegression

from benchmarks import three_rows
from mmintent.config import Text
from mmintent.files.json_files import write_json
from mmintent.language.text import text_key
from mmintent.models.reuse import text_vectors
from mmintent.models.text_encoder import TextEncoder
from mmintent.runtime import workspace
from mmintent.runtime.allocator import keep_freed_memory
from mmintent.runtime.pretrained import weights_digest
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
    encoder = TextEncoder.pretrained(Text(JUDGE))
    tokens = list(map(np.array, encoder.reader.tokens([text for text, _ in train + scored])))
    vectors = text_vectors(encoder, tokens, weights_digest(encoder))
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    model = LogisticRegression(C=30, max_iter=500)
    model.fit(vectors[: len(train)], [label for _, label in train], weights)
    return 100 * model.score(vectors[len(train) :], [label for _, label in scored])


if __name__ == "__main__":
    keep_freed_memory()
    name, *titles = sys.argv[1:]
    scored = [(row["text"], row["label"]) for row in three_rows.prepare(name)]
    real = load_intents(three_rows.INTENTS[name], name, 1, 0).train_rows
    print(f"{name}, on {len(scored):,} rows. The real rows alone: {accuracy(real, [], scored):.1f}")
    for title in titles or variants():
        rows = written(name, title)
        print(f"{title}: {len(rows)} distinct, {accuracy(real, rows, scored):.1f}", flush=True)
