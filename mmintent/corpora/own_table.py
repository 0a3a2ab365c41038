"""The user's own table: one file, or a folder with a file for each split."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from pathlib import Path

from mmintent.corpora.download_folder import FEATURE_NAMES
from mmintent.corpora.source import SPLIT_NAMES, FeatureFile, Source, refuse, split_name
from mmintent.corpora.validation import number
from mmintent.errors import UserError, some, suggest
from mmintent.schema import COLUMNS, MEDIA, Labels, Row, Task
from mmintent.tables import SUFFIXES, Headings, MissingColumns, Record, read_table
from mmintent.text import clean_text, name_key

MAX_LABELS = 1000
USUAL_HEADINGS = {"text": ["text", "utterance"], "label": ["label", "intent"]}


def read(source: Path, columns: Mapping[str, str], task: Task | None) -> Source:
    optional = {column: [column] for column in (*COLUMNS, "split")}
    for column in columns.keys() - optional.keys():
        raise UserError(f"{column} is not a column of a corpus. {suggest(column, optional)}")
    required = USUAL_HEADINGS | {column: [heading] for column, heading in columns.items()}
    optional = {column: names for column, names in optional.items() if column not in required}

    files = _split_files(source) if source.is_dir() else {source: None}
    rows: list[Row] = []
    problems: list[str] = []
    for path, split in files.items():
        try:
            records = read_words_or_clips(path, required, optional)
        except MissingColumns as error:
            raise UserError(
                f"{error}\nName yours with --text-column NAME and --label-column NAME."
            ) from None
        filled = {column for record in records for column, cell in record.cells.items() if cell}
        for record in records:
            row = to_row(record, path.parent, problems)
            row.id = record["id"] if "id" in filled else str(len(rows) + 1)
            row.split = split or (split_name(record["split"]) if "split" in filled else None)
            rows.append(row)
    refuse(problems)
    folder = source if source.is_dir() else source.parent
    features = [
        FeatureFile(folder / f"{stem}.pkl", (modality,))
        for stem, modality in FEATURE_NAMES.items()
        if (folder / f"{stem}.pkl").exists()
    ]
    return Source(rows, _labels(rows, task, source), list(files), features)


def read_words_or_clips(path: Path, required: Headings, optional: Headings) -> list[Record]:
    """As `read_table`, but a column of clips can stand in for the usual column of text."""
    try:
        return read_table(path, required, optional)
    except MissingColumns as error:
        if required["text"] != USUAL_HEADINGS["text"]:
            raise
        clips = [heading for medium in MEDIA for heading in {**optional, **required}[medium]]
        others = {column: headings for column, headings in required.items() if column != "text"}
        try:
            return read_table(path, others | {"clip": clips}, optional)
        except MissingColumns:
            raise error from None


def _split_files(folder: Path) -> dict[Path, str | None]:
    tables = [
        path
        for path in sorted(folder.iterdir())
        if path.suffix.lower() in SUFFIXES and not path.name.startswith((".", "~$"))
    ]
    files: dict[Path, str | None] = {}
    for path in tables:
        # `train.csv`, `calls_dev.tsv`, `test-00000-of-00002.parquet`
        words = re.findall(r"[a-z]+", path.stem.lower())
        splits = {SPLIT_NAMES[word] for word in words if word in SPLIT_NAMES}
        if len(splits) == 1:
            files[path] = splits.pop()
    if not files and len(tables) == 1:
        return {tables[0]: None}
    if not files:
        raise UserError(
            f"Looked in {folder} for tables named train, dev and test, and found "
            f"{some([path.name for path in tables]) or 'no table'}. Give one file as --source."
        )
    by_split = defaultdict(set)
    for path, split in files.items():
        by_split[split].add(re.sub(r"\d+", "", path.name))
    for split, names in by_split.items():
        if len(names) > 1:
            raise UserError(
                f"{folder} has several {split} tables: {some(sorted(names))}. Keep one."
            )
    return files if len(by_split) > 1 or len(files) > 1 else dict.fromkeys(files)


def to_row(record: Record, folder: Path, problems: list[str], must_exist: bool = True) -> Row:
    row = Row(record.place, "", record["text"], clean_text(record["label"]), None)
    row.speaker = clean_text(record["speaker"]) or None
    row.dialogue_id = record["dialogue_id"] or None
    if re.fullmatch(r"\d{1,9}", record.digits("turn")):
        row.turn = int(record.digits("turn"))
    elif record["turn"]:
        problems.append(f"{record.place}: the turn {record['turn']!r} is not a whole number.")
    for modality in MEDIA:
        if record[modality]:
            # A table typed on Windows has backslashes.
            path = os.path.abspath(folder / record[modality].replace("\\", "/"))  # noqa: PTH100
            setattr(row, modality, path)
            if must_exist and not os.path.isfile(path):  # noqa: PTH113
                problems.append(f"{record.place}: there is no {modality} file {path}.")
    return row


def _labels(rows: list[Row], task: Task | None, source: Path) -> Labels:
    counts = Counter(row.label for row in rows if row.label)
    numbers = [number(label) for label in counts]
    if task is None and None not in numbers and any(value and value % 1 for value in numbers):
        raise UserError(
            f"{source}: labels such as {some(list(counts), 3)} could be scores or class codes. "
            "Add --task regression or --task classification."
        )
    if task == "regression":
        return Labels()
    spellings: dict[str, str] = {}
    for label, _ in counts.most_common():
        spellings.setdefault(name_key(label), label)
    if not 2 <= len(spellings) <= MAX_LABELS:
        raise UserError(
            f"{source} has {len(spellings):,} different labels, and a corpus takes 2 to "
            f"{MAX_LABELS:,}. If the labels are in another column, add --label-column NAME."
        )
    return Labels(tuple(spellings[key] for key in sorted(spellings)))
