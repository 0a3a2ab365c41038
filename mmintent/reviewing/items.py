"""The rows of each queue, as their sources have them."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from mmintent.corpora.identity import ID_DIGITS, content_digest
from mmintent.corpora.validation import MAX_TEXT_CHARACTERS
from mmintent.errors import list_briefly
from mmintent.files.tables import read_table
from mmintent.inference.input_files import open_input
from mmintent.language.text import clean_text, name_key, text_key
from mmintent.runtime.console import notice
from mmintent.schema import SCORED, Row
from mmintent.store.corpus import Corpus
from mmintent.store.corrections import Queue, synthetic_key
from mmintent.store.journal import journal_path, read_journal
from mmintent.store.utterances import read_provenance
from mmintent.synthetic.cleaning import KeptRow, Pool
from mmintent.synthetic.filtering import COLUMNS, ORIGIN_COLUMNS
from mmintent.synthetic.replies import read_utterances
from mmintent.synthetic.tracing import prompt_name

# Rows that were dropped for any other reason are copies, and nothing is lost with them.
WORTH_A_LOOK = ("near duplicate", "under two labels", "chatter", "too long")


@dataclass(frozen=True, slots=True)
class Item:
    queue: Queue
    # What the log of corrections knows it by.
    key: str
    row: Row
    # As in the log's `Entry`. A synthetic row that was cleaned away has `dropped_for`.
    details: dict[str, str] = field(default_factory=dict)


def real_items(source: Corpus) -> list[Item]:
    return [Item("real", source.history.review_key(row.id), row) for row in source.rows_by_split()]


def synthetic_items(corpus: Corpus, path: Path) -> list[Item]:
    """The file's rows, and those that the job behind it dropped."""
    indices, names = corpus.label_indices(), corpus.labels.names
    real = zip(
        corpus.column("text", "train"), (names[at] for at in corpus.targets("train")), strict=True
    )
    pool, items = Pool(corpus.held_out_keys, real), dict[str, Item]()

    def note(row: KeptRow, reason: str = "") -> None:
        if not reason or reason in WORTH_A_LOOK:
            key, details = synthetic_key(row.text), {"prompt": row.origin["prompt"]}
            details |= {"dropped_for": reason} if reason else {}
            source = Row(row.origin["place"], key, row.text, row.label, None)
            items.setdefault(key, Item("synthetic", key, source, details))

    def add(text: str, label: str, place: str, prompt: str) -> None:
        if name_key(label) in indices:
            pool.add(text, names[indices[name_key(label)]], {"place": place, "prompt": prompt})

    pool.on_drop, records = note, read_table(path, COLUMNS, ORIGIN_COLUMNS)
    for record in records:
        add(record["text"], record["label"], Path(record.place).name, record["prompt"])
    for row in (row for kept in pool.kept.values() for row in kept.values()):
        note(row)
    if provenance := read_provenance(path):
        requests = {}
        for line in read_journal(journal_path(provenance.job)):
            if line.request and corpus.held_out_marks.isdisjoint(line.request.demonstrations):
                requests[line.id] = line.request.label
            elif line.reply and line.id in requests:
                for text in read_utterances(line.reply):
                    if synthetic_key(text) not in items:
                        prompt = prompt_name("", provenance.job, line.id)
                        add(text, requests[line.id], f"reply {line.id}", prompt)
    return list(items.values())


def unlabelled_items(source: Corpus, table: Path) -> tuple[list[Item], list[Row]]:
    """The rows that could join train, and all rows of the table, for the turns before them."""
    rows = list(open_input(table).rows())
    known = set(map(text_key, source.column("text")))
    clips = {*source.column("audio"), *source.column("video")}
    speakers, trained = (
        {name_key(name) for name in source.column("speaker", *splits) if name}
        for splits in (SCORED, ["train"])
    )
    # Only where the corpus itself keeps each speaker to one split.
    held_out = speakers if speakers.isdisjoint(trained) else set()
    items, left_out = dict[str, Item](), Counter[str]()
    for row in rows:
        row.text, clip = clean_text(row.text), row.clip("audio")
        words = text_key(row.text)
        if not 0 < len(row.text) <= MAX_TEXT_CHARACTERS:
            left_out["with no text, or far too much"] += 1
        elif clip in clips if clip else words in known:
            left_out["already in the corpus, or repeated"] += 1
        elif name_key(row.speaker or "") in held_out:
            left_out["by a speaker of validation or test"] += 1
        else:
            known.add(words)
            clips.add(clip)
            row.place = Path(row.place).name
            row.id = f"u{content_digest(row)[:ID_DIGITS]}"
            cells = {name: getattr(row, name) for name in ("place", "audio", "video", "speaker")}
            details = {name: cell for name, cell in cells.items() if cell}
            items[row.id] = Item("unlabelled", row.id, row, details)
    if left_out:
        notice(
            f"{table}: left out {list_briefly([f'{n:,} {why}' for why, n in left_out.items()])}."
        )
    return list(items.values()), rows
