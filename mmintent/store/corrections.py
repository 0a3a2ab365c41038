"""A corpus's log of what was decided in review. It only grows, and a later line wins."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Literal

import msgspec

from mmintent.files import atomic
from mmintent.files.digests import short_digest
from mmintent.files.json_files import decode_versioned
from mmintent.language.text import clean_text
from mmintent.runtime import workspace
from mmintent.store.journal import drop_torn_line

FORMAT_VERSION = 1

Queue = Literal["real", "synthetic", "unlabelled"]
Decider = Literal["person", "model"]


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


@dataclass(frozen=True)
class Entry:
    """One line. To `rename` is to give every row with `source_label` the name `label`."""

    action: Literal["keep", "drop", "rename", "undo"]
    by: Decider
    queue: Queue = "real"
    # The row's key in its queue.
    row: str = ""
    # What the row's source said at the time.
    source_text: str = ""
    source_label: str = ""
    # What it should say. Empty where the source is right.
    text: str = ""
    label: str = ""
    # A synthetic row's `prompt`. An unlabelled row's `place`, `audio`, `video` and `speaker`.
    details: dict[str, str] = field(default_factory=dict)
    # For an edit to a sheet: that sheet's name for itself, then marks of the row's cells in it.
    sheet: list[str] = field(default_factory=list)
    # The number of the line that is taken back, counted from 0.
    undoes: int | None = None
    time: str = field(default_factory=_now)
    format_version: int = FORMAT_VERSION


class Corrections:
    """Several processes can hold one log. Each sees the others' lines when it calls `refresh`."""

    def __init__(self, corpus: str) -> None:
        self.path = workspace.home() / "corrections" / f"{corpus}.jsonl"
        self.entries: list[Entry] = []
        self._bytes_read = 0
        # The numbers of the lines that have not been undone.
        self._by_row: dict[str, dict[str, list[int]]] = defaultdict(dict)
        self._renames: list[int] = []
        self._counts: Counter[str] = Counter()
        self.refresh()

    def refresh(self) -> None:
        if not self.path.exists() or self.path.stat().st_size == self._bytes_read:
            return
        with self.path.open("rb") as file:
            file.seek(self._bytes_read)
            for line in file:
                # Half a line is one that is being written, or that a kill cut short.
                if line.endswith(b"\n"):
                    self._take(decode_versioned(line, Entry, FORMAT_VERSION, self.path))
                    self._bytes_read += len(line)

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Within it the log is up to date, and no one else adds to it."""
        with atomic.exclusive(self.path, wait=True):
            self.refresh()
            yield

    def append(self, entries: Sequence[Entry]) -> None:
        """While `writing`. They are on the disk when it returns."""
        if self.path.exists() and self.path.stat().st_size > self._bytes_read:
            drop_torn_line(self.path)
        with self.path.open("ab") as file:
            file.write(msgspec.json.Encoder().encode_lines(entries))
            file.flush()
            os.fsync(file.fileno())
        self.refresh()

    def decision(self, queue: Queue, row: str) -> Entry | None:
        numbers = self._by_row[queue].get(row)
        return self.entries[numbers[-1]] if numbers else None

    def decisions(self, queue: Queue) -> dict[str, Entry]:
        return {row: self.entries[n[-1]] for row, n in self._by_row[queue].copy().items() if n}

    def count(self, queue: str) -> int:
        """How many of its rows have a decision."""
        return self._counts[queue]

    @property
    def renames(self) -> list[Entry]:
        return [self.entries[number] for number in self._renames]

    def can_undo(self, number: int) -> bool:
        """Only the latest decision about a row, or the latest renaming, can be taken back."""
        is_entry = 0 <= number < len(self.entries) and self.entries[number].action != "undo"
        return is_entry and self._standing(self.entries[number])[-1:] == [number]

    def _take(self, entry: Entry) -> None:
        self.entries.append(entry)
        if entry.undoes is None:
            standing = self._standing(entry)
            self._counts[entry.queue] += bool(entry.row and not standing)
            standing.append(len(self.entries) - 1)
        elif self.can_undo(entry.undoes):
            undone = self.entries[entry.undoes]
            standing = self._standing(undone)
            standing.pop()
            self._counts[undone.queue] -= bool(undone.row and not standing)

    def _standing(self, entry: Entry) -> list[int]:
        if entry.action == "rename":
            return self._renames
        return self._by_row[entry.queue].setdefault(entry.row, [])


def synthetic_key(text: str) -> str:
    """A synthetic row is known by its words, so a decision outlasts any rewriting of its file."""
    return f"s{short_digest(clean_text(text))}"
