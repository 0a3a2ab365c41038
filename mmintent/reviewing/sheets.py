"""A queue as a spreadsheet, and the edits to such a sheet as corrections."""

from collections import Counter
from pathlib import Path

from mmintent.errors import UserError, bullets
from mmintent.files import atomic
from mmintent.files.digests import short_digest
from mmintent.files.tables import Record, read_table
from mmintent.files.tables.writing import unescaped, write_table
from mmintent.language.text import clean_text, name_key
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

    def cells(at: int) -> dict[str, object]:
        item, row = queues.item(queue, at), queues.describe(queue, at)
        likely, probability = row["likely"][0] if row["likely"] else (None, None)
        marks = (*map(_mark, (row["text"], name_key(row["label"]))), len(ledger.log.entries))
        row |= {"likely": likely, "probability": probability and round(probability, 3)}
        row |= {"queue": queue, "as_written": "w{}-{}-{}".format(*marks)}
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
    edits, problems, seen = [], [], dict[str, str]()
    for record in records:
        record = Record(
            record.place, {name: unescaped(cell) for name, cell in record.cells.items()}
        )
        try:
            if seen.setdefault(record["id"], record.place) != record.place:
                raise UserError(f"The id {record['id']!r} is also at {seen[record['id']]}.")
            if edit := _edit(record, _item(record, real), ledger, by):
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
    record: Record, item: Item | None, ledger: Ledger, by: Decider
) -> tuple[Item, Entry] | None:
    """Only a cell that was edited counts, so an old sheet takes back nothing decided since."""
    cells, verdict = (clean_text(record["text"]), record["label"]), name_key(record["decision"])
    if verdict not in ("", *ACCEPTING, *DROPPING):
        raise UserError(f"The decision {record['decision']!r} should be accept, drop or empty.")
    now = ledger.standing(item) if item else Standing("", "")
    marks, present = (
        [_mark(cells[0]), _mark(name_key(cells[1]))],
        [_mark(now.text), _mark(name_key(now.label))],
    )
    *written, lines = record["as_written"].lower().removeprefix("w").split("-")
    written = written if len(written) == 2 and lines.isdigit() else present
    is_edited = [mark != was for mark, was in zip(marks, written, strict=True)]
    if not (any(is_edited) or verdict):
        return None
    if item is None:
        raise UserError(f"There is no row {record['id']!r} in {ledger.source.name}.")
    text, label = (
        cell if edited else held
        for cell, edited, held in zip(cells, is_edited, (now.text, now.label), strict=True)
    )
    entry = ledger.entry_for(item, Standing(text, label, verdict in DROPPING), by)
    later = ledger.log.entries_about(item.queue, item.key, int(lines) if lines.isdigit() else 0)
    outcomes = [(one.action, one.text, ledger.naming(one.label)) for one in (entry, *later)]
    # It was applied before, though it may have been decided otherwise since.
    if (
        outcomes[0] in (outcomes[1:] if written is not present else outcomes[1:][-1:])
        and not now.change
    ):
        return None
    if present[0] not in (written[0], marks[0]) and not later:
        raise UserError(f"Since the sheet was written, this row has become {now.text!r}.")
    return item, entry


def _mark(text: str) -> str:
    return short_digest(text)[:6]
