"""Real launchers and a real Ray, all on the loopback interface."""

import os
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import psutil
import pytest
import torch
from safetensors.torch import load_file
from transformers import AutoConfig

import mmintent
from mmintent.features import extraction
from mmintent.store.features import open_features
from mmintent.store.run import open_run
from tests.media import write_clip_table
from tests.sources import INTENTS, write_mintrec, write_table
from tests.tiny_models import save_tiny_encoder


def launch(launcher, *arguments):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = {
        "torch.distributed.run": f"--nproc-per-node 2 --master-addr 127.0.0.1 --master-port {port}",
        "accelerate.commands.launch": (
            f"--multi_gpu --num_processes 2 --main_process_ip 127.0.0.1 --main_process_port {port}"
        ),
    }[launcher]
    command = [sys.executable, "-m", launcher, *options.split(), "-m", "mmintent", *arguments]
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo", "CUDA_VISIBLE_DEVICES": ""}
    return psutil.Popen(
        command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    )


def finish(process):
    output, errors = process.communicate(timeout=300)
    assert process.returncode == 0, errors
    return output, errors


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def weights(run):
    return load_file(open_run(run).seed_folder(0) / "model.safetensors")


@pytest.fixture
def uneven(tmp_path):
    """No split divides by two, and the last batch has one row."""
    mmintent.prepare("mintrec", write_mintrec(tmp_path / "in", sizes=(97, 33, 47)))


@pytest.mark.parametrize("mode", ["separate", "auto"])
def test_two_processes_train_as_one_does_and_count_each_row_once(uneven, quick, tmp_path, mode):
    quick["assist.mode"] = mode
    if mode == "separate":
        quick |= {"text.lora": 2, "text.gradient_checkpointing": True, "train.accumulation": 3}
    encoder = save_tiny_encoder(tmp_path / "steady")
    no_dropout = {"hidden_dropout_prob": 0, "attention_probs_dropout_prob": 0}
    AutoConfig.from_pretrained(encoder, **no_dropout).save_pretrained(encoder)
    assist = write_table("assist.csv", ["text", "label"], [[n, INTENTS[n % 4]] for n in range(33)])
    quick |= {"text.encoder": encoder, "model.dropout": 0, "train.mixed_precision": False}
    quick |= {"assist.data": assist, "assist.dropout": 0, "assist.mixed_precision": False}
    settings = [f"{key}={value}" for key, value in quick.items()]
    output, errors = finish(
        launch("accelerate.commands.launch", "train", "text/mintrec", *settings, "--out", "two")
    )
    first = "Seed 0, trying none, epoch 1:" if mode == "auto" else "Seed 0, epoch 1:"
    assert (output.count("Wrote two"), errors.count(first)) == (1, 1)

    one, two = mmintent.train("text/mintrec", quick), open_run("two")
    assert (len(two.predictions(0)), two.metrics) == (47, one.metrics)
    assert mmintent.evaluate(two)["seeds"] == two.metrics["seeds"]
    histories = (run.finished_seeds()[0]["history"] for run in (one, two))
    for ours, theirs in zip(*histories, strict=True):
        assert ours == pytest.approx(theirs, rel=1e-3)


def test_two_killed_processes_resume_to_the_same_weights(uneven, quick, tmp_path):
    quick |= {"train.epochs": 15, "train.patience": 15, "model.width": 32}
    command = [
        "train",
        "duodn/mintrec",
        *(f"{key}={value}" for key, value in quick.items()),
        "--out",
    ]
    finish(launch("torch.distributed.run", *command, "unbroken"))
    doomed = launch("torch.distributed.run", *command, "broken")
    wait_for((tmp_path / "broken/seed-0/checkpoint.pt").exists)
    for process in (*doomed.children(recursive=True), doomed):
        process.kill()
    doomed.communicate()
    _, errors = finish(launch("torch.distributed.run", *command, "broken"))
    assert "resuming" in errors
    torch.testing.assert_close(weights("broken"), weights("unbroken"), atol=0, rtol=0)


@pytest.fixture(scope="module")
def cluster():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RAY_USAGE_STATS_ENABLED", "0")
        # Despite its name, this is the switch that keeps Ray to 127.0.0.1 on any system.
        patch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
        import ray

        address = ray.init(
            "local", num_cpus=2, include_dashboard=False, object_store_memory=10**8
        ).address_info["address"]
        assert address.startswith("127.0.0.1:")
        yield address
        ray.shutdown()


def kill_busy_workers():
    def busy():
        found = []
        for process in psutil.Process().children(recursive=True):
            with suppress(psutil.Error):
                found += [process] if "".join(process.cmdline()).startswith("ray::call") else []
        return found

    killed = []
    wait_for(lambda: killed.extend(busy()) or killed)
    os.kill(killed[0].pid, signal.SIGKILL)


def test_extraction_on_ray_survives_a_killed_worker(
    cluster, tmp_path, tiny_encoders, home, monkeypatch
):
    monkeypatch.setitem(extraction.SHARD_CLIPS, "video", 2)
    table, options = write_clip_table(tmp_path / "in", size=48), tiny_encoders | {"audio": "none"}
    for name in ("here", "spread"):
        mmintent.prepare(name, table)
    mmintent.extract("here", **options)
    with ThreadPoolExecutor() as threads:
        job = threads.submit(mmintent.extract, "spread", **options, ray=cluster)
        wait_for(lambda: job.done() or any(home.glob("features/spread/video/*.shards/*.arrow")))
        kill_busy_workers()
        assert job.result()["video"].rows == 48
    here, spread = (open_features(name, "video", "auto").rows for name in ("here", "spread"))
    for key, row in here.items():
        np.testing.assert_allclose(spread[key].frames, row.frames, atol=4e-3)


def test_a_suite_on_ray_survives_a_killed_worker(cluster, uneven, quick, tmp_path, home):
    suite = tmp_path / "suite.yaml"
    rows = "{a: {method: text}, b: {method: sdif-da}, same as a: {method: text}}"
    suite.write_text(f"rows: {rows}\ncolumns: {{x: {{corpus: mintrec}}}}", encoding="utf-8")
    quick |= {"train.epochs": 30, "train.patience": 30}
    with ThreadPoolExecutor() as threads:
        job = threads.submit(mmintent.suite, suite, quick, seeds=[0, 1], ray=cluster)
        wait_for(lambda: job.done() or any(home.glob("runs/*/seed-0/metrics.json")))
        kill_busy_workers()
        runs = job.result().runs
    assert runs["a"]["x"].folder == runs["same as a"]["x"].folder
    for row in runs.values():
        assert [len(seed["history"]) for seed in row["x"].finished_seeds().values()] == [30, 30]
        assert mmintent.evaluate(row["x"])["seeds"] == row["x"].metrics["seeds"]
