import json

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmintent import UserError
from mmintent.files import tables
from mmintent.language.text import clean_text, name_key, text_key
from tests.sources import write_table

COLUMNS = {"id": ["id"], "text": ["text"], "label": ["label"]}
EXPECTED = [("007", "NA", "x"), ("8", "café, please", "null")]


def read(path):
    return [tuple(record.cells.values()) for record in tables.read_table(path, COLUMNS)]


@pytest.mark.parametrize(
    "content",
    [
        'id,text,label\n007,NA,x\n8,"café, please",null\n',
        "\ufeffid;text;label\r\n007;NA;x\r\n8;café, please;null",
        "id\ttext\tlabel\r007\tNA\tx\r8\tcafé, please\tnull\r",
        "sep=;\nID ; Text;LABEL;\n007; NA;x;\n\n  \n8;café, please; null ;\n;;;\n",
        'Calls, by "text\n\nlabel, extra, text, id\nx, 1, NA, 007\nnull, 2, "café, please", 8\n',
        "```csv\nid|text|label\n007|NA|x\nid|text|label\n8|café, please|null\n```\n",
    ],
)
def test_files_as_people_save_them_read_alike(tmp_path, content):
    path = tmp_path / "table.CSV"
    path.write_bytes(content.encode())
    assert read(path) == EXPECTED


def test_every_format_reads_alike(tmp_path):
    objects = [dict(zip(COLUMNS, row, strict=True)) for row in EXPECTED]
    pq.write_table(pa.Table.from_pylist(objects), tmp_path / "t.parquet")
    objects[1]["id"] = 8
    (tmp_path / "t.jsonl").write_text("\n\n".join(map(json.dumps, objects)), encoding="utf-8")
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet()
    for row in (["A title"], [], ["Id", "Text", "Label"], *(list(o.values()) for o in objects)):
        sheet.append(row)
    book.save(tmp_path / "t.xlsx")
    for suffix in ("parquet", "jsonl", "xlsx"):
        assert read(tmp_path / f"t.{suffix}") == EXPECTED


def test_quotation_marks_in_an_unquoted_tsv_are_text(tmp_path):
    path = tmp_path / "t.tsv"
    path.write_bytes(b'id\ttext\tlabel\n1\t"hello\tx\n2\tbye"\ty\n')
    assert read(path) == [("1", '"hello', "x"), ("2", 'bye"', "y")]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", b"id,text,label\n1,well, hello,x\n", "row 2: 4 cells under 3 columns"),
        ("t.csv", b'id,text,label\n1,a,x\n2,"open,x\n3,b,x\n', "row 3: a quotation mark"),
        ("t.csv", b'id,text,label\n1,"open,x\n2,shut",y\n', "row 2: a quotation mark"),
        ("t.csv", b"id,text,label\n1,caf\xe9,x\n", "row 2: not UTF-8"),
        (
            "t.csv",
            b"A title\n\nid,words,label\n1,a,x\n",
            "needs the columns id, text, label. It has: id, words, label",
        ),
        ("t.csv", b"id,text,Text,label\n1,a,b,x\n", "two columns named text"),
        ("t.csv", b"id,text,label\n", "no rows"),
        ("t.csv", b"", "It has: nothing"),
        ("t.jsonl", b'{"id":1,"text":"a","label":"x"}\n{"id":2,"te', "row 2: not one whole JSON"),
        ("t.jsonl", b'{"id":1,"text":"a","label":["x","y"]}', "row 1: a cell holds a list"),
        ("t.parquet", b"PAR1", "not a whole Parquet file"),
        ("t.xlsx", b"PK", "cannot be read as a spreadsheet"),
    ],
)
def test_a_bad_file_is_named_with_its_cause(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(UserError, match=f"{name}.*{message}"):
        read(tmp_path / name)


def test_a_table_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(tables.limits, "MAX_ROWS", 5)
    with pytest.raises(UserError, match="limit of 5 rows"):
        read(write_table(tmp_path / "t.csv", COLUMNS, [[n, "a", "x"] for n in range(6)]))


cells = st.text(st.characters(codec="utf-8", exclude_characters="\r\n") | st.sampled_from(',;"\t '))


@given(st.lists(st.tuples(cells, cells), min_size=1, max_size=5), st.sampled_from(",;\t"))
def test_what_a_csv_writer_wrote_comes_back(tmp_path, pairs, separator):
    rows = [(str(n), text.strip(), label.strip()) for n, (text, label) in enumerate(pairs)]
    assert read(write_table(tmp_path / "t.csv", COLUMNS, rows, separator)) == rows


def test_text_is_cleaned():
    assert clean_text("it\x92s\xa0 \x1b[31mcafe\u0301\x1b[0m\x85\x00\n") == "it’s café…"
    assert text_key("“It’s  FINE!”") == text_key("its fine")
    assert text_key("काम") != text_key("कम")


def test_labels_that_differ_in_meaning_stay_apart():
    assert name_key(" ask-for-HELP.") == name_key("Ask for help")
    assert len({name_key(label) for label in ("-1", "1", "A+", "A-", "A", "1-2", "12")}) == 7
