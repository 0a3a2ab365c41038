"""A `.txt` file with one utterance on each line, and no header."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from mmintent.files.tables import limits
from mmintent.files.tables.delimited import SEPARATORS
from mmintent.files.tables.reading import Record
from mmintent.files.tables.text_files import check_line_count, text_lines
from mmintent.language.text import name_key

# A header can lie under a title.
HEADER_LINES = 3


def is_plain_list(table: Path, headings: Sequence[str]) -> bool:
    """Whether it is such a file, and not a table with one of `headings` at its top."""
    if not table.name.lower().endswith((".txt", ".txt.gz")):
        return False
    limits.check_size(table, table.stat().st_size)
    top = list(islice(filter(str.strip, text_lines(table, None)), HEADER_LINES))
    rows = [
        [name_key(cell.strip('" \n')) for cell in re.split(f"[{SEPARATORS}]", line)] for line in top
    ]
    # Below the first line, the one word "text" is as likely an utterance.
    cells = {cell for at, row in enumerate(rows) if at == 0 or len(row) > 1 for cell in row}
    return cells.isdisjoint(map(name_key, headings))


def line_records(path: Path) -> tuple[Sequence[str], Iterator[tuple[Record, Sequence[Any]]]]:
    """As `stream_table`. Blank lines are skipped."""
    check_line_count(path, lambda: text_lines(path, None))
    lines = enumerate(map(str.strip, text_lines(path, None)), start=1)
    return ["text"], (
        (Record(f"{path}, row {n}", {"text": line}), [line]) for n, line in lines if line
    )
