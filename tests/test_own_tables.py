import json
from collections import Counter, defaultdict

import numpy as np
import pytest

import mmintent
from mmintent import UserError
from mmintent.language.text import text_key
from mmintent.schema import SPLITS
from mmintent.store.corpus import open_corpus
from tests.sources import write_table


def splits_by(column, key=str):
    corpus, found = open_corpus("own"), defaultdict(set)
    for split in SPLITS:
        for value in corpus.column(column, split):
            found[key(value)].add(split)
    return found


def test_headings_can_be_named_and_labels_are_merged(cli):
    labels = ["Refund", "refund ", "Refund", "NA", "None"]
    rows = [[f"{n:04}", f"line {n}", labels[n % 5]] for n in range(40)]
    write_table("t.csv", ["Ref", "Said", "Wants"], rows)
    assert "--text-column" in cli("prepare", "own", "--source", "t.csv", fails=True).stderr
    options = ["--text-column", "said", "--label-column", "Wants", "--id-column", "Ref"]
    cli("prepare", "own", "--source", "t.csv", *options)
    corpus = open_corpus("own")
    assert corpus.labels.names == ("NA", "None", "Refund")
    assert sorted(corpus.column("id")) == [row[0] for row in rows]


def test_the_split_is_seeded_stratified_and_keeps_copies_together():
    rows = [[f"line {n}", "ab"[n < 20]] for n in range(200)]
    write_table("t.csv", ["text", "label"], rows + [[f"Line {n}!", "a"] for n in range(100, 140)])
    tests = []
    for seed in (0, 0, 1):
        mmintent.prepare("own", "t.csv", seed=seed, resplit=True)
        corpus = open_corpus("own")
        assert [Counter(corpus.column("label", split))[1] for split in SPLITS] == [14, 3, 3]
        assert all(len(splits) == 1 for splits in splits_by("text", text_key).values())
        tests.append(corpus.column("id", "test"))
    assert tests[0] == tests[1] != tests[2]


def test_dialogues_stay_whole_even_when_a_stock_phrase_joins_them_all(capsys):
    rows = [
        [d, t, f"turn {t} of {d // 2}" if t else "yeah", "ab"[t % 2]]
        for d in range(40)
        for t in range(4)
    ]
    write_table("t.csv", ["dialogue_id", "turn", "text", "label"], rows)
    sizes = mmintent.prepare("own", "t.csv").sizes
    assert list(sizes.values()) == [112, 24, 24]
    assert all(len(splits) == 1 for splits in splits_by("dialogue_id").values())
    assert [text for text, splits in splits_by("text").items() if len(splits) > 1] == ["yeah"]
    assert "Texts of under 2 words recur" in capsys.readouterr().err


def test_three_rows_an_intent_still_fill_every_split():
    write_table("t.csv", ["text", "label"], [[f"line {n}", f"i{n % 20}"] for n in range(60)])
    assert list(mmintent.prepare("own", "t.csv").sizes.values()) == [40, 10, 10]


def test_a_folder_of_splits_without_validation(tmp_path):
    for split, size in (("train", 40), ("test", 6)):
        rows = [[f"{split} {n}", "ab"[n % 2]] for n in range(size)]
        write_table(tmp_path / "in" / f"calls_{split}.csv", ["text", "label"], rows)
    assert list(mmintent.prepare("own", tmp_path / "in").sizes.values()) == [32, 8, 6]
    assert all(text.startswith("test") for text in open_corpus("own").column("text", "test"))


@pytest.mark.parametrize(
    ("last", "message"),
    [
        (["c", "a", "tset", ""], "row 4: the split 'tset'"),
        (["c", "a", "", ""], "row 4: the split ''"),
        (["c", "", "test", ""], "row 4: the label is empty"),
        (["c", "a", "train", ""], "t.csv: no row is in the test split"),
        (["c", "a", "test", "gone.wav"], "row 4: there is no audio file .*gone.wav"),
        (["c" * 10_001, "a", "test", ""], "row 4: the text is over 10,000"),
    ],
)
def test_a_bad_row_is_named(last, message):
    rows = [["a", "a", "Train", ""], ["b", "b", "DEV", ""], last]
    with pytest.raises(UserError, match=message):
        mmintent.prepare("own", write_table("t.csv", ["text", "label", "split", "audio"], rows))


def test_fractional_labels_need_a_task():
    write_table("t.csv", ["text", "label"], [[f"line {n}", f"{n},5"] for n in range(30)], ";")
    with pytest.raises(UserError, match="--task regression"):
        mmintent.prepare("own", "t.csv")
    mmintent.prepare("own", "t.csv", task="regression")
    assert sorted(open_corpus("own").column("label")) == [n + 0.5 for n in range(30)]


def test_media_paths_are_relative_to_the_table(shared):
    mmintent.prepare("voices", shared / "ravdess" / "utterances.csv")
    first = mmintent.load("voices")["train"][0]
    assert first["audio"] == str(shared / "ravdess" / "audio" / f"{first['id']}.ogg")


@pytest.mark.parametrize("name", ["../out", "a/b", ".hidden", ""])
def test_a_name_cannot_leave_the_workspace(name):
    with pytest.raises(UserError, match="cannot name a corpus"):
        mmintent.prepare(name, write_table("t.csv", ["text", "label"], []))


def test_an_export_prepares_to_the_same_corpus(cli):
    mmintent.prepare("sample")
    for _ in range(2):
        cli("export", "sample", "--out", "parquet")
    mmintent.prepare("own", "parquet")
    assert open_corpus("own").splits == open_corpus("sample").splits


def test_a_kill_between_the_two_renames_loses_nothing():
    folder = mmintent.prepare("sample").folder
    folder.rename(folder.with_name(".sample.previous"))
    assert len(mmintent.load("sample")["train"]) == 108


def test_a_later_format_is_refused():
    manifest = mmintent.prepare("sample").folder / "corpus.json"
    manifest.write_bytes(manifest.read_bytes().replace(b'version": 2', b'version": 3'))
    with pytest.raises(UserError, match="format version 3"):
        mmintent.load("sample")


def test_inspect_finds_what_was_planted(cli):
    generator = np.random.default_rng(0)
    vocabulary = {"pay": ["bill", "card", "cost", "fee"], "[b]go": ["bus", "road", "map", "trip"]}
    rows = [
        [f"r{n}", f"{' '.join(generator.choice(words, 5))} {n}", label, SPLITS[n % 3]]
        for n, (label, words) in enumerate(list(vocabulary.items()) * 60)
    ]
    rows += [
        ["wrong", "bill card cost fee card", "[b]go", "train"],
        ["again", rows[0][1], "pay", "train"],
        ["leak", rows[0][1].upper(), "pay", "test"],
        ["x", "hm", "pay", "train"],
        ["y", "Hm.", "[b]go", "validation"],
    ]
    mmintent.prepare("own", write_table("t.csv", ["id", "text", "label", "split"], rows))
    report = json.loads(cli("inspect", "own", "--json").stdout)
    assert report["splits"] == {"train": 43, "validation": 41, "test": 41}
    assert report["labels"]["pay"] == {"train": 22, "validation": 20, "test": 21}
    assert report["duplicates"] == {"train": 1, "validation": 0, "test": 0}
    assert list(report["shared_texts"].values()) == [1, 1, 0]
    assert [c["ids"] for c in report["conflicting_labels"]["examples"]] == [["x", "y"]]
    assert [s["id"] for s in report["likely_mislabelled"]["examples"]] == ["wrong"]
    assert "[b]go" in cli("inspect", "own").stdout
