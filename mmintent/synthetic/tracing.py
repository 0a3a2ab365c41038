"""Traces each row of a table of utterances to the texts that its prompt showed."""

import re
from functools import cache
from pathlib import Path

from mmintent.files.tables import Record
from mmintent.language.text import text_key
from mmintent.store.journal import journal_path, read_journal
from mmintent.store.utterances import read_provenance
from mmintent.synthetic.replies import read_utterances

# `STYLE:JOB:REQUEST`
_PROMPT = re.compile(r".*?:([0-9a-f]{16}):(.+)")
Marks = frozenset[str]


def prompt_name(style: str, job: str, request: str) -> str:
    return f"{style}:{job}:{request}"


def request_of(prompt: object) -> str | None:
    named = _PROMPT.fullmatch(str(prompt))
    return named[2] if named else None


def trace_demonstrations(path: Path, records: list[Record]) -> list[Marks]:
    """For each record, the `words_mark`s of its prompt's demonstrations.

    They come from the job's journal. Where that is gone, a row is taken to have seen all that the
    record beside the file lists. A row that no job wrote has none.
    """
    record = read_provenance(path)
    everything = frozenset(record.demonstrations if record else ())
    requests, texts = cache(_by_request), cache(_by_text)

    def trace(row: Record) -> Marks:
        if named := _PROMPT.fullmatch(row["prompt"]):
            return requests(named[1]).get(named[2], everything)
        if record and journal_path(record.job).exists():
            return texts(record.job).get(text_key(row["text"]), frozenset())
        return everything

    return list(map(trace, records))


def _by_request(job: str) -> dict[str, Marks]:
    entries = read_journal(journal_path(job))
    return {e.id: frozenset(e.request.demonstrations) for e in entries if e.request}


def _by_text(job: str) -> dict[str, Marks]:
    shown, found = _by_request(job), dict[str, Marks]()
    for entry in read_journal(journal_path(job)):
        for text in read_utterances(entry.reply) if entry.reply else ():
            found.setdefault(text_key(text), shown[entry.id])
    return found
