"""Writes a corpus. It is apart from the reading, which has to work without `datasets`."""

from collections.abc import Iterator
from contextlib import contextmanager
from operator import attrgetter
from pathlib import Path

import datasets
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from mmintent.files.digests import short_digest
from mmintent.files.json_files import write_json
from mmintent.schema import COLUMNS, MEDIA, SPLITS, Labels, Row
from mmintent.store.corpus import BOXES, MANIFEST, Manifest


def columns_of(rows: list[Row], targets: np.ndarray) -> dict[str, list]:
    columns = {column: list(map(attrgetter(column), rows)) for column in COLUMNS}
    return columns | {"label": targets.tolist()}


def arrow_schema(labels: Labels) -> pa.Schema:
    """With the metadata from which `datasets` reads the labels' names."""
    names = list(labels.names)
    features = datasets.Features({column: datasets.Value("string") for column in COLUMNS})
    features["label"] = datasets.ClassLabel(names=names) if names else datasets.Value("float64")
    features["turn"] = datasets.Value("int64")
    return features.arrow_schema


def write_corpus(
    folder: Path, rows: list[Row], targets: np.ndarray, boxes: list[dict], manifest: Manifest
) -> None:
    columns = columns_of(rows, targets)
    splits = np.array([row.split for row in rows])
    table = pa.table(columns, schema=arrow_schema(manifest.labels))

    corpus = datasets.DatasetDict(
        {
            split: datasets.Dataset(
                table.filter(splits == split),
                # `datasets` keys its caches on this, so the media paths count here.
                fingerprint=short_digest(
                    [manifest.fingerprint, split, [columns[kind] for kind in MEDIA]]
                ),
            )
            for split in SPLITS
        }
    )
    with _without_progress_bars():
        corpus.save_to_disk(str(folder))
    if boxes:
        pq.write_table(pa.Table.from_pylist(boxes), folder / BOXES)
    write_json(folder / MANIFEST, manifest)


@contextmanager
def _without_progress_bars() -> Iterator[None]:
    shown = not datasets.are_progress_bars_disabled()
    datasets.disable_progress_bars()
    try:
        yield
    finally:
        if shown:
            datasets.enable_progress_bars()
