"""JSON objects: one on each line, or all in one array."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from mmintent.errors import UserError
from mmintent.files.tables import headers, limits
from mmintent.files.tables.headers import Headings, NumberedRows
from mmintent.files.tables.text_files import Lines, check_line_count
from mmintent.language.text import name_key

_ARRAY_START = re.compile(r"\s*\[\s*")
_AFTER_ITEM = re.compile(r"\s*,?\s*")


def json_rows(
    path: Path, lines: Lines, required: Headings, wanted: Headings | None
) -> NumberedRows:
    """Read twice, since any object can bring a new column."""
    spellings: dict[str, None] = {}
    # Two objects can spell one column differently. Two keys of one object are two columns.
    twins: set[str] = set()
    for count, (_, fields) in enumerate(_objects(path, lines), start=1):
        limits.check_length(path, count)
        spellings |= dict.fromkeys(fields)
        if len(set(map(name_key, fields))) < len(fields):
            twins.update(key for key, n in Counter(map(name_key, fields)).items() if n > 1)
    columns = {key: key if name_key(key) in twins else name_key(key) for key in spellings}
    headings: dict[str, str] = {}
    for key, column in columns.items():
        headings.setdefault(column, key)
    header = headers.wanted_headings(path, list(headings.values()), required, wanted)
    yield 0, header
    for number, fields in _objects(path, lines):
        cells = {columns[key]: cell for key, cell in fields.items()}
        yield number, [cells.get(columns[key]) for key in header]


def _objects(path: Path, lines: Lines) -> Iterator[tuple[int, dict[str, Any]]]:
    is_array = _ARRAY_START.match(next(filter(str.strip, lines()), ""))
    for number, value in _array(path, "".join(lines())) if is_array else _lines(path, lines):
        if not isinstance(value, dict):
            raise _not_an_object(path, number)
        yield number, value


def _lines(path: Path, lines: Lines) -> Iterator[tuple[int, Any]]:
    check_line_count(path, lines)
    for number, line in enumerate(lines(), start=1):
        if not line.isspace():
            try:
                yield number, json.loads(line)
            except (ValueError, RecursionError):
                raise _not_an_object(path, number) from None


def _array(path: Path, text: str) -> Iterator[tuple[int, Any]]:
    """Item by item, so that each is known by the line that it starts on."""
    decoder, line, counted_to = json.JSONDecoder(), 1, 0
    gap = _ARRAY_START.match(text)
    while gap and not text.startswith("]", gap.end()):
        line, counted_to = line + text.count("\n", counted_to, gap.end()), gap.end()
        try:
            value, end = decoder.raw_decode(text, gap.end())
        except (ValueError, RecursionError):
            raise _not_an_object(path, line) from None
        yield line, value
        gap = _AFTER_ITEM.match(text, end)
    if gap and text[gap.end() + 1 :].strip():
        raise UserError(f"{path} goes on after its array ends. Put all the rows in one array.")


def _not_an_object(path: Path, line: int) -> UserError:
    return UserError(
        f"{path}, row {line}: not one whole JSON object. "
        "Give an object on each line, or one array of objects."
    )
