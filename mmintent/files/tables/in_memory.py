"""A pandas `DataFrame`, and a `Dataset` or `DatasetDict`."""

import sys
from dataclasses import dataclass
from typing import Any

from mmintent.files.tables import headers, limits
from mmintent.files.tables.headers import Headings, NumberedRows
from mmintent.files.tables.parquet import arrow_rows


@dataclass(frozen=True, eq=False)
class InMemory:
    """A `DataFrame` or a `Dataset`, with the name that messages give it."""

    name: str
    data: Any

    def __str__(self) -> str:
        return self.name

    @classmethod
    def parts_of(cls, data: Any) -> dict[str, "InMemory"]:
        """A `DatasetDict`'s tables by their keys. A single table has the empty key."""
        if _is_a(data, "datasets", "DatasetDict"):
            return {str(key): cls(f"the {key} Dataset", part) for key, part in data.items()}
        return {"": cls(f"the {type(data).__name__}", data)}


def is_in_memory(value: Any) -> bool:
    kinds = [("pandas", "DataFrame"), ("datasets", "Dataset"), ("datasets", "DatasetDict")]
    return any(_is_a(value, *kind) for kind in kinds)


def in_memory_rows(table: InMemory, required: Headings, wanted: Headings | None) -> NumberedRows:
    data = table.data
    limits.check_length(table, len(data))
    if not _is_a(data, "pandas", "DataFrame"):
        used = headers.wanted_headings(table, data.column_names, required, wanted)
        cells = data.select_columns(used).with_format("arrow")[:]
        return arrow_rows(used, [cells], data.features.to_dict(), first_number=0)
    index = data.index.tolist()
    if data.index.name is not None and data.index.name not in data.columns:
        data = data.reset_index()
    used = headers.wanted_headings(table, list(data.columns), required, wanted)
    data = data.loc[:, data.columns.isin(used)]
    cells = data.to_numpy(dtype=object, na_value=None).tolist()
    return [(0, list(data.columns)), *zip(index, cells, strict=True)]


def _is_a(value: Any, module: str, kind: str) -> bool:
    """Checks the type without importing its module, which whoever has such a value has done."""
    return isinstance(value, getattr(sys.modules.get(module), kind, ()))
