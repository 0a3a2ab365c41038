"""A job's requests and replies, appended to a file as they happen, so none is paid for twice."""

import json
import mmap
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import msgspec

from mmintent.files import atomic
from mmintent.files.json_files import decode_versioned, write_json, write_json_lines
from mmintent.runtime import workspace
from mmintent.store.marks import words_mark

FORMAT_VERSION = 2
LINK_FORMAT_VERSION = 1
FRAMING_BYTES = 64
_QUOTED = re.compile(r'"(?:[^"\\\n]|\\.)*"')

# Texts with their log probabilities: the token that was chosen, and then its rivals.
TokenChoices = list[tuple[str, float]]


@dataclass(frozen=True)
class Request:
    id: str
    label: str
    # A content is a text, or a list of parts in the API's form.
    messages: list[dict[str, Any]]
    max_tokens: int
    # The `words_mark` of each example that the messages show.
    demonstrations: list[str] = field(default_factory=list)
    # What the intent's entry in `IntentSet.briefs` was. Empty in a journal of format 1.
    brief: str = ""
    # The most tokens of what is no text in `messages`: pictures, sound, or text that was left out.
    unwritten_bytes: int = 0

    @property
    def written_bytes(self) -> int:
        texts = (part.get("text", "") for message in self.messages for part in parts_of(message))
        return FRAMING_BYTES + sum(len(text.encode()) + 16 for text in texts)

    @property
    def prompt_bytes(self) -> int:
        """No tokenizer makes more tokens than this, the chat template's included."""
        return self.written_bytes + self.unwritten_bytes

    def with_parts(self, parts: list[dict[str, Any]], tokens: int) -> "Request":
        """With pictures or sound before the last message's text."""
        *earlier, last = self.messages
        messages = [*earlier, last | {"content": parts + parts_of(last)}]
        return replace(self, messages=messages, unwritten_bytes=self.unwritten_bytes + tokens)


def parts_of(message: dict[str, Any]) -> list[dict[str, Any]]:
    content = message["content"]
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


@dataclass(frozen=True)
class Reply:
    content: str
    # The API's finish reason, or `refusal`.
    finish: str
    input_tokens: int
    output_tokens: int
    # False where the server reported no usage, so the counts are estimates.
    counted: bool = True
    # What the server sent apart as thinking. Kept only if there was no content.
    reasoning: str = ""
    # The part of `output_tokens` that the server did not count against the request's limit.
    unlimited_tokens: int = 0
    # Its last tokens, if their probabilities were asked for and given.
    tokens: list[TokenChoices] = field(default_factory=list)

    @property
    def is_cut(self) -> bool:
        return self.finish in ("length", "content_filter")


@dataclass(frozen=True)
class JournalLine:
    """One event of the request `id`.

    A line with a `request` is written before that is sent, and one with a `reply` when that has
    come. A line with neither says that the request failed and was not billed.
    """

    id: str
    request: Request | None = None
    reply: Reply | None = None
    format_version: int = FORMAT_VERSION


def journal_path(job: str) -> Path:
    return workspace.home() / "utterances" / "jobs" / f"{job}.jsonl"


def answers_path(job: str) -> Path:
    """The journal of a `chat` run's questions."""
    return workspace.home() / "answers" / f"{job}.jsonl"


def read_journal(path: Path, start: int = 0) -> Iterator[JournalLine]:
    """From that byte on."""
    if not path.exists():
        return
    with path.open("rb") as file:
        file.seek(start)
        for line in file:
            if line.endswith(b"\n"):
                entry = decode_versioned(line, JournalLine, FORMAT_VERSION, path)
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
        entries.append(JournalLine(entry.id, request, entry.reply))
    write_json_lines(path, entries)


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
    if path.exists() and path.stat().st_size:
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as view:
            whole = view.rfind(b"\n") + 1
        os.truncate(path, whole)


def append(path: Path, entry: JournalLine) -> None:
    with path.open("ab") as file:
        file.write(msgspec.json.encode(entry) + b"\n")
        if entry.reply:
            file.flush()
            os.fsync(file.fileno())


@dataclass(frozen=True)
class _Link:
    """Names the job that some settings belong to."""

    format_version: int
    job: str


def linked_job(link: Path) -> str | None:
    if not link.exists():
        return None
    return decode_versioned(link.read_bytes(), _Link, LINK_FORMAT_VERSION, link).job


def link_job(link: Path, job: str) -> None:
    with atomic.exclusive(link, wait=True):
        write_json(link, _Link(LINK_FORMAT_VERSION, job))
