"""Audio and video features: one memory-mapped Arrow file for each set."""

import mmap
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np
import pyarrow as pa

from mmintent.errors import UserError, suggest
from mmintent.files import atomic
from mmintent.files.digests import file_sha256, short_digest
from mmintent.files.json_files import decode_versioned
from mmintent.runtime import workspace

FORMAT_VERSION = 2
DEFAULT = "default.txt"
BATCH_BYTES = 16_000_000
# Pages of the file that were read count as the process's memory until they are handed back.
RESIDENT_BYTES = 64_000_000


@dataclass(frozen=True)
class FeatureInfo:
    format_version: int
    modality: str
    name: str
    width: int
    # How the set was made: an imported one's `file`, or the extractor's settings and `weights`.
    origin: dict[str, Any]
    # Changes whenever a row's frames do.
    content: str
    # Until `extract` names a default, it is the set with the lowest rank.
    rank: int = 0
    # Whether speaker boxes came from the corpus's annotations.
    annotated: bool = False
    # Format 1 was extracted with decoders that misread some clips. These are the digests of its
    # clips that were out of reach when the others were checked, and whether any was made again.
    unchecked_clips: list[str] = field(default_factory=list)
    was_mended: bool = False

    @property
    def identity(self) -> str:
        return short_digest([self.origin, self.content, *["mended"] * self.was_mended])

    @property
    def is_imported(self) -> bool:
        return "file" in self.origin


class FeatureRow(NamedTuple):
    id: str
    text: str
    # (frames, width) in float16. A clip that could not be used has none.
    frames: np.ndarray
    # An extracted row's `clip_digest`. An imported row's key in its file, if that is not its id.
    clip: str = ""
    # What was wrong with the clip.
    note: str = ""


class FeatureSet:
    """Frames by row. A row is known by id and text together, so a changed row has no frames."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with path.open("rb") as file:
            self._map = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        try:
            reader = pa.ipc.open_file(pa.py_buffer(self._map))
        except pa.ArrowInvalid:
            raise UserError(f"{path} is damaged. Delete it, and make it again.") from None
        described = reader.schema.metadata[b"mmintent"]
        self.info = decode_versioned(described, FeatureInfo, FORMAT_VERSION, path)
        self._bytes_read = 0
        self.rows: dict[tuple[str, str], FeatureRow] = {}
        for number in range(reader.num_record_batches):
            batch = reader.get_batch(number)
            offsets = batch["frames"].offsets.to_numpy()
            values = batch["frames"].values.values.to_numpy().reshape(-1, self.info.width)
            cells = (batch[name].to_pylist() for name in ("id", "text", "clip", "note"))
            for at, (key, text, clip, note) in enumerate(zip(*cells, strict=True)):
                frames = values[offsets[at] : offsets[at + 1]]
                self.rows[key, text] = FeatureRow(key, text, frames, clip, note)

    def __iter__(self) -> Iterator[FeatureRow]:
        for row in self.rows.values():
            yield row
            self.note_read(row.frames.nbytes)

    @property
    def unchecked_clips(self) -> set[str]:
        """The clips whose frames may come from the faulty decoding of format 1."""
        clips = {row.clip for row in self.rows.values() if len(row.frames)}
        return clips if self.info.format_version == 1 else clips & set(self.info.unchecked_clips)

    def lookup(self, keys: Iterable[tuple[str, str]]) -> list[np.ndarray | None]:
        """For each id and text, a (frames, width) float16 view of the file, or None."""
        rows = map(self.rows.get, keys)
        return [row.frames if row and len(row.frames) else None for row in rows]

    def note_read(self, size: int) -> None:
        """Keeps resident memory flat. Pages handed back stay in the system's file cache."""
        self._bytes_read += size
        if self._bytes_read > RESIDENT_BYTES and hasattr(self._map, "madvise"):
            self._map.madvise(mmap.MADV_DONTNEED)
            self._bytes_read = 0


def feature_path(corpus: str, modality: str, name: str) -> Path:
    return workspace.home() / "features" / corpus / modality / f"{name}.arrow"


def feature_sets(corpus: str, modality: str) -> list[FeatureSet]:
    """The default comes first."""
    folder = feature_path(corpus, modality, "any").parent
    named = (folder / DEFAULT).read_text(encoding="utf-8") if (folder / DEFAULT).exists() else ""
    sets = map(FeatureSet, folder.glob("*.arrow"))
    return sorted(sets, key=lambda one: (one.info.name != named, one.info.rank, one.info.name))


def make_default(path: Path) -> None:
    default = path.with_name(DEFAULT)
    with atomic.exclusive(default, wait=True), atomic.replacing_file(default) as draft:
        draft.write_text(path.stem, encoding="utf-8")


def clip_digest(path: str | None, boxes: Mapping[int, Any] | None = None) -> str:
    """A clip's identity, wherever it lies. Empty if there is no such file."""
    if not path or not Path(path).is_file():
        return ""
    return short_digest([file_sha256(Path(path)), sorted((boxes or {}).items())])


def content_digest(rows: Iterable[FeatureRow]) -> str:
    return short_digest(sorted((row.id, row.text, row.clip, len(row.frames)) for row in rows))


def open_features(corpus: str, modality: str, name: str) -> FeatureSet:
    sets = {found.info.name: found for found in feature_sets(corpus, modality)}
    if not sets:
        raise UserError(
            f"{corpus} has no {modality} features. To make them from its clips, run: "
            f"mmintent extract {corpus}\n"
            "Or put feature files beside its tables, and run: "
            f"mmintent prepare {corpus} --source FOLDER\n"
            "To train on the words alone, add modalities=text"
        )
    if name != "auto" and name not in sets:
        raise UserError(f"{corpus} has no {modality} features named {name}. {suggest(name, sets)}")
    return next(iter(sets.values())) if name == "auto" else sets[name]


def write_features(path: Path, info: FeatureInfo, rows: Iterable[FeatureRow]) -> None:
    """Streams the rows into `path`, a few megabytes at a time."""
    types = dict.fromkeys(FeatureRow._fields, pa.string())
    types["frames"] = pa.list_(pa.list_(pa.float16(), info.width))
    schema = pa.schema(types, metadata={"mmintent": msgspec.json.encode(info)})
    with pa.OSFile(str(path), "wb") as sink, pa.ipc.new_file(sink, schema) as writer:
        pending: list[FeatureRow] = []
        size = 0
        for row in chain(rows, [None]):
            if row is not None:
                # A copy, so that the file that it is a view of can be closed.
                pending.append(row._replace(frames=np.require(row.frames, requirements="O")))
                size += row.frames.nbytes
            if pending and (row is None or size >= BATCH_BYTES):
                ids, texts, frames, clips, notes = map(list, zip(*pending, strict=True))
                values = pa.array(np.concatenate(frames).ravel())
                offsets = np.cumsum([0, *map(len, frames)], dtype=np.int32)
                column = pa.ListArray.from_arrays(
                    offsets, pa.FixedSizeListArray.from_arrays(values, info.width)
                )
                columns = [ids, texts, column, clips, notes]
                writer.write_batch(pa.record_batch(columns, schema=schema))
                pending, size = [], 0
