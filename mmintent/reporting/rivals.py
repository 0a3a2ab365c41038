"""Another system's test predictions, read from a table and held to a run's own test rows."""

import math
from collections import Counter, defaultdict
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from mmintent.errors import UserError, bullets, list_briefly
from mmintent.files.tables import Record, read_table
from mmintent.files.tables.writing import unescaped
from mmintent.language.text import name_key
from mmintent.reporting.comparison import Group, ReportedRun
from mmintent.reporting.scored import Scored
from mmintent.reporting.shared_rows import Predictions
from mmintent.runtime.console import notice
from mmintent.schema import Labels
from mmintent.stats.metrics import of_predictions, over_seeds

COLUMNS = {"id": ["id"], "prediction": ["prediction", "predicted", "pred"]}
OPTIONAL = {"seed": ["seed"], "label": ["label"]}


class Rival(Scored):
    def __init__(self, title: str, like: ReportedRun, by_seed: list[dict[str, Any]]) -> None:
        """`by_seed` has a prediction for each of the test ids of `like`."""
        self.title, self._like, self._by_seed = title, like, by_seed

    @property
    def labels(self) -> Labels:
        return self._like.labels

    @cached_property
    def predictions(self) -> list[Predictions]:
        rows = [
            {key: row[key] for key in ("id", "text", "label")} for row in self._like.predictions[0]
        ]
        return [[row | {"prediction": said[row["id"]]} for row in rows] for said in self._by_seed]

    @cached_property
    def summary(self) -> dict[str, Any]:
        scores = (of_predictions(rows, self.labels) for rows in self.predictions)
        by_seed = {seed: {"validation": {}, "test": test} for seed, test in enumerate(scores)}
        return over_seeds(by_seed, ("validation", "test"))


def add_rivals(groups: list[Group], tables: list[Path]) -> None:
    """Each table joins the group whose test ids are most like its own."""
    names = Counter(path.stem for path in tables)
    for path in tables:
        records = read_table(path, COLUMNS, OPTIONAL)
        group, like = _likest(groups, records)
        title = path.stem if names[path.stem] == 1 else str(path)
        if any(entry.title == title for entry in group.entries):
            title = path.name
        group.rivals.append(Rival(title, like, _checked(path, records, like)))


def _likest(groups: list[Group], records: list[Record]) -> tuple[Group, ReportedRun]:
    def likeness(entry: ReportedRun) -> tuple[float, int]:
        """Two corpora can have the same ids, as MIntRec with 20 intents and with 2 has."""
        own, known = {row["id"] for row in entry.own_rows[0]}, entry.labels.indices()
        ids = {_id_of(record, own) for record in records}
        names = {name_key(record["prediction"]) for record in records}
        spelled = names.intersection(map(name_key, entry.labels.names))
        return len(ids & own) / len(ids | own), len(names & known.keys()) + len(spelled)

    pairs = ((group, entry) for group in groups for entry in group.entries)
    return max(pairs, key=lambda pair: likeness(pair[1]))


def _checked(path: Path, records: list[Record], like: ReportedRun) -> list[dict[str, Any]]:
    truth, labels = {row["id"]: row["label"] for row in like.own_rows[0]}, like.labels
    indices = labels.indices()
    by_seed: dict[str, dict[str, Any]] = defaultdict(dict)
    faults: dict[str, list[str]] = defaultdict(list)
    blank, disputed = [], []
    for record in records:
        key, said = _id_of(record, truth), by_seed[record.digits("seed")]
        where = record.place.removeprefix(f"{path}, ")
        if key not in truth:
            faults["ids that are not in the test split"].append(f"{key or 'none'} ({where})")
            continue
        if key in said:
            faults["repeated ids"].append(f"{key} ({where})")
        said[key] = _value(record, "prediction", labels, indices)
        if labels.names and not record["prediction"]:
            blank.append(key)
        elif said[key] is None:
            kind = "unknown labels" if labels.names else "predictions that are no number"
            faults[kind].append(f"{record['prediction'][:60]!r} ({where})")
        if labels.names and _value(record, "label", labels, indices) not in (None, truth[key]):
            disputed.append(key)
    for seed, said in by_seed.items():
        lacking = (f"{key} (seed {seed})" if seed else key for key in truth if key not in said)
        faults["missing ids"] += lacking
    if named := [
        f"{len(found):,} {kind}: {list_briefly(found)}" for kind, found in faults.items() if found
    ]:
        hint = ""
        if faults.get("unknown labels"):
            hint = (
                f"\nThe labels are: {list_briefly(labels.names, 40)}. "
                "Leave the cell empty where the system gave no answer."
            )
        raise UserError(
            f"{path} should have one prediction for each of the {len(truth):,} test rows of "
            f"{like.run.config.corpus}.{bullets(named)}{hint}"
        )
    if blank:
        notice(f"{path}: {len(blank):,} empty predictions count as wrong: {list_briefly(blank)}.")
    if disputed:
        notice(
            f"{path} has other true labels than the runs for {len(disputed):,} rows, and is scored "
            f"by the runs': {list_briefly(disputed)}."
        )
    return list(by_seed.values())


def _id_of(record: Record, known: set[str] | dict[str, Any]) -> str:
    forms = record["id"], unescaped(record["id"]), record.digits("id")
    return next((form for form in forms if form in known), record["id"])


def _value(record: Record, column: str, labels: Labels, indices: dict[str, int]) -> Any:
    """A label as the corpus spells it, or a score. None if the cell is neither."""
    cell = unescaped(record[column])
    if labels.names:
        keys = (name_key(form) for form in (cell, record.digits(column)))
        return next((labels.names[indices[key]] for key in keys if key in indices), None)
    with suppress(ValueError):
        if math.isfinite(score := float(cell.replace(",", "."))):
            return score
    return None
