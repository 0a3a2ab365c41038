"""Finds the tables of the user's own folder, and the split that each one holds."""

import re
from collections import defaultdict
from pathlib import Path

from mmintent.corpora.source import SPLIT_NAMES
from mmintent.errors import UserError, list_briefly
from mmintent.files.tables import format_of
from mmintent.runtime.console import notice

# These hold settings and statistics more often than rows, so any other table comes first.
SETTINGS_SUFFIXES = (".json", ".yml", ".yaml")
# `train_v2`, `train (1)`, `train-copy2`
_VERSION = re.compile(r"(?:(?<![a-z])(?:v|ver|version|rev|copy|draft)[ ._-]?|\()\d")
_SHARD = re.compile(r"\d+-of-(\d+)")


def split_files(folder: Path) -> dict[Path, str | None]:
    """Each table that is read, with its split if the folder has several. The rest are named."""
    files = [
        path
        for path in sorted(folder.iterdir())
        if path.is_file() and not path.name.startswith((".", "~$"))
    ]
    by_split = defaultdict(list)
    for path in filter(format_of, files):
        by_split[_split_of(path)].append(path)
    tables = {split: _likeliest(paths) for split, paths in by_split.items()}
    unnamed = tables.pop(None, [])
    if not tables and len(unnamed) != 1:
        raise UserError(
            f"Looked in {folder} for tables named train, dev and test, and found "
            f"{list_briefly([path.name for path in unnamed or files]) or 'no file'}. "
            "Give one file as --source."
        )
    for split, paths in tables.items():
        _check_shards(folder, str(split), paths)
    chosen = {path: split for split, paths in tables.items() for path in paths}
    if not chosen or tables.keys() == {"train"} or len(chosen) == 1:
        chosen = dict.fromkeys(chosen or unnamed)
    others = [p.name for p in files if p not in chosen and (format_of(p) or _split_of(p))]
    if others:
        read = list_briefly([path.name for path in chosen], 6)
        notice(f"{folder}: only {read} are read. Passed over: {list_briefly(others, 20)}.")
    return dict(sorted(chosen.items()))


def several_versions(folder: Path, split: str, paths: list[Path]) -> UserError:
    names = list_briefly([path.name for path in paths], 10)
    return UserError(f"{folder} has several {split} tables: {names}. Keep one.")


def _split_of(path: Path) -> str | None:
    """`train.csv`, `calls_dev.tsv` and `test-00000-of-00002.parquet` each name one."""
    words = re.findall(r"[a-z]+", path.stem.lower())
    splits = {SPLIT_NAMES[word] for word in words if word in SPLIT_NAMES}
    return splits.pop() if len(splits) == 1 else None


def _likeliest(paths: list[Path]) -> list[Path]:
    return [path for path in paths if path.suffix.lower() not in SETTINGS_SUFFIXES] or paths


def _check_shards(folder: Path, split: str, paths: list[Path]) -> None:
    """Several files of one split are joined only if they are its numbered parts."""
    names = [path.name.lower() for path in paths]
    is_numbered = len({re.sub(r"\d+", "0", name) for name in names}) == 1
    versions = {tuple(re.findall(rf"{_VERSION.pattern}[\d.]*", name)) for name in names}
    if not is_numbered or len(versions) > 1:
        raise several_versions(folder, split, paths)
    counts = {int(shard[1]) for name in names if (shard := _SHARD.search(name))}
    if counts and counts != {len(paths)}:
        raise UserError(
            f"{folder} has {len(paths)} {split} shards, and their names speak of "
            f"{' and '.join(map(str, sorted(counts)))}: {list_briefly(names, 10)}. "
            "Keep one whole set."
        )
