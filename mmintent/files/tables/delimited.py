"""CSV, TSV and their kin."""

import csv
import io
import re
from pathlib import Path

from mmintent.errors import UserError
from mmintent.files.tables import headers, limits
from mmintent.files.tables.headers import Headings, NumberedRows
from mmintent.files.tables.text_files import without_code_fence

SEPARATORS = "\t,;|"


def delimited_rows(path: Path, text: str, required: Headings) -> NumberedRows:
    limits.check_length(path, text.count("\n") - headers.SEARCH_ROWS)
    lines = io.StringIO(without_code_fence(text)).readlines()
    for start, line in enumerate(lines[: headers.SEARCH_ROWS]):
        for separator in SEPARATORS:
            cells = csv.reader([line[:100_000]], delimiter=separator, skipinitialspace=True)
            if headers.is_header(next(cells), required):
                return _split_cells(path, lines[start:], start, separator)
    top = [re.split(f"[{SEPARATORS}]", line[:1000]) for line in lines[: headers.SEARCH_ROWS]]
    raise headers.no_header(path, required, top)


def _split_cells(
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
            return _split_cells(path, lines, skipped, separator, quoted=False)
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
