"""What `predict` is asked about: texts, clips, folders of clips and tables."""

import mimetypes
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from mmintent.corpora.own_table import USUAL_HEADINGS, drop_namesakes, read_words_or_clips, to_row
from mmintent.errors import UserError, bullets
from mmintent.features.clips import AUDIO_SUFFIXES, VIDEO_SUFFIXES
from mmintent.files.tables import InMemory, Table, format_of, is_in_memory
from mmintent.language.text import clean_text
from mmintent.schema import MEDIA, Row

CLIP_SUFFIXES = (*AUDIO_SUFFIXES, *VIDEO_SUFFIXES)

# A path, a DataFrame, a Dataset or a DatasetDict, or several of them.
Inputs = Any
Texts = str | Sequence[str] | None


def as_texts(text: Texts) -> list[str]:
    return [
        clean_text(one)
        for one in ([text] if isinstance(text, str) else () if text is None else text)
    ]


def gather(clips: Inputs, text: Texts) -> list[Row]:
    """A row's `id` is its clip's path, or its id or place in a table. A bare text has none."""
    texts = as_texts(text)
    given = [clips] if isinstance(clips, str | Path) or is_in_memory(clips) else clips
    found = [one for item in given for one in _rows(item)]
    if not (texts or found) or not all(texts):
        raise UserError('There is no text to predict from. Give a clip, or --text "thanks a lot"')
    if not found:
        return [Row("", "", one, "", None) for one in texts]
    if not texts:
        return found
    if len(texts) != len(found):
        raise UserError(
            f"There are {len(found):,} clips and {len(texts):,} texts. Give one --text for each "
            "clip, in order, or none at all."
        )
    return [replace(one, text=words) for one, words in zip(found, texts, strict=True)]


def _rows(item: Any) -> list[Row]:
    if is_in_memory(item):
        return [one for part in InMemory.parts_of(item).values() for one in _table_rows(part)]
    path = Path(item).expanduser()
    if path.is_dir():
        files = [
            file
            for file in sorted(path.rglob("[!.]*"))
            if file.suffix.lower() in CLIP_SUFFIXES and file.is_file()
        ]
        if not files:
            raise UserError(f"{path} holds no audio or video file.")
        return [_clip_row(file) for file in files]
    if not path.exists():
        raise UserError(f'There is no file {path}. For words, use --text "thanks a lot"')
    kind = mimetypes.guess_type(path)[0] or "audio/unknown"
    is_clip = path.suffix.lower() in CLIP_SUFFIXES or kind.startswith(("audio/", "video/"))
    if is_clip and not format_of(path):
        return [_clip_row(path)]
    return _table_rows(path)


def _table_rows(table: Table) -> list[Row]:
    optional = {column: [column] for column in ("id", *MEDIA, "dialogue_id", "turn", "speaker")}
    required = {"text": USUAL_HEADINGS["text"]}
    records = read_words_or_clips(table, required, optional, keep_blank=True)
    drop_namesakes(table, records, set(optional))
    folder = table.parent if isinstance(table, Path) else Path()
    problems: list[str] = []
    rows = [to_row(record, folder, problems, must_exist=False) for record in records]
    if problems:
        raise UserError(f"Mend this and run it again:{bullets(problems)}")
    for row in rows:
        row.id, row.text = row.id or row.place, clean_text(row.text)
        # Two tables can number their dialogues alike.
        row.dialogue_id = row.dialogue_id and f"{table}:{row.dialogue_id}"
    return rows


def _clip_row(path: Path) -> Row:
    return Row("", str(path), "", "", None, video=str(path))
