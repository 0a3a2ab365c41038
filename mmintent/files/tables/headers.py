"""Finds a table's header, and says what is wrong when there is none."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from mmintent.errors import UserError, list_briefly
from mmintent.language.text import clean_text, name_key

SEARCH_ROWS = 50

# Each wanted column, with the headings that it may go by in order of preference.
Headings = Mapping[str, Sequence[str]]
# What every format is read into: the header, then the rows, each with its number in the file.
NumberedRows = Iterable[tuple[Any, Sequence[Any]]]


class MissingColumns(UserError):
    """The file is a table, but not of the kind that was asked for."""


class MissingHeader(MissingColumns):
    """The table starts with data, so no option that names a column would help."""


def is_header(row: Iterable[Any], required: Headings) -> bool:
    keys = {name_key(cell) for cell in row if isinstance(cell, str)}
    return all(any(name_key(name) in keys for name in names) for names in required.values())


def wanted_headings(
    table: object, found: Sequence[Any], required: Headings, wanted: Headings | None
) -> list[Any]:
    """For a format that names its columns: those of `found` that are `wanted`, or all for None."""
    if not is_header(found, required):
        raise _missing_columns(table, required, found)
    if wanted is None:
        return list(found)
    keys = {name_key(name) for names in wanted.values() for name in names}
    return [name for name in found if name_key(str(name)) in keys]


def likely_header(rows: Sequence[Sequence[Any]]) -> list[Any]:
    """The first row with several cells, since a title has one."""
    filled = [cells for row in rows if (cells := [cell for cell in row if str(cell).strip()])]
    return max(filled, key=lambda cells: len(cells) > 1, default=[])


def no_header(table: object, required: Headings, top: Sequence[Sequence[Any]]) -> MissingColumns:
    """The error for a table whose first rows, `top`, hold no header with the required columns."""
    first = likely_header(top)
    cells = [str(cell).strip() for row in top for cell in row]
    # A label recurs further down, and a heading does not.
    recurs = any(cells.count(str(cell).strip()) > 1 for cell in first)
    is_sentence = all(len(str(cell).split()) > 3 for cell in first[:1])
    names_a_column = any(is_header(first, {key: names}) for key, names in required.items())
    if not first or names_a_column or not (recurs or is_sentence):
        return _missing_columns(table, required, first)
    needed = " and ".join(headings[0] for headings in required.values())
    return MissingHeader(
        f"{table}: the header is missing. Its first row is data: {listed(first)}.\n"
        f"Add a row at the top that names the columns, with {needed} among them."
    )


def listed(cells: Sequence[Any]) -> str:
    return list_briefly([clean_text(str(cell))[:80] for cell in cells], 12) or "nothing"


def _missing_columns(table: object, required: Headings, found: Sequence[Any]) -> MissingColumns:
    needed = ", ".join(headings[0] for headings in required.values())
    return MissingColumns(f"{table} needs the columns {needed}. It has: {listed(found)}.")
