"""What `predict` is asked about: texts, clips, folders of clips and tables."""

import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from mmintent.errors import UserError
from mmintent.language.text import clean_text
from mmintent.schema import Row

STANDARD_INPUT = "-"

# A path, a DataFrame, a Dataset or a DatasetDict, or several of them.
Inputs = Any
Texts = str | Sequence[str] | None


@dataclass(frozen=True)
class Input:
    """Rows that have been checked, and can be read any number of times without being held."""

    header: Sequence[str]
    # Gives each row with its own cells, which lie under `header`.
    # A row's `id` is its clip's path, or its id or place in a table. A bare text has none.
    read: Callable[[], Iterator[tuple[Row, Sequence[Any]]]]
    count: int
    has_clips: bool

    @classmethod
    def of(cls, header: Sequence[str], rows: list[tuple[Row, Sequence[Any]]]) -> "Input":
        return cls(header, rows.__iter__, len(rows), any(row.clip("audio") for row, _ in rows))

    def rows(self) -> Iterator[Row]:
        return (row for row, _ in self.read())


def as_texts(text: Texts) -> list[str]:
    return [
        clean_text(one)
        for one in ([text] if isinstance(text, str) else () if text is None else text)
    ]


@contextmanager
def gather(clips: Inputs, text: Texts, text_column: str | None) -> Iterator[list[Input]]:
    texts = as_texts(text)
    with ExitStack() as held:
        found = (
            [] if isinstance(clips, tuple | list) and not clips else _open(clips, text_column, held)
        )
        if not (texts or found) or not all(texts):
            raise UserError(
                'There is no text to predict from. Give a clip, or --text "thanks a lot"'
            )
        if not found:
            if text_column:
                raise UserError("--text-column is for a table, and none was given.")
            found = [Input.of(["text"], [(Row("", "", one, "", None), [one]) for one in texts])]
        elif texts:
            found = _with_texts(found, texts)
        yield found


def _open(clips: Inputs, text_column: str | None, held: ExitStack) -> list[Input]:
    # The table readers take longer to import than an exported model takes to answer a text.
    from mmintent.files.tables import InMemory, is_in_memory
    from mmintent.inference.input_files import name_by_content, open_input

    found = []
    for item in [clips] if isinstance(clips, str | Path) or is_in_memory(clips) else clips:
        if is_in_memory(item):
            found += [open_input(part, text_column) for part in InMemory.parts_of(item).values()]
        elif item == STANDARD_INPUT:
            copy = Path(held.enter_context(tempfile.TemporaryDirectory())) / "stdin"
            with copy.open("wb") as file:
                shutil.copyfileobj(sys.stdin.buffer, file)
            found.append(
                open_input(copy.rename(name_by_content(copy)), text_column, "standard input")
            )
        else:
            found.append(open_input(Path(item).expanduser(), text_column))
    return found


def _with_texts(found: list[Input], texts: list[str]) -> list[Input]:
    if (count := sum(one.count for one in found)) != len(texts):
        raise UserError(
            f"There are {count:,} clips and {len(texts):,} texts. Give one --text for each "
            "clip, in order, or none at all."
        )
    words = iter(texts)
    return [
        Input.of(one.header, [(replace(row, text=next(words)), cells) for row, cells in one.read()])
        for one in found
    ]
