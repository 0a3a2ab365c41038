"""The manual's commands and links, held against the product."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import openpyxl
import pytest
from huggingface_hub import snapshot_download

from mmintent.features.settings import TRANSCRIBER
from mmintent.files import downloads
from mmintent.files.digests import file_sha256
from mmintent.runtime import workspace
from scripts import write_reference
from tests.chat_server import names_the_last_example
from tests.media import write_clip_table
from tests.sources import write_assist_set, write_table
from tests.tiny_models import WORDS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]

TEXT_ENCODERS = [
    "FacebookAI/roberta-base",
    "google-bert/bert-base-uncased",
    "google-bert/bert-large-uncased",
    "FacebookAI/xlm-roberta-base",
    "sentence-transformers/all-MiniLM-L6-v2",
    "sentence-transformers/all-mpnet-base-v2",
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
]


def examples(page):
    """Python blocks, and each command without the launcher or cluster that other tests give it."""
    text = page.read_text(encoding="utf-8")
    for language, block in re.findall(r"```(sh|python)\n(.*?)```", text, re.DOTALL):
        if language == "python" and not block.startswith("# "):
            yield block
        for line in re.findall(
            r"\bmmintent (.*)", block.replace("\\\n", " ") if language == "sh" else ""
        ):
            yield shlex.split(line.replace(" --ray auto", ""), comments=True)


@pytest.fixture
def readers_folder(prepared, home, encoder, server, monkeypatch):
    """The files that the manual speaks of, small. A folder with a hub name stands in for it."""
    shutil.copytree(prepared, home)
    links = dict.fromkeys(TEXT_ENCODERS, encoder) | {"mmintent/data": workspace.BUNDLED}
    links["downloads"] = prepared.parent
    links[TRANSCRIBER] = snapshot_download(
        "openai/whisper-tiny", allow_patterns=["*.json", "*.txt", "*.safetensors"]
    )
    for name, target in links.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).symlink_to(target)
    tables = prepared.parent.glob("*/*.?sv")
    pins = [[*[p.relative_to(prepared.parent)] * 2, file_sha256(p)] for p in tables]
    published = write_assist_set()
    write_table("utterances.tsv", ["text", "label"], [["so kind", "Thank"], ["bravo", "Praise"]])
    shutil.copy(published, prepared.parent)
    pins.append(["sdif-da/augment_train.tsv", published, file_sha256(published)])
    monkeypatch.setattr(
        downloads, "PINS", write_table("pins.tsv", ["file", "path", "sha256"], pins)
    )
    monkeypatch.setenv("MMINTENT_MIRROR", prepared.parent.as_uri())
    server.respond = lambda request: (
        names_the_last_example if "logprobs" in request else server.fresh
    )(request)
    write_table("logs.csv", ["text"], [["so kind"], ["bravo"]])
    calls = [[f"{WORDS[n % 3]} {n}", WORDS[n % 3]] for n in range(60)]
    for name in ("calls.csv", "calls.tsv"):
        write_table(name, ["text", "label"], calls)
    book = openpyxl.Workbook()
    for row in [["Said", "Wants"], *calls]:
        book.active.append(row)
    book.save("calls.xlsx")
    write_clip_table(Path("ravdess"), 8, ".wav").rename("ravdess/utterances.csv")


@pytest.mark.parametrize("page", [p for p in PAGES if any(examples(p))], ids=lambda p: p.name)
def test_a_pages_examples_run_in_order(page, readers_folder, tiny_encoders, cli):
    brief = ["train.epochs=1", "assist.max_rows=16", "--seeds", "0"]
    smaller = {"train": brief, "suite": brief, "augment": ["--n", 5]}
    for example in examples(page):
        if isinstance(example, str):
            exec(example, {})
        elif ">" in example:
            Path(example[-1]).write_text(cli(*example[:-2]).stdout, encoding="utf-8")
        elif example[0] == "extract":
            media = ["audio", "video", "detector"] if example[1] == "sample" else ["audio"]
            cli(*example, "--fps=1", *(f"--{key}={tiny_encoders[key]}" for key in media))
        else:
            cli(*example, *smaller.get(example[0], []))


def test_the_reference_is_that_of_the_code_and_explains_every_setting():
    page = write_reference.PAGE.read_text(encoding="utf-8")
    assert page == write_reference.reference(), "Run: python -m scripts.write_reference"
    assert "|  |\n" not in page


def test_the_method_and_corpus_that_the_manual_adds_work(encoder):
    for folder in ("mmintent", "prompts", "recipes"):
        shutil.copytree(ROOT / folder, folder)
    page = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8")
    for name, content in re.findall(r"```\w+\n# (\S+)\n(.*?)```", page, re.DOTALL):
        path = Path(name)
        path.parent.mkdir(exist_ok=True)
        with path.open("a", encoding="utf-8") as file:
            file.write(content)
    for n in range(60):
        path = Path("in", ("buy", "cancel")[n % 2], f"{n}.txt")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"{WORDS[n % 2]} {n}", encoding="utf-8")
    settings = [f"text.encoder={encoder}", "train.lr=3e-3", "train.epochs=12"]
    program = (
        "import mmintent; mmintent.prepare('orders', 'in');"
        f"run = mmintent.train('peak/orders', {settings});"
        "print(run.config.text.max_tokens, run.metrics['test']['accuracy'])"
    )
    assert subprocess.check_output([sys.executable, "-c", program]).split() == [b"40", b"1.0"]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\(([^)#:]*)#?([^):]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
