"""A prepared corpus as Hugging Face `datasets` sees it: writing, loading and exporting."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from operator import attrgetter
from pathlib import Path

import datasets
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from mmintent import workspace
from mmintent.corpora.source import Source
from mmintent.errors import UserError
from mmintent.schema import COLUMNS, MEDIA, SPLITS
from mmintent.store.corpus import BOXES, MANIFEST, Manifest, open_corpus
from mmintent.store.exports import with_export_note


def load(name: str) -> datasets.DatasetDict:
    """A prepared corpus, with `train`, `validation` and `test`."""
    return datasets.DatasetDict.load_from_disk(str(open_corpus(name).folder))


def export(name: str, out: str | Path) -> list[Path]:
    """Writes a prepared corpus into the folder `out`, as one Parquet file for each split."""
    corpus = open_corpus(name)
    folder = Path(out).expanduser()
    paths = {split: folder / f"{split}.parquet" for split in SPLITS}
    with workspace.exclusive(paths["train"]):
        for split, path in paths.items():
            if path.exists() and not _holds(path, corpus.splits[split]):
                raise UserError(f"{path} holds other rows. Delete it, or choose another --out.")
        for split, path in paths.items():
            with workspace.replacing_file(path) as draft:
                pq.write_table(with_export_note(corpus.splits[split], corpus.labels), draft)
    return list(paths.values())


def _holds(path: Path, rows: pa.Table) -> bool:
    try:
        return pq.read_table(path).equals(rows)
    except pa.ArrowInvalid:
        return False


def fingerprint_of(source: Source, targets: np.ndarray) -> str:
    """Changes with anything that a run learns from or is scored on, but for the clips."""
    columns = _columns(source, targets)
    content = [values for column, values in columns.items() if column not in MEDIA]
    parts = [source.labels.names, [row.split for row in source.rows], content]
    # A public corpus's name decides this, and its fingerprint is the same in every release.
    if source.labels.out_of_scope and not source.credit:
        parts.append([source.labels.out_of_scope])
    return workspace.digest(parts)


def _columns(source: Source, targets: np.ndarray) -> dict[str, list]:
    columns = {column: list(map(attrgetter(column), source.rows)) for column in COLUMNS}
    return columns | {"label": targets.tolist()}


def write_corpus(
    folder: Path, name: str, source: Source, targets: np.ndarray, manifest: Manifest
) -> None:
    names = list(source.labels.names)
    features = datasets.Features({column: datasets.Value("string") for column in COLUMNS})
    features["label"] = datasets.ClassLabel(names=names) if names else datasets.Value("float64")
    features["turn"] = datasets.Value("int64")
    columns = _columns(source, targets)
    splits = np.array([row.split for row in source.rows])
    table = pa.table(columns, schema=features.arrow_schema)

    corpus = datasets.DatasetDict(
        {
            split: datasets.Dataset(
                table.filter(splits == split),
                # `datasets` keys its caches on this, so the media paths count here.
                fingerprint=workspace.digest(
                    [manifest.fingerprint, split, [columns[kind] for kind in MEDIA]]
                ),
            )
            for split in SPLITS
        }
    )
    with _without_progress_bars():
        corpus.save_to_disk(str(folder))
    if source.boxes:
        boxes = pa.Table.from_pylist([asdict(box) for box in source.boxes])
        pq.write_table(boxes, folder / BOXES)
    workspace.write_json(folder / MANIFEST, manifest)
    (folder / "README.md").write_text(_card(name, source, corpus, manifest), encoding="utf-8")


def _card(name: str, source: Source, corpus: datasets.DatasetDict, manifest: Manifest) -> str:
    lines = ["---", f"pretty_name: {json.dumps(name)}", "---", f"# {name}", ""]
    if source.credit:
        lines += [source.credit.title, "", *(f"- {line}" for line in source.credit.lines()), ""]
    lines += ["| split | rows |", "|---|---|"]
    lines += [f"| {split} | {len(rows):,} |" for split, rows in corpus.items()]
    # Indented blocks, where a label or a file name cannot become markup.
    lines += ["", "## Labels", ""]
    lines += [f"    {label}" for label in source.labels.names or ["a real number"]]
    lines += ["", "## Sources (SHA-256)", ""]
    lines += [f"    {sha256}  {file}" for file, sha256 in manifest.sources.items()]
    lines += ["", f"Prepared by mmintent, corpus format {manifest.format_version}.", ""]
    return "\n".join(lines)


@contextmanager
def _without_progress_bars() -> Iterator[None]:
    shown = not datasets.are_progress_bars_disabled()
    datasets.disable_progress_bars()
    try:
        yield
    finally:
        if shown:
            datasets.enable_progress_bars()
