"""Stores a tiny workspace as a release writes it, for `tests/test_released_workspace.py`.

Run it once for each release, from that release's checkout, with a folder to work in:

    python -m scripts.store_release_workspace /example tests/releases/0.1.0.tar.xz
"""

import json
import os
import sys
import tarfile
from pathlib import Path
from unittest.mock import patch

import numpy as np
from transformers import AutoConfig, AutoModel

import mmintent
from tests.chat_server import ChatServer
from tests.media import tone, write_clip
from tests.sources import write_pickle, write_table
from tests.tiny_models import WORDS, save_tiny_encoder, save_tiny_media_model

ROWS = 40
LABELS = ["refund", "repair"]
# A job's identity holds its server's address, so the loopback server stands in as a proxy.
BASE_URL = "http://chat.test/v1"
# With no dropout and in 32 bits, any CPU repeats the losses.
SETTINGS = {
    "text.encoder": "models/text",
    "modalities": "text,audio",
    "train": {"epochs": 3, "lr": 3e-3, "batch_size": 8, "mixed_precision": False},
    "assist": {"data": "none", "dropout": 0, "mixed_precision": False},
}
METHODS = {
    "text": {"dropout": 0},
    "best": {"dropout": 0, "media_dropout": 0, "width": 8},
    "sdif-da": {"cross_dropout": 0, "deep_dropout": 0, "deep_feed_forward": 8},
    "duodn": {"dropout": 0, "width": 8},
    "mag-bert": {"dropout": 0, "shift_dropout": 0},
    "misa": {"dropout": 0, "width": 8},
    "mult": {"dropout": 0, "width": 8, "layers": 1},
    "tcl-map": {"dropout": 0, "shift_dropout": 0, "width": 8, "layers": 1},
}


def write_inputs() -> None:
    config = AutoConfig.from_pretrained(save_tiny_encoder("models/text"))
    config.update({"hidden_size": 8, "intermediate_size": 8, "max_position_embeddings": 18})
    config.update({"hidden_dropout_prob": 0.0, "attention_probs_dropout_prob": 0.0})
    AutoModel.from_config(config).save_pretrained("models/text")
    save_tiny_media_model("models/audio", "wav2vec2")
    rows = []
    for n in range(ROWS):
        write_clip(f"in/clips/{n}.flac", tone((300, 3000)[n % 2] + n, 0.2))
        text = f"{WORDS[n % 2]} {WORDS[4 + n % 7]} {WORDS[4 + n // 7]}"
        rows.append([text, LABELS[n % 2], f"clips/{n}.flac"])
    write_table("in/calls.csv", ["text", "label", "audio"], rows)
    frames = {str(n + 1): np.full((2, 4), n, np.float32) for n in range(ROWS)}
    write_pickle(Path("in/video_feats.pkl"), frames)
    suite = "rows: {slow: {train.lr: 1e-4}, fast: {}}\ncolumns: {c: {method: text, corpus: calls}}"
    Path("in/rates.yaml").write_text(suite, encoding="utf-8")


def fill_workspace() -> None:
    mmintent.prepare("calls", "in/calls.csv")
    mmintent.extract("calls", audio="models/audio")
    with ChatServer() as server, patch.dict(os.environ, HTTP_PROXY=server.url.removesuffix("/v1")):
        mmintent.augment("calls", 30, base_url=BASE_URL)
    answers = {}
    for method, model in METHODS.items():
        assist = {"assist.data": "augment"} if method in ("sdif-da", "best") else {}
        run = mmintent.train(f"{method}/calls", SETTINGS | assist | {"model": model})
        [answer] = mmintent.predict(run, "in/clips/1.flac", text="green five")
        answers[run.folder.name] = answer.scores
    imported = {"modalities": "text,video", "model": METHODS["best"]}
    mmintent.train("best/calls", SETTINGS | imported, out="imported-run")
    mmintent.suite("in/rates.yaml", SETTINGS | {"model": METHODS["text"]})
    mmintent.report("imported-run", "report.html")
    Path("answers.json").write_text(json.dumps(answers), encoding="utf-8")


def anonymous(member: tarfile.TarInfo) -> tarfile.TarInfo | None:
    is_spare = member.name.endswith((".lock", "workspace/cache"))
    member.uname = member.gname = ""
    return None if is_spare else member


def main(folder: Path, archive: Path) -> None:
    folder.mkdir()
    os.chdir(folder)
    os.environ["MMINTENT_HOME"] = "workspace"
    write_inputs()
    # The models' folders are stored by their short names, as hub names are, so that they travel.
    with patch("mmintent.features.settings.resolve_model_path", str):
        fill_workspace()
    with tarfile.open(archive, "w:xz") as packed:
        packed.add(".", filter=anonymous)


if __name__ == "__main__":
    main(*(Path(argument).absolute() for argument in sys.argv[1:]))
