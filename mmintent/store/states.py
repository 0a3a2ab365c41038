"""A cache of what a model, or its frozen layers, gave for each text. Every run shares it."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from typing import TypeVar

import numpy as np

from mmintent.errors import UserError
from mmintent.runtime import workspace

MAX_BYTES = 4_000_000_000
WAIT_SECONDS = 60

# A text, or its token ids.
Key = TypeVar("Key", np.ndarray, str)


class StateCache:
    """Arrays of 32-bit floats, each under a text or its token ids. It is always safe to delete."""

    def __init__(self, name: str) -> None:
        self.path = (workspace.home() / "cache" / f"states-{name}.sqlite").absolute()

    def get(self, tokens: Sequence[Key]) -> list[np.ndarray | None]:
        """For each text, its values in one dimension, or None."""
        query = "SELECT content FROM states WHERE tokens = ?"
        with self._connection() as database:
            rows = [database.execute(query, [_key(ids)]).fetchone() for ids in tokens]
        return [None if row is None else np.frombuffer(row[0], np.float32) for row in rows]

    def lacks(self, tokens: Sequence[Key]) -> list[Key]:
        """Those of `tokens` that have nothing stored, each once."""
        query, distinct = "SELECT 1 FROM states WHERE tokens = ?", {_key(i): i for i in tokens}
        with self._connection() as database:
            return [
                ids
                for key, ids in distinct.items()
                if not database.execute(query, [key]).fetchone()
            ]

    def has_room_for(self, values: int) -> bool:
        used = self.path.stat().st_size if self.path.exists() else 0
        return used + 4 * values <= MAX_BYTES

    def put(self, tokens: Sequence[Key], values: Sequence[np.ndarray]) -> None:
        rows = zip(map(_key, tokens), (v.astype(np.float32).tobytes() for v in values), strict=True)
        with self._connection() as database, database:
            database.executemany("INSERT OR IGNORE INTO states VALUES (?, ?)", rows)

    @contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with closing(sqlite3.connect(self.path, WAIT_SECONDS)) as database:
                database.execute("CREATE TABLE IF NOT EXISTS states (tokens PRIMARY KEY, content)")
                yield database
        except sqlite3.DatabaseError as error:
            raise UserError(f"{self.path}: {error}. It is only a cache, so delete it.") from None


def _key(text: np.ndarray | str) -> bytes:
    return text.encode() if isinstance(text, str) else text.astype(np.int32).tobytes()
