"""JSON objects: one on each line, or all in one array."""

import io
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from mmintent.errors import UserError
from mmintent.files.tables import headers, limits
from mmintent.files.tables.headers import Headings, NumberedRows
from mmintent.files.tables.text_files import without_code_fence
from mmintent.language.text import name_key

_ARRAY_START = re.compile(r"\s*\[\s*")
_AFTER_ITEM = re.compile(r"\s*,?\s*")


def json_rows(path: Path, text: str, required: Headings, wanted: Headings) -> NumberedRows:
    objects, text = [], without_code_fence(text)
    for number, value in _array(path, text) if _ARRAY_START.match(text) else _lines(path, text):
        if not isinstance(value, dict):
            raise _not_an_object(path, number)
        objects.append((number, {name_key(key): cell for key, cell in value.items()}))
        limits.check_length(path, len(objects))
    found = list(dict.fromkeys(key for _, fields in objects for key in fields))
    header = headers.wanted_headings(path, found, required, wanted)
    return [(0, header), *((n, [fields.get(key) for key in header]) for n, fields in objects)]


def _lines(path: Path, text: str) -> Iterator[tuple[int, Any]]:
    limits.check_length(path, text.count("\n") - headers.SEARCH_ROWS)
    for number, line in enumerate(io.StringIO(text), start=1):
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
