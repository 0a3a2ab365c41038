"""Audio and video features: one memory-mapped Arrow file for each set."""

import mmap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import msgspec
import numpy as np
import pyarrow as pa

from mmintent import workspace
from mmintent.errors import UserError, suggest

FORMAT_VERSION = 1
BATCH_BYTES = 16_000_000
# Pages of the file that were read count as the process's memory until they are handed back.
RESIDENT_BYTES = 64_000_000


@dataclass(frozen=True)
class FeatureInfo:
    format_version: int
    modality: str
    name: str
    width: int
    # How the set was made. Imported sets give `file` and `sha256`.
    origin: dict[str, str]
    # Among a corpus's sets for one modality, the lowest rank is the default.
    rank: int


class FeatureSet:
    """Frames by row. A row is known by id and text together, so a changed row has no frames."""

    def __init__(self, path: Path) -> None:
        with path.open("rb") as file:
            self._map = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        try:
            reader = pa.ipc.open_file(pa.py_buffer(self._map))
        except pa.ArrowInvalid:
            raise UserError(f"{path} is damaged. Delete it and prepare the corpus again.") from None
        described = reader.schema.metadata[b"mmintent"]
        self.info = workspace.decode_versioned(described, FeatureInfo, FORMAT_VERSION, path)
        self._bytes_read = 0
        self._frames: dict[tuple[str, str], np.ndarray] = {}
        for number in range(reader.num_record_batches):
            batch = reader.get_batch(number)
            offsets = batch["frames"].offsets.to_numpy()
            values = batch["frames"].values.values.to_numpy().reshape(-1, self.info.width)
            keys = zip(batch["id"].to_pylist(), batch["text"].to_pylist(), strict=True)
            for at, key in enumerate(keys):
                self._frames[key] = values[offsets[at] : offsets[at + 1]]

    def lookup(self, ids: Sequence[str], texts: Sequence[str]) -> list[np.ndarray | None]:
        """For each row, a (frames, width) float16 view of the file, or None."""
        return [self._frames.get(key) for key in zip(ids, texts, strict=True)]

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
    paths = feature_path(corpus, modality, "any").parent.glob("*.arrow")
    return sorted(map(FeatureSet, paths), key=lambda found: (found.info.rank, found.info.name))


def open_features(corpus: str, modality: str, name: str) -> FeatureSet:
    sets = {found.info.name: found for found in feature_sets(corpus, modality)}
    if not sets:
        raise UserError(
            f"{corpus} has no {modality} features. Put the feature files beside its tables and "
            f"run: mmintent prepare {corpus} --source FOLDER\n"
            "To train on the words alone, add modalities=text"
        )
    if name != "auto" and name not in sets:
        raise UserError(f"{corpus} has no {modality} features named {name}. {suggest(name, sets)}")
    return next(iter(sets.values())) if name == "auto" else sets[name]


def write_features(
    path: Path, info: FeatureInfo, rows: Iterable[tuple[str, str, np.ndarray]]
) -> None:
    """Streams (id, text, float16 frames) into `path`, a few megabytes at a time."""
    frames_type = pa.list_(pa.list_(pa.float16(), info.width))
    schema = pa.schema(
        {"id": pa.string(), "text": pa.string(), "frames": frames_type},
        metadata={"mmintent": msgspec.json.encode(info)},
    )
    with pa.OSFile(str(path), "wb") as sink, pa.ipc.new_file(sink, schema) as writer:
        pending: list[tuple[str, str, np.ndarray]] = []
        size = 0
        for row in chain(rows, [None]):
            if row is not None:
                pending.append(row)
                size += row[2].nbytes
            if pending and (row is None or size >= BATCH_BYTES):
                ids, texts, frames = zip(*pending, strict=True)
                values = pa.array(np.concatenate(frames).ravel())
                offsets = np.cumsum([0, *map(len, frames)], dtype=np.int32)
                column = pa.ListArray.from_arrays(
                    offsets, pa.FixedSizeListArray.from_arrays(values, info.width)
                )
                writer.write_batch(pa.record_batch([list(ids), list(texts), column], schema=schema))
                pending, size = [], 0
