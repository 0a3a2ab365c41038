"""A prepared corpus: a `datasets` folder with a manifest, read here with pyarrow alone."""

import shutil
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from mmintent.errors import UserError, list_briefly
from mmintent.files import atomic
from mmintent.files.digests import short_digest
from mmintent.files.json_files import decode_versioned
from mmintent.files.yaml_files import read_yaml
from mmintent.language.text import name_key, text_key
from mmintent.runtime import workspace
from mmintent.schema import SPLITS, Labels, Row, clip_of
from mmintent.stats.sampling import first_of_each, stratified_subset
from mmintent.store.corrected import Corrected, apply_corrections
from mmintent.store.corrections import Corrections
from mmintent.store.history import History, read_history
from mmintent.store.marks import text_mark, words_mark
from mmintent.store.standing import Naming

FORMAT_VERSION = 2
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
    # Counts the times that the fingerprint has changed, from 1.
    edition: int = 1
    # What the rows were dealt to splits with. None if the source gave them, or in format 1.
    seed: int | None = None
    # Labels that are gone, each with the one that its rows have now.
    renamed: dict[str, str] = field(default_factory=dict)
    # A table that can be edited draws `train.fraction` by id. Format 1 drew it by position.
    draws_by_id: bool = False


@dataclass(frozen=True)
class Corpus:
    name: str
    folder: Path
    manifest: Manifest
    splits: dict[str, pa.Table]
    corrected: Corrected = field(default_factory=Corrected)

    @property
    def labels(self) -> Labels:
        return self.manifest.labels

    def column(self, name: str, *splits: str) -> list:
        """The values of the given splits in order, or of all three."""
        return [
            value for split in splits or SPLITS for value in self.splits[split][name].to_pylist()
        ]

    def feature_keys(self, *splits: str) -> list[tuple[str, str]]:
        """What each row's features are stored under: its id, and its text in the source."""
        rows = zip(self.column("id", *splits), self.column("text", *splits), strict=True)
        return [(key, self.corrected.source_texts.get(key, text)) for key, text in rows]

    def targets(self, split: str) -> np.ndarray:
        return self.splits[split]["label"].to_numpy()

    def train_subset(self, fraction: float, seed: int, shots: int = 0) -> np.ndarray:
        """The rows of train that a run with that fraction or shots, and its prompts, may see."""
        if shots:
            if fraction < 1 or self.labels.task == "regression":
                raise UserError("train.shots needs intents, and cannot go with train.fraction.")
            targets = self.targets("train")
            rows = first_of_each(targets, shots, seed, self.column("id", "train"))
            # Out of scope is no intent, so all of its rows stay.
            return np.union1d(rows, np.flatnonzero(targets == self.labels.outputs))
        by_id = self.manifest.draws_by_id and fraction < 1
        ids = self.column("id", "train") if by_id else None
        return stratified_subset(self.targets("train"), fraction, seed, ids)

    def marks_outside(self, train_rows: np.ndarray) -> frozenset[str]:
        """The `words_mark`s of the train texts that only rows other than `train_rows` have."""
        texts = self.column("text", "train")
        if len(train_rows) == len(texts):
            return frozenset()
        return frozenset(map(words_mark, texts)) - {words_mark(texts[at]) for at in train_rows}

    def label_indices(self) -> dict[str, int]:
        """As `Labels.indices`, with the names that labels had before an edit."""
        indices = self.labels.indices()
        renamed = self.manifest.renamed.items()
        return {name_key(old): indices[name_key(new)] for old, new in renamed} | indices

    def rows(self) -> list[Row]:
        """In the order of the source that they were last read from."""
        by_id = {row.id: row for row in self.rows_by_split()}
        # Format 1 kept no order, but numbered the rows of a table that had no ids.
        order = self.history.places or sorted(by_id, key=lambda key: (len(key), key))
        return [by_id[key] for key in order if key in by_id]

    def rows_by_split(self) -> list[Row]:
        """In the order of `column`."""
        names, ids = self.labels.names, self.column("id")
        rows = map(
            Row,
            map(self.place_of, ids),
            ids,
            self.column("text"),
            [names[value] if names else str(value) for value in self.column("label")],
            [split for split in SPLITS for _ in range(len(self.splits[split]))],
            *map(self.column, ("audio", "video", "speaker", "dialogue_id", "turn")),
        )
        return list(rows)

    @cached_property
    def history(self) -> History:
        stored = read_history(self.folder)
        for key, text in self.corrected.source_texts.items():
            stored.former_marks.setdefault(key, []).extend([text_mark(text), words_mark(text)])
        if stored.places:
            stored.places.update(self.corrected.places)
        return stored

    def place_of(self, key: str) -> str:
        return self.history.places.get(key) or f"id {key}"

    def with_place(self, key: str, description: str) -> str:
        """`description`, then the file and line of the row with the id `key`."""
        place = self.history.places.get(key)
        return f"{description} at {place}" if place else description

    def clips(self, modality: str) -> list[str | None]:
        """Each row's file for that modality."""
        return list(map(clip_of, self.column(modality), self.column("video")))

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

    @cached_property
    def held_out_marks(self) -> frozenset[str]:
        """The `words_mark` of every wording that a validation or test row has had."""
        former = self.history.former_marks
        earlier = (former.get(key, ()) for key in self.column("id", "validation", "test"))
        return frozenset(map(words_mark, self.column("text", "validation", "test"))).union(*earlier)


def corpus_folder(name: str) -> Path:
    return workspace.home() / "corpora" / workspace.checked_name(name)


def prepared_names() -> list[str]:
    return sorted(path.parent.name for path in workspace.home().glob(f"corpora/[!.]*/{MANIFEST}"))


def is_prepared(name: str) -> bool:
    return (atomic.current_folder(corpus_folder(name)) / MANIFEST).exists()


def open_corpus(name: str) -> Corpus:
    """With what was decided in review."""
    corpus = open_uncorrected(name)
    corrections, manifest = Corrections(corpus.name), corpus.manifest
    if not (corrections.entries and corpus.labels.names):
        return corpus
    naming = Naming(corpus.labels, manifest.renamed, corrections)
    splits, labels, corrected = apply_corrections(
        corpus.splits, corpus.history, corrections, naming
    )
    if corrected.counts or labels != corpus.labels:
        content = [table.select(["id", "text", "label"]).to_pydict() for table in splits.values()]
        renamed = {old: naming(new) for old, new in manifest.renamed.items()} | naming.former_names
        fingerprint = short_digest([manifest.fingerprint, labels.names, content])
        renamed = {old: new for old, new in renamed.items() if new in labels.names}
        manifest = replace(manifest, labels=labels, fingerprint=fingerprint, renamed=renamed)
    return replace(corpus, manifest=manifest, splits=splits, corrected=corrected)


def open_uncorrected(name: str) -> Corpus:
    """As its source had it."""
    name = workspace.checked_name(name)
    if not is_prepared(name):
        source = "" if name in read_yaml(workspace.BUILT_IN_CORPORA) else " --source TABLE"
        others = f" (it has {list_briefly(prepared_names(), 10)})" if prepared_names() else ""
        raise UserError(
            f"There is no corpus {name} in {workspace.home()}{others}. "
            f"Run: mmintent prepare {name}{source}"
        )
    return read_corpus(name, atomic.current_folder(corpus_folder(name)))


def keep_format_1_copy(corpus: Corpus) -> None:
    """Copies a corpus in format 1 aside, since its runs and journals do not record their rows."""
    if corpus.manifest.format_version == 1:
        with atomic.replacing_folder(_format_1_folder(corpus.name)) as draft:
            shutil.copytree(corpus.folder, draft, dirs_exist_ok=True)


def open_format_1_copy(name: str) -> Corpus | None:
    folder = atomic.current_folder(_format_1_folder(name))
    return read_corpus(name, folder) if folder.exists() else None


def _format_1_folder(name: str) -> Path:
    return workspace.home() / "format-1-corpora" / name


def read_corpus(name: str, folder: Path) -> Corpus:
    path = folder / MANIFEST
    manifest = decode_versioned(path.read_bytes(), Manifest, FORMAT_VERSION, path)
    return Corpus(name, folder, manifest, {split: _read_split(folder / split) for split in SPLITS})


def _read_split(folder: Path) -> pa.Table:
    # Not mapped, since Windows could then not replace the folder.
    streams = (
        pa.ipc.open_stream(path.read_bytes()) for path in sorted(folder.glob("data-*.arrow"))
    )
    return pa.concat_tables(stream.read_all() for stream in streams)
