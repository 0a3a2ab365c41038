"""The full 25,000 utterances from a loopback server with 64 slots and 4 s of latency.

To time peers on the same server and prompts, give each as NAME=PYTHON, with the Python of an
environment that has it: `python -m benchmarks.generation curator=ENV/bin/python`.
"""

import json
import os
import sys
from pathlib import Path

from benchmarks.measure import mmintent, run, scratch
from tests.chat_server import ChatServer

SLOTS, LATENCY, PER_REPLY = 64, 4.0, 25
# About the share of repeats in the SDIF-DA authors' utterances.
REPEATS = 0.036
LIMIT = SLOTS * PER_REPLY / LATENCY
PEERS = Path(__file__).with_name("generation_peers.py")


def show(title: str, server: ChatServer, texts: list[str], seconds: float) -> None:
    distinct = len(set(texts))
    print(
        f"{title:<34} {distinct:,} distinct in {seconds:5.1f} s: {distinct / seconds:3.0f}/s, "
        f"{distinct / seconds / LIMIT:.0%} of the limit, {len(server.requests):,} requests",
        flush=True,
    )


def main() -> None:
    os.environ["OPENAI_API_KEY"] = "loopback"
    for queues in (True, False):
        kind = "queues" if queues else "answers 429"
        with scratch() as folder, ChatServer(SLOTS, LATENCY, queues, REPEATS) as server:
            out = folder / "out.jsonl"
            options = ["--n", 1250, "--base-url", server.url, "--out", out]
            seconds = mmintent("augment", "--intents", "mintrec", *options).seconds
            texts = [json.loads(line)["text"] for line in out.read_bytes().splitlines()]
            show(f"mmintent, server {kind}", server, texts, seconds)
            prompts = [request["messages"] for request in server.requests[:1000]]
        for name, python in (argument.split("=") for argument in sys.argv[1:] if queues):
            for setting in ("default", "tuned"):
                with scratch() as folder, ChatServer(SLOTS, LATENCY, queues, REPEATS) as server:
                    (folder / "prompts.json").write_text(json.dumps(prompts), encoding="utf-8")
                    seconds = run(python, PEERS, name, setting, server.url, folder).seconds
                    texts = json.loads((folder / "texts.json").read_bytes())
                    show(f"{name} {setting}, server {kind}", server, texts, seconds)


if __name__ == "__main__":
    main()
