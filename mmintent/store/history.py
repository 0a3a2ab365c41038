"""What a corpus remembers beside its rows, so that an edit to its source can be followed."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import msgspec

from mmintent.errors import UserError

HISTORY = "history.json"


class RemovedRow(NamedTuple):
    """Enough to give a row its place back if it returns. Its text is not kept."""

    content: str
    id: str
    # None after the rows were dealt anew.
    split: str | None
    former_marks: list[str]


@dataclass(frozen=True)
class History:
    # By id and in the source's order, each row's file and line.
    places: dict[str, str] = field(default_factory=dict)
    # By id, the marks of the wordings that a row had before it was edited.
    former_marks: dict[str, list[str]] = field(default_factory=dict)
    removed: list[RemovedRow] = field(default_factory=list)
    # By id, what the log of corrections knows a row by, where that is not its id.
    review_keys: dict[str, str] = field(default_factory=dict)

    def review_key(self, key: str) -> str:
        return self.review_keys.get(key, key)


def read_history(corpus_folder: Path) -> History:
    """A corpus in format 1 has none."""
    path = corpus_folder / HISTORY
    try:
        return msgspec.json.decode(path.read_bytes(), type=History) if path.exists() else History()
    except msgspec.DecodeError as error:
        raise UserError(f"{path} is damaged: {error}. Delete it and prepare again.") from None


def write_history(corpus_folder: Path, history: History) -> None:
    (corpus_folder / HISTORY).write_bytes(msgspec.json.encode(history))
