"""A workspace that release 0.1.0 stored, in format version 1 throughout."""

import json
import shutil
import tarfile
from pathlib import Path

import pytest

import mmintent
from mmintent.store.corpus import open_corpus
from mmintent.store.features import open_features
from mmintent.store.run import open_run
from scripts.store_release_workspace import BASE_URL, METHODS, ROWS
from tests.sources import read_lines

ARCHIVE = Path(__file__).parent / "releases" / "0.1.0.tar.xz"


@pytest.fixture(autouse=True)
def released(tmp_path, server, monkeypatch):
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.setenv("HTTP_PROXY", server.url.removesuffix("/v1"))


def run_of(method):
    answers = json.loads(Path("answers.json").read_bytes())
    [name] = [name for name in answers if name.startswith(f"{method}-calls")]
    return open_run(name), answers[name]


def frames_by_text(modality):
    corpus = open_corpus("calls")
    texts = corpus.column("text")
    found = open_features("calls", modality, "auto").lookup(corpus.feature_keys())
    return {text: frames.tolist() for text, frames in zip(texts, found, strict=True)}


def test_the_corpus_and_its_features_open_whole():
    assert mmintent.load("calls").num_rows == {"train": 28, "validation": 6, "test": 6}
    assert sorted(map(int, open_corpus("calls").column("id"))) == list(range(1, ROWS + 1))
    assert len(frames_by_text("audio")) == ROWS
    assert frames_by_text("video")["green two one"] == [[1] * 4] * 2
    assert mmintent.inspect("calls")["splits"]["train"] == 28
    assert mmintent.evaluate("imported-run")["test"] == open_run("imported-run").metrics["test"]


@pytest.mark.parametrize("method", METHODS)
def test_a_run_predicts_the_same_and_takes_more_seeds(method):
    run, scores = run_of(method)
    [answer] = mmintent.predict(run, "in/clips/1.flac", text="green five")
    assert answer.scores == pytest.approx(scores, abs=1e-3)
    assert mmintent.evaluate(run)["test"] == run.metrics["test"]
    first = run.finished_seeds()[0]
    more = mmintent.train(run.folder / "config.yaml", seeds=[0, 1])
    assert more.folder == run.folder
    assert list(more.metrics["seeds"]) == ["0", "1"] and more.finished_seeds()[0] == first


@pytest.mark.parametrize("method", METHODS)
def test_a_seed_trains_as_it_did(method):
    run, _ = run_of(method)
    again = mmintent.train(run.folder / "config.yaml", out="again")
    before, now = (one.finished_seeds()[0]["history"] for one in (run, again))
    assert now == [pytest.approx(epoch, rel=2e-3) for epoch in before]


def test_the_utterances_are_topped_up_from_their_journal(server, home):
    before = read_lines(home / "utterances" / "calls.jsonl")
    assert read_lines(mmintent.augment("calls", 30, base_url=BASE_URL).out) == before
    assert not server.requests
    server.random.seed(1)
    more = read_lines(mmintent.augment("calls", 60, base_url=BASE_URL).out)
    assert all(row in more for row in before) and len(server.requests) == 2


def test_the_suite_is_reported_over_the_earlier_report(home):
    shutil.rmtree("in")
    [index] = home.glob("suites/*.json")
    _, markdown, *_ = mmintent.report(index, "report.html")
    assert "| slow |" in markdown.read_text(encoding="utf-8")


def edit_table(**options):
    """Deletes the first row, reverses the rest, and prepares them again."""
    header, _, *lines = Path("in/calls.csv").read_bytes().splitlines()
    Path("in/calls.csv").write_bytes(b"\n".join([header, *reversed(lines)]))
    return mmintent.prepare("calls", "in/calls.csv", **options)


def test_preparing_it_again_keeps_its_runs():
    assert mmintent.prepare("calls", "in/calls.csv").changes == {}
    run, _ = run_of("best")
    assert mmintent.train(run.folder / "config.yaml", seeds=[0, 1]).folder == run.folder


def test_an_edit_keeps_its_ids_splits_features_and_utterances(server, home):
    def state():
        rows = {row.text: (row.id, row.split) for row in open_corpus("calls").rows()}
        return rows, frames_by_text("audio"), frames_by_text("video")

    before, utterances = state(), read_lines(home / "utterances" / "calls.jsonl")
    assert list(edit_table().changes) == ["removed"]
    for now, then in zip(state(), before, strict=True):
        assert len(now) == ROWS - 1 and now.items() <= then.items()
    assert read_lines(mmintent.augment("calls", 30, base_url=BASE_URL).out) == utterances
    assert not server.requests


def test_rows_that_were_pruned_under_the_release_stay_pruned(server, home):
    out = home / "utterances" / "calls.jsonl"
    pruned, *rest = read_lines(out)
    out.write_bytes(out.read_bytes().partition(b"\n")[2])
    more = read_lines(mmintent.augment("calls", 35, base_url=BASE_URL).out)
    assert pruned not in more and all(row in more for row in rest)


@pytest.mark.parametrize("method", ["text", "sdif-da"])
def test_its_runs_are_not_scored_on_rows_that_they_learned_from(method):
    run, _ = run_of(method)
    own = {row["id"] for row in run.predictions(0)}
    edit_table(seed=1, resplit=True)
    unseen = own.intersection(open_corpus("calls").column("id", "test"))
    assert 0 < mmintent.evaluate(run)["rows"]["test"] == len(unseen) < 6
