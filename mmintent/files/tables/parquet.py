"""Parquet files, and the Arrow tables that they and a `Dataset` hold."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from mmintent.errors import UserError
from mmintent.files.tables import headers, limits
from mmintent.files.tables.headers import Headings, NumberedRows

BATCH_ROWS, READ_ROWS = 256, 8192


def parquet_rows(path: Path, required: Headings, wanted: Headings | None) -> NumberedRows:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        file = pq.ParquetFile(path)
        limits.check_length(path, file.metadata.num_rows)
        used = headers.wanted_headings(path, file.schema_arrow.names, required, wanted)
        # A value that repeats is stored once, so the size is known only by unpacking.
        limits.check_size(path, _unpacked_size(file.iter_batches(BATCH_ROWS, columns=used)))
        described = json.loads((file.schema_arrow.metadata or {}).get(b"huggingface", b"{}"))
        features = described.get("info", {}).get("features", {})
        yield from arrow_rows(used, file.iter_batches(READ_ROWS, columns=used), features, 1)
    except pa.ArrowException as error:
        raise UserError(f"{path} is not a whole Parquet file: {error}") from None


def arrow_rows(
    header: list[str], batches: Iterable[Any], features: dict[str, Any], first_number: int
) -> NumberedRows:
    """`datasets` keeps a ClassLabel as numbers, and its names among the `features`."""
    yield 0, header
    for batch in batches:
        columns = batch.to_pydict()
        for column, feature in features.items():
            if isinstance(feature, dict) and "names" in feature and column in columns:
                names = dict(enumerate(feature["names"]))
                columns[column] = [names.get(index) for index in columns[column]]
        yield from enumerate(zip(*map(columns.__getitem__, header), strict=True), first_number)
        first_number += len(batch)


def _unpacked_size(batches: Iterable[Any]) -> int:
    """The size of the batches in memory, counted no further than the limit."""
    size = 0
    for batch in batches:
        if (size := size + batch.nbytes) > limits.MAX_BYTES:
            break
    return size
