"""What the user has done to `augment`'s output since it was written."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from mmintent.errors import UserError
from mmintent.files.digests import file_sha256, short_digest
from mmintent.store.utterances import Provenance, read_provenance

OutputRow = dict[str, Any]
# Gives the texts that a job's replies hold, by label and in order.
Replay = Callable[[], dict[str, list[str]]]


@dataclass(frozen=True)
class Edits:
    """Rows are known by `row_key`."""

    # The output's rows as they stand, with any fields that the user has added.
    rows: dict[str, OutputRow] = field(default_factory=dict)
    # Those of them that the user added, reworded or relabelled.
    own: frozenset[str] = frozenset()
    # Rows that were written once and are gone, among them the first wordings of edited ones.
    pruned: frozenset[str] = frozenset()


def row_key(text: str) -> str:
    return short_digest(text.encode(errors="replace").decode())


def read_edits(paths: list[Path], job: str, replay: Replay) -> Edits:
    """From those of `paths` that `job` wrote. A deleted file takes its edits with it."""
    rows: dict[str, OutputRow] = {}
    own: set[str] = set()
    pruned: set[str] = set()
    for path in paths:
        record = read_provenance(path) if path.exists() else None
        if record is None or record.job != job:
            continue
        found, sha256 = _read_rows(path), file_sha256(path)
        if record.format_version == 1 and sha256 != record.sha256:
            record = _with_written_rows(record, found, replay())
        changed = set(record.own)
        lost = set(record.pruned)
        if sha256 not in (record.sha256, record.previous_sha256):
            changed |= {k for k, row in found.items() if record.written.get(k) != row["label"]}
            lost |= record.written.keys()
        rows = rows | found | {key: rows[key] for key in own - changed}
        own |= changed & found.keys()
        pruned |= lost - found.keys()
    rows = {key: row for key, row in rows.items() if key not in pruned}
    return Edits(rows, frozenset(own - pruned), frozenset(pruned))


def _read_rows(path: Path) -> dict[str, OutputRow]:
    rows = {}
    for number, line in enumerate(path.read_bytes().splitlines(), start=1):
        if not line.strip():
            continue
        try:
            row = json.loads(line)
            row["label"] = str(row["label"])
            rows[row_key(row["text"])] = row
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
            raise UserError(
                f"{path}, row {number}: not one JSON object with a text and a label. "
                "Mend or delete that line, and run the command again."
            ) from None
    return rows


def _with_written_rows(
    record: Provenance, found: dict[str, OutputRow], texts: dict[str, list[str]]
) -> Provenance:
    """Format 1 did not list its rows. They were the first N of each label, for one N."""
    keys = {label: list(map(row_key, of_label)) for label, of_label in texts.items()}
    present = (n for of_label in keys.values() for n, key in enumerate(of_label, 1) if key in found)
    count = max(present, default=0)
    written = {key: label for label, of_label in keys.items() for key in of_label[:count]}
    return replace(record, written=written)
