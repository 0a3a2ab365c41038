"""A corpus as conversations, in the form that LLaMA-Factory and ms-swift tune models on."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from mmintent.batches.context import earlier_turns
from mmintent.errors import UserError, list_briefly
from mmintent.files import atomic
from mmintent.files.digests import file_sha256
from mmintent.llm.intent_prompt import IntentPrompt, inert
from mmintent.schema import SPLITS, Row
from mmintent.store.corpus import Corpus, open_corpus
from mmintent.synthetic.intents import describe_intents

# By modality: the column of paths. The prompt has a tag, such as <video>, for each path.
MEDIA_COLUMNS = {"video": "videos", "audio": "audios"}
# LLaMA-Factory finds a dataset by this file, and needs to be told OpenAI's names for the parts.
DATASET_INFO = "dataset_info.json"
TAGS = {"role_tag": "role", "content_tag": "content"}
TAGS |= {f"{role}_tag": role for role in ("user", "assistant", "system")}


def export_conversations(
    name: str, out: str | Path, context: int, descriptions: str | Path | None
) -> list[Path]:
    """Writes a JSON Lines file for each split, and the description of them."""
    corpus, folder = open_corpus(name), Path(out).expanduser()
    if not corpus.labels.names:
        raise UserError(f"--format chat asks for intents, and {corpus.name} has scores.")
    rows = corpus.rows_by_split()
    media = [modality for modality in MEDIA_COLUMNS if any(getattr(row, modality) for row in rows)]
    paths = (getattr(row, modality) for row in rows for modality in media)
    if missing := [path for path in paths if path and not Path(path).is_file()]:
        raise UserError(
            f"{len(missing):,} clips of {corpus.name} are not there: {list_briefly(missing)}.\n"
            "Put them back, or prepare it again without them."
        )
    turns = earlier_turns(rows, context, any(corpus.column("speaker", "train")))
    if context and not any(turns):
        raise UserError(f"--context needs dialogues, and {corpus.name} has none. Drop it.")
    prompt = _prompt(corpus, str(descriptions or "none"))

    def lines(split: str) -> Iterator[bytes]:
        for row, before in zip(rows, turns, strict=True):
            if row.split == split:
                yield msgspec.json.encode(_conversation(prompt, row, before, media)) + b"\n"

    contents = {f"{split}.jsonl": lines(split) for split in SPLITS}
    info = msgspec.json.format(msgspec.json.encode(_dataset_info(corpus.name, media)))
    contents[DATASET_INFO] = iter([info, b"\n"])
    with atomic.exclusive(folder / DATASET_INFO), atomic.replacing_files(folder / "chat") as drafts:
        for file, content in contents.items():
            with (drafts / file).open("wb") as draft:
                draft.writelines(content)
            path = folder / file
            if path.exists() and file_sha256(path) != file_sha256(drafts / file):
                raise UserError(f"{path} holds something else. Delete it, or choose another --out.")
    return [folder / file for file in contents]


def _prompt(corpus: Corpus, descriptions: str) -> IntentPrompt:
    about = describe_intents(corpus.labels, corpus.name, descriptions)
    return IntentPrompt.of(corpus.labels.names, corpus.labels.out_of_scope, about)


def _conversation(
    prompt: IntentPrompt, row: Row, turns: list[str], media: list[str]
) -> dict[str, Any]:
    system, question = prompt.messages(row.text, turns)
    clips = {modality: [path] if (path := getattr(row, modality)) else [] for modality in media}
    question["content"] = "".join(f"<{m}>" for m in media if clips[m]) + question["content"]
    messages = [system, question, {"role": "assistant", "content": inert(row.label)}]
    # No `label` column, which ms-swift would take for a classifier's target.
    return {"id": row.id, "messages": messages} | {MEDIA_COLUMNS[m]: clips[m] for m in media}


def _dataset_info(name: str, media: list[str]) -> dict[str, Any]:
    columns = {column: column for column in ("messages", *map(MEDIA_COLUMNS.get, media))}
    form = {"formatting": "sharegpt", "columns": columns, "tags": TAGS}
    return {f"{name}_{split}": {"file_name": f"{split}.jsonl", **form} for split in SPLITS}
