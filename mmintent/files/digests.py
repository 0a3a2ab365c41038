"""Digests, by which data and files are recognised."""

import hashlib
from pathlib import Path
from typing import Any

import msgspec


def short_digest(value: Any) -> str:
    """A short, stable identity for plain data."""
    return hashlib.sha256(msgspec.json.encode(value, order="sorted")).hexdigest()[:16]


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
