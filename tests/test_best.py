"""`best` on a user's own table: what it chooses, what it learns from, and what it declines."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import LeaveOneOut, cross_val_predict
from transformers import AutoConfig, AutoModel

import mmintent
from mmintent import UserError
from mmintent.batches.utterances import Utterances
from mmintent.config import Text
from mmintent.files.recipes import load_recipe
from mmintent.inference.calibration import fit_decline_limit, fit_weighted_threshold
from mmintent.models.examples import Examples
from mmintent.models.reuse import reuse_frozen_layers
from mmintent.models.text_encoder import TextEncoder
from mmintent.stats.leave_one_out import RIDGE, leave_one_out_hits
from mmintent.training import choosing
from mmintent.training.plan import make_plan
from tests.own_rows import made_up_rows, prepare
from tests.test_training import assert_same_run
from tests.tiny_models import ARCHITECTURES, WORDS, save_tiny_encoder

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
SHOP = {
    "refund": ["i want my money back", "can i get a refund", "please return my payment"],
    "opening_hours": ["when do you open", "are you open on sunday", "what time do you close"],
    "delivery": ["where is my parcel", "my order has not arrived", "when will it be delivered"],
}


def save_layered(folder, architecture="bert"):
    save_tiny_encoder(folder, architecture)
    config = AutoConfig.from_pretrained(folder)
    config.num_hidden_layers = 3
    AutoModel.from_config(config).save_pretrained(folder)
    return str(folder)


@pytest.fixture
def candidates(tmp_path, monkeypatch):
    """Tiny encoders in the place of the real ones, which go by their kind and language."""
    content = choosing.CANDIDATES.read_text(encoding="utf-8")
    for kind, found in choosing.read_yaml(choosing.CANDIDATES).items():
        for language, name in found["encoders"].items():
            content = content.replace(name, save_layered(tmp_path / f"{kind}-{language}"))
    monkeypatch.setattr(choosing, "CANDIDATES", tmp_path / "candidates.yaml")
    choosing.CANDIDATES.write_text(content, encoding="utf-8")


@pytest.fixture
def topics():
    """One word, said three times, tells the label."""
    rows = [
        [f"{WORDS[n % 3]} " * 3 + f"{WORDS[4 + n % 7]} {WORDS[4 + n // 9]}", WORDS[n % 3]]
        for n in range(63)
    ]
    prepare(rows)
    return rows


def chosen(**overrides):
    return make_plan(load_recipe("best/own", overrides).config, overrides)


def test_intents_that_differ_by_topic_get_a_sentence_encoder_and_the_run_repeats(
    candidates, topics, capsys
):
    run = mmintent.train("best/own")
    assert Path(run.config.text.encoder).name == "sentence-english"
    assert (
        "differ by topic" in run.manifest.choice.explanation
        and run.manifest.choice.explanation in capsys.readouterr().err
    )
    assert (run.metrics["test"]["accuracy"], run.manifest.counts["label_rows"]) == (1, 3)
    assert mmintent.train("best/own", seeds=[0]).folder == run.folder
    choosing.CANDIDATES.unlink()
    assert_same_run(mmintent.train(run.folder / "config.yaml", out="again"), run)


def test_a_report_pairs_runs_whose_choices_changed_with_the_data(candidates, topics):
    before = mmintent.train("best/own")
    prepare([*topics, *([f"red red red {n}", "red"] for n in range(120))])
    after = mmintent.train("best/own")
    assert before.config.train.epochs != after.config.train.epochs
    page, markdown, *_ = mmintent.report([before, after], "r.html")
    assert "| best edition 2 | best edition 1 |" in markdown.read_text(encoding="utf-8")
    assert "differ by topic" in page.read_text(encoding="utf-8")


def test_other_intents_and_scores_get_a_mask_filler(candidates):
    chance = np.random.default_rng(0)
    texts = [" ".join(chance.choice(WORDS, 6)) for _ in range(90)]
    prepare([[text, "abc"[n % 3]] for n, text in enumerate(texts)])
    plan = chosen()
    assert Path(plan.config.text.encoder).name == "cloze-english"
    assert (
        "by more than topic" in plan.manifest.choice.explanation
        and plan.config.model["head"] == "linear"
    )
    prepare([[text, n / 2] for n, text in enumerate(texts)], task="regression")
    assert Path(chosen().config.text.encoder).name == "cloze-english"


def test_text_that_an_english_encoder_cannot_read_gets_another_or_a_refusal(candidates, encoder):
    prepare(
        [
            [f"我要退款{'吗' * (n // 2)}" if n % 2 else f"你好{'啊' * (n // 2)}", n % 2]
            for n in range(30)
        ]
    )
    with pytest.raises(UserError, match=r"-multilingual cannot read own: it does not know 100%"):
        chosen()
    with pytest.raises(UserError, match="cannot read own"):
        mmintent.train("text/own", {"text.encoder": encoder})
    assert mmintent.inspect("own")["words"]["train"]["min"] >= 2


def test_what_the_user_set_is_not_chosen_over(candidates, topics, encoder):
    config = chosen(**{"train.lr": 1e-4, "train.refit": False}).config
    assert (config.train.lr, config.train.refit, config.model["head"]) == (1e-4, False, "cosine")
    Path("mine.yaml").write_text("base: best/own\ntrain.batch_size: 5", encoding="utf-8")
    assert mmintent.train("mine.yaml", {"train.epochs": 1}).config.train.batch_size == 5
    named = chosen(**{"text.encoder": encoder}).config
    assert (named.text.encoder, named.model["head"]) == (str(encoder), "linear")


def test_dealt_validation_rows_are_learned_from_and_then_never_scored(candidates, topics):
    run = mmintent.train("best/own")
    sizes = mmintent.load("own").num_rows
    [classifier] = mmintent.Predictor(run)._trained.classifiers
    assert len(classifier.model.head[1].rows) == sizes["train"] + sizes["validation"] + 3
    scores = mmintent.evaluate(run)
    assert (scores["left_out"]["validation"], scores["validation"]) == (sizes["validation"], {})
    assert scores["test"] == run.metrics["test"]

    splits = [("train", "dev", "test")[n // 21] for n in range(63)]
    prepare([[*row, s] for row, s in zip(topics, splits, strict=True)], ["text", "label", "split"])
    assert not chosen().config.train.refit


@pytest.mark.parametrize(("trains_on_them", "rows"), [(True, 17), (False, 0)])
def test_out_of_scope_rows_reach_the_second_fit_only_if_they_reach_the_first(
    candidates, topics, trains_on_them, rows
):
    prepare([*topics, *([f"other {n}", "oos"] for n in range(20))])
    learner = chosen(**{"train.out_of_scope": trains_on_them}).learner
    assert sum(learner._train_and_validation().targets == 3) == rows


@pytest.mark.parametrize("stop_at", [3, 7, 8, 11])
def test_a_run_that_fits_twice_resumes_to_the_same_weights(candidates, topics, interrupt, stop_at):
    """Each of the two fits has six steps."""
    unbroken = mmintent.train("best/own", {"train.epochs": 3}, out="unbroken")
    steps = interrupt(stop_at)
    with pytest.raises(KeyboardInterrupt):
        mmintent.train("best/own", {"train.epochs": 3}, out="broken")
    assert_same_run(mmintent.train("best/own", {"train.epochs": 3}, out="broken"), unbroken)
    assert len(steps) == 13 and not list(Path("broken").rglob("*checkpoint*"))


def test_after_an_edit_the_frozen_layers_see_only_the_new_row(candidates, topics, monkeypatch):
    from transformers.models.bert.modeling_bert import BertLayer

    mmintent.train("best/own")
    prepare([*topics, ["red red red gold", "red"]])
    real_forward, rows = BertLayer.forward, []

    def forward(self, states, *more, **options):
        rows.append(0 if self.output.dense.weight.requires_grad else len(states))
        return real_forward(self, states, *more, **options)

    monkeypatch.setattr(BertLayer, "forward", forward)
    monkeypatch.setattr("mmintent.models.reuse.CHECKED_ROWS", 1)
    mmintent.train("best/own", seeds=[0, 1])
    # Two layers, for the new row and for the row that checks the shortcut when it is set up.
    assert sum(rows) <= 2 * (1 + 2 * 2)


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_kept_states_give_what_the_frozen_layers_would(tmp_path, architecture):
    settings = Text(save_layered(tmp_path / "e", architecture), frozen_share=0.7, reuse_frozen=True)
    encoder = TextEncoder.pretrained(settings).eval()
    examples = Examples.of(Utterances(["red", "one two three", "gold five"]), encoder)
    tokens = examples.batch(np.arange(3), torch.device("cpu")).tokens
    expected = encoder(tokens)[1]
    reuse_frozen_layers(encoder, "digest", examples.tokens)
    assert encoder.frozen_states or architecture == "t5"
    torch.testing.assert_close(encoder(tokens)[1], expected, atol=1e-5, rtol=0)


def test_shots_and_descriptions_decide_the_train_rows(quick):
    prepare([*made_up_rows(90), *([f"other {n}", "oos"] for n in range(20))])
    Path("i.yaml").write_text("A: The first.\nc: {examples: [unused]}", encoding="utf-8")
    quick |= {"train.shots": 4, "train.descriptions": "i.yaml"}
    plan = chosen(**quick)
    train = plan.splits["train"]
    assert np.bincount(train.targets).tolist() == [5, 4, 4, 14] and train.texts[-1] == "The first."
    assert set(train.ids) < set(chosen(**quick | {"train.shots": 5}).splits["train"].ids)
    Path("i.yaml").write_text("A: Reworded.", encoding="utf-8")
    assert chosen(**quick).manifest.identity != plan.manifest.identity
    with pytest.raises(UserError, match=r"cannot go with train\.fraction"):
        chosen(**quick | {"train.fraction": 0.5})


def test_leave_one_out_is_that_of_scikit_learns_kernel_ridge():
    chance = np.random.default_rng(0)
    classes = np.arange(40) % 4
    vectors = chance.normal(size=(40, 6)) + np.eye(4, 6)[classes]
    unit = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    unit = (unit - unit.mean(0)) / np.linalg.norm(unit - unit.mean(0), axis=1, keepdims=True)
    model = KernelRidge(RIDGE, kernel="rbf", gamma=0.5)
    expected = cross_val_predict(model, unit, np.eye(4)[classes], cv=LeaveOneOut()).argmax(1)
    assert leave_one_out_hits(vectors, classes).tolist() == (expected == classes).tolist()


@pytest.mark.parametrize("rows", [4, 30, 3000])
def test_about_one_in_scope_utterance_in_twenty_is_declined_however_few_rows_tell(rows):
    chance = np.random.default_rng(0)
    draws = (chance.normal(8, 2, (rows + 100, 1)) for _ in range(200))
    declined = [np.mean(top[rows:] < fit_decline_limit(top[:rows])) for top in draws]
    assert np.mean(declined) == pytest.approx(0.05, abs=0.015)


def test_a_few_out_of_scope_rows_count_for_a_fifth():
    chance = np.random.default_rng(0)
    top = np.concatenate([chance.normal(6, 1, 20_000), chance.normal(3, 1, 400)])
    targets = np.repeat([0, 2], [20_000, 400])
    [threshold, _] = fit_weighted_threshold(np.stack([top, top - 9], axis=1), targets)
    # Where four times the one density equals the other.
    assert np.log(threshold / (1 - threshold)) == pytest.approx(4.5 - np.log(4) / 3, abs=0.15)


def test_a_real_sentence_encoder_learns_from_a_few_rows_and_declines_nonsense(cli):
    rows = [
        [f"{opening}{text}", label]
        for label, texts in SHOP.items()
        for text in texts
        for opening in ("", "hello, ", "excuse me, ")
    ]
    prepare(rows)
    cli("train", "best/own", f"text.encoder={MINILM}", "train.epochs=2", "--out", "run")
    texts = ["--text", "the package never came", "--text", "is the shop open", "--text", "asdfgh"]
    answers = json.loads(cli("predict", "run", *texts, "--json").stdout)
    assert [one["label"] for one in answers[:2]] == ["delivery", "opening_hours"]
    assert answers[2]["out_of_scope"] and answers[2]["label"] in SHOP
    assert "asdfgh -> out of scope" in cli("predict", "run", "--text", "asdfgh").stdout
