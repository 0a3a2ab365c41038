"""Writes a table a row at a time, in the format of its name. No cell becomes a formula."""

import csv
import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import date
from itertools import chain, islice
from pathlib import Path
from typing import Any

import msgspec

from mmintent.errors import UserError
from mmintent.files import atomic

SUFFIXES = (".csv", ".tsv", ".xlsx", ".jsonl", ".parquet")
SHEET_ROWS, SHEET_CELL_CHARACTERS = 1_048_575, 32_767
BATCH_ROWS = 8192
# A spreadsheet that opens a text file runs a cell that starts so, unless it is just a number.
_FORMULA = re.compile(r"'*(?![-+]?[\d.,]+(?:e[-+]?\d+)?$)\s*[=+\-@].", re.DOTALL | re.IGNORECASE)

# Gives the rows from the first, each time that it is called.
Rows = Callable[[], Iterable[Sequence[Any]]]


def check_destination(path: Path, rows: int) -> None:
    if path.suffix.lower() not in SUFFIXES or path.is_dir():
        raise UserError(f"{path} should be a file that ends in {', '.join(SUFFIXES)}.")
    if path.suffix.lower() == ".xlsx" and rows > SHEET_ROWS:
        raise UserError(f"{path}: a sheet holds only {SHEET_ROWS:,} rows. Choose .csv")


def write_table(path: Path, header: Sequence[str], rows: Rows) -> None:
    writers = {".xlsx": _write_sheet, ".jsonl": _write_json_lines, ".parquet": _write_parquet}
    with atomic.replacing_file(path) as draft:
        writers.get(path.suffix.lower(), _write_delimited)(draft, header, rows)


def unescaped(cell: str) -> str:
    """Without the apostrophe that keeps a cell of a text file from being a formula."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def _as_text(cell: Any) -> str:
    if isinstance(cell, bool | list | dict):
        return json.dumps(cell, ensure_ascii=False, default=str)
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return "" if cell is None else str(cell)


def _write_delimited(path: Path, header: Sequence[str], rows: Rows) -> None:
    def escaped(cells: Sequence[Any]) -> list[str]:
        return [f"'{text}" if _FORMULA.match(text) else text for text in map(_as_text, cells)]

    # Without the mark that opens it, Excel misreads every letter outside ASCII.
    has_others = not all(str(cell).isascii() for row in chain([header], rows()) for cell in row)
    with path.open(
        "w", newline="", encoding="utf-8-sig" if has_others else "utf-8", errors="replace"
    ) as file:
        writer = csv.writer(file, delimiter="\t" if path.suffix.lower() == ".tsv" else ",")
        writer.writerow(escaped(header))
        writer.writerows(map(escaped, rows()))


def _write_sheet(path: Path, header: Sequence[str], rows: Rows) -> None:
    import xlsxwriter

    options = {"constant_memory": True, "nan_inf_to_errors": True, "remove_timezone": True}
    with xlsxwriter.Workbook(
        path, options | {"tmpdir": path.parent, "default_date_format": "yyyy-mm-dd hh:mm:ss"}
    ) as book:
        sheet, bold = book.add_worksheet(), book.add_format({"bold": True})
        # As text, so that what is typed into these cells does not become a date or a formula.
        as_text = book.add_format({"num_format": "@"})
        sheet.freeze_panes(1, 0)
        for column, name in enumerate(header):
            sheet.set_column(column, column, 70 if name in ("text", "reason") else 20)
            sheet.write_string(0, column, name, bold)
        for number, row in enumerate(rows(), start=1):
            for column, cell in enumerate(row):
                if isinstance(cell, float | date) or (isinstance(cell, int) and abs(cell) < 10**15):
                    sheet.write(number, column, cell)
                elif len(text := _as_text(cell)) > SHEET_CELL_CHARACTERS:
                    raise UserError(f"Row {number:,} has a cell too long for a sheet. Choose .csv")
                elif text:
                    sheet.write_string(number, column, text, as_text)


def _write_json_lines(path: Path, header: Sequence[str], rows: Rows) -> None:
    encoder = msgspec.json.Encoder(enc_hook=str)
    with path.open("wb") as file:
        for batch in _batches(rows):
            file.write(encoder.encode_lines(dict(zip(header, row, strict=True)) for row in batch))


def _write_parquet(path: Path, header: Sequence[str], rows: Rows) -> None:
    """A column takes the type that fits all of its cells. If none does, it is text."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    schemas: list[Any] = [pa.schema({name: pa.null()}) for name in header]
    for batch in _batches(rows):
        for at, cells in enumerate(zip(*batch, strict=True)):
            try:
                found = pa.schema({header[at]: pa.array(cells).type})
                schemas[at] = schemas[at] and pa.unify_schemas(
                    [schemas[at], found], promote_options="permissive"
                )
            except (pa.ArrowException, OverflowError):
                schemas[at] = None
    schema = pa.schema(
        [one[0] if one else (name, pa.string()) for name, one in zip(header, schemas, strict=True)]
    )
    with pq.ParquetWriter(path, schema) as writer:
        for batch in _batches(rows):
            columns = [
                cells if typed else [None if cell is None else _as_text(cell) for cell in cells]
                for typed, cells in zip(schemas, zip(*batch, strict=True), strict=True)
            ]
            writer.write_table(pa.table(list(map(list, columns)), schema=schema))


def _batches(rows: Rows) -> Iterator[list[Sequence[Any]]]:
    remaining = iter(rows())
    return iter(lambda: list(islice(remaining, BATCH_ROWS)), [])
