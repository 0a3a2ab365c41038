"""A corpus's three queues: read, judged, and described row by row."""

from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from mmintent.reviewing import ranking
from mmintent.reviewing.items import Item, real_items, synthetic_items, unlabelled_items
from mmintent.reviewing.ledger import Ledger
from mmintent.reviewing.ranking import Known, Ranking, Rows
from mmintent.reviewing.vectors import media_vectors, suitable_encoder, text_vectors
from mmintent.schema import Row
from mmintent.stats.leave_one_out import unit
from mmintent.store.corpus import open_corpus, open_uncorrected
from mmintent.store.corrections import Queue
from mmintent.store.run import Run

NEIGHBOURS, TURNS, OVERLAPS = 5, 4, 40


@dataclass(frozen=True)
class Sources:
    """Where the queues' rows come from, and what judges them."""

    corpus: str
    synthetic: Path | None = None
    unlabelled: Path | None = None
    run: Run | None = None
    encoder: str | None = None


class Queues:
    """The order is that of when they were judged. Each row is described as it stands now."""

    def __init__(self, sources: Sources) -> None:
        self.sources, self.ledger = sources, Ledger(open_uncorrected(sources.corpus))
        source, names = self.ledger.source, self.ledger.labels.names
        items: dict[Queue, list[Item]] = {"real": real_items(source)}
        self._table_rows: list[Row] = []
        if sources.synthetic:
            items["synthetic"] = synthetic_items(open_corpus(source.name), sources.synthetic)
        if sources.unlabelled:
            items["unlabelled"], self._table_rows = unlabelled_items(source, sources.unlabelled)
        # Rows that were labelled at some earlier time are part of train, whichever table is open.
        listed = {item.key for item in items.get("unlabelled", ())} | {i.key for i in items["real"]}
        for key, entry in self.ledger.log.decisions("unlabelled").items():
            if key not in listed:
                cells = entry.details.get
                row = Row(
                    cells("place", ""),
                    key,
                    entry.source_text,
                    "",
                    None,
                    cells("audio"),
                    cells("video"),
                )
                items.setdefault("unlabelled", []).append(
                    Item("unlabelled", key, row, entry.details)
                )
        rows = self._judged_rows({queue: found for queue, found in items.items() if found})
        self._is_train = np.array([item.row.split == "train" for item in items["real"]])
        is_kept = self._is_train & [not one.is_dropped for one in rows["real"].standings]
        is_kept = is_kept if is_kept.any() else self._is_train
        media = media_vectors(source, source.feature_keys(), np.flatnonzero(is_kept))
        self.rankings = {"real": ranking.rank_real(rows["real"], names, is_kept, media)}
        self._rows = rows
        if len(rows) > 1:
            known = self.known()
            judge = known.judge()
            if "synthetic" in rows:
                self.rankings["synthetic"] = ranking.rank_synthetic(rows["synthetic"], names, judge)
            if "unlabelled" in rows:
                self.rankings["unlabelled"] = ranking.rank_unlabelled(
                    rows["unlabelled"], known, judge
                )
        self.places = {
            q: {item.row.id: at for at, item in enumerate(r.items)} for q, r in rows.items()
        }

    def _judged_rows(self, items: dict[Queue, list[Item]]) -> dict[str, Rows]:
        standings = {
            queue: list(map(self.ledger.standing, found)) for queue, found in items.items()
        }
        encoder = self.sources.encoder or suitable_encoder(
            [item.row.text for item in items["real"]]
        )
        vectors = text_vectors([one.text for found in standings.values() for one in found], encoder)
        vectors = unit(vectors - vectors[: len(self.ledger.source.splits["train"])].mean(0))
        parts = np.split(vectors, np.cumsum(list(map(len, items.values())))[:-1])
        rows = {q: Rows(items[q], standings[q], part) for q, part in zip(items, parts, strict=True)}
        return {queue: replace(found, of_run=self._ask_run(found)) for queue, found in rows.items()}

    def _ask_run(self, rows: Rows) -> np.ndarray | None:
        if (run := self.sources.run) is None:
            return None
        from mmintent.inference.labelling import label_map, label_texts

        corpus, names = open_corpus(self.sources.corpus), self.ledger.labels.names
        to_ours = label_map(run, corpus)
        learned = ("train", "validation") if run.config.train.refit else ("train",)
        asked = [at for at, item in enumerate(rows.items) if item.row.split not in learned]
        found = np.zeros((len(rows.items), len(names)), np.float32)
        columns = [names.index(name) for name in corpus.labels.names[: corpus.labels.outputs]]
        said = label_texts(run, [rows.standings[at].text for at in asked])
        found[np.ix_(asked, columns)] = np.nan_to_num(said) @ to_ours
        return found

    def known(self) -> Known:
        """The train rows, and the unlabelled ones that have got a label, as they stand now."""
        names, vectors, classes = self.ledger.labels.names, [], []
        for queue in sorted(self._rows.keys() & {"real", "unlabelled"}):
            rows, decided = self._rows[queue], self.ledger.log.decisions(queue)  # type: ignore[arg-type]
            is_candidate = (
                self._is_train if queue == "real" else [i.key in decided for i in rows.items]
            )
            standings = list(map(self.ledger.standing, compress(rows.items, is_candidate)))
            found = ranking.classes_of(standings, names)
            is_kept = (found >= 0) & np.array([not one.is_dropped for one in standings], bool)
            vectors.append(rows.vectors[np.flatnonzero(is_candidate)[is_kept]])
            classes.append(found[is_kept])
        return Known(names, np.concatenate(vectors), np.concatenate(classes))

    def rank_unlabelled_again(self) -> None:
        """With all that has been labelled since."""
        known, rows = self.known(), self._rows["unlabelled"]
        is_same = known.names == self.rankings["real"].names
        standings = list(map(self.ledger.standing, rows.items))
        rows = replace(rows, standings=standings, of_run=rows.of_run if is_same else None)
        self.rankings["unlabelled"] = ranking.rank_unlabelled(rows, known, known.judge())

    def item(self, queue: str, at: int) -> Item:
        return self._rows[queue].items[at]

    def place_of_key(self, queue: str, key: str) -> int | None:
        """Where the row is that the log knows by `key`. That is nearly always its id."""
        at, items = (
            self.places.get(queue, {}).get(key),
            self._rows[queue].items if queue in self._rows else [],
        )
        if at is not None and items[at].key == key:
            return at
        return next((at for at, item in enumerate(items) if item.key == key), None)

    def describe(self, queue: str, at: int) -> dict[str, Any]:
        ranked = self.rankings[queue]
        item = ranked.rows.items[at]
        row, standing = item.row, self.ledger.standing(item)
        likely: dict[str, float] = defaultdict(float)
        # Whoever sees a model's guess for a test row would mend the test split to suit models.
        if row.split != "test":
            for index, share in zip(
                ranked.opinions.classes[at], ranked.opinions.probabilities[at], strict=True
            ):
                likely[self.ledger.naming(ranked.names[index])] += float(share)
        return {
            "id": row.id,
            "text": standing.text,
            "label": standing.label,
            "is_dropped": standing.is_dropped,
            "status": self.ledger.status(item),
            "reason": standing.change or ("" if row.split == "test" else _reason(ranked, at)),
            "likely": sorted(likely.items(), key=lambda pair: -pair[1]),
            "split": row.split,
            "place": row.place,
            "speaker": row.speaker,
            "clips": [modality for modality in ("video", "audio") if getattr(row, modality)],
        }

    def neighbours(self, queue: str, at: int) -> list[dict[str, Any]]:
        """The most alike of the train rows."""
        if self.item(queue, at).row.split == "test":
            return []
        real, count = self._rows["real"], int(self._is_train.sum())
        likeness = real.vectors[:count] @ self._rows[queue].vectors[at]
        nearest = np.argpartition(-likeness, min(2 * NEIGHBOURS, count - 1))[: 2 * NEIGHBOURS + 1]
        found = [
            {"text": one.text, "label": one.label, "likeness": float(likeness[other])}
            for other in nearest[np.argsort(-likeness[nearest])]
            if (queue, other) != ("real", at)
            and not (one := self.ledger.standing(real.items[other])).is_dropped
        ]
        return found[:NEIGHBOURS]

    def turns_before(self, queue: str, at: int) -> list[dict[str, Any]]:
        """Oldest first."""
        row = self.item(queue, at).row
        dialogue = self._dialogues.get((queue, row.dialogue_id), [])
        end = next((place for place, turn in enumerate(dialogue) if turn is row), 0)
        return [{"speaker": t.speaker, "text": t.text} for t in dialogue[max(0, end - TURNS) : end]]

    @cached_property
    def _dialogues(self) -> dict[tuple[str, str | None], list[Row]]:
        dialogues = defaultdict(list)
        real = [item.row for item in self._rows["real"].items]
        for queue, rows in (("real", real), ("unlabelled", self._table_rows)):
            for row in rows:
                if row.dialogue_id is not None:
                    dialogues[queue, row.dialogue_id].append(row)
        return {key: sorted(rows, key=lambda row: row.turn or 0) for key, rows in dialogues.items()}

    def intents(self) -> dict[str, Any]:
        """Each intent's train rows, and the pairs that the judge takes for each other."""
        ranked, sizes = self.rankings["real"], Counter[str]()
        confused: dict[tuple[str, ...], list[str]] = defaultdict(list)
        guesses = list(map(self.ledger.naming, ranked.names))
        for at in np.flatnonzero(self._is_train).tolist():
            one, guess = (
                self.ledger.standing(ranked.rows.items[at]),
                guesses[ranked.opinions.classes[at, 0]],
            )
            sizes[one.label] += not one.is_dropped
            if guess != one.label and not one.is_dropped:
                confused[tuple(sorted((one.label, guess)))].append(one.text)
        shares = {
            pair: len(texts) / max(sum(map(sizes.__getitem__, pair)), 1)
            for pair, texts in confused.items()
        }
        overlaps = [
            {
                "intents": pair,
                "rows": len(confused[pair]),
                "share": shares[pair],
                "texts": confused[pair][:3],
            }
            for pair in sorted(shares, key=shares.__getitem__, reverse=True)[:OVERLAPS]
        ]
        return {
            "sizes": [(name, sizes[name]) for name in self.ledger.labels.names],
            "overlaps": overlaps,
        }


def _reason(ranked: Ranking, at: int) -> str:
    item, likeliest = ranked.rows.items[at], [ranked.names[c] for c in ranked.opinions.classes[at]]
    if "dropped_for" in item.details:
        return f"Dropped by the cleaner: {item.details['dropped_for']}."
    if at in ranked.conflicts:
        return f"The same text is in train as {' and '.join(ranked.conflicts[at])}."
    if item.queue == "unlabelled":
        return f"Between {' and '.join(likeliest[:2])}." if ranked.opinions.doubt[at] > -1 else ""
    return f"More like {likeliest[0]}." if ranked.opinions.doubt[at] > 0 else ""
