"""The user's own table: a file, a folder with a file for each split, or a table in memory."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from mmintent.corpora.download_folder import FEATURE_NAMES
from mmintent.corpora.own_labels import find_labels
from mmintent.corpora.source import FeatureFile, Source, refuse, split_name
from mmintent.corpora.table_folder import several_versions, split_files
from mmintent.errors import UserError, list_briefly, suggest
from mmintent.files.tables import (
    Headings,
    InMemory,
    MissingColumns,
    MissingHeader,
    Record,
    Table,
    WrongEncoding,
    read_table,
)
from mmintent.language.text import clean_text, name_key
from mmintent.runtime.console import notice
from mmintent.schema import COLUMNS, MEDIA, SPLITS, Labels, Row, Task
from mmintent.store.exports import read_export_note

USUAL_HEADINGS = {"text": ["text", "utterance"], "label": ["label", "intent"]}
# Given as a column's heading, it leaves that column unread.
NO_COLUMN = "none"

T = TypeVar("T")


@dataclass(frozen=True)
class TableOptions:
    """What `prepare` was told about the table."""

    columns: Mapping[str, str | None] = field(default_factory=dict)
    task: Task | None = None
    out_of_scope: str | None = None
    encoding: str | None = None


def read(source: Any, options: TableOptions, earlier: Labels | None = None) -> Source:
    """`earlier` are the labels of the corpus that this table is about to replace."""
    tables = _tables(source)
    records = {table: _read_records(table, options) for table in tables}
    has_ids = any(record["id"] for found in records.values() for record in found)
    problems: list[str] = []
    by_table: dict[Table, list[Row]] = {}
    for table, split in tables.items():
        has_splits = any(record["split"] for record in records[table])
        folder = folder_of(table)
        by_table[table] = [to_row(record, folder, problems) for record in records[table]]
        for row, record in zip(by_table[table], records.pop(table), strict=True):
            row.split = split or (split_name(record["split"]) if has_splits else None)
    refuse(
        problems, "If such a column holds something else, leave it out, as with --turn-column none"
    )
    _refuse_versions(by_table, tables)
    _tell_dialogues_apart(by_table)

    rows = [row for found in by_table.values() for row in found]
    files = [table for table in tables if isinstance(table, Path)]
    noted = read_export_note(files[0]) if files else None
    task = options.task or (noted.task if noted and not options.columns.get("label") else None)
    place = str(source) if files else list_briefly(list(tables))
    labels = find_labels(rows, place, task, options.out_of_scope, noted or earlier or Labels())
    features = [
        FeatureFile(path, (modality,))
        for stem, modality in FEATURE_NAMES.items()
        if files and (path := files[0].with_name(f"{stem}.pkl")).exists()
    ]
    return Source(rows, labels, files, features, has_ids=has_ids)


def with_words_or_clips(read: Callable[[Headings], T], required: Headings, optional: Headings) -> T:
    """Calls `read` with the `required` columns, or else with one of clips for the usual text."""
    try:
        return read(required)
    except MissingColumns as error:
        if required["text"] != USUAL_HEADINGS["text"]:
            raise
        wanted = {**optional, **required}
        clips = [heading for medium in MEDIA for heading in wanted.get(medium, ())]
        others = {column: headings for column, headings in required.items() if column != "text"}
        try:
            return read(others | {"clip": clips or MEDIA})
        except MissingColumns:
            raise error from None


def folder_of(table: Table) -> Path:
    """What the paths of its clips are relative to."""
    return table.parent if isinstance(table, Path) else Path()


def to_row(record: Record, folder: Path, problems: list[str], must_exist: bool = True) -> Row:
    cell = record.cells.get
    row = Row(record.place, cell("id", ""), cell("text", ""), clean_text(cell("label", "")), None)
    if speaker := cell("speaker"):
        row.speaker = clean_text(speaker) or None
    row.dialogue_id = cell("dialogue_id") or None
    if cell("turn") and _is_whole(record.digits("turn")):
        row.turn = int(record.digits("turn"))
    elif cell("turn"):
        problems.append(f"{record.place}: the turn {record['turn']!r} is not a whole number.")
    for modality in MEDIA:
        if name := cell(modality):
            # A table typed on Windows has backslashes.
            path = os.path.abspath(folder / name.replace("\\", "/"))  # noqa: PTH100
            setattr(row, modality, path)
            if must_exist and not os.path.isfile(path):  # noqa: PTH113
                problems.append(f"{record.place}: there is no {modality} file {path}.")
    return row


def drop_namesakes(table: Table, records: list[Record], columns: set[str]) -> set[str]:
    """Empties and returns those of `columns` that have a name of ours and hold something else."""
    dropped = set()
    folder = folder_of(table)

    def is_file(cell: str) -> bool:
        return bool(re.search(r"\.[A-Za-z]\w*$", cell)) or os.path.isfile(folder / cell)  # noqa: PTH113

    for column in sorted(columns & {"turn", *MEDIA}):
        filled = [record for record in records if record.cells.get(column)]
        if column == "turn":
            fits = any(record["dialogue_id"] for record in filled) or all(
                _is_whole(record.digits("turn")) for record in filled
            )
        else:
            fits = not filled or any(is_file(record[column]) for record in filled)
        if not fits:
            meant = "the turns of dialogues" if column == "turn" else "file names"
            notice(
                f"{table}: the column {column} holds cells such as {filled[0][column][:40]!r}, "
                f"not {meant}, so it is left out."
            )
            for record in filled:
                del record.cells[column]
            dropped.add(column)
    return dropped


def _is_whole(cell: str) -> bool:
    return re.fullmatch(r"\d{1,9}", cell) is not None


def _tables(source: Any) -> dict[Table, str | None]:
    """Each table, with the split that it holds if it is one of several."""
    if isinstance(source, Path):
        return dict(split_files(source).items() if source.is_dir() else [(source, None)])
    parts = InMemory.parts_of(source)
    if len(parts) == 1:
        return dict.fromkeys(parts.values())
    splits = [split_name(key) for key in parts]
    if not splits or len(set(splits) & set(SPLITS)) < len(splits):
        raise UserError(
            f"The DatasetDict has {list_briefly(list(parts), 10) or 'no split'}. "
            "Give it one each of train, validation and test, or only train and test."
        )
    return dict(zip(parts.values(), splits, strict=True))


def _read_records(table: Table, options: TableOptions) -> list[Record]:
    known = (*COLUMNS, "split")
    for column in options.columns.keys() - set(known):
        raise UserError(f"{column} is not a column of a corpus. {suggest(column, known)}")
    named = {
        column: [heading]
        for column, heading in options.columns.items()
        if heading and heading.lower() != NO_COLUMN
    }
    # A heading that was given to one column is not also another's, though a clip can be an id.
    taken = {name_key(heading) for [heading] in named.values()} - set(MEDIA)
    optional = {
        column: [column]
        for column in known
        if column not in {**USUAL_HEADINGS, **options.columns} and name_key(column) not in taken
    }
    required = USUAL_HEADINGS | named
    try:
        read = partial(read_table, table, optional=optional, encoding=options.encoding)
        records = with_words_or_clips(read, required, optional)
    except MissingHeader:
        raise
    except MissingColumns as error:
        how = "--text-column NAME and --label-column NAME"
        how = how if isinstance(table, Path) else "columns={'text': NAME, 'label': NAME}"
        raise UserError(f"{error}\nName yours with {how}.") from None
    except WrongEncoding as error:
        raise UserError(f"{error} Or name its encoding, as in --encoding cp1252") from None
    drop_namesakes(table, records, set(optional))
    return records


def _refuse_versions(by_table: dict[Table, list[Row]], splits: dict[Table, str | None]) -> None:
    """Refuses files of one split that share most of their rows, as two drafts do and two parts do
    not.
    """
    seen: dict[str | None, dict[tuple, Path]] = defaultdict(dict)
    for table, rows in by_table.items():
        if isinstance(table, Path) and list(splits.values()).count(splits[table]) > 1:
            keys = {(row.text, row.audio, row.video, row.dialogue_id) for row in rows}
            before = seen[splits[table]]
            for other, shared in Counter(before[key] for key in keys if key in before).items():
                if shared > len(rows) / 2:
                    raise several_versions(table.parent, splits[table] or "train", [other, table])
            before.update(dict.fromkeys(keys, table))


def _tell_dialogues_apart(by_table: dict[Table, list[Row]]) -> None:
    """Puts each file's name before its dialogue ids, if two files share a dialogue and turn."""
    turns = [
        {(row.dialogue_id, row.turn) for row in rows if row.dialogue_id}
        for rows in by_table.values()
    ]
    if sum(map(len, turns)) == len(set().union(*turns)):
        return
    notice("Each table numbers its own dialogues, so its name is put before their ids.")
    for table, rows in by_table.items():
        name = Path(table.name.removesuffix(".gz")).stem if isinstance(table, Path) else None
        for row in rows:
            row.dialogue_id = row.dialogue_id and f"{name or row.split}/{row.dialogue_id}"
