"""No score counts a row that the run has met."""

import json
from pathlib import Path

import pytest

import mmintent
from mmintent import UserError
from mmintent.store.corpus import open_corpus
from tests.chat_server import shown_examples
from tests.media import write_clip_table
from tests.own_rows import made_up_rows, prepare
from tests.sources import write_table

HEADER = ["text", "label", "split"]


def prepare_other(test_rows):
    """A corpus with these test rows, and nine that nobody has seen."""
    rows = [[*row, ("train", "dev", "test")[n // 9]] for n, row in enumerate(made_up_rows(27, 9))]
    prepare([*rows, *([text, "a", "test"] for text in test_rows)], HEADER, "other")


def test_train_validation_and_assist_rows_are_left_out_under_any_name(quick, cli, home):
    prepare(made_up_rows(60))
    assist = made_up_rows(20, seed=1)
    quick["assist.data"] = write_table("assist.csv", ["text", "label"], assist)
    run = mmintent.train("text/own", quick)
    train, validation, test = (
        mmintent.load("own")[s]["text"][0] for s in ("train", "validation", "test")
    )
    (home / "corpora" / "own").rename("gone")
    Path("assist.csv").unlink()

    prepare_other([test])
    clean = mmintent.evaluate(run, "other")
    prepare_other([test, f"{train.upper()}!", validation, assist[0][0]])
    scores = mmintent.evaluate(run, "other")
    assert (scores["left_out"]["test"], scores["rows"]["test"]) == (3, 10)
    assert scores["test"] == clean["test"]
    assert "Left out 3 test rows" in cli("evaluate", run.folder, "--corpus", "other").stdout


def test_a_text_that_only_a_prompt_showed_is_left_out(quick, server):
    prepare(made_up_rows(60))
    Path("i.yaml").write_text("a: {examples: [shown to the model]}", encoding="utf-8")
    quick["assist.data"] = mmintent.augment("i.yaml", 5).out
    run = mmintent.train("text/own", quick)
    prepare_other(["Shown to the model."])
    assert mmintent.evaluate(run, "other")["left_out"]["test"] == 1


def test_examples_in_an_intents_file_are_checked_as_demonstrations_are(quick, server):
    prepare(made_up_rows(60))
    held_out = open_corpus("own").column("text", "test")[0]
    intents = {"a": {"examples": [held_out]}, "b": {"examples": ["nobody says this"]}}
    Path("i.yaml").write_text(json.dumps(intents), encoding="utf-8")
    mmintent.augment("i.yaml", 5, corpus="own")
    assert held_out not in shown_examples(server)
    quick["assist.data"] = mmintent.augment("i.yaml", 5).out
    counts = mmintent.train("text/own", quick).manifest.counts
    assert (
        counts["assist"] == counts["assist_dropped: prompted with a text that is now held out"] == 5
    )


def test_the_same_words_in_a_new_recording_are_a_new_row(tmp_path, quick, tiny_encoders):
    table = write_clip_table(tmp_path / "in", 16, ".flac")
    mmintent.prepare("own", table)
    mmintent.extract("own", audio=tiny_encoders["audio"])
    run = mmintent.train("best/own", quick | {"modalities": "text,audio"})
    assert "without_copies" not in run.metrics
    table.write_bytes(table.read_bytes().replace(b"/0.flac,train", b"/0.flac,test"))
    mmintent.prepare("own", table)
    scores = mmintent.evaluate(run)
    assert (scores["left_out"]["test"], scores["rows"]["test"]) == (1, 4)


def test_copies_in_a_given_split_are_named_and_scores_are_given_without_them(quick, cli):
    rows = [[*row, ("train", "dev", "test")[n // 12]] for n, row in enumerate(made_up_rows(36))]
    write_table("t.csv", HEADER, [*rows, *([*row[:2], "test"] for row in rows[:4])])
    said = cli("prepare", "own", "--source", "t.csv").stderr
    assert "4 of the 16 test rows" in said and "t.csv, row 38 repeats t.csv, row 2" in said
    run = mmintent.train("text/own", quick)
    fresh = [row for row in run.predictions(0) if row["text"] not in [r[0] for r in rows[:4]]]
    accuracy = sum(row["label"] == row["prediction"] for row in fresh) / 12
    for scores in (run.metrics, mmintent.evaluate(run)):
        assert scores["without_copies"]["test"]["accuracy"] == pytest.approx(accuracy)
    assert "without copies" in cli("evaluate", run.folder).stdout
    assert "without them" in mmintent.report(run, "r.html")[1].read_text(encoding="utf-8")


def test_a_corpus_of_learned_rows_gives_no_score(quick):
    prepare(made_up_rows(90))
    run = mmintent.train("text/own", quick)
    texts = open_corpus("own").column("text", "train")
    prepare([[text, "ab"[n % 2]] for n, text in enumerate(texts)], name="other")
    with pytest.raises(UserError, match="none is left to score"):
        mmintent.evaluate(run, "other")
