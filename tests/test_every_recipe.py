"""Every shipped recipe and suite, for a few steps on a tiny encoder."""

import shutil

import numpy as np
import pytest

import mmintent
from mmintent.recipe_files import suite_notes
from mmintent.store.corpus import open_corpus
from tests.chat_server import ChatServer
from tests.sources import write_dialogues, write_mintrec, write_mosi, write_pickle


@pytest.fixture(scope="module")
def prepared(tmp_path_factory, tiny_encoders):
    folder = tmp_path_factory.mktemp("corpora")
    write_mintrec(folder / "mintrec", sizes=(17, 4, 4))
    write_mosi(folder / "mosi", size=5)
    for name, labels, form in (
        ("mintrec2", ["Doubt", "Warn", "UNK"], "dia{}_utt{}"),
        ("meld-da", ["g", "ans"], "{}_{}"),
    ):
        write_dialogues(folder / name, labels, size=6)
        keys = [form.format(dialogue, turn) for dialogue in range(3) for turn in range(12)]
        for file, shape in (("swin_roi", (3, 1, 6)), ("wavlm_feats", (5, 4))):
            frames = np.random.default_rng(0).normal(size=(len(keys), *shape))
            write_pickle(folder / name / f"{file}.pkl", dict(zip(keys, frames, strict=True)))
    sources = {"mintrec-binary": "mintrec", "mosei": "mosi"}
    with pytest.MonkeyPatch.context() as patch, ChatServer() as server:
        patch.setenv("MMINTENT_HOME", str(folder / "workspace"))
        for name in ("mintrec", "mintrec-binary", "mintrec2", "meld-da", "mosi", "mosei"):
            mmintent.prepare(name, folder / sources.get(name, name))
        mmintent.prepare("sample")
        mmintent.extract("sample", **tiny_encoders, fps=1)
        for name in ("mintrec", "mintrec2", "meld-da", "sample"):
            mmintent.augment(name, 1, base_url=server.url)
    return folder / "workspace"


@pytest.fixture
def tiny(prepared, home, encoder):
    shutil.copytree(prepared, home)
    yield {"text.encoder": encoder, "train.epochs": 1, "assist.epochs": 1}
    shutil.rmtree(home)


@pytest.mark.parametrize("recipe", mmintent.recipes())
def test_a_recipe_trains_and_reloads_to_the_same_scores(tiny, recipe):
    run = mmintent.train(recipe, tiny)
    assert [row["id"] for row in run.predictions(0)] == open_corpus(run.config.corpus).column(
        "id", "test"
    )
    assert mmintent.evaluate(run)["seeds"] == run.metrics["seeds"]


@pytest.mark.parametrize("name", suite_notes())
def test_a_suite_trains_and_reports(tiny, home, name):
    if name in ("sdif-da-low-resource", "assist-worth"):
        tiny["assist.data"] = home / "utterances" / "mintrec.jsonl"
    if name == "voices":
        tiny["corpus"] = "mintrec"
    done = mmintent.suite(name, tiny, seeds=[0])
    _, markdown, *_ = mmintent.report(done.index, "report.html")
    tables = markdown.read_text(encoding="utf-8")
    assert all(f"\n| {row}" in tables for row in done.runs)
    assert "no text-only run" not in tables
