"""Opens a table, a file of one utterance a line, a clip or a folder of clips as an `Input`."""

import mimetypes
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from mmintent.corpora import own_table
from mmintent.errors import UserError, bullets
from mmintent.features.clips import AUDIO_SUFFIXES, VIDEO_SUFFIXES
from mmintent.files.tables import Headings, MissingColumns, Record, Table, format_of, stream_table
from mmintent.files.tables.plain_lines import is_plain_list, line_records
from mmintent.inference.inputs import Input
from mmintent.language.text import clean_text
from mmintent.schema import MEDIA, Row

CLIP_SUFFIXES = (*AUDIO_SUFFIXES, *VIDEO_SUFFIXES)
OPTIONAL = {column: [column] for column in ("id", *MEDIA, "dialogue_id", "turn", "speaker")}
# What a column holds is judged by this many rows.
SAMPLED_ROWS = 10_000


def open_input(item: Table, text_column: str | None = None, name: str | None = None) -> Input:
    """`name` stands for the file in messages."""
    if not isinstance(item, Path):
        return _table(item, text_column, name)
    if item.is_dir():
        files = [
            file
            for file in sorted(item.rglob("[!.]*"))
            if file.suffix.lower() in CLIP_SUFFIXES and file.is_file()
        ]
        if not files:
            raise UserError(f"{item} holds no audio or video file.")
        return _clips(files)
    if not item.exists():
        raise UserError(f'There is no file {item}. For words, use --text "thanks a lot"')
    kind = mimetypes.guess_type(item)[0] or "audio/unknown"
    is_clip = item.suffix.lower() in CLIP_SUFFIXES or kind.startswith(("audio/", "video/"))
    return _clips([item]) if is_clip and not format_of(item) else _table(item, text_column, name)


def name_by_content(path: Path) -> Path:
    """For what came on standard input: JSON, or else lines, which a header makes a table."""
    with path.open("rb") as file:
        opening = b"".join(file.read(1000).removeprefix(b"\xef\xbb\xbf").split())
    return path.with_suffix(".jsonl" if opening.startswith((b'{"', b'[{"')) else ".txt")


def _clips(files: list[Path]) -> Input:
    return Input.of(
        ["clip"], [(Row("", str(f), "", "", None, video=str(f)), [str(f)]) for f in files]
    )


def _table(table: Table, text_column: str | None, name: str | None) -> Input:
    required = {"text": [text_column] if text_column else own_table.USUAL_HEADINGS["text"]}
    optional = dict(OPTIONAL)

    def opened(columns: Headings) -> Any:
        stream = partial(stream_table, table, columns, optional, keep_blank=True, all_columns=True)
        stream()
        return stream

    try:
        if (
            isinstance(table, Path)
            and not text_column
            and is_plain_list(table, [*required["text"], *MEDIA])
        ):
            stream: Any = partial(line_records, table)
        else:
            stream = own_table.with_words_or_clips(opened, required, optional)
    except MissingColumns as error:
        hint = "" if text_column else "\nName yours with --text-column NAME"
        raise UserError(f"{error}{hint}") from None
    header, records = stream()
    sample = [record for record, _ in islice(records, SAMPLED_ROWS)]
    if not sample:
        raise UserError(f"{name or table} has no rows.")
    for column in own_table.drop_namesakes(table, sample, set(optional)):
        del optional[column]
    problems: list[str] = []
    folder = Path() if name else own_table.folder_of(table)

    def as_row(record: Record) -> Row:
        row = own_table.to_row(record, folder, problems, must_exist=False)
        row.place = row.place.replace(str(table), name) if name else row.place
        row.id, row.text = row.id or row.place, clean_text(row.text)
        # Two tables can number their dialogues alike.
        row.dialogue_id = row.dialogue_id and f"{name or table}:{row.dialogue_id}"
        return row

    def read() -> Iterator[tuple[Row, Sequence[Any]]]:
        return ((as_row(record), cells) for record, cells in stream()[1])

    count, has_clips = 0, False
    for row, _ in read():
        count, has_clips = count + 1, has_clips or bool(row.clip("audio"))
    if problems:
        raise UserError(f"Mend this and run it again:{bullets(problems)}")
    return Input(list(map(str, header)), read, count, has_clips)
