"""What `predict` is asked about: texts, clips, folders of clips and tables."""

import mimetypes
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from mmintent.corpora.own_table import USUAL_HEADINGS, drop_namesakes, read_words_or_clips, to_row
from mmintent.errors import UserError, bullets
from mmintent.features.clips import AUDIO_SUFFIXES, VIDEO_SUFFIXES
from mmintent.schema import MEDIA
from mmintent.tables import InMemory, Table, format_of, is_in_memory
from mmintent.text import clean_text

CLIP_SUFFIXES = (*AUDIO_SUFFIXES, *VIDEO_SUFFIXES)

# A path, a DataFrame, a Dataset or a DatasetDict, or several of them.
Inputs = Any
Texts = str | Sequence[str] | None


@dataclass(frozen=True)
class Utterance:
    # A clip's path, a row's id or place, or None for a bare text.
    source: str | None
    text: str = ""
    audio: str | None = None
    video: str | None = None
    dialogue_id: str | None = None
    turn: int | None = None
    speaker: str | None = None
    # A table row's file and line.
    place: str | None = None

    def clip(self, modality: str) -> str | None:
        return getattr(self, modality) or self.video


def as_texts(text: Texts) -> list[str]:
    return [
        clean_text(one)
        for one in ([text] if isinstance(text, str) else () if text is None else text)
    ]


def gather(clips: Inputs, text: Texts) -> list[Utterance]:
    texts = as_texts(text)
    given = [clips] if isinstance(clips, str | Path) or is_in_memory(clips) else clips
    found = [one for item in given for one in _utterances(item)]
    if not (texts or found) or not all(texts):
        raise UserError('There is no text to predict from. Give a clip, or --text "thanks a lot"')
    if not found:
        return [Utterance(None, one) for one in texts]
    if not texts:
        return found
    if len(texts) != len(found):
        raise UserError(
            f"There are {len(found):,} clips and {len(texts):,} texts. Give one --text for each "
            "clip, in order, or none at all."
        )
    return [replace(one, text=words) for one, words in zip(found, texts, strict=True)]


def _utterances(item: Any) -> list[Utterance]:
    if is_in_memory(item):
        return [one for part in InMemory.parts_of(item).values() for one in _table_utterances(part)]
    path = Path(item).expanduser()
    if path.is_dir():
        files = [
            file
            for file in sorted(path.rglob("[!.]*"))
            if file.suffix.lower() in CLIP_SUFFIXES and file.is_file()
        ]
        if not files:
            raise UserError(f"{path} holds no audio or video file.")
        return [Utterance(str(file), video=str(file)) for file in files]
    if not path.exists():
        raise UserError(f'There is no file {path}. For words, use --text "thanks a lot"')
    kind = mimetypes.guess_type(path)[0] or "audio/unknown"
    is_clip = path.suffix.lower() in CLIP_SUFFIXES or kind.startswith(("audio/", "video/"))
    if is_clip and not format_of(path):
        return [Utterance(str(path), video=str(path))]
    return _table_utterances(path)


def _table_utterances(table: Table) -> list[Utterance]:
    optional = {column: [column] for column in ("id", *MEDIA, "dialogue_id", "turn", "speaker")}
    required = {"text": USUAL_HEADINGS["text"]}
    records = read_words_or_clips(table, required, optional, keep_blank=True)
    drop_namesakes(table, records, set(optional))
    folder = table.parent if isinstance(table, Path) else Path()
    problems: list[str] = []
    rows = [to_row(record, folder, problems, must_exist=False) for record in records]
    if problems:
        raise UserError(f"Mend this and run it again:{bullets(problems)}")
    return [
        Utterance(
            record["id"] or record.place,
            clean_text(row.text),
            row.audio,
            row.video,
            # Two tables can number their dialogues alike.
            row.dialogue_id and f"{table}:{row.dialogue_id}",
            row.turn,
            row.speaker,
            record.place,
        )
        for record, row in zip(records, rows, strict=True)
    ]
