"""A finished suite: an index of runs in the workspace, by row and column."""

from dataclasses import dataclass
from pathlib import Path

from mmintent.files import atomic
from mmintent.files.digests import short_digest
from mmintent.files.json_files import decode_versioned, write_json
from mmintent.runtime import workspace
from mmintent.store.run import Run, open_run

FORMAT_VERSION = 1


@dataclass(frozen=True)
class _Index:
    format_version: int
    # Folder names, so that the workspace can be moved.
    runs: dict[str, dict[str, str]]


def write_suite(name: str, runs: dict[str, dict[str, Run]]) -> Path:
    folders = {
        row: {title: run.folder.name for title, run in by.items()} for row, by in runs.items()
    }
    path = workspace.home() / "suites" / f"{name}-{short_digest(folders)[:8]}.json"
    with atomic.exclusive(path, wait=True):
        write_json(path, _Index(FORMAT_VERSION, folders))
    return path


def is_suite_index(path: Path) -> bool:
    """Other files of JSON are tables."""
    if path.suffix != ".json" or not path.is_file():
        return False
    with path.open("rb") as file:
        return b'"format_version"' in file.read(64)


def read_suite(path: Path) -> dict[str, dict[str, Run]]:
    index = decode_versioned(path.read_bytes(), _Index, FORMAT_VERSION, path)
    folder = path.absolute().parent.parent / "runs"
    return {
        row: {title: open_run(folder / name) for title, name in by.items()}
        for row, by in index.runs.items()
    }
