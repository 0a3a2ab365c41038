"""The note in an exported Parquet file, which says of its labels what the columns cannot."""

from dataclasses import dataclass
from pathlib import Path

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq

from mmintent.files.json_files import decode_versioned
from mmintent.schema import Labels

FORMAT_VERSION = 1
KEY = b"mmintent"


@dataclass(frozen=True)
class _Note:
    format_version: int
    labels: Labels


def with_export_note(rows: pa.Table, labels: Labels) -> pa.Table:
    note = msgspec.json.encode(_Note(FORMAT_VERSION, labels))
    return rows.replace_schema_metadata({**(rows.schema.metadata or {}), KEY: note})


def read_export_note(path: Path) -> Labels | None:
    """None for a file that `export` did not write."""
    metadata = pq.read_schema(path).metadata if path.suffix.lower() == ".parquet" else None
    if not metadata or KEY not in metadata:
        return None
    return decode_versioned(metadata[KEY], _Note, FORMAT_VERSION, path).labels
