"""A queue as a spreadsheet, and the edits to such a sheet as corrections."""

from collections import Counter
from dataclasses import replace
from pathlib import Path
from uuid import uuid4

from mmintent.errors import UserError, bullets
from mmintent.files import atomic
from mmintent.files.digests import short_digest
from mmintent.files.tables import Record, read_table
from mmintent.files.tables.writing import unescaped, write_table
from mmintent.language.text import clean_text, name_key
from mmintent.language.typos import is_rewording
from mmintent.reviewing.items import Item, real_items
from mmintent.reviewing.ledger import Ledger
from mmintent.reviewing.queues import Queues
from mmintent.schema import Row
from mmintent.store.corrections import Decider, Entry
from mmintent.store.standing import Standing

SUFFIXES = (".csv", ".tsv", ".xlsx")
DETAILS = ("place", "audio", "video", "speaker", "prompt", "dropped_for")
HEADER = ("id", "text", "label", "decision", "likely", "probability", "reason", "status", "split")
HEADER_OF_SOURCE = ("queue", "source_text", "source_label", "as_written")
ACCEPTING = ("accept", "accepted", "keep", "ok", "yes", "y")
DROPPING = ("drop", "dropped", "delete", "remove")


def check_sheet_destination(path: Path, ledger: Ledger) -> None:
    if path.suffix.lower() not in SUFFIXES:
        raise UserError(f"--sheet {path} should end in {', '.join(SUFFIXES)}.")
    if not path.exists():
        return
    try:
        read_table(path, {"as_written": ["as_written"]})
        waiting = read_sheet(path, ledger, "person")
    except UserError:
        raise UserError(f"{path} is in the way. Delete it, or choose another --sheet.") from None
    if waiting:
        raise UserError(
            f"{path} has {len(waiting):,} edits that were not applied. First run: "
            f"mmintent review {ledger.source.name} --apply {path}"
        )


def write_sheet(path: Path, queues: Queues, queue: str) -> int:
    """The rows that wait come first. Returns the number of rows."""
    ranked, ledger = queues.rankings[queue], queues.ledger
    order = sorted(ranked.order.tolist(), key=lambda at: not ledger.is_open(queues.item(queue, at)))

    name = f"w{uuid4().hex[:8]}"

    def cells(at: int) -> dict[str, object]:
        item, row = queues.item(queue, at), queues.describe(queue, at)
        likely, probability = row["likely"][0] if row["likely"] else (None, None)
        marks = [name, *_marks(row["text"], row["label"])]
        row |= {"likely": likely, "probability": probability and round(probability, 3)}
        row |= {"queue": queue, "as_written": "-".join(marks)}
        row |= {"audio": item.row.audio, "video": item.row.video} | item.details
        # Only a real row can be looked up again when the sheet is read.
        return row | (
            {}
            if queue == "real"
            else {"source_text": item.row.text, "source_label": item.row.label}
        )

    rows = list(map(cells, order))
    extras = [name for name in (*DETAILS, *HEADER_OF_SOURCE) if any(row.get(name) for row in rows)]
    header = [*HEADER, *extras]
    with atomic.exclusive(path):
        write_table(path, header, lambda: ([row.get(name) for name in header] for row in rows))
    return len(rows)


def apply_sheet(path: Path, ledger: Ledger, by: Decider) -> dict[str, int]:
    """All of its edits, or none if one is wrong. Returns how many rows each kind of edit met."""
    with ledger.log.writing():
        ledger.refresh()
        edits = read_sheet(path, ledger, by)
        if edits:
            ledger.log.append([entry for _, entry in edits])
    ledger.refresh()
    return dict(Counter(ledger.status(item).rpartition(" by ")[0] for item, _ in edits))


def read_sheet(path: Path, ledger: Ledger, by: Decider) -> list[tuple[Item, Entry]]:
    """The edits that the log does not have yet."""
    optional = {name: [name] for name in ("decision", *DETAILS, *HEADER_OF_SOURCE)}
    records = read_table(path, {name: [name] for name in ("id", "text", "label")}, optional)
    real = {item.row.id: item for item in real_items(ledger.source)}
    applied = {(e.sheet[0], e.row): e.sheet[1:] for e in ledger.log.entries if e.sheet}
    edits, problems, seen = [], [], dict[str, str]()
    for record in records:
        record = Record(
            record.place, {name: unescaped(cell) for name, cell in record.cells.items()}
        )
        try:
            if seen.setdefault(record["id"], record.place) != record.place:
                raise UserError(f"The id {record['id']!r} is also at {seen[record['id']]}.")
            if edit := _edit(record, _item(record, real), ledger, by, applied):
                edits.append(edit)
        except UserError as error:
            problems.append(f"{record.place}: {error}")
    if problems:
        raise UserError(f"Nothing was applied. Mend these, and run it again:{bullets(problems)}")
    return edits


def _item(record: Record, real: dict[str, Item]) -> Item | None:
    key, queue = record["id"], record["queue"].lower()
    if queue not in ("synthetic", "unlabelled"):
        return real.get(key)
    if not (key and record["source_text"]):
        raise UserError("It has lost its id or its source_text. Write the sheet again.")
    details = {name: record[name] for name in DETAILS if record[name]}
    row = Row(record.place, key, record["source_text"], record["source_label"], None)
    row.audio, row.video = details.get("audio"), details.get("video")
    return Item(queue, key, row, details)  # type: ignore[arg-type]


def _edit(
    record: Record,
    item: Item | None,
    ledger: Ledger,
    by: Decider,
    applied: dict[tuple[str, str], list[str]],
) -> tuple[Item, Entry] | None:
    """Only a cell counts that was edited since the sheet was written, or last `applied`.

    So an old sheet takes back nothing that was decided elsewhere.
    """
    text, label, verdict = clean_text(record["text"]), record["label"], name_key(record["decision"])
    if verdict not in ("", *ACCEPTING, *DROPPING):
        raise UserError(f"The decision {record['decision']!r} should be accept, drop or empty.")
    now = ledger.standing(item) if item else Standing("", "")
    sheet, *written = record["as_written"].lower().split("-")
    if len(written) == 2:
        before = applied.get((sheet, item.key if item else ""), [*written, ""])
    else:
        # A sheet of the user's own making is held against the row as it stands.
        is_decided = verdict and item and not ledger.is_open(item)
        before = [
            *_marks(now.text, now.label),
            ("drop" if now.is_dropped else "keep") if is_decided else "",
        ]
    cells = [*_marks(text, label), verdict and ("drop" if verdict in DROPPING else "keep")]
    if cells == before:
        return None
    if item is None:
        raise UserError(f"There is no row {record['id']!r} in {ledger.source.name}.")
    known = {_marks(one, "")[0] for one in (now.text, item.row.text)}
    if known.isdisjoint([before[0], cells[0]]) and not is_rewording(text, now.text):
        raise UserError(f"Since the sheet was written, this row has become {now.text!r}.")
    wanted = Standing(
        now.text if cells[0] == before[0] else text,
        now.label if cells[1] == before[1] else label,
        verdict in DROPPING,
    )
    return item, replace(ledger.entry_for(item, wanted, by), sheet=[sheet, *cells])


def _marks(text: str, label: str) -> list[str]:
    return [short_digest(cell)[:6] for cell in (text, name_key(label))]
