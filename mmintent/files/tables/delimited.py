"""CSV, TSV and their kin."""

import csv
import re
from collections import deque
from functools import partial
from itertools import islice
from pathlib import Path

from mmintent.errors import UserError
from mmintent.files.tables import headers
from mmintent.files.tables.headers import Headings, NumberedRows
from mmintent.files.tables.text_files import Lines, check_line_count

SEPARATORS = "\t,;|"


def delimited_rows(path: Path, lines: Lines, required: Headings) -> NumberedRows:
    check_line_count(path, lines)
    top = list(islice(lines(), headers.SEARCH_ROWS))
    for start, line in enumerate(top):
        for separator in SEPARATORS:
            cells = csv.reader([line[:100_000]], delimiter=separator, skipinitialspace=True)
            if headers.is_header(next(cells), required):
                split = partial(_split_cells, path, lines, start, separator)
                # Many tools write TSV with no quoting at all, so a quotation mark is only text.
                return split(quoted=separator != "\t" or _quotes_are_paired(split(quoted=True)))
    raise headers.no_header(
        path, required, [re.split(f"[{SEPARATORS}]", line[:1000]) for line in top]
    )


class _StrayQuote(UserError):
    pass


def _quotes_are_paired(rows: NumberedRows) -> bool:
    try:
        deque(rows, maxlen=0)
    except _StrayQuote:
        return False
    return True


def _split_cells(
    path: Path, lines: Lines, skipped: int, separator: str, quoted: bool
) -> NumberedRows:
    reader = csv.reader(
        islice(lines(), skipped, None),
        delimiter=separator,
        skipinitialspace=True,
        strict=True,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
    )
    number, width = skipped + 1, None
    try:
        for cells in reader:
            if skipped + reader.line_num > number and _swallowed_a_row(cells, separator):
                raise csv.Error
            width = width or len(cells)
            if len(cells) > width and any(cell.strip() for cell in cells[width:]):
                raise UserError(
                    f"{path}, row {number}: {len(cells)} cells under {width} columns. "
                    f"Put a text that contains {separator!r} in double quotes."
                )
            yield number, cells
            number = skipped + reader.line_num + 1
    except csv.Error:
        raise _StrayQuote(
            f"{path}, row {number}: a quotation mark opens a cell and does not close it at its end,"
            ' or the cell is too long. Put the cell in quotes and double those inside it ("").'
        ) from None


def _swallowed_a_row(cells: list[str], separator: str) -> bool:
    """Two stray quotation marks make one cell of the rows between them, separators and all."""
    for position, cell in enumerate(cells):
        first, *rest = cell.split("\n")
        after = len(cells) - position - 1
        if rest and first.count(separator) >= after and rest[-1].count(separator) >= position:
            # Prose puts a space after its commas; the separators of a swallowed row have none.
            return cell.count(separator) > cell.count(f"{separator} ")
    return False
