"""Review through a sheet, and what becomes of a correction afterwards."""

import json
from pathlib import Path

import numpy as np
import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import LeaveOneOut, cross_val_predict

import mmintent
from mmintent import UserError
from mmintent.files.recipes import load_recipe
from mmintent.files.tables import read_table
from mmintent.files.tables.writing import unescaped, write_table
from mmintent.stats import judge
from mmintent.stats.leave_one_out import unit
from mmintent.store.corpus import open_corpus
from mmintent.store.corrections import Corrections
from mmintent.training.plan import make_plan
from tests import sources
from tests.chat_server import completion
from tests.reviewing import SWAPPED, correct, now, prepare_shop, read_sheet, save_sheet, shop_rows
from tests.sources import read_lines, write_mintrec


@pytest.fixture
def shop():
    prepare_shop()


def test_a_row_is_judged_as_by_a_fit_without_it():
    generator = np.random.default_rng(0)
    vectors, classes = unit(generator.normal(size=(40, 8))).astype("f4"), np.arange(40) % 3
    ridge = KernelRidge(alpha=judge.RIDGE, kernel="rbf", gamma=0.5)
    expected = cross_val_predict(ridge, vectors, np.eye(3)[classes], cv=LeaveOneOut())
    found = judge.Judge(vectors, classes, 3).unseen_logits
    assert np.allclose(found * expected.std() / found.std(), expected, atol=0.01)


def test_swapped_labels_come_first_and_test_rows_get_no_suggestion(shop, encoder, cli):
    assert "150 rows" in cli("review", "own", "--sheet", "sheet.csv", "--encoder", encoder).stdout
    top = {row["id"]: row for row in read_sheet()[:3]}
    assert top.keys() == set(SWAPPED)
    assert (top["r3"]["likely"], top["r3"]["reason"]) == ("red", "More like red.")
    assert top["r130"]["likely"] == top["r130"]["reason"] == top["r130"]["probability"] == ""


def test_held_out_labels_do_not_sway_a_suggestion(shop, encoder):
    def suggestions(name):
        mmintent.review("own", sheet=name, encoder=encoder)
        return {
            r["id"]: (r["likely"], r["probability"])
            for r in read_sheet(name)
            if r["split"] == "train"
        }

    before = suggestions("a.csv")
    prepare_shop(
        [[*row[:2], row[2] if row[3] == "train" else "red", row[3]] for row in shop_rows()]
    )
    assert suggestions("b.csv") == before


def test_media_find_a_mistake_that_the_words_cannot(tmp_path, encoder):
    folder = write_mintrec(tmp_path / "in", signal="audio")
    lines = (folder / "train.tsv").read_text(encoding="utf-8").replace("Complain", "Thank", 1)
    (folder / "train.tsv").write_text(lines, encoding="utf-8")
    mmintent.prepare("mintrec", folder)
    mmintent.review("mintrec", sheet="sheet.csv", encoder=encoder)
    assert (read_sheet()[0]["id"], read_sheet()[0]["likely"]) == ("S04_E01_0", "Complain")


def test_corrections_reach_load_training_and_export_and_not_the_source(shop, encoder, quick):
    source = Path("t.csv").read_bytes()
    edits = {"r3": {"label": " RED"}, "r4": {"decision": "Drop"}, "r5": {"text": "=blue, 007"}}
    counts = correct(encoder, edits | {"r6": {"decision": "ok"}})
    assert counts == dict.fromkeys(("relabelled", "dropped", "reworded", "accepted"), 1)
    assert mmintent.review("own", apply="sheet.csv").counts == {}
    train = mmintent.load("own")["train"]
    assert train.features["label"].int2str(train[3]["label"]) == "red"
    assert (train[4]["id"], train[4]["text"]) == ("r5", "=blue, 007")
    assert make_plan(load_recipe("text/own", quick).config).splits["train"].texts == train["text"]
    corrected = now()
    mmintent.export("own", "exported")
    for name in ("copy", "own"):
        assert not mmintent.prepare(name, "exported").changed_since_review
        assert {row.id: (row.text, row.label) for row in open_corpus(name).rows()} == corrected
    assert Path("t.csv").read_bytes() == source
    assert {entry.by for entry in Corrections("own").entries} == {"person"}


def test_accepting_rows_changes_no_runs_identity(shop, encoder):
    before = open_corpus("own").manifest
    correct(encoder, {"r3": {"decision": "accept"}})
    assert open_corpus("own").manifest == before and read_sheet()[0]["id"] in SWAPPED
    mmintent.review("own", sheet="sheet.csv", encoder=encoder)
    assert (read_sheet()[-1]["id"], read_sheet()[-1]["status"]) == ("r3", "accepted by a person")


def test_corrections_follow_their_rows_when_ids_shift(shop, encoder):
    correct(encoder, {"r3": {"label": "red"}, "r4": {"decision": "drop"}})
    before = sorted(now().values())
    rows = [["", "a new first row", "red", "train"], *shop_rows()]
    done = prepare_shop([[f"r{n}", *row[1:]] for n, row in enumerate(rows)])
    assert sorted(now().values()) == sorted([*before, ("a new first row", "red")])
    assert done.corrections == {"dropped train": 1, "relabelled train": 1}
    assert not done.changed_since_review


def test_a_later_change_in_the_source_is_reported_and_comes_up_again(shop, encoder, cli):
    correct(
        encoder,
        {key: {"label": "red"} for key in ("r3", "r7", "r8", "r10")} | {"r9": {"decision": "drop"}},
    )
    rows = shop_rows()
    rows[3][2], rows[10][2] = "blue", "red"
    rows[7][1] += "!"
    rows[8][1], rows[9][1] = "something else entirely", "mended"
    sources.write_table("t.csv", ("id", "text", "label", "split"), rows)
    said = cli("prepare", "own", "--source", "t.csv").stdout
    assert "4 rows changed in the source after they were reviewed" in said
    assert (
        "t.csv, row 5: The source changed its label from green to blue. Review had labelled it red"
        in said
    )
    assert [now()[f"r{n}"][1] for n in (3, 7, 8, 9, 10)] == ["blue", "red", "blue", "red", "red"]
    mmintent.review("own", sheet="again.csv", encoder=encoder)
    assert {row["id"] for row in read_sheet("again.csv")[:4]} == {"r3", "r7", "r8", "r9"}
    save_sheet([read_sheet("again.csv")[n] | {"decision": "ok"} for n in range(4)], "again.csv")
    mmintent.review("own", apply="again.csv")
    assert not open_corpus("own").corrected.changed_since


def test_an_old_sheet_takes_nothing_back(shop, encoder):
    mmintent.review("own", sheet="old.csv", encoder=encoder)
    save_sheet(
        [r | ({"label": "blue"} if r["id"] == "r4" else {}) for r in read_sheet("old.csv")],
        "old.csv",
    )
    mmintent.review("own", apply="old.csv")
    correct(encoder, {"r3": {"label": "red"}, "r4": {"label": "green"}})
    assert mmintent.review("own", apply="old.csv").counts == {}
    assert [now()[key][1] for key in ("r3", "r4")] == ["red", "green"]


def test_an_edit_can_be_taken_back_in_the_same_sheet(shop, encoder):
    before = now()
    correct(encoder, {"r3": {"label": "red"}, "r4": {"decision": "drop"}})
    back = {"r3": {"label": "green"}, "r4": {"decision": ""}}
    mmintent.review("own", apply=save_sheet([r | back.get(r["id"], {}) for r in read_sheet()]))
    assert now() == before


def test_a_sheet_as_a_spreadsheet_saves_it_and_with_rows_deleted(shop, encoder):
    mmintent.review("own", sheet="sheet.csv", encoder=encoder)
    [row] = [row for row in read_sheet() if row["id"] == "r3"]
    save_sheet([{"ID": "r3", "Text": row["text"], "Label": "Red"}], delimiter=";")
    assert mmintent.review("own", apply="sheet.csv", by="model").counts == {"relabelled": 1}
    assert len(now()) == 150 and Corrections("own").entries[0].by == "model"


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        ({"label": "gren"}, "no intent 'gren'. Did you mean green"),
        ({"label": ""}, "needs a label"),
        ({"text": " "}, "A text needs"),
        ({"decision": "maybe"}, "accept, drop or empty"),
        ({"id": "r999", "label": "red"}, "no row 'r999'"),
        ({"id": "r5"}, "also at"),
        ({"text": shop_rows()[140][1]}, "validation or test row"),
    ],
)
def test_one_wrong_edit_applies_none_and_the_sheet_is_not_overwritten(shop, encoder, edit, message):
    with pytest.raises(UserError, match=f"(?s)Nothing was applied.*sheet.csv, row .*{message}"):
        correct(encoder, {"r3": {"label": "red"}, "r4": edit})
    assert not Corrections("own").entries
    for taken in ("sheet.csv", "t.csv"):
        with pytest.raises(UserError, match="in the way"):
            mmintent.review("own", sheet=taken, encoder=encoder)


def test_a_formula_stays_text_in_both_kinds_of_sheet(encoder):
    rows = shop_rows()
    rows[0][1], rows[1][1] = "=1+1 red", "@green <b>"
    prepare_shop(rows)
    for name in ("sheet.csv", "sheet.xlsx"):
        mmintent.review("own", sheet=name, encoder=encoder)
        assert mmintent.review("own", apply=name).counts == {}
    assert {"'=1+1 red", "'@green <b>"} <= {row["text"] for row in read_sheet()}
    book = openpyxl.load_workbook("sheet.xlsx")
    [row] = [row for row in book.active if row[1].value == "=1+1 red"]
    assert row[1].data_type == "s"
    row[2].value = "blue"
    book.save("sheet.xlsx")
    with pytest.raises(UserError, match="1 edits that were not applied"):
        mmintent.review("own", sheet="sheet.xlsx", encoder=encoder)
    mmintent.review("own", apply="sheet.xlsx")
    assert now()["r0"] == ("=1+1 red", "blue")


@given(st.lists(st.text("'=+-@1.e \"é,", min_size=1).map(str.strip).filter(bool), min_size=1))
def test_any_text_comes_back_from_a_written_table(texts):
    write_table(Path("any.csv"), ["text", "n"], lambda: ([text, 1] for text in texts))
    assert [unescaped(r["text"]) for r in read_table(Path("any.csv"), {"text": ["text"]})] == texts


def test_half_a_line_from_a_kill_is_passed_over(shop, encoder):
    correct(encoder, {"r3": {"label": "red"}})
    with Corrections("own").path.open("ab") as file:
        file.write(b'{"action":"drop","by":"person","row":"r')
    assert now()["r3"][1] == "red"
    correct(encoder, {"r4": {"label": "green"}})
    assert [line["row"] for line in read_lines(Corrections("own").path)] == ["r3", "r4"]


def test_a_reworded_row_keeps_its_features_and_a_report_counts_test_labels(mintrec, encoder, quick):
    mmintent.review("mintrec", sheet="sheet.csv", encoder=encoder)
    edits = {"S04_E01_0": {"text": "red again"}, "S06_E01_0": {"label": "Thank"}}
    quick |= {"train.epochs": 1, "modalities": "text,audio"}
    before = mmintent.train("best/mintrec", quick)
    mmintent.review("mintrec", apply=save_sheet([r | edits.get(r["id"], {}) for r in read_sheet()]))
    after = mmintent.train("best/mintrec", quick)
    assert after.folder != before.folder and after.manifest.counts["audio_blank"] == 0
    mmintent.report([after, before], "report.html")
    tables = Path("report.md").read_text(encoding="utf-8")
    assert (
        "test labels corrected" in tables and "| best 2 corrections | best uncorrected |" in tables
    )


def test_unlabelled_rows_join_train_once(shop, encoder):
    known = shop_rows()[140][1]
    Path("pile.txt").write_text(
        f"red red red red\nred red blue blue\n\n{known}\njunk\nJunk!\n", encoding="utf-8"
    )
    mmintent.review("own", sheet="sheet.csv", unlabelled="pile.txt", encoder=encoder)
    rows = {row["text"]: row for row in read_sheet()}
    assert list(rows)[-1] == "red red red red" and len(rows) == 3
    edits = {
        rows["red red blue blue"]["id"]: {"label": "blue"},
        rows["junk"]["id"]: {"decision": "drop"},
    }
    assert correct(encoder, edits, unlabelled="pile.txt") == {"labelled": 1, "dropped": 1}
    assert prepare_shop().sizes["train"] == 106 and list(now().values())[-1] == (
        "red red blue blue",
        "blue",
    )
    assert (
        prepare_shop([*shop_rows(), ["new", "Red red blue blue.", "red", "train"]]).sizes["train"]
        == 106
    )


def test_decisions_on_synthetic_rows_outlast_a_top_up(shop, encoder, server, quick):
    replies = iter(range(1000))

    def respond(request):
        n = next(replies)
        texts = [f"gold {n} {k}" for k in "abc"] + [f"oh gold {n} a"]
        return completion(json.dumps({"utterances": texts}))

    server.respond = respond
    mmintent.augment("own", 3, concurrency=1)
    mmintent.review("own", sheet="sheet.csv", queue="synthetic", encoder=encoder)
    rows = {row["text"]: row for row in read_sheet()}
    assert rows["oh gold 0 a"]["reason"] == "Dropped by the cleaner: near duplicate."
    other = next(name for name in ("red", "blue") if name != rows["gold 0 b"]["label"])
    edits = {
        "oh gold 0 a": {"decision": "accept"},
        "gold 0 a": {"decision": "drop"},
        "gold 0 b": {"label": other},
    }
    correct(encoder, {rows[text]["id"]: edit for text, edit in edits.items()}, queue="synthetic")
    mmintent.augment("own", 6, concurrency=1)
    found = make_plan(
        load_recipe("text/own", quick | {"assist.data": "augment"}).config
    ).learner.assist_set
    labels = dict(zip(found.texts, found.labels, strict=True))
    assert labels["gold 0 b"] == other and "oh gold 0 a" in labels and "gold 0 a" not in labels
    assert len(labels) == 18


def test_a_run_has_a_say_on_rows_that_it_did_not_learn(shop, encoder, quick):
    run = mmintent.train("text/own", quick)
    for name, options in (("a.csv", {}), ("b.csv", {"run": run.folder})):
        mmintent.review("own", sheet=name, encoder=encoder, **options)
    alone, helped = (
        {row["id"]: row["probability"] for row in read_sheet(n)} for n in ("a.csv", "b.csv")
    )
    assert alone["r0"] == helped["r0"] and alone["r110"] != helped["r110"]
