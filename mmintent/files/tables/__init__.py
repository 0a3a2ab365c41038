"""The one reader of tables, from a file or from memory. Every cell comes out as text."""

from mmintent.files.tables.headers import Headings, MissingColumns, MissingHeader
from mmintent.files.tables.in_memory import InMemory, is_in_memory
from mmintent.files.tables.reading import (
    SUFFIXES,
    Record,
    Table,
    format_of,
    read_table,
    stream_table,
)
from mmintent.files.tables.text_files import WrongEncoding

__all__ = [
    "SUFFIXES",
    "Headings",
    "InMemory",
    "MissingColumns",
    "MissingHeader",
    "Record",
    "Table",
    "WrongEncoding",
    "format_of",
    "is_in_memory",
    "read_table",
    "stream_table",
]
