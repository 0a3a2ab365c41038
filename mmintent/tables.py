"""The one reader of tables: CSV, TSV, JSON Lines, Parquet and spreadsheets, every cell as text."""

import csv
import io
import json
import math
import re
import zipfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from mmintent.errors import UserError, some
from mmintent.text import clean_text, name_key

MAX_BYTES = 1_000_000_000
MAX_ROWS = 2_000_000
MAX_CELLS = 20_000_000
PARQUET_BATCH_ROWS = 256
HEADER_SEARCH_ROWS = 50
SEPARATORS = "\t,;|"
JSON_SUFFIXES = (".jsonl", ".ndjson")
SHEET_SUFFIXES = (".xlsx", ".xls", ".ods")
SUFFIXES = (".csv", ".tsv", ".txt", ".parquet", *JSON_SUFFIXES, *SHEET_SUFFIXES)

# Each wanted column, with the headings that it may go by in order of preference.
Headings = Mapping[str, Sequence[str]]
NumberedRows = Iterable[tuple[int, Sequence[Any]]]


class MissingColumns(UserError):
    """The file is a table, but not of the kind that was asked for."""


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


def read_table(path: Path, required: Headings, optional: Headings | None = None) -> list[Record]:
    """The rows under the first header that has every required column. Empty rows are skipped."""
    if not path.is_file():
        raise UserError(f"{path}: there is no such file.")
    _check_size(path, path.stat().st_size)
    wanted = {**required, **(optional or {})}
    suffix = path.suffix.lower()
    if suffix == ".parquet":
        rows = _parquet_rows(path, required, wanted)
    elif suffix in SHEET_SUFFIXES:
        rows = _sheet_rows(path, required)
    elif suffix in JSON_SUFFIXES:
        rows = _json_rows(path, required, wanted)
    else:
        rows = _delimited_rows(path, required)
    records = list(islice(_records(path, rows, wanted), MAX_ROWS + 1))
    if len(records) > MAX_ROWS:
        raise _too_long(path)
    if not records:
        raise UserError(f"{path} has a header and no rows.")
    return records


def _records(path: Path, rows: NumberedRows, wanted: Headings) -> Iterator[Record]:
    """`rows` starts at the header."""
    rows = iter(rows)
    header = [name_key(_as_text(cell)) for cell in next(rows)[1]]
    positions = {}
    for column, headings in wanted.items():
        heading = next((name for name in headings if name_key(name) in header), None)
        if heading is None:
            continue
        if header.count(name_key(heading)) > 1:
            raise UserError(f"{path} has two columns named {heading}. Rename or remove one.")
        positions[column] = header.index(name_key(heading))
    prefix = f"{path}, row "
    for number, row in rows:
        try:
            cells = {name: _as_text(row[at]) for name, at in positions.items() if at < len(row)}
        except TypeError as error:
            raise UserError(f"{prefix}{number}: {error}") from None
        # Tables joined with `cat` repeat their header.
        is_header = all(
            name_key(cells.get(name, "")) == header[at] for name, at in positions.items()
        )
        if any(cells.values()) and not is_header:
            yield Record(f"{prefix}{number}", cells)


def _as_text(cell: Any) -> str:
    if isinstance(cell, str):
        return cell.strip()
    if cell is None or (isinstance(cell, float) and math.isnan(cell)):
        return ""
    if isinstance(cell, list | dict | bytes):
        raise TypeError(f"a cell holds a {type(cell).__name__} where one value should be.")
    # Spreadsheets keep every number as a float.
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)


def _is_header(row: Iterable[Any], required: Headings) -> bool:
    keys = {name_key(cell) for cell in row if isinstance(cell, str)}
    return all(any(name_key(name) in keys for name in names) for names in required.values())


def _likely_header(rows: Sequence[Sequence[Any]]) -> list[Any]:
    """The first row with several cells, since a title has one."""
    filled = [cells for row in rows if (cells := [cell for cell in row if str(cell).strip()])]
    return max(filled, key=lambda cells: len(cells) > 1, default=[])


def _no_header(path: Path, required: Headings, found: Sequence[Any]) -> MissingColumns:
    needed = ", ".join(headings[0] for headings in required.values())
    seen = some([clean_text(str(cell))[:80] for cell in found], 12) or "nothing"
    return MissingColumns(f"{path} needs the columns {needed}. It has: {seen}.")


def _check_size(path: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise UserError(
            f"{path} is over the limit of {MAX_BYTES // 10**9} GB for a table, unpacked."
        )


def _too_long(path: Path) -> UserError:
    return UserError(f"{path} is over the limit of {MAX_ROWS:,} rows for a table.")


def _lines(path: Path) -> list[str]:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise UserError(
            f"{path}, row {line}: not UTF-8 text. Save it as UTF-8 (in Excel, as 'CSV UTF-8')."
        ) from None
    if text.count("\n") > MAX_ROWS + HEADER_SEARCH_ROWS:
        raise _too_long(path)
    # A table copied from a chat keeps its code fence.
    lines = io.StringIO(text).readlines()
    filled = [at for at, line in enumerate(lines) if not line.isspace()]
    if filled and lines[filled[0]].startswith("```") and lines[filled[-1]].strip() == "```":
        lines[filled[0]] = lines[filled[-1]] = "\n"
    return lines


def _delimited_rows(path: Path, required: Headings) -> NumberedRows:
    lines = _lines(path)
    for start, line in enumerate(lines[:HEADER_SEARCH_ROWS]):
        for separator in SEPARATORS:
            cells = csv.reader([line[:100_000]], delimiter=separator, skipinitialspace=True)
            if _is_header(next(cells), required):
                return _split_lines(path, lines[start:], start, separator)
    top = [re.split(f"[{SEPARATORS}]", line[:1000]) for line in lines[:HEADER_SEARCH_ROWS]]
    raise _no_header(path, required, _likely_header(top))


def _split_lines(
    path: Path, lines: list[str], skipped: int, separator: str, quoted: bool = True
) -> NumberedRows:
    reader = csv.reader(
        lines,
        delimiter=separator,
        skipinitialspace=True,
        strict=True,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
    )
    rows: list[tuple[int, list[str]]] = []
    number = skipped + 1
    try:
        for cells in reader:
            rows.append((number, cells))
            if skipped + reader.line_num > number and _swallowed_a_row(cells, separator):
                raise csv.Error
            number = skipped + reader.line_num + 1
    except csv.Error:
        if separator == "\t" and quoted:
            # Many tools write TSV with no quoting at all, so a quotation mark is only text.
            return _split_lines(path, lines, skipped, separator, quoted=False)
        raise UserError(
            f"{path}, row {number}: a quotation mark opens a cell and does not close it at its end,"
            ' or the cell is too long. Put the cell in quotes and double those inside it ("").'
        ) from None
    width = len(rows[0][1])
    for number, cells in rows:
        if len(cells) > width and any(cell.strip() for cell in cells[width:]):
            raise UserError(
                f"{path}, row {number}: {len(cells)} cells under {width} columns. "
                f"Put a text that contains {separator!r} in double quotes."
            )
    return rows


def _swallowed_a_row(cells: list[str], separator: str) -> bool:
    """Two stray quotation marks make one cell of the rows between them, separators and all."""
    for position, cell in enumerate(cells):
        first, *rest = cell.split("\n")
        after = len(cells) - position - 1
        if rest and first.count(separator) >= after and rest[-1].count(separator) >= position:
            # Prose puts a space after its commas; the separators of a swallowed row have none.
            return cell.count(separator) > cell.count(f"{separator} ")
    return False


def _json_rows(path: Path, required: Headings, wanted: Headings) -> NumberedRows:
    objects = []
    for number, line in enumerate(_lines(path), start=1):
        if line.isspace():
            continue
        try:
            fields = json.loads(line).items()
        except (ValueError, AttributeError, RecursionError):
            raise UserError(f"{path}, row {number}: not one whole JSON object.") from None
        objects.append((number, {name_key(key): value for key, value in fields}))
    found = list(dict.fromkeys(key for _, fields in objects for key in fields))
    if not _is_header(found, required):
        raise _no_header(path, required, found)
    header = list({name_key(name) for names in wanted.values() for name in names} & set(found))
    return [(0, header), *((n, [fields.get(key) for key in header]) for n, fields in objects)]


def _parquet_rows(path: Path, required: Headings, wanted: Headings) -> NumberedRows:
    import pyarrow as pa
    import pyarrow.parquet as pq

    keys = {name_key(name) for names in wanted.values() for name in names}
    try:
        file = pq.ParquetFile(path)
        found = file.schema_arrow.names
        if file.metadata.num_rows > MAX_ROWS:
            raise _too_long(path)
        if not _is_header(found, required):
            raise _no_header(path, required, found)
        used = [name for name in found if name_key(name) in keys]
        # A value that repeats is stored once, so the size is known only by unpacking.
        _check_size(path, _unpacked_size(file.iter_batches(PARQUET_BATCH_ROWS, columns=used)))
        table = file.read(used)
    except pa.ArrowException as error:
        raise UserError(f"{path} is not a whole Parquet file: {error}") from None
    columns = table.to_pydict()
    # `datasets` writes a ClassLabel as numbers, and its names in the file's metadata.
    described = json.loads((table.schema.metadata or {}).get(b"huggingface", b"{}"))
    for column, feature in described.get("info", {}).get("features", {}).items():
        if isinstance(feature, dict) and "names" in feature and column in columns:
            names = dict(enumerate(feature["names"]))
            columns[column] = [names.get(index) for index in columns[column]]
    return [(0, list(columns)), *enumerate(zip(*columns.values(), strict=True), start=1)]


def _unpacked_size(batches: Iterable[Any]) -> int:
    """Counted no further than the limit."""
    size = 0
    for batch in batches:
        if (size := size + batch.nbytes) > MAX_BYTES:
            break
    return size


def _sheet_rows(path: Path, required: Headings) -> NumberedRows:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                _check_size(path, sum(member.file_size for member in archive.infolist()))
        book, sheets = CalamineWorkbook.from_path(path), {}
        for name in book.sheet_names:
            sheet = book.get_sheet_by_name(name, load_merged_cells=False)
            if sheet.total_height * sheet.total_width > MAX_CELLS:
                raise UserError(
                    f"{path}: the sheet {name} is over the limit of {MAX_CELLS:,} cells. "
                    "Delete any stray cell far from the table."
                )
            sheets[name] = sheet.to_python(skip_empty_area=False)
    except (CalamineError, zipfile.BadZipFile) as error:
        raise UserError(f"{path} cannot be read as a spreadsheet: {error}") from None
    tables = {}
    for name, rows in sheets.items():
        for start, row in enumerate(rows[:HEADER_SEARCH_ROWS]):
            if _is_header(row, required):
                tables[name] = enumerate(rows[start:], start=start + 1)
                break
    if len(tables) > 1:
        raise UserError(
            f"{path} has such a table on several sheets ({some(list(tables))}). "
            "Put the rows on one sheet, or save each split as a file of its own in one folder."
        )
    if not tables:
        top = [row for rows in sheets.values() for row in rows[:HEADER_SEARCH_ROWS]]
        raise _no_header(path, required, _likely_header(top))
    return next(iter(tables.values()))
