import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import mmintent
from mmintent import UserError
from mmintent.features import extraction
from mmintent.features.extractor import Extractor
from mmintent.features.settings import DETR
from mmintent.store.features import feature_sets, open_features, write_features
from tests.media import cut_without_encoding, damage, pictures, tone, write_clip, write_clip_table
from tests.sources import write_mintrec, write_table
from tests.tiny_models import save_tiny_media_model


@pytest.fixture
def table(tmp_path):
    path = write_clip_table(tmp_path / "in")
    mmintent.prepare("own", path)
    return path


@pytest.fixture
def encoded(monkeypatch):
    """The clips that reach an encoder."""
    real, seen = Extractor.__call__, []
    monkeypatch.setattr(Extractor, "__call__", lambda self, c: seen.extend(c) or real(self, c))
    return seen


def frames_of(modality):
    return {row.id: row.frames.copy() for row in open_features("own", modality, "auto")}


def test_clips_go_from_a_table_to_predictions(table, tiny_encoders, quick, cli, home):
    result = cli("extract", "own", *(f"--{key}={value}" for key, value in tiny_encoders.items()))
    assert "audio: 24 rows, 0 without" in result.stdout
    run = mmintent.train("duodn/own", quick | {"train.epochs": 15, "model.width": 16}, out="run")
    assert run.metrics["test"]["accuracy"] == 1
    stored = run.predictions(0)
    shutil.rmtree(home)

    answers = {
        one["source"]: one for one in json.loads(cli("predict", "run", table, "--json").stdout)
    }
    for row in stored:
        assert answers[row["id"]]["scores"][row["prediction"]] == pytest.approx(
            row["confidence"], abs=1e-3
        )
    predictor = mmintent.Predictor("run")
    [alone] = predictor(table.parent / f"clips/{row['id'][1:]}.mp4", text=row["text"])
    assert alone.scores == pytest.approx(answers[row["id"]]["scores"], abs=1e-3)
    assert len(predictor(table.parent / "clips", text=["red"] * 24)) == 24

    mute = write_clip("mute.mp4", None, pictures())
    clips = [mute, table.parent / "clips/1.mp4", "--text", "red", "--text", "red"]
    result = cli("predict", "run", *clips, "--json", fails=True)
    assert [one["label"] for one in json.loads(result.stdout)] == [None, "high"]
    assert "mute.mp4: audio: soundless" in result.stderr
    for arguments, message in [
        (["--text", "red"], "Give it a clip"),
        (clips[1:], "1 clips and 2 texts"),
    ]:
        assert message in cli("predict", "run", *arguments, fails=True).stderr


def test_bad_clips_are_named_and_training_accounts_for_them(table, tiny_encoders, quick, capsys):
    clips = table.parent / "clips"
    (clips / "0.mp4").write_bytes(b"not a clip" * 50)
    write_clip(clips / "6.mp4", tone() * 0, pictures())
    (clips / "7.mp4").unlink()
    done = mmintent.extract("own", **tiny_encoders)
    causes = {key: note.partition(":")[0] for key, note in done["audio"].notes.items()}
    assert causes == {"c0": "corrupt", "c6": "silent", "c7": "missing"}
    assert (done["video"].rows, done["video"].without_features) == (22, 2)
    assert "c6: silent" in capsys.readouterr().err

    with pytest.raises(UserError, match=r"c6 \(test, silent\)"):
        mmintent.train("sdif-da/own", quick)
    run = mmintent.train("sdif-da/own", quick | {"train.missing_features": "blank"})
    assert (run.manifest.counts["audio_blank"], run.manifest.counts["video_blank"]) == (3, 2)
    stored = next(row for row in run.predictions(0) if row["id"] == "c6")
    [answer] = mmintent.predict(run, clips / "6.mp4", text=stored["text"])
    assert answer.scores[stored["prediction"]] == pytest.approx(stored["confidence"], abs=1e-3)
    assert answer.notes == ["audio: silent"]


def test_a_stopped_job_goes_on_to_the_same_features(table, tiny_encoders, monkeypatch, home):
    options = tiny_encoders | {"video": "none"}
    mmintent.extract("own", **options)
    unbroken = frames_of("audio")
    shutil.rmtree(home / "features")
    monkeypatch.setitem(extraction.SHARD_CLIPS, "audio", 5)
    real, calls = Extractor.__call__, []

    def call(self, clips):
        calls.append(len(clips))
        if len(calls) == 3:
            raise KeyboardInterrupt
        return real(self, clips)

    monkeypatch.setattr(Extractor, "__call__", call)
    with pytest.raises(KeyboardInterrupt):
        mmintent.extract("own", **options)
    assert not feature_sets("own", "audio")
    mmintent.extract("own", **options)
    assert calls == [5, 5, 5, 5, 5, 4]
    for key, frames in frames_of("audio").items():
        np.testing.assert_allclose(frames, unbroken.pop(key), atol=4e-3)
    assert not unbroken


def test_a_changed_clip_loses_its_features_and_only_it_is_done_again(
    table, tiny_encoders, quick, encoded
):
    mmintent.extract("own", **tiny_encoders)
    first = mmintent.train("sdif-da/own", quick)
    changed = write_clip(table.parent / "clips/3.mp4", tone(), pictures())
    mmintent.prepare("own", table)
    with pytest.raises(UserError, match=r"c3 \(train\)[\s\S]*mmintent extract own"):
        mmintent.train("sdif-da/own", quick)
    encoded.clear()
    mmintent.extract("own", **tiny_encoders)
    assert [clip.path for clip in encoded] == [str(changed)] * 2
    assert mmintent.train("sdif-da/own", quick).folder != first.folder


def test_features_outlast_their_clips(table, tiny_encoders):
    mmintent.extract("own", **tiny_encoders)
    shutil.rmtree(table.parent / "clips")
    assert [done.rows for done in mmintent.extract("own", **tiny_encoders).values()] == [24, 24]


def test_each_setting_has_its_own_set_and_the_latest_is_the_default(table, media_models, encoded):
    def extract(**options):
        return mmintent.extract("own", audio=media_models["wavlm"], video="none", **options)[
            "audio"
        ]

    usual, papers = extract(), extract(preset="duodn")
    assert (papers.info.origin["layer"], papers.info.origin["stride"]) == (3, 1)
    assert [found.info for found in feature_sets("own", "audio")] == [papers.info, usual.info]
    encoded.clear()
    extract()
    assert (open_features("own", "audio", "auto").info, encoded) == (usual.info, [])


def test_an_encoder_whose_weights_changed_is_refused(table, quick, tmp_path):
    model = save_tiny_media_model(tmp_path / "model", "wav2vec2")
    mmintent.extract("own", audio=model, video="none")
    run = mmintent.train("sdif-da/own", quick | {"modalities": "text,audio"})
    save_tiny_media_model(model, "wav2vec2", seed=1)
    with pytest.raises(UserError, match="other weights"):
        mmintent.predict(run, table)


def test_annotated_boxes_are_used_and_no_detector_is_loaded(tmp_path, media_models, encoded):
    source = write_mintrec(tmp_path / "in", sizes=(4, 4, 4), features=False)
    write_clip(source / "raw_data/S04/E01/0.mp4", tone(), pictures())
    boxes = {"S04_E01_0_3_0.jpg": {"bbox": [0, 0, 30, 48]}}
    (source / "speaker_annotations.json").write_text(json.dumps(boxes), encoding="utf-8")
    mmintent.prepare("mintrec", source)
    done = mmintent.extract(
        "mintrec", audio="none", video=media_models["resnet"], detector=tmp_path
    )
    assert [clip.annotations for clip in encoded] == [{3: [0, 0, 30, 48]}]
    assert (done["video"].rows, done["video"].info.annotated) == (1, True)


def test_mistakes_are_refused_before_any_clip_is_read(table, media_models, tmp_path, encoded):
    for options, message in [
        ({"audio": media_models["swin"]}, "is a swin model"),
        ({"audio": media_models["whisper"], "audio_layer": 4}, "has layers 1 to 3"),
        ({"audio": media_models["whisper"], "video": media_models["swin"], "fps": 0}, "--fps"),
        ({"audio": "none", "video": "none"}, "no clips to extract"),
    ]:
        with pytest.raises(UserError, match=message):
            mmintent.extract("own", **options)
    assert not encoded


def test_real_clips_without_words_are_transcribed_and_their_speakers_found(
    shared, media_models, quick
):
    """With the real Whisper and DETR."""
    clips = [
        *sorted((shared / "clips").glob("*.mp4")),
        write_clip("nobody.mp4", tone(), pictures()),
    ]
    rows = [
        [Path(clips[at % 2]), "ab"[at % 2], split]
        for at, split in enumerate(["train", "train", "dev", "test"])
    ]
    table = write_table("clips.csv", ["Video", "Label", "Split"], rows)
    mmintent.prepare("own", table, transcriber="openai/whisper-tiny")
    texts = mmintent.load("own")["train"]["text"]
    assert "one of my favorite actors" in texts[1].lower()

    done = mmintent.extract("own", audio="none", video=media_models["resnet"], detector=DETR)
    assert done["video"].notes == {}
    run = mmintent.train("sdif-da/own", quick | {"modalities": "text,video"})
    predictor = mmintent.Predictor(run, transcriber="openai/whisper-tiny")
    [heard] = predictor(clips[1])
    assert (heard.text, heard.label) == (texts[1], run.predictions(0)[0]["prediction"])
    assert "faceless" in predictor(clips[2], text="red")[0].notes[0]


def test_only_clips_that_format_1_misread_are_done_again(tmp_path, tiny_encoders, encoded):
    table = write_clip_table(tmp_path / "in", 8)
    whole = write_clip("whole.mp4", None, pictures(30))
    cut = cut_without_encoding(whole, table.parent / "clips/0.mp4", seconds=2)
    damaged = damage(write_clip(table.parent / "clips/1.mp4", tone(seconds=6), pictures(3)))
    mmintent.prepare("own", table)
    mmintent.extract("own", **tiny_encoders)
    before = {}
    for modality in ("audio", "video"):
        found = open_features("own", modality, "auto")
        write_features(tmp_path / "old", replace(found.info, format_version=1), found)
        (tmp_path / "old").replace(found.path)
        before[modality] = found.info.identity

    encoded.clear()
    hidden = damaged.rename("away.mp4")
    done = mmintent.extract("own", **tiny_encoders)
    # The cut clip has no sound, so it is tried for that each time.
    assert [clip.path for clip in encoded] == [str(cut)] * 2
    assert [done[kind].info.identity == before[kind] for kind in before] == [True, False]
    hidden.rename(damaged)
    for expected in ([cut, damaged], [cut]):
        encoded.clear()
        mmintent.extract("own", **tiny_encoders)
        assert sorted(clip.path for clip in encoded) == list(map(str, expected))
