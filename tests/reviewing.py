"""A small corpus with planted mistakes, and the sheets and servers that review it."""

import csv
import os
import random
import re
import subprocess
import sys
from contextlib import contextmanager

import mmintent
from mmintent.store.corpus import open_corpus
from tests.own_rows import prepare
from tests.tiny_models import WORDS

HEADER = ("id", "text", "label", "split")
INTENTS = WORDS[:3]
# Each has the label of the next intent.
SWAPPED = ("r3", "r4", "r130")


def shop_rows(count=150):
    """The colour in a text is its intent. The last fifth is test."""
    chance, rows = random.Random(0), []
    for n in range(count):
        text = " ".join([*[INTENTS[n % 3]] * 4, *chance.choices(WORDS[4:], k=2), str(n)])
        split = "train" if n < 0.7 * count else "validation" if n < 0.8 * count else "test"
        rows.append([f"r{n}", text, INTENTS[(n + (f"r{n}" in SWAPPED)) % 3], split])
    return rows


def prepare_shop(rows=None):
    return prepare(rows or shop_rows(), HEADER)


def now():
    """By id, each row's text and label."""
    return {row.id: (row.text, row.label) for row in open_corpus("own").rows()}


def read_sheet(path="sheet.csv"):
    with open(path, newline="", encoding="utf-8-sig") as file:  # noqa: PTH123
        return list(csv.DictReader(file))


def save_sheet(rows, path="sheet.csv", **dialect):
    with open(path, "w", newline="", encoding="utf-8") as file:  # noqa: PTH123
        writer = csv.DictWriter(file, list(rows[0]), **dialect)
        writer.writeheader()
        writer.writerows(rows)
    return path


def correct(encoder, edits, **options):
    """Writes a sheet, changes these cells of these ids, and applies it."""
    mmintent.review("own", sheet="sheet.csv", encoder=encoder, **options)
    save_sheet([row | edits.get(row["id"], {}) for row in read_sheet()])
    return mmintent.review("own", apply="sheet.csv").counts


@contextmanager
def serving(*words):
    """Runs a command that serves, and yields its address and its process."""
    command = [sys.executable, "-m", "mmintent", *map(str, words), "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=os.environ) as process:
        try:
            yield re.search(r"http://[\d.:]+", process.stdout.readline())[0], process
        finally:
            process.kill()
