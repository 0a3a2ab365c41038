"""A job's requests and replies, appended to a file as they happen, so none is paid for twice."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import msgspec

from mmintent import workspace
from mmintent.synthetic.prompts import Request
from mmintent.synthetic.replies import Reply

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Entry:
    """With a request: it is about to be sent. With a reply: it came. With neither: it was free."""

    id: str
    request: Request | None = None
    reply: Reply | None = None
    format_version: int = FORMAT_VERSION


def journal_path(job: str) -> Path:
    return workspace.home() / "utterances" / "jobs" / f"{job}.jsonl"


def read_journal(path: Path) -> Iterator[Entry]:
    if not path.exists():
        return
    with path.open("rb") as file:
        for line in file:
            if line.endswith(b"\n"):
                yield workspace.decode_versioned(line, Entry, FORMAT_VERSION, path)


def drop_torn_line(path: Path) -> None:
    """A kill or a full disk can leave half a line, which the next entry must not be joined to."""
    if path.exists():
        os.truncate(path, path.read_bytes().rfind(b"\n") + 1)


def append(path: Path, entry: Entry) -> None:
    with path.open("ab") as file:
        file.write(msgspec.json.encode(entry) + b"\n")
        if entry.reply:
            file.flush()
            os.fsync(file.fileno())
