"""Parquet files, and the Arrow tables that they and a `Dataset` hold."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from mmintent.errors import UserError
from mmintent.files.tables import headers, limits
from mmintent.files.tables.headers import Headings, NumberedRows

BATCH_ROWS = 256


def parquet_rows(path: Path, required: Headings, wanted: Headings) -> NumberedRows:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        file = pq.ParquetFile(path)
        limits.check_length(path, file.metadata.num_rows)
        used = headers.wanted_headings(path, file.schema_arrow.names, required, wanted)
        # A value that repeats is stored once, so the size is known only by unpacking.
        limits.check_size(path, _unpacked_size(file.iter_batches(BATCH_ROWS, columns=used)))
        table = file.read(used)
    except pa.ArrowException as error:
        raise UserError(f"{path} is not a whole Parquet file: {error}") from None
    described = json.loads((table.schema.metadata or {}).get(b"huggingface", b"{}"))
    return arrow_rows(table, described.get("info", {}).get("features", {}), first_number=1)


def arrow_rows(table: Any, features: dict[str, Any], first_number: int) -> NumberedRows:
    """`datasets` keeps a ClassLabel as numbers, and its names among the `features`."""
    columns = table.to_pydict()
    for column, feature in features.items():
        if isinstance(feature, dict) and "names" in feature and column in columns:
            names = dict(enumerate(feature["names"]))
            columns[column] = [names.get(index) for index in columns[column]]
    return [(0, list(columns)), *enumerate(zip(*columns.values(), strict=True), first_number)]


def _unpacked_size(batches: Iterable[Any]) -> int:
    """The size of the batches in memory, counted no further than the limit."""
    size = 0
    for batch in batches:
        if (size := size + batch.nbytes) > limits.MAX_BYTES:
            break
    return size
