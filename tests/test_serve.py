"""The prediction server, as a process on the loopback address."""

import asyncio
import shutil
import signal
import socket
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx2 as httpx
import pytest

import mmintent
from mmintent import UserError
from mmintent.runtime import workspace
from mmintent.web.batching import Batcher, Overloaded
from tests.reviewing import prepare_shop, serving, shop_rows

CLIP = workspace.BUNDLED / "sample" / "clips" / "s180.webm"


def test_texts_are_answered_and_requests_in_hand_outlast_sigterm(quick):
    prepare_shop()
    mmintent.export(mmintent.train("text/own", quick), "model")
    texts = [row[1] for row in shop_rows(60)]
    with serving("serve", "model") as (address, process), httpx.Client(base_url=address) as client:
        assert client.get("/health").json()["labels"] == ["blue", "green", "red"]
        assert (
            client.get("/docs").is_success and "/predict/clip" in client.get("/openapi.json").text
        )

        def ask(n):
            return client.post("/predict", json={"text": texts[n], "top": 1 + n % 3}).json()[0]

        with ThreadPoolExecutor(16) as threads:
            answers = list(threads.map(ask, range(60)))
        for n, (found, expected) in enumerate(
            zip(answers, mmintent.predict("model", text=texts), strict=True)
        ):
            assert (found["text"], found["label"]) == (expected.text, expected.label)
            assert found["scores"] == pytest.approx(
                dict(list(expected.scores.items())[: 1 + n % 3]), abs=1e-5
            )
        blank, long = client.post("/predict", json={"text": [" ", "red " * 999]}).json()
        assert blank["label"] is None and "cut" in long["notes"][0]
        for wrong in (
            {"clip": "t.csv"},
            {"text": []},
            {"text": ["a"] * 1001},
            {"text": "a", "context": ["b"]},
        ):
            assert client.post("/predict", json=wrong).status_code == 422
        headers = {"Content-Type": "application/json"}
        assert (
            client.post("/predict", content=rb'{"text": "\ud800"', headers=headers).status_code
            == 422
        )
        assert client.get("/health", headers={"Host": "elsewhere.invalid"}).status_code == 403
        with pytest.raises(UserError, match="Choose another --port"):
            mmintent.serve("model", port=client.base_url.port)

        def begin(length):
            connection = socket.create_connection((client.base_url.host, client.base_url.port))
            head = "POST /predict HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
            connection.sendall(
                f"{head}Expect: 100-continue\r\nContent-Length: {length}\r\n\r\n".encode()
            )
            return connection

        with begin(10**9) as connection:
            assert b" 413 " in connection.recv(4096)
        with begin(15) as connection:
            assert b" 100 " in connection.recv(4096)
            process.send_signal(signal.SIGTERM)
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(0.5)
            connection.sendall(b'{"text": "red"}')
            assert b" 200 " in connection.recv(4096)
        assert process.wait(30) == 0


def test_clips_are_uploaded_and_a_bad_one_harms_nothing(prepared, home, quick):
    shutil.copytree(prepared, home)
    run = mmintent.train("best/sample", quick | {"modalities": "text,audio", "train.epochs": 1})
    shutil.copy(CLIP, "here.webm")
    playlist = f"ffconcat version 1.0\nfile '{Path('here.webm').absolute()}'\n".encode()
    with (
        serving("serve", run.folder) as (address, _),
        httpx.Client(base_url=address, timeout=60) as client,
    ):

        def upload(content):
            return client.post(
                "/predict/clip", files={"clip": ("here.webm", content)}, data={"text": "hi"}
            )

        for bad in (b"", b"not a clip" * 99, playlist):
            assert upload(bad).status_code == 422
        [expected] = mmintent.predict(run, CLIP, text="hi")
        assert upload(CLIP.read_bytes()).json()[0]["scores"] == pytest.approx(
            expected.scores, abs=1e-5
        )
        assert "needs a clip" in client.post("/predict", json={"text": "hi"}).json()["detail"]


def test_waiting_requests_are_one_batch_and_too_many_are_turned_away():
    batches, go_on = [], threading.Event()

    def answer(numbers):
        go_on.wait()
        batches.append(numbers)
        return [10 // number for number in numbers]

    async def ask_all():
        batcher = Batcher(answer, batch_rows=8, most_rows=4)
        first = asyncio.create_task(batcher.ask(1, 1))
        await asyncio.sleep(0.01)
        others = [asyncio.create_task(batcher.ask(number, 1)) for number in (0, 2, 5, 10)]
        await asyncio.sleep(0)
        go_on.set()
        return await asyncio.gather(first, *others, return_exceptions=True)

    one, zero, two, five, ten = asyncio.run(ask_all())
    assert (one, two, five, batches[:2]) == (10, 5, 2, [[1], [0, 2, 5]])
    assert isinstance(zero, ZeroDivisionError) and isinstance(ten, Overloaded)
