"""Each command that writes: killed, run twice at once, and moved. And a network that goes."""

import hashlib
import json
import os
import random
import shutil
import signal
from pathlib import Path

import pytest

import mmintent
from mmintent import UserError
from mmintent.files.digests import file_sha256
from mmintent.runtime import workspace
from mmintent.store.corpus import open_corpus
from tests.chat_server import ChatServer, completion
from tests.commands import Command
from tests.media import write_clip_table
from tests.sources import read_lines, write_assist_set, write_mintrec, write_table

# Each is at a seeded random write. A large number tries every write.
KILLS = int(os.environ.get("MMINTENT_TEST_KILLS", "4"))
JOBS = ["prepare", "export", "augment", "filter", "extract", "train", "suite", "report"]


def reply_by_prompt(request):
    digest = hashlib.sha256(json.dumps(request["messages"]).encode()).hexdigest()
    return completion(json.dumps({"utterances": [f"{digest[:8]} {n}" for n in range(25)]}))


@pytest.fixture(params=JOBS)
def job(request, tmp_path, monkeypatch, quick, server, tiny_encoders):
    """A command's words. It runs in `day`, and what it starts from is also in `before`."""
    name, sources = request.param, tmp_path / "in"
    (tmp_path / "day").mkdir()
    mmintent.prepare("mintrec", write_mintrec(sources / "old", sizes=(32, 8, 8)))
    assist, server.respond = write_assist_set().absolute(), reply_by_prompt
    quick |= {"train.epochs": 2, "assist.data": assist, "assist.batch_size": 100, "seeds": "0,1"}
    settings = [f"{key}={value}" for key, value in quick.items()]
    if name == "prepare":
        words = ["mintrec", "--source", write_mintrec(sources / "new", sizes=(40, 8, 8))]
    elif name == "extract":
        mmintent.prepare("own", write_clip_table(sources, size=8))
        words = ["own", *(f"--{key}={value}" for key, value in tiny_encoders.items())]
    elif name == "suite":
        rows = "rows: {a: {}, b: {train.lr: 1e-3}}\ncolumns: {c: {method: text, corpus: mintrec}}"
        (sources / "two.yaml").write_text(rows, encoding="utf-8")
        words = [sources / "two.yaml", *settings, "--seeds", "0"]
    elif name == "report":
        words = [mmintent.train("text/mintrec", quick, out=sources / "run").folder, "--out=r.html"]
    else:
        words = {
            "export": ["mintrec", "--out", "exported"],
            "augment": ["--intents", "sample", "--n", 30, "--concurrency", 1],
            "filter": [assist, "--corpus", "mintrec", "--out", "clean.jsonl"],
            "train": ["best/mintrec", *settings, "--out", "run"],
        }[name]
    shutil.move("workspace", "day")
    shutil.copytree("day", "before")
    monkeypatch.chdir("day")
    monkeypatch.setenv("MMINTENT_HOME", "workspace")
    return [name, *words]


def results():
    """Each file's digest, but for locks. `augment`'s depend on which requests were lost."""
    found = {}
    for path in Path().rglob("*"):
        if path.parent.name == "jobs" or path.name == "sample.jsonl.meta" or path.is_dir():
            continue
        if path.name == "sample.jsonl":
            rows = read_lines(path)
            found[path] = (len({row["text"] for row in rows}), [row["label"] for row in rows])
        elif path.suffix != ".lock":
            found[path] = file_sha256(path)
    return found


def start_again():
    for path in Path().iterdir():
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    shutil.copytree("../before", ".", dirs_exist_ok=True)


def test_a_killed_command_leaves_only_whole_files_and_goes_on_to_the_same_result(job, cli):
    before = results()
    unbroken = Command(job).wait()
    assert unbroken.code == 0, unbroken.output
    after, points = results(), range(1, unbroken.writes + 1)
    for point in random.Random(0).sample(points, min(KILLS, len(points))):
        start_again()
        assert Command(job, kill_at=point).wait().code == -signal.SIGKILL
        for path, digest in results().items():
            is_draft = any(part.startswith(".") or "checkpoint" in part for part in path.parts)
            assert is_draft or digest in (before.get(path), after.get(path)), (point, path)
        assert len(open_corpus("mintrec").splits["train"]) in (32, 40)
        cli(*job)
        assert results() == after, point


def test_a_command_run_twice_at_once_gives_one_whole_result(job, cli):
    cli(*job)
    expected = results()
    start_again()
    both = [command.wait() for command in (Command(job), Command(job))]
    assert any(command.code == 0 for command in both)
    assert all(one.code == 0 or "Another mmintent process" in one.output for one in both)
    assert results() == expected


def test_a_moved_workspace_keeps_its_work(tmp_path, home, monkeypatch, quick, server, cli):
    mmintent.prepare("mintrec", write_mintrec(tmp_path / "in"))
    mmintent.augment("mintrec", 5)
    settings = quick | {"assist.data": "augment", "train.epochs": 1}
    run = mmintent.train("sdif-da/mintrec", settings)
    index = mmintent.suite("assist-worth", quick | {"train.epochs": 1}, seeds=[0]).index
    metrics, asked = run.metrics, len(server.requests)

    moved = home.rename(tmp_path / "somewhere [else]")
    shutil.rmtree(tmp_path / "in")
    monkeypatch.setenv("MMINTENT_HOME", str(moved))
    mmintent.augment("mintrec", 5)
    assert len(server.requests) == asked
    assert len(mmintent.load("mintrec")["test"]) == 48
    assert mmintent.evaluate(run.folder.name)["test"] == metrics["test"]
    assert (
        "already trained" in cli("train", moved / "runs" / run.folder.name / "config.yaml").stderr
    )
    assert mmintent.report(moved / index.relative_to(home), "report.html")[0].exists()


def test_replies_from_before_the_network_went_are_not_paid_for_again(monkeypatch):
    monkeypatch.setattr("mmintent.llm.remote.ROUNDS", 2)
    with ChatServer() as server:
        server.respond = lambda r: server.fresh(r) if len(server.requests) <= 4 else (502, {})
        with pytest.raises(UserError, match="100 utterances so far"):
            mmintent.augment("sample", 25, base_url=server.url, concurrency=1)
        assert not list(workspace.home().glob("utterances/sample.jsonl"))
        server.respond, server.requests = server.fresh, []
        done = mmintent.augment("sample", 25, base_url=server.url, concurrency=1)
    assert (len(server.requests), len(read_lines(done.out))) == (2, 150)


def test_weights_that_were_copied_in_part_are_named(tmp_path, quick):
    mmintent.prepare("mintrec", write_mintrec(tmp_path / "in"))
    encoder = shutil.copytree(quick["text.encoder"], tmp_path / "encoder")
    quick |= {"text.encoder": encoder, "train.epochs": 1}
    run = mmintent.train("text/mintrec", quick)
    weights = run.seed_folder(0) / "model.safetensors"
    assert weights.stat().st_mode == (run.folder / "metrics.json").stat().st_mode
    for path in (weights, encoder / "model.safetensors"):
        os.truncate(path, 9000)
    with pytest.raises(UserError, match="was not copied whole"):
        mmintent.predict(run, text="red")
    with pytest.raises(UserError, match="Could not load the model"):
        mmintent.train("text/mintrec", quick)


def test_ids_labels_and_texts_stay_text_on_a_terminal_and_out_of_paths(quick, cli, tmp_path):
    labels = ["[bold red]../../a[/]", "{0}%s $intent"]
    rows = [[f"../../{n}\x1b]0;x\x07", f"[/b] {n} \x1b[2J", labels[n % 2]] for n in range(40)]
    table = write_table("in/own.csv", ["id", "text", "label"], rows)
    cli("prepare", "own", "--source", table)
    run = mmintent.train("text/own", quick)
    commands = [("inspect", "own"), ("predict", run.folder, table)]
    commands.append(("augment", "--intents", "own", "--n", 1, "--dry-run"))
    for words in commands:
        printed = cli(*words).output
        assert all(label in printed for label in labels)
        assert "\x1b" not in printed and "\x07" not in printed
    write_table(table, ["id", "text", "label", "audio"], [[*r, f"{r[0]}.wav"] for r in rows])
    assert "\x07" not in cli("prepare", "own", "--source", table, fails=True).output
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in", "workspace"]
