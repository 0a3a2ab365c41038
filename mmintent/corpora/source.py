"""What a reader hands to `prepare`."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mmintent.errors import UserError, bullets
from mmintent.language.text import name_key
from mmintent.schema import Labels, Row

SPLIT_NAMES = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("validation", "valid", "val", "dev", "devel", "development"), "validation"),
    **dict.fromkeys(("test", "testing"), "test"),
}


def keyed_by_id(content: Any, modality: str) -> Iterator[tuple[str, Any]]:
    """The usual feature pickle: a dict from row id to frames."""
    for key, frames in content.items():
        yield str(key), frames


@dataclass(frozen=True)
class FeatureFile:
    path: Path
    modalities: tuple[str, ...]
    # Gives (row id, frames) for one modality from the unpickled content.
    entries: Callable[[Any, str], Iterator[tuple[str, Any]]] = keyed_by_id
    # Files of the same kind that hold other rows.
    other_parts: tuple[Path, ...] = ()

    @property
    def parts(self) -> tuple[Path, ...]:
        return self.path, *self.other_parts


@dataclass(frozen=True)
class Box:
    """Where the speaker is in one frame of a clip: left, top, right, bottom, in pixels."""

    id: str
    frame: int
    box: tuple[float, float, float, float]


@dataclass(frozen=True)
class Credit:
    title: str
    licence: str
    citation: str
    media: str

    def lines(self) -> list[str]:
        return [f"Licence: {self.licence}", f"Cite: {self.citation}", f"Media: {self.media}"]


@dataclass
class Source:
    rows: list[Row]
    labels: Labels
    files: list[Path]
    # In order of preference.
    features: list[FeatureFile] = field(default_factory=list)
    boxes: list[Box] = field(default_factory=list)
    credit: Credit | None = None
    # False for a table with no id column, whose rows get their ids from `prepare`.
    has_ids: bool = True


def split_name(spelling: str) -> str:
    """`validation` for `Dev`. An unknown spelling stays as it is, for validation to name."""
    return SPLIT_NAMES.get(name_key(spelling), spelling)


def refuse(problems: list[str], advice: str = "") -> None:
    if problems:
        message = f"Nothing was prepared. Mend this and run it again:{bullets(problems)}\n{advice}"
        raise UserError(message.rstrip())
