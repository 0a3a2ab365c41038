"""A prepared corpus: a `datasets` folder with a manifest, read here with pyarrow alone."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from mmintent import workspace
from mmintent.errors import UserError, some
from mmintent.schema import SPLITS, Labels
from mmintent.text import text_key
from mmintent.yaml_files import read_yaml

FORMAT_VERSION = 1
MANIFEST = "corpus.json"
BOXES = "boxes.parquet"


@dataclass(frozen=True)
class Manifest:
    format_version: int
    labels: Labels
    # Changes whenever a row's id, text, label, speaker, dialogue or split does.
    fingerprint: str
    # The SHA-256 of each file that was read.
    sources: dict[str, str]


@dataclass(frozen=True)
class Corpus:
    name: str
    folder: Path
    manifest: Manifest
    splits: dict[str, pa.Table]

    @property
    def labels(self) -> Labels:
        return self.manifest.labels

    def column(self, name: str, *splits: str) -> list:
        """The values of the given splits in order, or of all three."""
        return [
            value for split in splits or SPLITS for value in self.splits[split][name].to_pylist()
        ]

    def targets(self, split: str) -> np.ndarray:
        return self.splits[split]["label"].to_numpy()

    def clips(self, modality: str) -> list[str | None]:
        """Each row's file for that modality. Without an audio file, the sound is the video's."""
        pairs = zip(self.column(modality), self.column("video"), strict=True)
        return [own or video for own, video in pairs]

    def boxes(self) -> dict[str, dict[int, list[float]]]:
        """The annotated speaker boxes, by row id and frame number."""
        found: dict[str, dict[int, list[float]]] = {}
        if (self.folder / BOXES).exists():
            for box in pq.read_table(self.folder / BOXES).to_pylist():
                found.setdefault(box["id"], {})[box["frame"]] = box["box"]
        return found

    @cached_property
    def held_out_keys(self) -> frozenset[str]:
        """The validation and test texts, by `text_key`. Only for dropping copies of them."""
        return frozenset(map(text_key, self.column("text", "validation", "test")))


def corpus_folder(name: str) -> Path:
    return workspace.home() / "corpora" / workspace.checked_name(name)


def prepared_names() -> list[str]:
    return sorted(path.parent.name for path in workspace.home().glob(f"corpora/[!.]*/{MANIFEST}"))


def is_prepared(name: str) -> bool:
    return (workspace.current_folder(corpus_folder(name)) / MANIFEST).exists()


def open_corpus(name: str) -> Corpus:
    name = workspace.checked_name(name)
    if not is_prepared(name):
        source = "" if name in read_yaml(workspace.BUILT_IN_CORPORA) else " --source TABLE"
        others = f" (it has {some(prepared_names(), 10)})" if prepared_names() else ""
        raise UserError(
            f"There is no corpus {name} in {workspace.home()}{others}. "
            f"Run: mmintent prepare {name}{source}"
        )
    return read_corpus(name, workspace.current_folder(corpus_folder(name)))


def read_corpus(name: str, folder: Path) -> Corpus:
    path = folder / MANIFEST
    manifest = workspace.decode_versioned(path.read_bytes(), Manifest, FORMAT_VERSION, path)
    return Corpus(name, folder, manifest, {split: _read_split(folder / split) for split in SPLITS})


def _read_split(folder: Path) -> pa.Table:
    shards = json.loads((folder / "state.json").read_bytes())["_data_files"]
    streams = (pa.ipc.open_stream(pa.memory_map(str(folder / s["filename"]))) for s in shards)
    return pa.concat_tables(stream.read_all() for stream in streams)
