"""Input past a stated limit gets a message, in a process that has little memory to spare."""

import os
import zipfile
from pathlib import Path

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import mmintent
from mmintent.files.tables import limits
from tests.commands import Command
from tests.sources import write_mintrec, write_table

SPARE_MEMORY = 1_500_000_000
ALIASES = "a0: &a0 {x: y}\n" + "".join(
    f"a{n + 1}: &a{n + 1} {{{', '.join(f'k{k}: *a{n}' for k in range(9))}}}\n" for n in range(12)
)


def refusal(*words):
    done = Command(words, spare_memory=SPARE_MEMORY).wait()
    assert done.code == 1
    return done.output


def sparse_csv():
    os.truncate(write_table("t.csv", ["text", "label"], []), 20 * limits.MAX_BYTES)
    return "t.csv"


def long_csv():
    Path("t.csv").write_bytes(b"text,label\n" + b"a,b\n" * 5 * limits.MAX_ROWS)
    return "t.csv"


def repetitive_parquet():
    texts = pa.DictionaryArray.from_arrays(pa.repeat(0, 1_000_000), ["word " * 1900])
    pq.write_table(pa.table({"text": texts, "label": texts}), "t.parquet", store_schema=False)
    return "t.parquet"


def stray_cell(place="Z1000000"):
    book = openpyxl.Workbook()
    book.active.append(["text", "label"])
    book.active[place] = "x"
    book.save("t.xlsx")
    return "t.xlsx"


def packed_sheet():
    with zipfile.ZipFile(stray_cell("A2"), "a") as archive:
        archive.writestr("xl/more.xml", "x")
        archive.getinfo("xl/more.xml").file_size = 2 * limits.MAX_BYTES
    return "t.xlsx"


def long_text():
    return write_table("t.csv", ["text", "label"], [["a" * 10_001, "x"], ["b", "y"]])


def many_labels():
    return write_table("t.csv", ["text", "label"], [["a", f"x{n}"] for n in range(1001)])


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (sparse_csv, "limit of 1 GB"),
        (long_csv, "limit of 2,000,000 rows"),
        (repetitive_parquet, "limit of 1 GB"),
        (stray_cell, "limit of 20,000,000 cells"),
        (packed_sheet, "limit of 1 GB"),
        (long_text, "over 10,000 characters"),
        (many_labels, "2 to 1,000"),
    ],
)
def test_a_table(write, message):
    assert message in refusal("prepare", "own", "--source", write())


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (ALIASES, "aliases come to over 5 MB"),
        ("a: &a {b: *a}", "an alias holds itself"),
        ("a: " + "[" * 2000, "nested too deeply"),
        ("a: " + "b" * 5_000_000, "limit of 5 MB"),
    ],
    ids=["aliases", "cycle", "nesting", "size"],
)
@pytest.mark.parametrize("command", ["train", "suite", "augment --n 1 --intents"])
def test_a_yaml_file(command, content, message):
    Path("f.yaml").write_text(content, encoding="utf-8")
    assert message in refusal(*command.split(), "f.yaml")


def test_the_size_of_a_job(tmp_path, quick):
    assert "2,000,000" in refusal("augment", "--intents", "sample", "--n", 10**9)
    cells = {f"n{n}": {} for n in range(2000)}
    Path("s.yaml").write_text(f"rows: {cells}\ncolumns: {cells}", encoding="utf-8")
    assert "1,000 runs" in refusal("suite", "s.yaml")
    mmintent.prepare("mintrec", write_mintrec(tmp_path / "in"))
    settings = [f"{key}={value}" for key, value in quick.items()]
    assert "out of memory" in refusal("train", "duodn/mintrec", *settings, "model.width=1000000")
