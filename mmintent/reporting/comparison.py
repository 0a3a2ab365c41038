"""Sorts runs into groups that share test rows, and names each run."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from mmintent.config import as_plain, flatten
from mmintent.errors import UserError
from mmintent.files.digests import short_digest
from mmintent.reporting.scored import Scored
from mmintent.reporting.shared_rows import Predictions, shared_rows
from mmintent.schema import Labels
from mmintent.stats.metrics import of_predictions, over_seeds
from mmintent.store.run import Run, open_run
from mmintent.store.suite import is_suite_index, read_suite

# What a control must share with a run, or it would have learned from other rows.
TRAINING_ROWS = ("train.fraction", "train.shots", "train.subset_seed", "train.out_of_scope")


@dataclass(eq=False)
class ReportedRun(Scored):
    run: Run
    title: str = ""
    # The title without the fraction of train: one line of the low-resource curve.
    series: str = ""
    # Which of its test rows it is compared on, by their places in `own_rows`. None for all.
    compared: list[int] | None = None

    @cached_property
    def seeds(self) -> dict[int, dict[str, Any]]:
        return self.run.finished_seeds()

    @cached_property
    def summary(self) -> dict[str, Any]:
        by_seed = self.seeds
        if self.compared is not None:
            by_seed = {
                seed: figures | {"test": of_predictions(rows, self.labels)}
                for (seed, figures), rows in zip(by_seed.items(), self.predictions, strict=True)
            }
        return over_seeds(by_seed, ("validation", "test"))

    @cached_property
    def own_rows(self) -> list[Predictions]:
        """For each seed, all of its test rows in order of id."""
        return [
            sorted(self.run.predictions(seed), key=lambda row: row["id"]) for seed in self.seeds
        ]

    @cached_property
    def predictions(self) -> list[Predictions]:
        if self.compared is None:
            return self.own_rows
        return [[rows[at] for at in self.compared] for rows in self.own_rows]

    @cached_property
    def settings(self) -> dict[str, Any]:
        """Those that its results depend on."""
        chosen, identity = flatten(as_plain(self.run.config)), self.run.manifest.identity
        idle = {"seeds", "log_with", *(key for key in chosen if key.startswith("model."))}
        return {key: value for key, value in chosen.items() if key not in idle or key in identity}

    @property
    def data(self) -> tuple[str, str | None]:
        """Digests of the corpus and the assist set."""
        return self.run.manifest.identity["corpus"], self.run.manifest.identity["assist.data"]

    @property
    def labels(self) -> Labels:
        return self.run.manifest.labels


@dataclass
class Group:
    title: str
    entries: list[ReportedRun]
    # Other systems' predictions for the same rows.
    rivals: list[Scored] = field(default_factory=list)

    @property
    def is_narrowed(self) -> bool:
        """Whether its runs are compared on the test rows that they share, not on all of theirs."""
        return self.entries[0].compared is not None

    def before_edit(self, entry: ReportedRun) -> ReportedRun | None:
        """The latest earlier run that had the same settings as `entry`, and other data."""

        def is_alike(other: ReportedRun) -> bool:
            # What was chosen to suit the data may well change with it.
            choices = filter(None, (one.run.manifest.choice for one in (entry, other)))
            ignored = dict.fromkeys(["corpus", *(key for c in choices for key in c.keys)])
            ours, theirs = (
                one.settings | ignored | {"assist.data": bool(one.data[1])}
                for one in (entry, other)
            )
            return ours == theirs

        in_order = sorted(
            self.entries, key=lambda one: (one.run.manifest.edition, one.run.manifest.reviewed)
        )
        earlier = in_order[: in_order.index(entry)]
        alike = [e for e in earlier if e.data != entry.data and is_alike(e)]
        return alike[-1] if alike else None

    def control(self, entry: ReportedRun) -> ReportedRun | None:
        """The `text` run that learned from the same rows, and is most like `entry` otherwise."""
        ours = entry.run.manifest.identity

        def distance(other: ReportedRun) -> tuple[bool, bool]:
            theirs = other.run.manifest.identity
            return theirs["text.encoder"] != ours["text.encoder"], bool(theirs["assist.data"])

        candidates = [
            other
            for other in self.entries
            if other.run.config.method == "text"
            and other.data[0] == entry.data[0]
            and all(other.settings[key] == entry.settings[key] for key in TRAINING_ROWS)
        ]
        return min(candidates, key=distance, default=None)


def group_runs(given: Sequence[str | Path | Run]) -> list[Group]:
    entries: dict[Path, ReportedRun] = {}
    for item in given:
        is_suite = not isinstance(item, Run) and is_suite_index(Path(item))
        for entry in _suite_entries(Path(str(item))) if is_suite else [ReportedRun(open_run(item))]:
            entries.setdefault(entry.run.folder.resolve(), entry)
    if not entries:
        raise UserError(
            "There is no run to report on. A table of predictions is scored on a run's rows."
        )
    by_rows = defaultdict(list)
    for entry in entries.values():
        rows = [(row["id"], row["text"], row["label"]) for row in entry.own_rows[0]]
        by_rows[short_digest([entry.labels.names, rows])].append(entry)
    families: list[_Family] = []
    for members in by_rows.values():
        if not any(family.admit(members) for family in families):
            families.append(_Family(members))
    names = Counter(family.corpus for family in families)
    groups = []
    for number, family in enumerate(families, start=1):
        title = family.corpus if names[family.corpus] == 1 else f"{family.corpus} (set {number})"
        if family.narrow():
            title += f", on the {len(family.shared):,} test rows that all its runs share"
        in_order = [entry for entry in entries.values() if entry in family.places]
        _name(in_order)
        groups.append(Group(title, in_order))
    return groups


class _Family:
    """Runs whose test rows overlap, as they do before and after an edit."""

    def __init__(self, members: list[ReportedRun]) -> None:
        self.corpus, self.rows = members[0].run.config.corpus, members[0].own_rows[0]
        self.shared = set(range(len(self.rows)))
        # For each run, where it has each of `rows`.
        self.places = dict.fromkeys(members, {at: at for at in self.shared})  # noqa: RUF024
        self.is_mixed = False

    def admit(self, members: list[ReportedRun]) -> bool:
        """Corpora of two names are taken for one only if they share most of a test split."""
        rows = members[0].own_rows[0]
        places = shared_rows(self.rows, rows)
        shared = self.shared & places.keys()
        is_namesake = members[0].run.config.corpus == self.corpus
        if len(shared) <= (1 if is_namesake else min(len(rows), len(self.shared)) / 2):
            return False
        self.shared, self.is_mixed = shared, True
        self.places |= dict.fromkeys(members, places)
        return True

    def narrow(self) -> bool:
        """Has each run compared on the shared rows, unless all have the same ones."""
        for entry, places in self.places.items() if self.is_mixed else ():
            entry.compared = [places[at] for at in sorted(self.shared)]
        return self.is_mixed


def _suite_entries(path: Path) -> list[ReportedRun]:
    entries = []
    for row, runs in read_suite(path).items():
        for column, run in runs.items():
            # The fraction is what varies along a curve, so the other title names the line.
            same_corpus = [r for r in runs.values() if r.config.corpus == run.config.corpus]
            fractions = {other.config.train.fraction for other in same_corpus}
            title = row if len(same_corpus) == 1 else f"{row}, {column}"
            series = row if len(fractions) > 1 else column if len(same_corpus) > 1 else title
            entries.append(ReportedRun(run, title, series))
    return entries


def _name(entries: list[ReportedRun]) -> None:
    """A run is its method, and the settings in which that method's runs differ."""
    editions = {entry.run.manifest.edition for entry in entries}
    corrections = {sum(entry.run.manifest.corrections.values()) for entry in entries}
    for entry in entries:
        if entry.title:
            continue
        method, own = entry.run.config.method, entry.settings
        peers = [other.settings for other in entries if other.run.config.method == method]
        # Of what was chosen to suit the data, the encoder says enough.
        choices = [one.run.manifest.choice for one in entries if entry.run.manifest.choice]
        chosen = {key for choice in choices if choice for key in choice.keys} - {"text.encoder"}
        differing = {
            key: f"{key}={_short(value)}"
            for key, value in own.items()
            if key not in chosen and any(peer.get(key, value) != value for peer in peers)
        }
        if len(editions) > 1:
            differing["edition"] = f"edition {entry.run.manifest.edition}"
        if len(corrections) > 1:
            count = sum(entry.run.manifest.corrections.values())
            differing["corrections"] = f"{count:,} corrections" if count else "uncorrected"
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
        return ",".join(map(_short, value)) or "none"
    return Path(value).name if isinstance(value, str) else str(value)
