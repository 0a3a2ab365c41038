"""Paid utterances, and the user's work on them, outlive an edit."""

import json
from collections import Counter
from pathlib import Path

import pytest

import mmintent
from mmintent import UserError
from mmintent.store.corpus import open_corpus
from tests.own_rows import made_up_rows, prepare
from tests.sources import read_lines

HEADER = ["text", "label", "split"]


@pytest.fixture
def rows(server):
    """Each intent has forty train rows, of which a prompt shows twenty."""
    splits = ["train"] * 120 + ["dev"] * 9 + ["test"] * 9
    rows = [[*row, split] for row, split in zip(made_up_rows(138), splits, strict=True)]
    prepare(rows, HEADER)
    return rows


def write_lines(path, rows):
    path.write_text("".join(f"{json.dumps(row)}\n" for row in rows), encoding="utf-8")


def assist_counts(quick):
    settings = quick | {"assist.data": "augment", "train.epochs": 1}
    return mmintent.train("text/own", settings).manifest.counts


def test_an_edit_that_holds_out_no_demonstration_costs_nothing(rows, server, quick):
    first = read_lines(mmintent.augment("own", 50).out)
    rows[1][1], rows[2][0] = "a", f"{rows[2][0]}s"
    prepare([["brand new", "a", "test"], *rows[:0:-1]], HEADER)
    assert assist_counts(quick)["assist"] == 150
    assert read_lines(mmintent.augment("own", 50).out) == first
    assert len(server.requests) == 6


@pytest.mark.parametrize("mended", ["", "s"])
def test_only_what_a_held_out_row_prompted_is_replaced(rows, server, quick, capsys, mended):
    first = read_lines(mmintent.augment("own", 50).out)
    prompts = [json.dumps(request) for request in server.requests]
    row = next(row for row in rows if sum(row[0] in prompt for prompt in prompts) == 1)
    row[0], row[2] = row[0] + mended, "test"
    prepare(rows, HEADER)
    assert "prompted with 1 rows that are now in validation or test" in capsys.readouterr().err
    assert assist_counts(quick)["assist"] == 125
    second = read_lines(mmintent.augment("own", 50).out)
    assert (len(second), sum(row in first for row in second)) == (150, 125)
    assert len(server.requests) == 7 and assist_counts(quick)["assist"] == 150


def test_pruned_edited_and_added_rows_stay_so_through_top_ups(rows):
    out = mmintent.augment("own", 20).out
    pruned, reworded, relabelled, *rest = read_lines(out)
    mine = [
        reworded | {"text": "said better", "note": "checked"},
        relabelled | {"label": "c"},
        {"text": "one of my own", "label": "b"},
    ]
    write_lines(out, [*mine, *rest])
    for n in (20, 40, 60):
        found = read_lines(mmintent.augment("own", n).out)
        assert Counter(row["label"] for row in found) == dict.fromkeys("abc", n)
        assert all(row in found for row in mine)
        texts = Counter(row["text"] for row in found)
        assert (texts[pruned["text"]], texts[reworded["text"]], max(texts.values())) == (0, 0, 1)


def test_a_broken_line_in_the_output_is_named_and_nothing_is_overwritten(rows):
    out = mmintent.augment("own", 2).out
    out.write_bytes(broken := out.read_bytes() + b'{"text": "half')
    with pytest.raises(UserError, match="row 7: not one JSON object"):
        mmintent.augment("own", 3)
    assert out.read_bytes() == broken


def test_a_renamed_intent_keeps_its_utterances_and_a_new_one_gets_its_own(rows, server, quick):
    first = read_lines(mmintent.augment("own", 25).out)
    rows = [[text, label.replace("a", "refund"), split] for text, label, split in rows]
    prepare([*rows, ["something else", "d", "train"], ["and more", "d", "train"]], HEADER)
    assert assist_counts(quick)["assist"] == 75
    second = read_lines(mmintent.augment("own", 25).out)
    assert all(row | {"label": row["label"].replace("a", "refund")} in second for row in first)
    assert len(server.requests) == 4 and open_corpus("own").manifest.renamed == {"a": "refund"}


def test_only_an_intent_whose_description_changed_is_asked_for_again(server):
    Path("i.yaml").write_text("a: First.\nb: Second.", encoding="utf-8")
    first = read_lines(mmintent.augment("i.yaml", 25).out)
    Path("i.yaml").write_text("a: First.\nb: Another thing.", encoding="utf-8")
    second = read_lines(mmintent.augment("i.yaml", 25).out)
    assert {row["label"] for row in second if row in first} == {"a"}
    assert (len(second), len(server.requests)) == (50, 3)
