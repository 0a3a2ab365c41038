"""Loads settings that people typed into frozen dataclasses, strictly."""

import dataclasses
import typing
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import msgspec.inspect

from mmintent.errors import UserError, suggest

T = TypeVar("T")


def load_dataclass(
    kind: type[T], values: Mapping[str, Any], prefix: str = "", place: object = None
) -> T:
    """Builds `kind` from values that may still be text. A nested dataclass takes dotted keys.

    Messages put `prefix` before each key, and start with `place`.
    """
    where = f"{place}: " if place else ""
    types = dict(leaf_types(kind))
    nested: dict[str, Any] = {}
    for key, value in values.items():
        *groups, leaf = key.split(".")
        if groups and types.get(groups[0]) == dict[str, Any]:
            groups, leaf = groups[:1], key.partition(".")[2]
        elif key in types:
            value = _convert(value, types[key], f"{where}{prefix}{key}")
        else:
            hint = suggest(prefix + key, [prefix + known for known in types])
            raise UserError(f"{where}Unknown setting {prefix}{key}. {hint}")
        group = nested
        for name in groups:
            group = group.setdefault(name, {})
        group[leaf] = value
    try:
        return msgspec.convert(nested, kind)
    except msgspec.ValidationError as error:
        raise UserError(f"{where}The settings are not complete: {error}.") from None


def leaf_types(kind: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each dotted key of a dataclass, with its type."""
    for name, hint in typing.get_type_hints(kind, include_extras=True).items():
        if dataclasses.is_dataclass(hint):
            yield from leaf_types(hint, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", hint


def _convert(value: Any, hint: Any, name: str) -> Any:
    expected = msgspec.inspect.type_info(hint)
    given, is_nested = value, isinstance(value, list | dict)
    if isinstance(expected, msgspec.inspect.VarTupleType):
        expected = expected.item_type
        if isinstance(value, str | int | Path):
            value = [part.strip() for part in str(value).strip("[]").split(",")]
            is_text = isinstance(expected, msgspec.inspect.StrType)
            value = value if is_text else [part.lower() for part in value]
        elif isinstance(value, list | tuple):
            value = [str(part) if isinstance(part, Path) else part for part in value]
    elif isinstance(expected, msgspec.inspect.StrType):
        value = value if is_nested else str(value)
    elif isinstance(value, str):
        value = value.strip().lower()
        if isinstance(expected, msgspec.inspect.BoolType):
            value = {"yes": True, "on": True, "no": False, "off": False}.get(value, value)
        elif value.startswith("."):
            value = f"0{value}"
    try:
        return msgspec.convert(value, hint, strict=False)
    except msgspec.ValidationError as error:
        cause = f"{(str(error) if is_nested else str(error).split(', got')[0]).replace('`', '')}."
        if isinstance(expected, msgspec.inspect.LiteralType):
            cause = f"Choose from: {', '.join(map(str, expected.values))}."
        elif "`str`, got `object`" in str(error):
            cause += " Put a text that contains ': ' in quotes."
        raise UserError(f"{name} cannot be {repr(given)[:80]}. {cause}") from None
