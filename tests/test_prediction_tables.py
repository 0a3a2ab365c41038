"""`predict` on tables, lines and standard input, and the tables that it writes."""

import json
from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner

import mmintent
from mmintent import UserError
from mmintent.cli import main
from mmintent.inference import predictor
from tests.reviewing import prepare_shop, read_sheet
from tests.sources import read_lines, write_table

OURS = ["prediction", "confidence", "out_of_scope"]
READERS = {
    ".csv": lambda path: pd.read_csv(path, dtype={"Ticket": str}),
    ".xlsx": lambda path: pd.read_excel(path, engine="openpyxl", dtype={"Ticket": str}),
    ".jsonl": lambda path: pd.DataFrame(read_lines(path)),
    ".parquet": pd.read_parquet,
}


@pytest.fixture
def run(quick):
    prepare_shop()
    return mmintent.train("text/own", quick | {"text.max_tokens": 12}, out="run").folder


def test_every_format_keeps_the_inputs_columns_and_order(run, cli):
    table = pd.DataFrame(
        {"Ticket": ["007", "8", "9"], "Said": ["red red", "blue é", "green"], "n": [1, 2, 3]}
    )
    table.to_csv("in.csv", index=False)
    table.to_excel("in.xlsx", index=False)
    table.to_json("in.jsonl", orient="records", lines=True)
    table.to_parquet("in.parquet")
    expected = mmintent.predict(run, text=list(table["Said"]))
    for source in READERS:
        for suffix, read in READERS.items():
            cli("predict", run, f"in{source}", "--text-column", "said", "--out", f"out{suffix}")
            found = read(f"out{suffix}")
            assert list(found) == [*table, *OURS]
            assert found[list(table)].astype(str).equals(table.astype(str)), (source, suffix)
            assert list(found["prediction"]) == [one.label for one in expected]
            assert list(found["confidence"]) == pytest.approx(
                [max(p.scores.values()) for p in expected], abs=1e-5
            )
    assert {row["out_of_scope"] for row in read_sheet("out.csv")} <= {"true", "false"}
    assert pd.read_parquet("out.parquet")["n"].dtype == "int64"


def test_notes_runners_up_and_clashing_columns(run, cli):
    rows = [["=red", "old", "-5"], ["", "old", "x"], ["blue " * 20, "old", "y"]]
    write_table("in.csv", ["text", "Prediction", "more"], rows)
    result = cli("predict", run, "in.csv", "--out", "out.csv", "--top", 2, fails=True)
    assert "1 texts were cut" in result.stdout and "in.csv, row 3: text: blank" in result.stderr
    first, blank, long = read_sheet("out.csv")
    assert list(first) == [
        "text",
        "Prediction_input",
        "more",
        *OURS,
        "prediction_2",
        "confidence_2",
        "note",
    ]
    assert (first["text"], first["more"], first["note"]) == ("'=red", "-5", "")
    assert blank["prediction"] == blank["out_of_scope"] == "" and "cut" in long["note"]


@pytest.mark.parametrize(
    "given",
    [
        "red, one\n\nblue\n",
        'id,text\n1,"red, one"\n2,blue\n',
        '{"text": "red, one"}\n{"text": "blue"}',
    ],
)
def test_standard_input_is_lines_or_a_table(run, given):
    for words in (["-"], []):
        result = CliRunner().invoke(
            main, ["predict", str(run), *words, "--json", "--top", "1"], given
        )
        found = json.loads(result.stdout)
        assert [(one["text"], len(one["scores"])) for one in found] == [
            ("red, one", 1),
            ("blue", 1),
        ]
        assert found[0]["place"].startswith("standard input, row ")


def test_many_rows_get_a_line_each(run, cli):
    assert len(cli("predict", run, "t.csv").stdout.splitlines()) == 150


def test_a_stopped_table_goes_on_unless_its_input_has_changed(run, monkeypatch):
    whole = mmintent.predict(run, "t.csv", out="whole.csv").out.read_bytes()
    monkeypatch.setattr(predictor, "GROUP", 50)
    answers, asked = predictor.Predictor.answers, []

    def counted(self, questions, top):
        asked.append(len(questions))
        if len(asked) in (2, 6):
            raise KeyboardInterrupt
        return answers(self, questions, top)

    monkeypatch.setattr(predictor.Predictor, "answers", counted)
    for is_edited in (False, True):
        with pytest.raises(KeyboardInterrupt):
            mmintent.predict(run, "t.csv", out=f"{is_edited}.csv")
        assert not Path(f"{is_edited}.csv").exists()
        if is_edited:
            Path("t.csv").write_bytes(Path("t.csv").read_bytes().replace(b"red red", b"blue"))
        mmintent.predict(run, "t.csv", out=f"{is_edited}.csv")
    assert len(asked) == 4 + 5 and not list(Path().glob(".*answers"))
    assert [r["prediction"] for r in read_sheet("False.csv")] == [
        r["prediction"] for r in read_sheet("whole.csv")
    ]
    assert Path("True.csv").read_bytes() != whole


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"out": "t.csv"}, "replace the input"),
        ({"out": "other.csv"}, "holds something else"),
        ({"out": "out.doc"}, "ends in .csv"),
        ({"text_column": "said"}, "needs the columns said"),
        ({"top": 0}, "1 or more"),
    ],
)
def test_what_cannot_be_done_is_refused(run, options, message):
    write_table("other.csv", ["text"], [["mine"]])
    with pytest.raises(UserError, match=message):
        mmintent.predict(run, "t.csv", **options)


def test_other_predictions_in_the_way_are_kept(run):
    for _ in range(2):
        first = mmintent.predict(run, "t.csv", out="out.csv").out.read_bytes()
    assert not list(Path().glob("out.earlier-*"))
    mmintent.predict(run, "t.csv", out="out.csv", top=2)
    assert [path.read_bytes() for path in Path().glob("out.earlier-*.csv")] == [first]


def test_json_keys_that_differ_only_in_spelling_are_both_kept(run):
    rows = [{"text": "red", "user_id": 1, "userId": "a"}, {"Text": "blue", "userId": "b"}]
    Path("in.jsonl").write_text("\n".join(map(json.dumps, rows)), encoding="utf-8")
    mmintent.predict(run, "in.jsonl", out="out.jsonl")
    found = [list(row.values())[:3] for row in read_lines("out.jsonl")]
    assert found == [["red", 1, "a"], ["blue", None, "b"]]
