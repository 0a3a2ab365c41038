"""Says what an edit did to a corpus's rows."""

from collections import defaultdict
from dataclasses import dataclass
from operator import attrgetter

from mmintent.corpora.identity import Lineage
from mmintent.schema import Row

# Each kind of change, by the field of a row that it changes.
KINDS = {
    "label": "relabelled",
    "text": "reworded",
    "split": "moved to another split",
    "id": "given another id",
    "speaker": "given another speaker",
    "dialogue_id": "moved to another dialogue",
    "turn": "given another turn",
}


@dataclass(frozen=True, slots=True)
class Change:
    id: str
    # The row's file and line. Those of a removed row are from when it was last seen.
    place: str
    before: str | None
    now: str | None


def list_changes(lineage: Lineage) -> dict[str, list[Change]]:
    """By kind: `added`, `removed`, or one of `KINDS`. A kind that did not occur is left out."""
    changes = defaultdict(list)
    changes["added"] = [Change(row.id, row.place, None, row.text) for row in lineage.added]
    changes["removed"] = [Change(row.id, row.place, row.text, None) for row in lineage.removed]
    fields = attrgetter(*KINDS)
    for old, new in lineage.survivors:
        if fields(old) != fields(new):
            for field, kind in KINDS.items():
                if getattr(old, field) != getattr(new, field):
                    changes[kind].append(
                        Change(new.id, new.place, _cell(old, field), _cell(new, field))
                    )
    return {kind: changes[kind] for kind in ("added", "removed", *KINDS.values()) if changes[kind]}


def _cell(row: Row, field: str) -> str:
    value = getattr(row, field)
    return "" if value is None else str(value)
