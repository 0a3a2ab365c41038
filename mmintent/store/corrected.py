"""Lays the log of corrections over a corpus's stored rows, which stay as their source has them."""

from collections import Counter
from dataclasses import dataclass, field

import pyarrow as pa

from mmintent.errors import UserError
from mmintent.language.text import text_key
from mmintent.schema import Labels
from mmintent.store.corrections import Corrections
from mmintent.store.history import History
from mmintent.store.standing import Naming, standing_of


@dataclass(frozen=True)
class Corrected:
    """What review has made of a corpus."""

    # How many lines the log has.
    lines: int = 0
    # By `relabelled`, `reworded`, `dropped` or `added`, a space, and the split.
    counts: dict[str, int] = field(default_factory=dict)
    # By id: the source's text of a reworded row, and the place of an added one.
    source_texts: dict[str, str] = field(default_factory=dict)
    places: dict[str, str] = field(default_factory=dict)
    # By id, for a row that changed in the source after it was reviewed: how.
    changed_since: dict[str, str] = field(default_factory=dict)


def apply_corrections(
    splits: dict[str, pa.Table], history: History, corrections: Corrections, naming: Naming
) -> tuple[dict[str, pa.Table], Labels, Corrected]:
    decisions, names = corrections.decisions("real"), naming.source.names
    present, counts = list(map(naming, names)), Counter[str]()
    corrected, tables, labelled = Corrected(len(corrections.entries)), {}, {}
    # Of intents that were merged, the one whose name stayed has not been relabelled.
    is_merged = [
        name != now and present.count(now) > 1 for name, now in zip(names, present, strict=True)
    ]
    for split, table in splits.items():
        ids, texts, targets = (table[column].to_pylist() for column in ("id", "text", "label"))
        labels, kept = [present[target] for target in targets], []
        for at, key in enumerate(ids):
            if entry := decisions.get(history.review_key(key)):
                row = standing_of(texts[at], names[targets[at]], entry, naming)
                if row.change:
                    corrected.changed_since[key] = row.change
                if row.is_dropped:
                    counts[f"dropped {split}"] += 1
                    continue
                if row.text != texts[at]:
                    counts[f"reworded {split}"] += 1
                    corrected.source_texts[key] = texts[at]
                texts[at], labels[at] = row.text, row.label
            if labels[at] != present[targets[at]] or is_merged[targets[at]]:
                counts[f"relabelled {split}"] += 1
            kept.append(at)
        if not kept:
            raise UserError(f"Review dropped every {split} row. Accept some of them again.")
        tables[split] = _with(table, "text", texts).take(kept)
        labelled[split] = [labels[at] for at in kept]

    if added := _added_rows(splits, history, corrections, naming, corrected):
        labelled["train"] += added["label"]
        counts["added train"] = len(added["id"])
        more = pa.table(added | {"label": [0] * len(added["id"])}, schema=tables["train"].schema)
        tables["train"] = pa.concat_tables([tables["train"], more])
    now = naming.labels(set().union(*labelled.values()))
    classes = {name: at for at, name in enumerate(now.names)}
    for split, table in tables.items():
        tables[split] = _with(table, "label", [classes[name] for name in labelled[split]])
    corrected.counts.update(sorted(counts.items()))
    return tables, now, corrected


def _added_rows(
    splits: dict[str, pa.Table],
    history: History,
    corrections: Corrections,
    naming: Naming,
    corrected: Corrected,
) -> dict[str, list]:
    """The columns of the unlabelled rows that got a label, and that the source does not have."""
    entries = [e for e in corrections.decisions("unlabelled").values() if e.action == "keep"]
    if not entries:
        return {}
    ids = {key for table in splits.values() for key in table["id"].to_pylist()}
    ids |= {row.id for row in history.removed}
    texts = {text_key(text) for table in splits.values() for text in table["text"].to_pylist()}
    rows = []
    for entry in entries:
        text, has_clip = entry.text or entry.source_text, {"audio", "video"} & entry.details.keys()
        if entry.row not in ids and (has_clip or text_key(text) not in texts):
            rows.append(
                entry.details | {"id": entry.row, "text": text, "label": naming(entry.label)}
            )
            corrected.places[entry.row] = entry.details.get("place", "")
    columns = splits["train"].column_names
    return {column: [row.get(column) for row in rows] for column in columns if rows}


def _with(table: pa.Table, column: str, values: list) -> pa.Table:
    at = table.column_names.index(column)
    return table.set_column(at, table.field(at), pa.array(values, table.field(at).type))
