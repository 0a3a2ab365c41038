"""A corpus goes out to other systems as conversations, and their predictions come into a report."""

import json
import re
from pathlib import Path

import datasets
import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import f1_score

import mmintent
from mmintent import UserError
from tests.media import write_clip_table
from tests.own_rows import prepare
from tests.reviewing import prepare_shop, shop_rows
from tests.sources import read_lines, write_mosi, write_table
from tests.test_report import read_cells

TEST_ROWS = [[key, label] for key, _, label, split in shop_rows() if split == "test"]


@pytest.fixture
def run(quick):
    prepare_shop()
    return mmintent.train("text/own", quick, out="run")


def cell(table, row, column):
    return read_cells(Path("r.csv"))[f"own: {table}", row, column]


def test_a_table_is_scored_by_our_metrics_and_tested_against_the_runs(run, cli):
    said = [[key, "RED" if at % 4 else label] for at, (key, label) in enumerate(TEST_ROWS)]
    said[0][1] = ""
    result = cli(
        "report", "run", write_table("llm.csv", ["Id", "Prediction"], said[::-1]), "--out", "r.html"
    )
    assert "1 empty predictions count as wrong: r120" in result.stderr
    truth, theirs = [label for _, label in TEST_ROWS], [label.lower() for _, label in said]
    hits = np.equal(truth, theirs).astype(float)
    assert float(cell("results", "llm", "test accuracy")["value"]) == pytest.approx(
        100 * hits.mean(), abs=0.01
    )
    f1 = f1_score(truth, theirs, labels=["red", "green", "blue"], average="macro")
    assert float(cell("every test measure", "llm", "macro f1")["value"]) == pytest.approx(
        100 * f1, abs=0.01
    )
    ours = [float(row["prediction"] == row["label"]) for row in run.predictions(0)]
    p = cell("against other systems", "text", "p")["value"].lstrip("<")
    assert float(p) == pytest.approx(stats.ttest_rel(ours, hits).pvalue, abs=1e-3)


def test_a_runs_own_predictions_score_as_the_run_does_in_any_format(run):
    rows = run.predictions(0)
    Path("twice.json").write_text(
        json.dumps([r | {"seed": s} for s in (1, 2) for r in rows]), "utf-8"
    )
    mmintent.report([run, "twice.json", "run/seed-0/predictions.jsonl"], "r.html")
    figures = {
        cell("results", name, "test accuracy")["value"] for name in ("text", "twice", "predictions")
    }
    assert len(figures) == 1 and cell("results", "twice", "seeds")["value"] == "2"


def test_missing_repeated_and_unknown_ids_and_labels_are_named(run):
    rows = [*TEST_ROWS[2:], TEST_ROWS[5], ["r1", "red"], ["r121", "purple"]]
    with pytest.raises(UserError) as refusal:
        mmintent.report([run, write_table("bad.csv", ["id", "prediction"], rows)], "r.html")
    for fault in (
        "missing ids: r120",
        "repeated ids: r125 (row 30)",
        "split: r1 (row 31)",
        "'purple'",
    ):
        assert fault in str(refusal.value)
    with pytest.raises(UserError, match="no run to report on"):
        mmintent.report("bad.csv", "r.html")
    assert not Path("r.html").exists()


def test_scores_are_read_as_numbers(tmp_path, quick):
    write_mosi(tmp_path / "in")
    mmintent.prepare("mosi", tmp_path / "in")
    run = mmintent.train("text/mosi", quick)
    rows = [[row["id"], row["label"] + 0.25] for row in run.predictions(0)]
    mmintent.report([run, write_table("near.csv", ["id", "prediction"], rows)], "r.html")
    assert read_cells(Path("r.csv"))["mosi: results", "near", "test mae"]["value"] == "0.250"
    rows[0][1] = "nan"
    with pytest.raises(UserError, match="no number: 'nan'"):
        mmintent.report([run, write_table("near.csv", ["id", "prediction"], rows)], "r.html")


def test_conversations_have_a_tag_for_each_clip_and_no_other(tmp_path, cli):
    table = write_clip_table(tmp_path / "in", 8)
    edited = (
        table.read_bytes().replace(b"c1,red", b"c1,a <video> <image>").replace(b"clips/2.mp4", b"")
    )
    table.write_bytes(edited)
    mmintent.prepare("own", table)
    cli("export", "own", "--format", "chat", "--out", "chats")
    info = json.loads(Path("chats/dataset_info.json").read_bytes())["own_train"]
    assert info["columns"] == {"messages": "messages", "videos": "videos"}
    rows = datasets.Dataset.from_json(f"chats/{info['file_name']}", cache_dir="cache")
    assert [len(row["videos"]) for row in rows] == [1, 1, 0, 1]
    for row, label in zip(rows, ["low", "high"] * 2, strict=True):
        assert [turn["role"] for turn in row["messages"]] == ["system", "user", "assistant"]
        system, question, answer = (turn["content"] for turn in row["messages"])
        assert re.findall("<[a-z]+>", system + question) == ["<video>"] * len(row["videos"])
        assert all(Path(p).is_absolute() and Path(p).is_file() for p in row["videos"])
        assert answer == label

    cli("export", "own", "--format", "chat", "--out", "chats")
    Path("chats/dataset_info.json").write_text("{}", encoding="utf-8")
    with pytest.raises(UserError, match="holds something else"):
        mmintent.export("own", "chats", format="chat")
    (table.parent / "clips/3.mp4").unlink()
    with pytest.raises(UserError, match=r"3\.mp4"):
        mmintent.export("own", "other", format="chat")


def test_a_train_conversation_shows_no_held_out_turn():
    splits = ["train", "test", "train", "train", "dev"]
    rows = [[f"turn {n}", "ab"[n % 2], split, "d", n] for n, split in enumerate(splits)]
    prepare(rows, ["text", "label", "split", "dialogue_id", "turn"])
    train, *_ = mmintent.export("own", "chats", format="chat", context=3)
    shown = [re.findall(r"turn (\d)", row["messages"][1]["content"]) for row in read_lines(train)]
    assert shown == [["0"], ["2"], ["2", "3"]]
