"""Trains a peer on SOURCE/train.csv and scores it on test.csv: `PEER SOURCE OUT`.

It imports nothing of mmintent, so that it can run in the peer's own environment.
"""

import json
import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd

MINILM = "sentence-transformers/all-MiniLM-L6-v2"


def plain(texts: list[str], classes: list[int], tests: list[str]) -> np.ndarray:
    """What a user could write instead: a frozen encoder and logistic regression."""
    import torch
    from sklearn.linear_model import LogisticRegression
    from transformers import AutoModel, AutoTokenizer

    model, tokenizer = AutoModel.from_pretrained(MINILM), AutoTokenizer.from_pretrained(MINILM)

    @torch.no_grad()
    def embed(rows: list[str]) -> np.ndarray:
        order, sums = np.argsort(list(map(len, rows))), []
        for part in np.array_split(order, len(rows) // 32):
            given = tokenizer([rows[at] for at in part], padding=True, return_tensors="pt")
            sums.append((model(**given)[0] * given["attention_mask"][..., None]).sum(1))
        return torch.nn.functional.normalize(torch.cat(sums)).numpy()[order.argsort()]

    return LogisticRegression(C=100).fit(embed(texts), classes).predict(embed(tests))


def setfit(texts: list[str], classes: list[int], tests: list[str]) -> np.ndarray:
    from datasets import Dataset
    from setfit import SetFitModel, Trainer, TrainingArguments

    model = SetFitModel.from_pretrained(MINILM)
    settings = TrainingArguments(num_iterations=20, save_strategy="no", report_to="none")
    rows = Dataset.from_dict({"text": texts, "label": classes})
    Trainer(model=model, args=settings, train_dataset=rows).train()
    return np.array(model.predict(tests))


def autointent(texts: list[str], classes: list[int], tests: list[str]) -> np.ndarray:
    from autointent import Dataset, Pipeline
    from autointent.configs import SentenceTransformerEmbeddingConfig

    rows = [{"utterance": text, "label": label} for text, label in zip(texts, classes, strict=True)]
    pipeline = Pipeline.from_preset("classic-light")
    pipeline.set_config(SentenceTransformerEmbeddingConfig(model_name=MINILM, use_cache=True))
    pipeline.fit(Dataset.from_dict({"train": rows}))
    return np.array(pipeline.predict(tests))


def main(peer: str, source: str, out: str) -> None:
    train, test = (pd.read_csv(Path(source, f"{split}.csv")) for split in ("train", "test"))
    indices = {name: at for at, name in enumerate(sorted(set(train.label)))}
    Path(out).mkdir()
    os.chdir(out)
    predicted = PEERS[peer](list(train.text), train.label.map(indices).tolist(), list(test.text))
    accuracy = float(np.mean(predicted == test.label.map(indices).to_numpy()))
    Path("metrics.json").write_text(json.dumps({"test": {"accuracy": accuracy}}), encoding="utf-8")


PEERS = {"plain": plain, "setfit": setfit, "autointent": autointent}

if __name__ == "__main__":
    main(*sys.argv[1:])
