"""Sorts runs into groups that were scored on the same test rows, and names each run."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from mmintent import workspace
from mmintent.config import as_plain, flatten
from mmintent.errors import UserError
from mmintent.metrics import confusion_matrix, over_seeds
from mmintent.schema import Labels
from mmintent.store.run import Run, open_run
from mmintent.store.suite import read_suite

# What a control must share with a run, or it would have learned from other rows.
TRAINING_ROWS = ("corpus", "train.fraction", "train.subset_seed", "train.out_of_scope")


@dataclass
class Entry:
    run: Run
    title: str = ""
    # The title without the fraction of train: one line of the low-resource curve.
    series: str = ""

    @cached_property
    def seeds(self) -> dict[int, dict[str, Any]]:
        return self.run.finished_seeds()

    @cached_property
    def summary(self) -> dict[str, Any]:
        return over_seeds(self.seeds, ("validation", "test"))

    @cached_property
    def predictions(self) -> list[list[dict[str, Any]]]:
        """For each seed, the test rows in order of id."""
        return [
            sorted(self.run.predictions(seed), key=lambda row: row["id"]) for seed in self.seeds
        ]

    @cached_property
    def outcomes(self) -> np.ndarray:
        """(seeds, test rows): whether the prediction is right, or its absolute error."""
        truth, predicted = self._column("label"), self._column("prediction")
        return (truth == predicted).astype(float) if self.labels.names else abs(truth - predicted)

    @cached_property
    def confusions(self) -> np.ndarray:
        """(seeds, true class, predicted class)."""
        index = np.vectorize({name: at for at, name in enumerate(self.labels.names)}.get)
        pairs = zip(index(self._column("label")), index(self._column("prediction")), strict=True)
        return np.stack([confusion_matrix(*pair, len(self.labels.names)) for pair in pairs])

    @property
    def labels(self) -> Labels:
        return self.run.manifest.labels

    @property
    def headline(self) -> str:
        return "accuracy" if self.labels.names else "mae"

    def _column(self, name: str) -> np.ndarray:
        return np.array([[row[name] for row in rows] for rows in self.predictions])


@dataclass
class Group:
    title: str
    entries: list[Entry]

    def control(self, entry: Entry) -> Entry | None:
        """The `text` run that learned from the same rows, and is most like `entry` otherwise."""
        ours = entry.run.manifest.identity

        def distance(other: Entry) -> tuple[bool, bool]:
            theirs = other.run.manifest.identity
            return theirs["text.encoder"] != ours["text.encoder"], bool(theirs["assist.data"])

        candidates = [
            other
            for other in self.entries
            if other.run.config.method == "text"
            and all(other.run.manifest.identity[key] == ours[key] for key in TRAINING_ROWS)
        ]
        return min(candidates, key=distance, default=None)


def group_runs(given: Sequence[str | Path | Run]) -> list[Group]:
    entries: dict[Path, Entry] = {}
    for item in given:
        is_suite = (
            not isinstance(item, Run) and Path(item).suffix == ".json" and Path(item).is_file()
        )
        for entry in _suite_entries(Path(str(item))) if is_suite else [Entry(open_run(item))]:
            entries.setdefault(entry.run.folder.resolve(), entry)
    if not entries:
        raise UserError("There is no run to report on.")
    by_rows = defaultdict(list)
    for entry in entries.values():
        rows = [(row["id"], row["text"], row["label"]) for row in entry.predictions[0]]
        by_rows[workspace.digest([entry.labels.names, rows])].append(entry)
    names = Counter(members[0].run.config.corpus for members in by_rows.values())
    groups = []
    for digest, members in by_rows.items():
        _name(members)
        corpus = members[0].run.config.corpus
        groups.append(
            Group(corpus if names[corpus] == 1 else f"{corpus} (rows {digest[:6]})", members)
        )
    return groups


def _suite_entries(path: Path) -> list[Entry]:
    entries = []
    for row, runs in read_suite(path).items():
        for column, run in runs.items():
            # The fraction is what varies along a curve, so the other title names the line.
            same_corpus = [r for r in runs.values() if r.config.corpus == run.config.corpus]
            fractions = {other.config.train.fraction for other in same_corpus}
            title = row if len(same_corpus) == 1 else f"{row}, {column}"
            series = row if len(fractions) > 1 else column if len(same_corpus) > 1 else title
            entries.append(Entry(run, title, series))
    return entries


def _name(entries: list[Entry]) -> None:
    """A run is its method, and the settings in which that method's runs differ."""
    settings = {id(e): flatten(as_plain(e.run.config)) for e in entries}
    for entry in entries:
        if entry.title:
            continue
        method, own = entry.run.config.method, settings[id(entry)]
        peers = [settings[id(other)] for other in entries if other.run.config.method == method]
        differing = {
            key: f"{key}={_short(value)}"
            for key, value in own.items()
            if key not in ("seeds", "log_with") and any(peer.get(key) != value for peer in peers)
        }
        entry.title = " ".join([method, *differing.values()])
        entry.series = " ".join(
            [method, *(v for k, v in differing.items() if k != "train.fraction")]
        )
    titles = Counter(entry.title for entry in entries)
    for entry in entries:
        if titles[entry.title] > 1:
            entry.title += f" ({entry.run.folder.name})"


def _short(value: Any) -> str:
    if isinstance(value, list | tuple):
        return ",".join(map(str, value))
    return Path(value).name if isinstance(value, str) else str(value)
