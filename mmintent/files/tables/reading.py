"""From a table in any format to records of the wanted columns."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from mmintent.errors import UserError
from mmintent.files.tables import limits
from mmintent.files.tables.delimited import delimited_rows
from mmintent.files.tables.headers import Headings, NumberedRows
from mmintent.files.tables.in_memory import InMemory, in_memory_rows
from mmintent.files.tables.json_objects import json_rows
from mmintent.files.tables.parquet import parquet_rows
from mmintent.files.tables.rasa import rasa_rows
from mmintent.files.tables.sheets import sheet_rows
from mmintent.files.tables.text_files import text_lines
from mmintent.language.text import name_key

FORMATS = {
    **dict.fromkeys((".csv", ".tsv", ".tab", ".txt"), "delimited"),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), "json"),
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), "sheet"),
    **dict.fromkeys((".yml", ".yaml"), "rasa"),
    ".parquet": "parquet",
}
SUFFIXES = tuple(FORMATS)
# These can be packed with gzip, and have an encoding.
TEXT_FORMATS = ("delimited", "json")

Table = Path | InMemory


@dataclass(frozen=True, slots=True)
class Record:
    """A row's wanted cells. One that the table lacks is an empty string."""

    place: str
    cells: dict[str, str]

    def __getitem__(self, column: str) -> str:
        return self.cells.get(column, "")

    def digits(self, column: str) -> str:
        """A whole number that pandas or a spreadsheet may have saved as `11.0` or `1.1E+01`."""
        cell = self[column]
        if re.fullmatch(r"\d{1,9}[.,]0*|\d([.,]\d+)?[eE]\+?0?\d", cell):
            value = float(cell.replace(",", "."))
            return f"{value:.0f}" if value.is_integer() else cell
        return cell


def format_of(path: Path) -> str | None:
    """The format that a file's name gives, or None if that is no table which can be read."""
    if path.suffix.lower() != ".gz":
        return FORMATS.get(path.suffix.lower())
    packed = FORMATS.get(Path(path.stem).suffix.lower())
    return packed if packed in TEXT_FORMATS else None


def read_table(
    table: Table,
    required: Headings,
    optional: Headings | None = None,
    *,
    encoding: str | None = None,
    keep_blank: bool = False,
) -> list[Record]:
    """The rows under the first header that has every required column.

    A row with nothing in the wanted columns is skipped. With `keep_blank`, only a line of a text
    file or a sheet with nothing at all on it is.
    """
    found = stream_table(table, required, optional, encoding=encoding, keep_blank=keep_blank)[1]
    records = [record for record, _ in found]
    if not records:
        raise UserError(f"{table} has a header and no rows.")
    return records


def stream_table(
    table: Table,
    required: Headings,
    optional: Headings | None = None,
    *,
    encoding: str | None = None,
    keep_blank: bool = False,
    all_columns: bool = False,
) -> tuple[Sequence[Any], Iterator[tuple[Record, Sequence[Any]]]]:
    """As `read_table`, a row at a time: the header, and each record with the cells under that.

    Without `all_columns`, a format that names its columns gives only the wanted ones. A sheet and
    a JSON array are read whole all the same.
    """
    wanted = {**required, **(optional or {})}
    kind = "memory" if isinstance(table, InMemory) else _checked_format(table)
    if encoding and kind not in TEXT_FORMATS:
        raise UserError(f"--encoding is for CSV, TSV and JSON, and has no effect on {table}.")
    rows = iter(_numbered_rows(table, kind, required, None if all_columns else wanted, encoding))
    header = next(rows)[1]
    is_grid = kind in ("delimited", "sheet")
    return header, _records(table, header, rows, wanted, keep_blank, is_grid)


def _checked_format(path: Path) -> str:
    if not path.is_file():
        raise UserError(f"{path}: there is no such file.")
    limits.check_size(path, path.stat().st_size)
    if kind := format_of(path):
        return kind
    suffix = "".join(path.suffixes[-2:]) if path.suffix.lower() == ".gz" else path.suffix
    cause = f"mmintent does not read {suffix} files" if suffix else "its name gives no format"
    raise UserError(
        f"{path}: {cause}. Save the table as .csv, .tsv, .json or .jsonl (each may be "
        "packed as .gz), or as .parquet, .xlsx or .ods."
    )


def _numbered_rows(
    table: Table, kind: str, required: Headings, wanted: Headings | None, encoding: str | None
) -> NumberedRows:
    if isinstance(table, InMemory):
        return in_memory_rows(table, required, wanted)
    if kind == "parquet":
        return parquet_rows(table, required, wanted)
    if kind == "sheet":
        return sheet_rows(table, required)
    if kind == "rasa":
        return rasa_rows(table, required, wanted)
    lines = partial(text_lines, table, encoding)
    if kind == "json":
        return json_rows(table, lines, required, wanted)
    return delimited_rows(table, lines, required)


def _records(
    table: Table,
    headings: Sequence[Any],
    rows: NumberedRows,
    wanted: Headings,
    keep_blank: bool,
    is_grid: bool,
) -> Iterator[tuple[Record, Sequence[Any]]]:
    header = [name_key(_as_text(cell)) for cell in headings]
    positions = _positions(table, header, wanted)
    prefix = f"{table}, {'index' if isinstance(table, InMemory) else 'row'} "
    # Tables joined with `cat` repeat their header. In one column, `text` is as likely a text.
    may_repeat_header = is_grid and sum(map(bool, header)) > 1
    # A label is quicker to rule out than a text, since few of them differ.
    telling = "label" if "label" in positions else next(iter(positions))
    for count, (number, row) in enumerate(rows, start=1):
        limits.check_length(table, count)
        try:
            cells = {name: _as_text(row[at]) for name, at in positions.items() if at < len(row)}
        except TypeError as error:
            raise UserError(f"{prefix}{number}: {error}") from None
        if not any(cells.values()):
            if keep_blank and (not is_grid or any(map(_as_text, row))):
                yield Record(f"{prefix}{number}", cells), row
        elif not (
            may_repeat_header
            and name_key(cells.get(telling, "")) == header[positions[telling]]
            and _repeats(header, row)
        ):
            yield Record(f"{prefix}{number}", cells), row


def _repeats(header: list[str], row: Sequence[Any]) -> bool:
    keys = (name_key(_as_text(cell)) for cell in row)
    return list(filter(None, keys)) == list(filter(None, header))


def _positions(table: Table, header: list[str], wanted: Headings) -> dict[str, int]:
    positions = {}
    for column, headings in wanted.items():
        heading = next((name for name in headings if name_key(name) in header), None)
        if heading is None:
            continue
        if header.count(name_key(heading)) > 1:
            raise UserError(f"{table} has two columns named {heading}. Rename or remove one.")
        positions[column] = header.index(name_key(heading))
    return positions


def _as_text(cell: Any) -> str:
    if isinstance(cell, str):
        return cell.strip()
    if cell is None or (isinstance(cell, float) and math.isnan(cell)):
        return ""
    if isinstance(cell, list | tuple | set | dict | bytes) or getattr(cell, "shape", None):
        raise TypeError(
            f"a cell holds a {type(cell).__name__} where one value should be. "
            "A row takes one text, one label, and a path for each clip."
        )
    # pandas keeps whole numbers as floats where a cell is missing.
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)
