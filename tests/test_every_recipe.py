"""Every shipped recipe and suite, for a few steps on a tiny encoder."""

import shutil

import pytest

import mmintent
from mmintent.files.recipes import suite_notes
from mmintent.store.corpus import open_corpus
from tests.chat_server import names_the_last_example


@pytest.fixture
def tiny(prepared, home, encoder):
    shutil.copytree(prepared, home)
    yield {"text.encoder": encoder, "train.epochs": 1, "assist.epochs": 1}
    shutil.rmtree(home)


@pytest.mark.parametrize("recipe", mmintent.recipes())
def test_a_recipe_trains_and_reloads_to_the_same_scores(tiny, recipe, server):
    server.respond = names_the_last_example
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
