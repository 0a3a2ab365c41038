import functools
import json
import shutil
import threading
from collections import Counter
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import datasets
import numpy as np
import pyarrow.parquet as pq
import pytest

import mmintent
from mmintent import UserError
from mmintent.corpora.preparation import READERS
from mmintent.files import downloads
from mmintent.files.tables import read_table
from mmintent.files.yaml_files import read_yaml
from mmintent.runtime.workspace import BUILT_IN_CORPORA
from mmintent.schema import COLUMNS
from mmintent.store.corpus import open_corpus
from mmintent.store.features import open_features
from tests.sources import (
    MINTREC_COLUMNS,
    write_dialogues,
    write_mintrec,
    write_mosi,
    write_pickle,
    write_table,
)

PUBLISHED = {
    "mintrec": [1334, 445, 445],
    "mintrec-binary": [1334, 445, 445],
    "mintrec2": [9989, 1821, 3230],
    "meld-da": [6991, 999, 1998],
    "mosi": [1284, 229, 686],
    "mosei": [16326, 1871, 4659],
}


def touch(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch()
    return str(path)


def labelled(name, split):
    rows = mmintent.load(name)[split]
    return dict(zip(rows["id"], rows["label"], strict=True))


@pytest.fixture
def mirror(shared, tmp_path, monkeypatch):
    root = tmp_path / "mirror"
    for pin in read_table(downloads.PINS, {"file": ["file"], "path": ["path"]}):
        # The face detector is pinned too, and is no part of a corpus.
        if not pin["file"].endswith(".onnx"):
            (root / pin["path"]).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(shared / pin["file"], root / pin["path"])
    handler = functools.partial(SimpleHTTPRequestHandler, directory=root)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("MMINTENT_MIRROR", f"http://127.0.0.1:{server.server_port}/")
        yield root
        server.shutdown()


def test_every_built_in_name_has_a_reader():
    assert READERS.keys() == read_yaml(BUILT_IN_CORPORA).keys()


@pytest.mark.parametrize("name", PUBLISHED)
def test_a_download_has_the_papers_counts(mirror, name):
    done = mmintent.prepare(name)
    corpus = datasets.load_from_disk(str(done.folder))
    assert [len(rows) for rows in corpus.values()] == PUBLISHED[name]
    assert corpus["test"].column_names == list(COLUMNS)
    card = (done.folder / "README.md").read_text(encoding="utf-8")
    assert all(sha256 in card for sha256 in open_corpus(name).manifest.sources.values())


@pytest.mark.parametrize("name", ["mintrec", "mintrec2", "meld-da", "mosi", "mosei"])
def test_each_corpus_is_found_among_the_others(shared, name):
    assert list(mmintent.prepare(name, shared).sizes.values()) == PUBLISHED[name]


def test_the_wrong_corpus_is_refused(shared):
    with pytest.raises(UserError, match="not CMU-MOSI"):
        mmintent.prepare("mosi", shared / "mosei")
    with pytest.raises(UserError, match="another corpus"):
        mmintent.prepare("meld-da", shared / "mintrec2")


def test_downloads_are_checked_and_cached(mirror, cli):
    table = next(mirror.glob("JoeYing1019/**/dev.tsv"))
    good = table.read_bytes()
    table.write_bytes(good[:-5])
    assert "SHA-256" in cli("prepare", "mintrec", fails=True).stderr
    table.write_bytes(good)
    assert "Cite: Zhang" in cli("prepare", "mintrec").stdout
    shutil.rmtree(mirror)
    assert "1,334 train" in cli("prepare", "mintrec").stdout


def test_offline_gives_the_address_and_the_source_form(cli):
    message = cli("prepare", "meld-da", fails=True).stderr
    assert "no-mirror/declare-lab/MELD" in message
    assert "mmintent prepare meld-da --source FOLDER" in message


def test_the_published_utterances_are_downloaded(mirror, encoder):
    mmintent.prepare("mintrec")
    settings = {"assist": {"data": "published", "batch_size": 4096}, "train.epochs": 1}
    run = mmintent.train("text/mintrec", settings | {"text.encoder": encoder})
    counts = run.manifest.counts
    assert sum(n for key, n in counts.items() if key.startswith("assist")) == 25_000
    assert counts["assist_dropped: copy of a validation or test text"] > 0
    assert all(b"from all three splits" in p.read_bytes() for p in mmintent.report(run, "r.html"))


def test_meld_da_layouts_agree(shared, mirror, tmp_path, capsys):
    mmintent.prepare("meld-da", shared / "meld-da" / "mmla")
    assert "Left out dia125_utt3" in capsys.readouterr().err
    expected = {split: labelled("meld-da", split) for split in ("train", "validation", "test")}
    counts = Counter(expected["test"].values())
    assert [counts[at] for at in range(12)] == [97, 408, 257, 219, 599, 36, 57, 89, 58, 21, 34, 123]

    with pytest.raises(UserError, match="no validation split"):
        mmintent.prepare("meld-da", shared / "meld-da" / "tcl-map")
    (tmp_path / "tcl").mkdir()
    for name in ("tcl-map/train.tsv", "tcl-map/test.tsv", "mmla/dev.tsv"):
        shutil.copy(shared / "meld-da" / name, tmp_path / "tcl")
    for source in (tmp_path / "tcl", shared / "meld-da" / "emotyda"):
        mmintent.prepare("meld-da", source)
        assert {split: labelled("meld-da", split) for split in expected} == expected
    corpus = open_corpus("meld-da")
    texts = dict(zip(corpus.column("id"), corpus.column("text"), strict=True))
    assert texts["dia0_utt1"] == "You must’ve had your hands full."
    assert not set("".join(texts.values())) & set("¬√Ä")
    assert None not in corpus.column("speaker")


def test_binary_mintrec(tmp_path):
    for season, split in enumerate(("train", "dev", "test")):
        labels = ["Comfort", "Care", "Inform", "ask for help", "Oppose"]
        rows = [[f"S0{season}", "E01", n, "hi", label] for n, label in enumerate(labels)]
        write_table(tmp_path / "in" / f"{split}.tsv", MINTREC_COLUMNS, rows)
    mmintent.prepare("mintrec-binary", tmp_path / "in")
    test = mmintent.load("mintrec-binary")["test"]
    names = test.features["label"].int2str(list(test["label"]))
    assert names == ["Goal", "Emotion", "Goal", "Goal", "Emotion"]


def test_nested_mintrec_with_clips_boxes_and_features(tmp_path, capsys):
    folder = write_mintrec(tmp_path / "in" / "drive (1)" / "MIntRec", sizes=(4, 4, 4))
    touch(tmp_path / "in" / "__MACOSX" / "MIntRec" / "train.tsv")
    touch(folder / "raw_data" / "S04" / "E01" / "._1.mp4")
    clip = touch(folder / "raw_data" / "S04" / "E01" / "0.mp4")
    boxes = {"S04_E01_0_12_0.jpg": {"bbox": [1, 2, 3, 4, 0.9]}}
    (folder / "speaker_annotations.json").write_text(json.dumps(boxes), encoding="utf-8")
    done = mmintent.prepare("mintrec", tmp_path / "in")
    assert done.features == {"audio/audio_feats": 12, "video/video_feats": 12}
    assert mmintent.load("mintrec")["train"]["video"][:2] == [clip, None]
    assert "train.tsv, row 3: S04_E01_1" in capsys.readouterr().err
    stored = pq.read_table(done.folder / "boxes.parquet").to_pylist()
    assert stored == [{"id": "S04_E01_0", "frame": 12, "box": [1, 2, 3, 4]}]


def test_mmla_holds_three_corpora_in_one_layout(tmp_path):
    forms = {
        "MIntRec": ("mintrec", "S05_E16_{}", " ask-for-help", "S05_E16_2"),
        "MIntRec2.0": ("mintrec2", "7_{}", " asking-for-opinions", "dia7_utt2"),
        "MELD": ("meld-da", "7_{}", " statement-non-opinion", "dia7_utt2"),
    }
    for folder, (_, form, label, _) in forms.items():
        for n, split in enumerate(("train", "dev", "test")):
            path = tmp_path / "in" / folder / f"{split}.tsv"
            write_table(
                path, ["id", "text", "label", "dimension"], [[form.format(n), "a", label, ""]]
            )
            touch(path.parent / "video" / f"{folder}_{form.format(n)}.mp4")
    write_pickle(tmp_path / "in" / "MIntRec" / "audio_feats.pkl", {"S05_E16_2": np.ones((2, 3))})
    for folder, (name, form, label, key) in forms.items():
        done = mmintent.prepare(name, tmp_path / "in")
        row = mmintent.load(name)["test"][0]
        assert row["id"] == key
        assert done.labels.names[row["label"]].lower() == label.strip().replace("-", " ")
        assert row["video"].endswith(f"{folder}_{form.format(2)}.mp4")
        assert bool(done.features) == (name == "mintrec")


def test_meld_clips_come_from_the_train_folder_whatever_the_split(tmp_path):
    write_dialogues(tmp_path / "in", ["g", "c "], size=2)
    touch(tmp_path / "in" / "MELD.Raw" / "dev_splits_complete" / "dia1_utt0.mp4")
    right = touch(tmp_path / "in" / "MELD.Raw" / "train_splits" / "dia1_utt0.mp4")
    write_pickle(tmp_path / "in" / "video_feats.pkl", {"1_0": np.ones((3, 1, 4))})
    assert mmintent.prepare("meld-da", tmp_path / "in").features == {"video/video_feats": 1}
    assert mmintent.load("meld-da")["validation"]["video"][:] == [right, None]


def test_mintrec2_merges_its_two_scopes_in_dialogue_order(tmp_path):
    write_dialogues(tmp_path / "in" / "in-scope", ["Doubt", "Warn"], size=2, speaker="speaker_name")
    assert len(mmintent.prepare("mintrec2", tmp_path / "in").labels.names) == 30
    write_dialogues(tmp_path / "in" / "out-of-scope" / "MIntRec2.0-OOD", ["UNK"], first=1, size=2)
    mmintent.prepare("mintrec2", tmp_path / "in")
    rows = mmintent.load("mintrec2")["test"][:]
    assert rows["id"] == [f"dia2_utt{turn}" for turn in range(4)]
    assert (rows["label"], rows["turn"]) == ([12, 30, 29, 30], [0, 1, 2, 3])
    assert set(rows["speaker"]) == {"Amy"}


def test_mosi_features_lose_their_padding_and_infinities(tmp_path, capsys):
    write_mosi(tmp_path / "in", size=3)
    clip = touch(tmp_path / "in" / "Raw" / "00123" / "1.mp4")
    mmintent.prepare("mosi", tmp_path / "in")
    assert "mended 3 audio values" in capsys.readouterr().err
    corpus = open_corpus("mosi")
    assert corpus.column("id")[::3] == ["-3g5_ACwYnA_0", "00123_0", "1e5_0"]
    assert corpus.column("label", "test") == [-1.5, -0.5, 0.5]
    assert corpus.column("audio", "validation") == [None, clip, None]
    assert open_features("mosi", "audio", "auto").info.name == "unaligned_50"
    for name in ("aligned_50", "unaligned_50"):
        frames = open_features("mosi", "audio", name).lookup(corpus.feature_keys())
        assert [row.shape for row in frames[:3]] == [(2, 5), (3, 5), (4, 5)]
        assert frames[0][0].tolist() == [0, 1, 1, 1, 1]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (
            "S04\tE01\t0\thi\tThank",
            "train.tsv, row 2: the id 'S04_E01_0' is also at .*test.tsv, row 6",
        ),
        ("S09\tE01\t0\thi\tThnak", "test.tsv, row 6: unknown label 'Thnak'. Did you mean Thank"),
        ("S09\tE01\t0\t \tThank", "test.tsv, row 6: the text is empty"),
        ("S09\tE01\t0\thi\tThank\textra", "test.tsv, row 6: 6 cells"),
    ],
)
def test_a_bad_row_is_named_and_the_earlier_copy_stays(tmp_path, row, message):
    folder = write_mintrec(tmp_path / "in", sizes=(4, 4, 4))
    mmintent.prepare("mintrec", folder)
    with (folder / "test.tsv").open("a", encoding="utf-8") as file:
        file.write(row)
    with pytest.raises(UserError, match=message):
        mmintent.prepare("mintrec", folder)
    assert len(mmintent.load("mintrec")["test"]) == 4


def test_ids_that_a_spreadsheet_rewrote(tmp_path):
    table = write_mosi(tmp_path / "in", size=3) / "label.csv"
    table.write_bytes(
        table.read_bytes().replace(b"A,1,", b"A,1.0,").replace(b"A,2,", b"A,2.00E+00,")
    )
    mmintent.prepare("mosi", table)
    assert open_corpus("mosi").column("id", "train") == [f"-3g5_ACwYnA_{n}" for n in range(3)]
    table.write_bytes(table.read_bytes().replace(b"-3g5_ACwYnA,0", b"#NAME?,0"))
    with pytest.raises(UserError, match="row 2: the id is empty, or not of this corpus's form"):
        mmintent.prepare("mosi", table)


def test_an_unknown_layout_lists_what_was_found(tmp_path):
    touch(tmp_path / "in" / "MIntRec.zip")
    with pytest.raises(UserError, match=r"(?s)Looked for train.tsv.*MIntRec.zip"):
        mmintent.prepare("mintrec", tmp_path / "in")


def test_mintrec2_has_a_pickle_for_each_scope_and_gaps_in_one_are_refused(tmp_path, quick):
    def write_features(folder, first):
        keys = [f"dia{d}_utt{first + 2 * n}" for d in range(3) for n in range(6)]
        write_pickle(folder / "wavlm_feats.pkl", dict.fromkeys(keys, np.full((2, 3), first)))

    inside, outside = tmp_path / "in/in-scope", tmp_path / "in/out-of-scope/MIntRec2.0-OOD"
    write_dialogues(inside, ["Doubt", "Warn"], size=6)
    write_dialogues(outside, ["UNK"], first=1, size=6)
    write_features(inside / "audio_data", 0)
    write_features(tmp_path / "in/another-corpus", 1)
    assert mmintent.prepare("mintrec2", "in").features == {"audio/wavlm_feats": 18}
    settings = quick | {"modalities": "text,audio"}
    for more in ({}, {"train.missing_features": "blank"}):
        with pytest.raises(UserError, match="100% of the UNK rows") as raised:
            mmintent.train("duodn/mintrec2", settings | more)
        assert "blank" not in str(raised.value)

    write_features(outside / "audio_data", 1)
    assert mmintent.prepare("mintrec2", "in").features == {"audio/wavlm_feats": 36}
    rows = open_features("mintrec2", "audio", "auto")
    assert all(row.frames[0, 0] == int(row.id[-1]) % 2 for row in rows)


def test_a_speaker_annotation_without_a_box_is_passed_over(tmp_path, capsys):
    boxes = {"S04_E01_0_1_0.jpg": {"bbox": [1, 2, 3, 4]}, "S04_E01_0_2_0.jpg": {}}
    boxes["S04_E01_0_3_0.jpg"] = {"bbox": []}
    source = write_mintrec(tmp_path / "in", sizes=(4, 4, 4), features=False)
    (source / "speaker_annotations.json").write_text(json.dumps(boxes), encoding="utf-8")
    mmintent.prepare("mintrec", source)
    assert open_corpus("mintrec").boxes() == {"S04_E01_0": {1: [1, 2, 3, 4]}}
    assert "2 entries lack" in capsys.readouterr().err
