"""Spreadsheets."""

import zipfile
from pathlib import Path
from typing import Any

from mmintent.errors import UserError, list_briefly
from mmintent.files.tables import headers, limits
from mmintent.files.tables.headers import Headings, NumberedRows
from mmintent.runtime.console import notice


def sheet_rows(path: Path, required: Headings) -> NumberedRows:
    """The one sheet with the required columns. Any other that holds a table is named."""
    sheets, starts = _read_sheets(path), {}
    for name, rows in sheets.items():
        for start, row in enumerate(rows[: headers.SEARCH_ROWS]):
            if headers.is_header(row, required):
                starts[name] = start
                break
    if len(starts) > 1:
        raise UserError(
            f"{path} has such a table on several sheets ({list_briefly(list(starts))}). "
            "Put the rows on one sheet, or save each split as a file of its own in one folder."
        )
    if not starts:
        top = [row for rows in sheets.values() for row in rows[: headers.SEARCH_ROWS]]
        raise headers.no_header(path, required, top)
    [(chosen, start)] = starts.items()
    for name, rows in sheets.items():
        filled = [row for row in rows if any(str(cell).strip() for cell in row)]
        if name != chosen and len(filled) > 1:
            found = headers.listed(headers.likely_header(filled[: headers.SEARCH_ROWS]))
            notice(
                f"{path}: the sheet {name} is not read, since its {len(filled) - 1:,} rows have "
                f"other headings: {found}. To use them, move them to the sheet {chosen}."
            )
    return enumerate(map(_with_whole_numbers, sheets[chosen][start:]), start=start + 1)


def _with_whole_numbers(row: list[Any]) -> list[Any]:
    """Spreadsheets keep every number as a float."""
    return [int(c) if isinstance(c, float) and c.is_integer() else c for c in row]


def _read_sheets(path: Path) -> dict[str, list[list[Any]]]:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                limits.check_size(path, sum(member.file_size for member in archive.infolist()))
        book, sheets = CalamineWorkbook.from_path(path), {}
        for name in book.sheet_names:
            sheet = book.get_sheet_by_name(name, load_merged_cells=False)
            if sheet.total_height * sheet.total_width > limits.MAX_CELLS:
                raise UserError(
                    f"{path}: the sheet {name} is over the limit of {limits.MAX_CELLS:,} cells. "
                    "Delete any stray cell far from the table."
                )
            sheets[name] = sheet.to_python(skip_empty_area=False)
    except (CalamineError, zipfile.BadZipFile) as error:
        raise UserError(f"{path} cannot be read as a spreadsheet: {error}") from None
    return sheets
