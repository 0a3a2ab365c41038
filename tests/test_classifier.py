"""A classifier that is no torch module, added as the manual shows, goes through every command."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch

import mmintent
from tests.sources import write_table

ROOT = Path(__file__).parents[1]
PROGRAM = """
import json, sys
import mmintent

mmintent.train("counts/own", seeds=[0], out="run")
run = mmintent.train("counts/own", {"model.smoothing": 1}, seeds=[0, 1, 2], out="run")
[answer] = mmintent.predict("run", text="Refund", ensemble=True)
mmintent.report(run, "report.html")
found = [run.metrics, mmintent.evaluate("run"), answer.label, run.predictions(0, "validation")]
print(json.dumps([*found, sorted({"torch", "transformers", "accelerate"} & sys.modules.keys())]))
"""


def test_a_classifier_in_one_file_trains_evaluates_predicts_and_reports_without_torch():
    for folder in ("mmintent", "prompts", "recipes"):
        shutil.copytree(ROOT / folder, folder)
    page = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8")
    [(name, content)] = re.findall(r"```python\n# (\S+counts\.py)\n(.*?)```", page, re.DOTALL)
    Path(name).write_text(content, encoding="utf-8")
    rows = [[f"{word} number {n}", word] for n in range(40) for word in ("refund", "repair", "oos")]
    mmintent.prepare("own", write_table("t.csv", ["text", "label"], rows))

    output = subprocess.check_output([sys.executable, "-c", PROGRAM], env=os.environ)
    metrics, evaluated, label, validation, heavy_imports = json.loads(output)
    assert metrics["test"]["in_scope_accuracy"] == 1 and list(metrics["seeds"]) == ["0", "1", "2"]
    assert (evaluated["seeds"], label, heavy_imports) == (metrics["seeds"], "refund", [])
    assert [row["id"] for row in validation] == mmintent.load("own")["validation"]["id"][:]
    assert "| counts | text |  | 3 |" in Path("report.md").read_text(encoding="utf-8")


def test_stored_validation_predictions_give_the_stored_score(mintrec, quick):
    run = mmintent.train("text/mintrec", quick)
    rows = run.predictions(0, "validation")
    right = sum(row["label"] == row["prediction"] for row in rows)
    assert (len(rows), right / 32) == (32, run.metrics["validation"]["accuracy"])


def test_prediction_does_without_torchs_private_operators(mintrec, quick, monkeypatch):
    run = mmintent.train("text/mintrec", quick)
    [before] = mmintent.predict(run, text="one red")
    monkeypatch.setattr(torch.ops, "mkldnn", object())
    assert mmintent.predict(run, text="one red")[0].scores == pytest.approx(before.scores, abs=1e-5)
