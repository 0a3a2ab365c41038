"""The forms in which people have their rows."""

import gzip
import json
from pathlib import Path

import datasets
import openpyxl
import pandas as pd
import pytest

import mmintent
from mmintent import UserError
from mmintent.schema import SPLITS
from mmintent.store.corpus import open_corpus
from tests.own_rows import by_text, made_up_rows, prepare
from tests.sources import read_lines, write_table

HEADER = ["text", "label"]
ROWS = made_up_rows(30)
RASA = """\
version: "3.1"
nlu:
- intent: refund
  examples: |
    - money back please
    - refund the [helmet](item)
    - and the [red one]{"entity": "item"}
- synonym: helmet
  examples: |
    - lid
- intent: repair
  examples: |
    - mend my brake
"""


def write_book(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_every_form_of_one_table_gives_one_corpus():
    prepare(ROWS)
    frame = pd.DataFrame(ROWS, columns=["Text", "Label"])
    frame.to_json("array.json", orient="records", indent=1)
    frame.to_json("t.jsonl.gz", orient="records", lines=True)
    frame.to_csv("t.tsv.gz", sep="\t")
    dataset = datasets.Dataset.from_pandas(frame).class_encode_column("Label")
    files = ["array.json", "t.jsonl.gz", "t.tsv.gz", write_book("t.xlsm", rows=[HEADER, *ROWS])]
    for n, source in enumerate([*files, frame, dataset, dataset.shuffle(0)]):
        assert mmintent.prepare(f"form{n}", source).labels.names == ("a", "b", "c")
        assert by_text(f"form{n}") == by_text()


def test_a_loaded_corpus_prepares_to_itself():
    mmintent.prepare("sample")
    mmintent.prepare("own", mmintent.load("sample"))
    assert open_corpus("own").splits == open_corpus("sample").splits


def test_a_row_in_memory_is_named_by_its_index():
    frame = pd.DataFrame([*ROWS, ["no label", None]], columns=HEADER, index=range(100, 131))
    with pytest.raises(UserError, match="the DataFrame, index 130: the label is empty"):
        mmintent.prepare("own", frame)


@pytest.mark.parametrize("name", ["t.docx", "t.pkl", "t.csv.zip", "t.parquet.gz"])
def test_a_format_that_is_not_read_is_named_and_not_tried(name):
    with pytest.raises(UserError, match=r"mmintent does not read \.\S+ files"):
        mmintent.prepare("own", write_table(name, HEADER, ROWS))


def test_a_packed_file_is_held_to_the_limit_and_must_be_whole(monkeypatch):
    packed = gzip.compress(write_table("t.csv", HEADER, ROWS * 50).read_bytes())
    Path("t.csv.gz").write_bytes(packed[:-20])
    with pytest.raises(UserError, match="not a whole gzip file"):
        mmintent.prepare("own", "t.csv.gz")
    Path("t.csv.gz").write_bytes(packed)
    monkeypatch.setattr("mmintent.files.tables.limits.MAX_BYTES", 2 * len(packed))
    with pytest.raises(UserError, match="over the limit"):
        mmintent.prepare("own", "t.csv.gz")


def test_another_encoding_is_offered_and_read(cli):
    Path("t.csv").write_bytes(
        write_table("t.csv", HEADER, [["café’s", "a"], *ROWS]).read_text("utf-8").encode("cp1252")
    )
    assert "--encoding cp1252" in cli("prepare", "own", "--source", "t.csv", fails=True).stderr
    cli("prepare", "own", "--source", "t.csv", "--encoding", "cp1252")
    assert "café’s" in by_text()


def test_a_missing_header_is_named():
    with pytest.raises(UserError, match="the header is missing") as raised:
        mmintent.prepare("own", write_table("t.tsv", ROWS[0], ROWS[1:]))
    assert "--text-column" not in str(raised.value)


def test_a_sheet_that_is_not_read_is_named_with_its_headings(capsys):
    book = write_book("t.xlsx", Jan=[HEADER, *ROWS], Feb=[["Text", "Category"], *ROWS])
    mmintent.prepare("own", book)
    assert "Feb is not read, since its 30 rows have other headings: Text, Category" in (
        capsys.readouterr().err
    )


def test_rasa_data_gives_rows_and_intents():
    Path("nlu.yml").write_text(RASA, encoding="utf-8")
    assert mmintent.prepare("own", "nlu.yml").labels.names == ("refund", "repair")
    assert {row.text: row.place for row in open_corpus("own").rows()} == {
        "money back please": "nlu.yml, row 5",
        "refund the helmet": "nlu.yml, row 6",
        "and the red one": "nlu.yml, row 7",
        "mend my brake": "nlu.yml, row 13",
    }
    refund, _ = mmintent.augment("nlu.yml", 1, dry_run=True).prompts
    assert '"refund the helmet"' in refund.messages[-1]["content"]


def test_a_folders_tables_are_read_or_named(capsys):
    for name, rows in (("train-1", ROWS[:9]), ("train-2", ROWS[9:18]), ("test", ROWS[24:])):
        write_table(f"in/{name}.csv", HEADER, rows)
    pd.DataFrame(ROWS[18:24], columns=HEADER).to_json(
        "in/devel.jsonl", orient="records", lines=True
    )
    write_table("in/extra.csv", HEADER, ROWS)
    assert list(mmintent.prepare("own", "in").sizes.values()) == [18, 6, 6]
    assert "Passed over: extra.csv" in capsys.readouterr().err


@pytest.mark.parametrize("names", [("train_v1", "train_v2"), ("train_1", "train_2")])
def test_two_versions_of_a_split_are_refused(names):
    for name in (*names, "test"):
        write_table(f"in/{name}.csv", HEADER, ROWS)
    with pytest.raises(UserError, match=f"several train tables: {names[0]}.csv, {names[1]}.csv"):
        mmintent.prepare("own", "in")


def test_each_file_can_number_its_own_dialogues_but_repeats_no_turn():
    header = [*HEADER, "dialogue_id", "turn"]
    for at, split in enumerate(SPLITS):
        rows = [[*row, n // 5, n % 5] for n, row in enumerate(ROWS[10 * at : 10 * at + 10])]
        write_table(f"in/{split}.csv", header, rows)
    mmintent.prepare("own", "in")
    assert len(set(open_corpus("own").column("dialogue_id"))) == 6
    write_table("in/test.csv", header, [*rows, ["again", "a", 0, 1]])
    with pytest.raises(
        UserError, match=r"row 12: turn 1 of dialogue .* also at in/test.csv, row 3"
    ):
        mmintent.prepare("own", "in")


def test_a_namesake_column_is_left_out_or_given_to_another(capsys):
    rows = [[f"call7_{n}", "yes", *row] for n, row in enumerate(ROWS)]
    prepare(rows, ["TURN", "Video", *HEADER])
    assert capsys.readouterr().err.count("so it is left out") == 2
    prepare(rows, ["TURN", "Video", *HEADER], columns={"id": "TURN", "video": None})
    assert sorted(open_corpus("own").column("id")) == sorted(row[0] for row in rows)
    assert "left out" not in capsys.readouterr().err


@pytest.mark.parametrize("label", ["[1, 0, 0]", "[1 0 0]", "['a']", "a,b", "a|c"])
def test_a_list_of_labels_is_refused(label):
    with pytest.raises(UserError, match=r"(?s)row 32: .* is a list.*A row takes one label"):
        prepare([*ROWS, ["both", label]])


def test_merged_spellings_and_lone_labels_are_reported(capsys):
    labels = ["1", "1", "1.0", "01", "Refund", "Refund", "refund", "refnud"]
    done = prepare([[f"line {n}", label] for n, label in enumerate(labels)])
    assert done.labels.names == ("1", "refnud", "Refund")
    said = capsys.readouterr().err
    assert "'1.0' is read as '1': 1 rows, from t.csv, row 4" in said
    assert "'01' is read as '1'" in said and "'refund' is read as 'Refund'" in said
    assert "'refnud' at t.csv, row 9" in said


def test_cells_are_not_rewritten_and_signs_keep_texts_apart():
    pairs = [("set it to -5", "set it to 5"), ("in C#", "in C"), ("You go?", "You go.")]
    kept = [[text, label] for pair in pairs for text, label in zip(pair, "ab", strict=True)]
    kept += [
        [text, "c"]
        for text in (
            "👍",
            "Are you an AI language model?",
            "3. Mai",
            "#12 please",
            "Licht",
            "Licht an",
        )
    ]
    prepare(ROWS)
    mmintent.filter(write_table("u.csv", HEADER, kept), "own", "clean.jsonl")
    assert sorted([row["text"], row["label"]] for row in read_lines("clean.jsonl")) == sorted(kept)
    prepare(ROWS + kept)
    assert mmintent.inspect("own")["conflicting_labels"]["count"] == 0


def test_predict_answers_every_row_that_has_words(quick, cli):
    prepare(ROWS)
    predictor = mmintent.Predictor(mmintent.train("text/own", quick, out="run"))
    texts = ["Call me", "Text", "Email", "text.", "Phone"]
    frame = pd.DataFrame({"text": texts})
    dataset = datasets.Dataset.from_pandas(frame)
    table = write_table("one.csv", ["text"], [[text] for text in texts])
    for given in (table, frame, dataset, datasets.DatasetDict(test=dataset)):
        assert [answer.text for answer in predictor(given)] == texts

    write_table("blank.csv", ["id", "text"], [[1, "Call me"], [2, ""], [3, "Email"]])
    result = cli("predict", "run", "blank.csv", "--json", "--transcriber", "none", fails=True)
    assert [one["label"] is None for one in json.loads(result.stdout)] == [False, True, False]
    assert "id 2 at blank.csv, row 3: text: blank" in result.stderr
