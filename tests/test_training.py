import json
import shutil
import subprocess
import sys
import time

import pytest
import torch
from safetensors.torch import load_file
from sklearn.metrics import accuracy_score, f1_score

import mmintent
from mmintent import UserError
from mmintent.files import atomic
from mmintent.models.registry import network_names
from mmintent.training import loop
from tests.sources import (
    INTENTS,
    write_assist_set,
    write_dialogues,
    write_mintrec,
    write_mosi,
    write_table,
)
from tests.tiny_models import SMALL, WORDS


def typed(settings):
    return [f"{key}={value}" for key, value in settings.items()]


def assert_same_run(first, second):
    assert first.finished_seeds() == second.finished_seeds()
    weights = [load_file(run.seed_folder(0) / "model.safetensors") for run in (first, second)]
    torch.testing.assert_close(*weights, atol=0, rtol=0)


@pytest.mark.parametrize("signal", ["audio", "video"])
@pytest.mark.parametrize("method", network_names())
def test_a_label_planted_in_one_medium_is_found_by_each_method_that_takes_it(
    tmp_path, quick, method, signal
):
    mmintent.prepare("mintrec", write_mintrec(tmp_path / "in", signal))
    run = mmintent.train(
        f"{method}/mintrec",
        quick
        | {"modalities": "text,audio,video", "train.epochs": 12, "model": SMALL.get(method, {})},
    )
    accuracy = run.metrics["test"]["accuracy"]
    if not run.config.media:
        assert accuracy < 0.45
        return
    assert accuracy > 0.9
    assert mmintent.evaluate(run)["test"] == run.metrics["test"]
    assert mmintent.evaluate(run, shuffle=signal)["test"]["accuracy"] < 0.45


@pytest.mark.parametrize("medium", ["audio", "video"])
@pytest.mark.parametrize("method", ["sdif-da", "duodn"])
def test_a_label_planted_in_text_and_a_medium_together_is_found(tmp_path, quick, method, medium):
    mmintent.prepare("mintrec", write_mintrec(tmp_path / "in", f"text+{medium}", (256, 32, 64)))
    settings = {"train": {"epochs": 45, "patience": 45, "lr": 1e-3}, "model": SMALL.get(method, {})}
    run = mmintent.train(f"{method}/mintrec", quick | settings)
    assert run.metrics["test"]["accuracy"] > 0.9
    for half in ("text", medium):
        assert mmintent.evaluate(run, shuffle=half)["test"]["accuracy"] < 0.7


def test_epochs_can_be_logged_to_tensorboard(mintrec, quick):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    run = mmintent.train("text/mintrec", quick | {"log_with": "tensorboard"})
    logged = EventAccumulator(str(run.seed_folder(0) / "tensorboard")).Reload().Scalars("task_loss")
    expected = [epoch["task_loss"] for epoch in run.finished_seeds()[0]["history"]]
    assert [event.value for event in logged] == pytest.approx(expected)


def test_a_run_holds_what_the_interface_promises(mintrec, quick, cli, tmp_path, home):
    encoder = shutil.copytree(quick["text.encoder"], tmp_path / "encoder")
    settings = typed(quick | {"text.encoder": encoder, "modalities": "text"})
    cli("train", "sdif-da/mintrec", *settings, "--seeds", "0,1", "--out", "run")
    repeated = mmintent.train("run/config.yaml", out="again")
    metrics = json.loads((tmp_path / "run" / "metrics.json").read_bytes())
    assert metrics == repeated.metrics
    assert json.loads(cli("evaluate", "run", "--json").stdout)["seeds"] == metrics["seeds"]
    rows = repeated.predictions(1)
    truth, predicted = ([row[key] for row in rows] for key in ("label", "prediction"))
    assert metrics["seeds"]["1"]["test"]["accuracy"] == accuracy_score(truth, predicted)
    expected = f1_score(truth, predicted, average="macro")
    assert metrics["seeds"]["1"]["test"]["macro_f1"] == pytest.approx(expected)

    shutil.move("run", "moved")
    for folder in (encoder, home):
        shutil.rmtree(folder)
    texts = [word for row in rows for word in ("--text", row["text"])]
    answers = json.loads(cli("predict", "moved", "--seed", 1, *texts, "--json").stdout)
    assert [answer["label"] for answer in answers] == predicted
    assert sum(answers[0]["scores"].values()) == pytest.approx(1)


@pytest.mark.parametrize("stop_at", [5, 13, 16, 25, 26])
def test_a_resumed_run_equals_an_unbroken_one(mintrec, quick, interrupt, home, capsys, stop_at):
    """Steps 1 to 13 are the assist stage, and each epoch after it has six."""
    settings = quick | {"assist.data": write_assist_set(), "assist.lr": 1e-3}
    settings |= {"train.plateau_epochs": 1}
    unbroken = mmintent.train("sdif-da/mintrec", settings, out="unbroken")
    shutil.rmtree(home / "cache")
    steps = interrupt(stop_at)
    with pytest.raises(KeyboardInterrupt):
        mmintent.train("sdif-da/mintrec", settings, out="broken")
    with pytest.raises(UserError, match="has not finished"):
        mmintent.evaluate("broken")
    assert_same_run(mmintent.train("sdif-da/mintrec", settings, out="broken"), unbroken)
    assert len(steps) == 13 + 18 + 1


def test_training_survives_a_kill_and_needs_no_data_libraries(mintrec, quick, tmp_path):
    settings = quick | {"train.epochs": 60, "train.patience": 60}
    blocked = "import sys; sys.modules.update(dict.fromkeys(['datasets', 'openai']))"
    program = f"{blocked}; from mmintent.cli import main; main()"
    command = [sys.executable, "-c", program, "train", "sdif-da/mintrec", *typed(settings)]
    with subprocess.Popen([*command, "--out", "killed"]) as process:
        while not (tmp_path / "killed" / "seed-0" / "checkpoint.pt").exists():
            assert process.poll() is None
            time.sleep(0.02)
        process.kill()
    assert not (tmp_path / "killed" / "metrics.json").exists()
    runs = [mmintent.train("sdif-da/mintrec", settings, out=out) for out in ("killed", "whole")]
    assert_same_run(*runs)


@pytest.mark.parametrize("measure", ["accuracy", "macro_f1"])
def test_early_stopping_keeps_the_best_epoch(tmp_path, quick, measure):
    mmintent.prepare("mintrec", write_mintrec(tmp_path / "in", "audio"))
    run = mmintent.train(
        "text/mintrec",
        quick | {"train.epochs": 50, "train.patience": 2, "train.choose_by": measure},
    )
    seed = run.finished_seeds()[0]
    assert len(seed["history"]) == seed["best_epoch"] + 2
    assert seed["validation"][measure] == max(e["validation_merit"] for e in seed["history"])


def test_the_rate_falls_after_each_plateau():
    assert [loop.plateaus([3, 2, 2, 2, 2, 2, 1, 2][:n], 2) for n in (3, 4, 5, 6, 8)] == [
        0,
        1,
        1,
        2,
        2,
    ]


def test_a_changed_setting_neither_reuses_nor_overwrites(mintrec, quick, tmp_path):
    first = mmintent.train("text/mintrec", quick)
    assert mmintent.train("text/mintrec", quick | {"train.lr": 1e-3}).folder != first.folder
    with pytest.raises(UserError, match=r"differs in train\.lr"):
        mmintent.train("text/mintrec", quick | {"train.lr": 1e-3}, out=first.folder)
    with pytest.raises(UserError, match="something other than a run"):
        mmintent.train("text/mintrec", quick, out=tmp_path / "in")
    with atomic.exclusive(first.folder), pytest.raises(UserError, match="Another mmintent"):
        mmintent.train("text/mintrec", quick)
    more = mmintent.train("text/mintrec", quick, seeds=[1])
    assert (more.folder, list(more.metrics["seeds"])) == (first.folder, ["0", "1"])

    mmintent.prepare("mintrec", write_mintrec(tmp_path / "in", sizes=(20, 20, 20)))
    with pytest.raises(UserError, match="differs in corpus"):
        mmintent.train("text/mintrec", quick, out=first.folder)


def test_each_missing_input_comes_with_its_command(cli, tmp_path, home):
    def message(*settings):
        return cli("train", "sdif-da/mintrec", *settings, fails=True).stderr

    assert "Run: mmintent prepare mintrec" in message()
    mmintent.prepare("mintrec", write_mintrec(tmp_path / "in", features=False))
    assert "mmintent prepare mintrec --source" in message()
    assert "add modalities=text" in message()
    assert "Run: mmintent augment --intents mintrec --n 1250" in message("modalities=text")
    assert "--fraction 0.05" in message("modalities=text", "train.fraction=0.05")
    assert "text.encoder=" in message("modalities=text", "assist.data=none", "text.encoder=in")
    assert not (home / "runs").exists()


def test_rows_without_features_are_named_and_never_dropped(mintrec, quick, tmp_path):
    mmintent.prepare(
        "mintrec", write_mintrec(tmp_path / "more", sizes=(96, 32, 49), features=False)
    )
    with pytest.raises(UserError, match=r"no audio features: S06_E01_48 \(test\)"):
        mmintent.train("sdif-da/mintrec", quick)
    run = mmintent.train("sdif-da/mintrec", quick | {"train.missing_features": "blank"})
    assert (run.manifest.counts["audio_blank"], len(run.predictions(0))) == (1, 49)
    with pytest.raises(UserError, match="imported audio and video features"):
        mmintent.predict(run, text="red")


def test_a_non_finite_loss_stops_the_run_and_says_where(mintrec, quick):
    with pytest.raises(UserError, match=r"loss became nan in epoch \d, step \d"):
        mmintent.train("text/mintrec", quick | {"train.lr": 1e6, "train.weight_decay": 1e6})


def test_another_corpus_is_scored_by_label_name(mintrec, quick):
    run = mmintent.train("text/mintrec", quick | {"train.epochs": 10})
    rows = [[f"one {WORDS[n % 4]} {WORDS[4 + n % 7]}", INTENTS[n % 4].upper()] for n in range(28)]
    mmintent.prepare("own", write_table("own.csv", ["text", "label"], rows))
    assert mmintent.evaluate(run, "own")["test"]["accuracy"] == 1
    mmintent.prepare("sample")
    mmintent.prepare(
        "odd", write_table("odd.csv", ["text", "label"], [[n, n % 2] for n in range(30)])
    )
    with pytest.raises(UserError, match="cannot predict: 0, 1"):
        mmintent.evaluate(run, "odd")


def test_regression(tmp_path, quick):
    mmintent.prepare("mosi", write_mosi(tmp_path / "in", size=64))
    run = mmintent.train("text/mosi", quick | {"train.epochs": 20})
    assert run.metrics["test"]["mae"] < 0.3
    assert mmintent.predict(run, text="gold")[0].label == pytest.approx(1.5, abs=0.4)


@pytest.mark.parametrize("with_unknown", [True, False])
def test_out_of_scope_rows_are_scored_whether_or_not_trained_on(tmp_path, quick, with_unknown):
    write_dialogues(tmp_path / "in", ["Doubt", "Warn", "UNK"], size=96)
    mmintent.prepare("mintrec2", tmp_path / "in")
    settings = {
        "train.epochs": 20,
        "train.patience": 20,
        "train.threshold": "validation" if with_unknown else "train",
        "train.out_of_scope": with_unknown,
    }
    run = mmintent.train("text/mintrec2", quick | settings)
    assert (run.manifest.counts["train"], len(run.predictions(0))) == (
        96 if with_unknown else 64,
        96,
    )
    assert run.metrics["test"]["in_scope_accuracy"] == 1
    if with_unknown:
        assert run.metrics["test"]["f1_out_of_scope"] > 0.8
        assert mmintent.predict(run, text="five")[0].label == "UNK"


def test_a_suite_skips_the_runs_that_are_done(mintrec, quick, cli):
    settings = typed(quick | {"assist.data": write_assist_set(), "train.epochs": 1})
    first, second = (cli("suite", "assist-worth", *settings, "--seeds", "0") for _ in range(2))
    assert first.stdout == second.stdout
    assert first.stderr.count("Seed 0, epoch 1") == second.stderr.count("already trained") == 12


def test_a_suite_names_all_that_it_lacks_before_any_run(mintrec, cli, home):
    message = cli("suite", "duodn-main", fails=True).stderr
    assert message.count("prepare meld-da") == message.count("augment --intents mintrec") == 1
    assert not (home / "runs").exists()


def test_an_ensemble_averages_its_seeds_logits(mintrec, quick, cli):
    run = mmintent.train("best/mintrec", quick | {"train.epochs": 1}, seeds=[0, 1])

    def logits(temperature, **choice):
        [answer] = mmintent.predict(run, text="one red", **choice)
        return torch.tensor([answer.scores[name] for name in INTENTS]).log().diff() * temperature

    temperatures = [seed["temperature"] for seed in run.finished_seeds().values()]
    mean = sum(logits(t, seed=seed) for seed, t in enumerate(temperatures)) / 2
    torch.testing.assert_close(
        logits(sum(temperatures) / 2, ensemble=True), mean, atol=1e-3, rtol=0
    )
    rows = run.predictions(0)
    answers = mmintent.predict(run, text=[row["text"] for row in rows], ensemble=True)
    accuracy = accuracy_score([row["label"] for row in rows], [one.label for one in answers])
    assert mmintent.evaluate(run, ensemble=True)["test"]["accuracy"] == accuracy
    assert "ensemble of seeds 0, 1" in cli("evaluate", run.folder, "--ensemble").stdout


def test_new_layers_can_learn_faster_than_the_encoder(mintrec, quick):
    settings = {"train.lr": 1e-8, "train.new_layers_factor": 1e6, "train.epochs": 1}
    run = mmintent.train("text/mintrec", quick | settings)
    before = load_file(quick["text.encoder"] / "model.safetensors")
    after = load_file(run.seed_folder(0) / "model.safetensors")
    name = "embeddings.word_embeddings.weight"
    torch.testing.assert_close(after[f"text.model.{name}"], before[name], atol=1e-6, rtol=0)
    slow = mmintent.train("text/mintrec", quick | settings | {"train.new_layers_factor": 1})
    head = load_file(slow.seed_folder(0) / "model.safetensors")["head.1.weight"]
    assert (after["head.1.weight"] - head).abs().max() > 1e-2
