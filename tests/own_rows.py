"""Made-up rows of a user's table, and what a prepared corpus holds for each."""

import random

import mmintent
from mmintent.store.corpus import open_corpus
from mmintent.store.features import open_features
from tests.chat_server import SYLLABLES
from tests.sources import write_table


def made_up_text(chance):
    return " ".join("".join(chance.choices(SYLLABLES, k=2)) for _ in range(chance.randint(3, 6)))


def made_up_rows(count, seed=0):
    chance = random.Random(seed)
    return [[made_up_text(chance), "abc"[n % 3]] for n in range(count)]


def prepare(rows, header=("text", "label"), name="own", **options):
    return mmintent.prepare(name, write_table("t.csv", header, rows), **options)


def by_text(name="own"):
    return {row.text: (row.id, row.split) for row in open_corpus(name).rows()}


def frames_by_text(modality, name="own"):
    corpus = open_corpus(name)
    texts = corpus.column("text")
    found = open_features(name, modality, "auto").lookup(corpus.feature_keys())
    return {t: f.tobytes() for t, f in zip(texts, found, strict=True) if f is not None}
