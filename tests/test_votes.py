"""`best` gains from a medium that carries the label, and loses nothing to one that does not."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import Ridge

import mmintent
from mmintent.batches.utterances import Track, Utterances
from mmintent.models.votes import LinearVotes
from mmintent.schema import Labels
from mmintent.stats.ridge import fit_ridge
from mmintent.training.voting import Ballot
from tests.sources import write_mintrec

LABELS = Labels(("a", "b", "c"))


def rows_of(vectors, targets, speakers=()):
    track = Track([vector[None].astype(np.float16) for vector in vectors])
    return Utterances([""] * len(targets), [], {"audio": track}, targets, [], list(speakers))


@given(st.integers(3, 30), st.integers(1, 30), st.integers(0, 99))
def test_ridge_is_scikit_learns_on_standardised_rows(count, width, seed):
    generator = np.random.default_rng(seed)
    vectors, wanted = generator.normal(5, 3, (count, width)), generator.normal(size=(count, 2))
    scaled = (vectors - vectors.mean(0)) / vectors.std(0) / np.sqrt(width)
    [(weights, bias)] = fit_ridge(vectors, wanted, [0.5])
    expected = Ridge(0.5).fit(scaled, wanted).predict(scaled) - wanted.mean(0)
    np.testing.assert_allclose(vectors @ weights + bias, expected, atol=1e-6)


@pytest.mark.parametrize("refit", [False, True])
def test_media_of_noise_leave_the_text_model_exactly_as_it_is(tmp_path, quick, cli, refit):
    mmintent.prepare("mintrec", write_mintrec(tmp_path / "in", "text"))
    settings = quick | {"train.refit": refit}
    alone = mmintent.train("best/mintrec", settings)
    typed = [f"{key}={value}" for key, value in settings.items()]
    said = cli(
        "train", "best/mintrec", *typed, "modalities=text,audio,video", "--out", "run"
    ).stdout
    assert "gives audio and video no say" in said
    with_media = mmintent.train("run/config.yaml", out="run")
    for ours, theirs in zip(with_media.predictions(0), alone.predictions(0), strict=True):
        assert ours == theirs | {"confidence": pytest.approx(theirs["confidence"], abs=1e-5)}


def test_a_medium_that_carries_the_label_is_heard_beside_one_of_noise(tmp_path, quick):
    mmintent.prepare("mintrec", write_mintrec(tmp_path / "in", "audio"))
    run = mmintent.train("best/mintrec", quick | {"modalities": "text,audio,video"})
    assert run.metrics["test"]["accuracy"] == 1
    assert run.finished_seeds()[0]["votes"]["video"] == 0
    assert mmintent.evaluate(run)["seeds"] == run.metrics["seeds"]


def test_words_and_voice_that_each_tell_a_part_are_put_together():
    generator, targets = np.random.default_rng(0), np.arange(300) % 3
    vectors = generator.normal(size=(300, 20)) + (targets == 0)[:, None]
    ballot = Ballot(
        rows_of(vectors[:200], targets[:200]), rows_of(vectors[200:], targets[200:]), LABELS
    )
    # The words tell only whether it is the last intent.
    of_text = np.outer(np.where(targets[200:] == 2, 4.0, -4.0), [0, 0, 1])
    logits, _ = ballot.add_votes(LinearVotes({"audio": 20}, 3), of_text, refit=False)
    assert np.mean(logits.argmax(1) == targets[200:]) > 0.95


def test_a_medium_that_only_tells_who_speaks_gets_no_vote():
    generator, speakers = np.random.default_rng(0), np.arange(240) % 24
    vectors = generator.normal(size=(24, 50))[speakers] + generator.normal(0, 0.1, (240, 50))
    named = rows_of(vectors, speakers // 8, map(str, speakers))
    unnamed = rows_of(vectors, speakers // 8)
    # Rows are dealt into folds at random where nobody is named, so a known voice gives the label.
    assert Ballot(unnamed, unnamed, LABELS).voters and not Ballot(named, named, LABELS).voters


def test_a_score_is_voted_on_and_a_blank_row_gets_no_vote():
    generator = np.random.default_rng(0)
    vectors = generator.normal(size=(300, 8))
    scores, vectors[-1] = 2 * vectors[:, 0], 0
    train, validation = rows_of(vectors[:200], scores[:200]), rows_of(vectors[200:], scores[200:])
    ballot = Ballot(train, validation, Labels())
    logits, _ = ballot.add_votes(LinearVotes({"audio": 8}, 1), np.zeros((100, 1)), refit=False)
    assert np.abs(logits[:-1, 0] - scores[200:-1]).mean() < 0.3 and logits[-1] == 0
