"""A job's requests and replies, appended to a file as they happen, so none is paid for twice."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from mmintent import workspace
from mmintent.store.marks import words_mark
from mmintent.synthetic.prompts import Request
from mmintent.synthetic.replies import Reply

FORMAT_VERSION = 2
_QUOTED = re.compile(r'"(?:[^"\\\n]|\\.)*"')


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
                entry = workspace.decode_versioned(line, Entry, FORMAT_VERSION, path)
                if entry.format_version == 1 and entry.request:
                    shown = _quoted_examples(entry.request)
                    entry = replace(entry, request=replace(entry.request, demonstrations=shown))
                yield entry


def upgrade_journal(path: Path, briefs: Mapping[str, str]) -> None:
    """Rewrites a journal of format 1, whose name shows that its intents had these `briefs`."""
    if not any(entry.format_version == 1 for entry in read_journal(path)):
        return
    entries = []
    for entry in read_journal(path):
        request = entry.request
        if request and not request.brief:
            request = replace(request, brief=briefs.get(request.label, ""))
        entries.append(Entry(entry.id, request, entry.reply))
    workspace.write_json_lines(path, entries)


def _quoted_examples(request: Request) -> list[str]:
    """Format 1 has a request's demonstrations only in its last message, as JSON strings."""
    marks = []
    for line in request.messages[-1]["content"].split("\n"):
        for quoted in () if '{"utterances"' in line else _QUOTED.findall(line):
            with suppress(ValueError):
                marks.append(words_mark(json.loads(quoted)))
    return marks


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
