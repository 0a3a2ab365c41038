"""Writes JSON files whole, and reads records that carry a format version."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from mmintent.errors import UserError
from mmintent.files.atomic import replacing_file

T = TypeVar("T")


def write_json(path: Path, value: Any) -> None:
    with replacing_file(path) as draft:
        draft.write_bytes(msgspec.json.format(msgspec.json.encode(value)) + b"\n")


def write_json_lines(path: Path, rows: Iterable[Any]) -> None:
    with replacing_file(path) as draft:
        draft.write_bytes(msgspec.json.Encoder().encode_lines(rows))


def decode_versioned(data: bytes, kind: type[T], newest: int, place: Path) -> T:
    """Reads a stored JSON record, unless a later release wrote it in a later format."""
    try:
        record = msgspec.json.decode(data, type=dict)
        version = record.get("format_version", 0)
        if version > newest:
            raise UserError(
                f"{place} has format version {version}, and this mmintent reads up to {newest}. "
                "Upgrade mmintent."
            )
        return msgspec.convert(record, kind)
    except msgspec.DecodeError as error:
        raise UserError(f"{place} is damaged: {error}. Delete it and make it again.") from None
