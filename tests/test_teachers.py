"""Assist rows that are mixed with the real ones: teachers, unlabelled rows, and `auto`."""

import json
import random
from pathlib import Path

import numpy as np
import pytest

import mmintent
from mmintent import UserError
from mmintent.files.recipes import load_recipe
from mmintent.inference.labelling import label_texts
from mmintent.models.registry import network_names
from mmintent.schema import Labels
from mmintent.training.mixing import UNLABELLED, MixedSet
from mmintent.training.plan import make_plan
from mmintent.training.trials import judge
from tests.own_rows import prepare
from tests.sources import INTENTS, write_mintrec, write_mosi, write_table
from tests.test_training import assert_same_run
from tests.tiny_models import SMALL, WORDS


def lines(count, seed=0):
    """Texts like those of `write_mintrec`, each with its true label. A number tells them apart."""
    chance = random.Random(seed)
    return [
        [" ".join([*chance.choices(WORDS[4:], k=4), str(n), WORDS[n % 4]]), INTENTS[n % 4]]
        for n in range(count)
    ]


def write_pile(count=200):
    Path("pile.txt").write_text("\n".join(text for text, _ in lines(count)), encoding="utf-8")
    return "pile.txt"


@pytest.fixture
def teacher(mintrec, quick):
    run = mmintent.train("text/mintrec", quick | {"train.epochs": 12}, out="Teacher")
    assert run.metrics["test"]["accuracy"] > 0.9
    return run


@pytest.mark.parametrize("method", network_names())
def test_what_a_teacher_says_of_unlabelled_rows_reaches_every_methods_head(teacher, quick, method):
    """The main stage is too weak to learn anything."""
    settings = quick | {"train.lr": 1e-9, "train.epochs": 1, "model": SMALL.get(method, {})}
    stage = {"data": write_pile(), "teacher": "Teacher", "lr": 3e-3, "epochs": 12, "batch_size": 16}
    stage |= {"mode": "teacher", "related": "none", "new_layers_factor": 1}
    run = mmintent.train(f"{method}/mintrec", settings | {"assist": stage})
    assert run.metrics["test"]["accuracy"] > 0.8


def test_a_teacher_overrules_wrong_labels_and_unlike_runs_vote_alike(teacher, quick):
    other = mmintent.train("duodn/mintrec", quick | {"modalities": "text", "model.width": 32})
    wrong = write_table("wrong.csv", ["text", "label"], [[t, "Thank"] for t, _ in lines(40)])

    def taught(*teachers):
        settings = quick | {"assist.data": wrong, "assist.teacher": [t.folder for t in teachers]}
        return make_plan(load_recipe("text/mintrec", settings).config).learner.mixed

    mixed = taught(teacher)
    said = mmintent.predict(teacher, text=mixed.texts)
    names = teacher.manifest.labels.names
    assert np.allclose(mixed.taught, [[one.scores[n] for n in names] for one in said], atol=1e-4)
    assert len(set(mixed.lesson("teacher").rows.targets)) == 4
    assert np.allclose(taught(teacher, other).taught, (mixed.taught + taught(other).taught) / 2)


def test_each_mode_teaches_a_row_as_it_says():
    taught = np.array([[0.2, 0.8], [0.6, 0.4], [1, 0]], np.float32)
    labels = Labels(("a", "b", "oos"), out_of_scope="oos")
    mixed = MixedSet(labels, ["x", "y", "z"], np.array([0, UNLABELLED, 2]), taught)
    assert mixed.lesson("labels").rows.texts == ["x", "z"]
    assert np.allclose(mixed.lesson("labels").probabilities, [[1, 0], [0.5, 0.5]])
    assert np.allclose(mixed.lesson("teacher").probabilities, taught)
    assert np.allclose(mixed.lesson("both").probabilities, [[0.6, 0.4], [0.6, 0.4], [0.75, 0.25]])


def test_scores_can_be_taught_too(tmp_path, quick):
    mmintent.prepare("mosi", write_mosi(tmp_path / "in"))
    teacher = mmintent.train("text/mosi", quick)
    stage = {"assist.data": write_pile(20), "assist.teacher": teacher.folder}
    run = mmintent.train("best/mosi", quick | stage)
    assert run.metrics["assist"]["measure"] == "mae" and run.metrics["assist"]["worth"] <= 0


def test_best_leaves_out_rows_that_harm_it_and_says_so(mintrec, quick, cli):
    shifted = [[text, INTENTS[(n + 1) % 4]] for n, (text, _) in enumerate(lines(600))]
    quick |= {"train.epochs": 6, "assist.lr": 0.3, "assist.new_layers_factor": 1}
    alone = mmintent.train("best/mintrec", quick)
    quick["assist.data"] = write_table("wrong.csv", ["text", "label"], shifted)
    said = cli("train", "best/mintrec", *(f"{k}={v}" for k, v in quick.items()), "--out", "run")
    run = mmintent.train("run/config.yaml", out="run")
    assert run.metrics["assist"]["chosen"] == {"0": "none"} and "worth +0.0000" in said.stdout
    assert run.predictions(0) == alone.predictions(0)
    assert not list(run.folder.rglob("*checkpoint*"))


def test_best_takes_rows_that_help_it(mintrec, quick):
    quick |= {"train.shots": 1, "assist.lr": 3e-3, "assist.new_layers_factor": 1}
    alone = mmintent.train("best/mintrec", quick)
    good = write_table("good.csv", ["text", "label"], lines(400))
    run = mmintent.train("best/mintrec", quick | {"assist.data": good})
    trials = run.metrics["assist"]
    assert trials["validation"]["none"] == alone.metrics["validation"]["accuracy"]
    assert run.metrics["validation"]["accuracy"] == trials["validation"][trials["chosen"]["0"]]
    assert trials["worth"] > 0.3 and run.metrics["test"]["accuracy"] > 0.7
    assert mmintent.evaluate(run)["test"] == run.metrics["test"]


def test_mistakes_outweigh_sureness_and_sureness_settles_a_tie():
    targets = np.zeros(20, int)
    timid, sure = np.tile([0.01, 0], (20, 1)), np.array([[9.0, 0]] * 19 + [[0, 0.1]])
    labels = Labels(("a", "b"))
    assert judge({"none": sure, "both": timid}, targets, labels, "accuracy")["chosen"] == "both"
    assert judge({"none": timid, "both": sure}, targets, labels, "accuracy")["chosen"] == "none"
    assert (
        judge({"none": timid, "both": timid * 500}, targets, labels, "accuracy")["chosen"] == "both"
    )


@pytest.mark.parametrize("stop_at", [3, 6, 12, 17, 23])
def test_trials_and_a_second_fit_resume_to_the_same_weights(quick, interrupt, stop_at):
    prepare(lines(80, seed=1))
    quick |= {"choose": False, "train.refit": True, "train.epochs": 1, "model.head": "cosine"}
    quick |= {"assist.data": write_table("a.csv", ["text", "label"], lines(60)), "assist.lr": 3e-3}
    unbroken = mmintent.train("best/own", quick, out="unbroken")
    interrupt(stop_at)
    with pytest.raises(KeyboardInterrupt):
        mmintent.train("best/own", quick, out="broken")
    assert_same_run(mmintent.train("best/own", quick, out="broken"), unbroken)


@pytest.mark.parametrize(
    ("teachers", "students", "message"),
    [
        ({"train.refit": True}, {}, "validation rows of mintrec.*train.refit=false"),
        ({}, {"train.shots": 2}, "unused train rows"),
        ({"method": "best", "modalities": "text,audio"}, {}, "needs audio"),
        ({}, {"assist.data": "none"}, "needs rows to label"),
        ({}, {"assist.mode": "labels"}, "no use for assist.teacher"),
        ({}, {"assist.teacher": "none", "assist.mode": "both"}, "needs a teacher"),
        ({}, {"assist.teacher": "nowhere"}, "is not a run"),
    ],
)
def test_a_teacher_that_cannot_serve_is_refused(mintrec, quick, teachers, students, message):
    quick["train.epochs"] = 1
    mmintent.train("text/mintrec", quick | teachers, out="teacher")
    stage = {"assist.data": write_pile(9), "assist.teacher": "teacher"}
    with pytest.raises(UserError, match=message):
        mmintent.train("text/mintrec", quick | stage | students)


def test_a_teacher_is_refused_once_its_rows_are_held_out_or_an_intent_is_new(quick):
    rows, quick["train.epochs"] = lines(80, seed=1), 1
    prepare(rows)
    quick["assist.teacher"] = mmintent.train("text/own", quick).folder
    quick["assist.data"] = write_pile(9)
    student = mmintent.train("text/own", quick)
    prepare([*rows, *([f"new {n}", "Joke"] for n in range(9))])
    with pytest.raises(UserError, match="does not know Joke"):
        mmintent.train("text/own", quick)
    prepare(rows, seed=5, resplit=True)
    with pytest.raises(UserError, match="which this run holds out"):
        mmintent.train("text/own", quick)
    assert json.loads((student.folder / "run.json").read_bytes())["identity"]["assist.teacher"]


def test_a_student_is_not_scored_on_what_its_teacher_learned(tmp_path, quick):
    mmintent.prepare("mintrec", write_mintrec(tmp_path / "in"))
    secret, quick["train.epochs"] = lines(8, seed=2), 1
    stage = {"assist.data": write_table("secret.csv", ["text", "label"], secret)}
    teacher = mmintent.train("text/mintrec", quick | stage)
    stage = {"assist.data": write_pile(9), "assist.teacher": teacher.folder}
    student = mmintent.train("text/mintrec", quick | stage)
    rows = [[*row, "test"] for row in [*secret, ["new", "Thank"]]]
    rows += [[f"{split} {name}", name, split] for name in INTENTS for split in ("train", "dev")]
    prepare(rows, ("text", "label", "split"))
    assert mmintent.evaluate(student, "own")["left_out"]["test"] == 8


def test_prompts_for_a_few_shots_show_only_those(server, quick):
    mmintent.prepare("sample")
    mmintent.augment("sample", 5)
    quick |= {"train.shots": 2, "assist.data": "augment", "train.epochs": 1}
    with pytest.raises(UserError, match="--shots 2 --subset-seed 0"):
        mmintent.train("text/sample", quick)
    mmintent.augment("sample", 5, shots=2)
    counts = mmintent.train("text/sample", quick).manifest.counts
    assert (counts["assist"], counts["assist_unseen_demonstrations"]) == (30, 0)


def test_a_run_that_is_asked_about_no_text_gives_no_rows(mintrec, quick):
    assert label_texts(mmintent.train("text/mintrec", quick), []).shape == (0, 20)
