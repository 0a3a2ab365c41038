"""Out-of-scope rows in the user's own table."""

from pathlib import Path

import pytest

import mmintent
from mmintent import UserError
from mmintent.store.corpus import open_corpus
from tests.sources import read_lines, write_table
from tests.tiny_models import WORDS


def write_rows(outside):
    rows = [[f"{WORDS[n % 2]} {n}", ("ask", "warn")[n % 2]] for n in range(120)]
    rows += [[f"{WORDS[4 + n % 7]} {n}", outside] for n in range(60)]
    return write_table("t.csv", ["text", "label"], rows)


@pytest.mark.parametrize("outside", ["oos", "UNK", "out_of_scope", "Out of scope", "chat"])
def test_the_label_is_found_or_named_and_survives_an_export(cli, outside):
    option = ["--out-of-scope", "Chat"] if outside == "chat" else []
    printed = cli("prepare", "own", "--source", write_rows(outside), *option).stdout
    assert f"{outside} is out of scope" in printed
    cli("prepare", "own", "--source", "t.csv")
    cli("export", "own", "--out", "parquet")
    labels = mmintent.prepare("again", "parquet").labels
    assert (labels.names, labels.out_of_scope) == (("ask", "warn", outside), outside)
    assert open_corpus("own").labels == labels


def test_it_is_scored_as_in_mintrec2_and_never_prompted_for(quick, server):
    mmintent.prepare("own", write_rows("oos"))
    assert {row["label"] for row in read_lines(mmintent.augment("own", 2).out)} == {"ask", "warn"}
    settings = {"train.epochs": 20, "train.patience": 20, "train.threshold": "validation"}
    run = mmintent.train("text/own", quick | settings)
    assert run.metrics["test"]["f1_out_of_scope"] > 0.8
    [answer] = mmintent.predict(run, text="five 7")
    assert (answer.label, answer.scores.keys()) == ("oos", {"ask", "warn"})


def test_the_label_can_be_kept_as_an_intent():
    assert mmintent.prepare("own", write_rows("oos"), out_of_scope="").labels.out_of_scope is None


def test_a_setting_with_no_effect_is_an_error(quick):
    with pytest.raises(UserError, match=r"no row has that label\. Did you mean chat"):
        mmintent.prepare("own", write_rows("chat"), out_of_scope="chatt")
    mmintent.prepare("own", "t.csv")
    for setting in ({"train.threshold": "validation"}, {"train.out_of_scope": False}):
        with pytest.raises(UserError, match="has no effect on own"):
            mmintent.train("text/own", quick | setting)
    Path("mine.yaml").write_text("base: text/own\ntrain.threshold: validation", encoding="utf-8")
    with pytest.raises(UserError, match="has no effect on own"):
        mmintent.train("mine.yaml", quick)
    with pytest.raises(UserError, match="fixed files, columns and labels"):
        mmintent.prepare("sample", out_of_scope="Thank")
