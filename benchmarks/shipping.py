"""An exported model beside `transformers.pipeline` on the same weights, and behind `serve`.

`python -m benchmarks.shipping [RUN ...]`, for runs on MIntRec's text with a linear head. Without
any, it first trains one on MiniLM and one on RoBERTa-base. sentence-transformers' ONNX back end is
timed if MMINTENT_PEER_PYTHON names a Python that has it.
"""

import asyncio
import json
import os
import re
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

import psutil

import mmintent
from benchmarks import measure
from benchmarks.measure import SHARED, scratch
from mmintent.files.tables import read_table
from mmintent.store.run import open_run

ENCODERS = ("sentence-transformers/all-MiniLM-L6-v2", "FacebookAI/roberta-base")
TEXTS, CLIENTS, SECONDS_OF_LOAD = 10_000, 32, 8
# The pipeline gets every tenth of the texts, since it would take minutes over all of them.
PIPELINE_STEP = 10
PIPELINE = "pipeline('text-classification', sys.argv[1], truncation=True, trust_remote_code=True)"
PEER = """
import sys, time, json, statistics
from sentence_transformers import SentenceTransformer
model, seconds = SentenceTransformer(sys.argv[1], backend="onnx"), []
for text in json.load(sys.stdin):
    started = time.perf_counter(); model.encode(text); seconds.append(time.perf_counter() - started)
print(1000 * statistics.median(seconds))
"""


def seconds_of(function: Callable[..., object], *arguments: object, **options: object) -> float:
    started = time.perf_counter()
    function(*arguments, **options)
    return time.perf_counter() - started


async def load(port: int, texts: list[str], each: int, is_done: Callable[[int], bool]) -> float:
    """Texts a second. The clients are bare sockets, since they share the cores with the server."""
    answered = 0

    async def client() -> None:
        nonlocal answered
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        while not is_done(answered):
            first, answered = answered % len(texts), answered + each
            body = json.dumps({"text": texts[first : first + each], "top": 1}).encode()
            head = "POST /predict HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
            writer.write(f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body)
            reply = await reader.readuntil(b"\r\n\r\n")
            assert b" 200 " in reply, reply
            await reader.readexactly(int(re.search(rb"content-length: (\d+)", reply)[1]))
        writer.close()

    started = time.perf_counter()
    await asyncio.gather(*(client() for _ in range(CLIENTS)))
    return answered / (time.perf_counter() - started)


def served(model: Path, texts: list[str], in_bulk: float, watches_memory: bool) -> None:
    command = [sys.executable, "-m", "mmintent", "serve", model, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        port = int(re.search(r":(\d+),", process.stdout.readline())[1])
        for each in (1, 20):
            end = time.monotonic() + SECONDS_OF_LOAD
            rate = asyncio.run(load(port, texts, each, lambda _, end=end: time.monotonic() > end))
            print(f"  served, {each} a request: {rate:,.0f} a second, {rate / in_bulk:.0%} of that")
        if watches_memory:
            before = psutil.Process(process.pid).memory_info().rss / 1e6
            asyncio.run(load(port, texts, 1, lambda answered: answered >= 100_000))
            after = psutil.Process(process.pid).memory_info().rss / 1e6
            print(f"  memory: {before:.0f} MB, and {after:.0f} MB after 100,000 more requests")
        process.terminate()


def compare(folder: Path, run: mmintent.Run, texts: list[str], watches_memory: bool) -> None:
    from transformers import pipeline

    model, plain = folder / "model", folder / "plain"
    done = mmintent.export(run, model)
    mmintent.export(run, plain, format="transformers")
    print(
        f"{run.config.text.encoder}: {done.bits} bits, {done.megabytes:.0f} MB. {done.account[-1]}"
    )
    predictor = mmintent.Predictor(model)
    test = run.predictions(predictor.seed)
    answers = zip(test, predictor(text=[row["text"] for row in test]), strict=True)
    right = [(row["prediction"] == row["label"], one.label == row["label"]) for row, one in answers]
    print(
        "  test accuracy of the run and the model:",
        [f"{sum(r) / len(r):.2%}" for r in zip(*right, strict=True)],
    )

    script = f"import sys; from transformers import pipeline; print({PIPELINE}('thanks a lot'))"
    ours = median(
        measure.mmintent("predict", model, "--text", "thanks a lot").seconds for _ in range(5)
    )
    theirs = min(measure.run(sys.executable, "-c", script, plain).seconds for _ in range(2))
    print(f"  from the shell: {ours:.2f} s against {theirs:.2f} s, {theirs / ours:.1f}x")

    opened = pipeline("text-classification", str(plain), truncation=True, trust_remote_code=True)
    few = texts[::100]
    ours = 1000 * median(seconds_of(predictor, text=text) for text in few)
    theirs = 1000 * median(seconds_of(opened, text) for text in few)
    print(f"  one warm text: {ours:.1f} ms against {theirs:.1f} ms, {theirs / ours:.1f}x")
    if peer := os.environ.get("MMINTENT_PEER_PYTHON"):
        command = [peer, "-c", PEER, run.config.text.encoder]
        said = subprocess.run(
            command, input=json.dumps(few), capture_output=True, text=True, check=True
        )
        print(f"  sentence-transformers on ONNX: {float(said.stdout.split()[-1]):.1f} ms")

    ours, part = len(texts) / seconds_of(predictor, text=texts), texts[::PIPELINE_STEP]
    theirs, in_order = (
        len(part) / seconds_of(opened, t, batch_size=32) for t in (part, sorted(part, key=len))
    )
    print(
        f"  {len(texts):,} texts: {ours:,.0f} a second against {theirs:,.0f}, {ours / theirs:.1f}x"
    )
    print(
        f"  the pipeline on texts sorted by length: {in_order:,.0f}, {ours / in_order:.1f}x",
        flush=True,
    )
    served(model, texts, ours, watches_memory)


def main(runs: list) -> None:
    records = read_table(SHARED / "mintrec2" / "total" / "train.tsv", {"text": ["text"]})
    texts = [records[at % len(records)]["text"] for at in range(TEXTS)]
    with scratch() as folder:
        if not runs:
            mmintent.prepare("mintrec", SHARED / "mintrec")
            settings = {"train.epochs": 3, "train.lr": 5e-5, "train.new_layers_factor": 10}
            runs = [
                mmintent.train("text/mintrec", settings | {"text.encoder": e}) for e in ENCODERS
            ]
        for run in runs:
            compare(folder, open_run(run), texts, watches_memory=run is runs[0])


if __name__ == "__main__":
    main(sys.argv[1:])
