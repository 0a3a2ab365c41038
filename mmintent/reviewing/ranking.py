"""Puts each queue in order, by a judge that has learned from the train rows alone."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from mmintent.language.text import text_key
from mmintent.reviewing.items import Item
from mmintent.stats.judge import Judge, Opinions
from mmintent.stats.leave_one_out import leave_one_out_hits
from mmintent.stats.probabilities import softmax
from mmintent.store.standing import Standing

MOST_FITTED_ROWS = 40_000
CHUNK = 8192
# The shares of a row's vector that its media may take. The one that suits the labels is used.
MEDIA_SHARES = (0.0, 0.2, 0.5, 0.9)
ROWS_TO_CHOOSE_BY = 1000
# Added to the doubt of a row whose text is also in train under another label.
DOUBT_FROM_CONFLICT = 1.0
# This many of the least sure unlabelled rows are put in an order that covers them all.
COVERED_ROWS = 2000


@dataclass(frozen=True)
class Rows:
    """Items as they stood when they were judged."""

    items: list[Item]
    standings: list[Standing]
    # (items, width), of their texts.
    vectors: np.ndarray
    # (items, classes): a run's probabilities, with zeros for a row that it has learned from.
    of_run: np.ndarray | None = None


@dataclass(frozen=True)
class Ranking:
    rows: Rows
    names: tuple[str, ...]
    opinions: Opinions
    order: np.ndarray
    # For a row whose text is in train under other labels, those.
    conflicts: dict[int, list[str]]


@dataclass(frozen=True)
class Known:
    """The labelled rows that training sees."""

    names: tuple[str, ...]
    vectors: np.ndarray
    classes: np.ndarray

    def judge(self) -> Judge:
        fitted = np.random.default_rng(0).permutation(len(self.classes))[:MOST_FITTED_ROWS]
        return Judge(self.vectors[fitted], self.classes[fitted], len(self.names))


def classes_of(standings: list[Standing], names: tuple[str, ...]) -> np.ndarray:
    indices = {name: at for at, name in enumerate(names)}
    return np.array([indices.get(one.label, -1) for one in standings], int)


def rank_real(
    rows: Rows, names: tuple[str, ...], is_train: np.ndarray, media: np.ndarray | None
) -> Ranking:
    """The most doubtful first, after those that have changed in the source."""
    classes, vectors = classes_of(rows.standings, names), rows.vectors
    if media is not None:
        vectors = _with_media(vectors, media, classes, np.flatnonzero(is_train))
    # A copy would vouch for its twin, so the copies of a row are fitted as one.
    keys = [
        str(at) if media is not None else text_key(one.text)
        for at, one in enumerate(rows.standings)
    ]
    firsts: dict[tuple[str, int], int] = {}
    for at in np.random.default_rng(0).permutation(np.flatnonzero(is_train)).tolist():
        firsts.setdefault((keys[at], classes[at]), at)
    fitted = np.array(list(firsts.values())[:MOST_FITTED_ROWS])
    judge = Judge(vectors[fitted], classes[fitted], len(names))
    places = {pair: at for at, pair in zip(range(len(fitted)), firsts, strict=False)}
    fitted_as = np.array(
        [places.get(pair, -1) for pair in zip(keys, classes.tolist(), strict=True)]
    )
    opinions = _opinions(judge, vectors, classes, rows.of_run, fitted_as)

    labelled = defaultdict(list)
    for key, known in firsts:
        labelled[key].append(known)
    conflicts = {
        at: others
        for at, key in enumerate(keys)
        if not rows.items[at].row.clip("audio")
        and (others := [names[other] for other in labelled.get(key, ()) if other != classes[at]])
    }
    # With no other row of its intent to go by, the judge cannot but dispute a row.
    others_alike = np.bincount(classes[fitted], minlength=len(names))[classes] - (fitted_as >= 0)
    doubt = np.where(others_alike > 0, opinions.doubt, 0)
    doubt[list(conflicts)] += DOUBT_FROM_CONFLICT
    has_changed = np.array([bool(one.change) for one in rows.standings])
    return Ranking(rows, names, opinions, np.lexsort((doubt, has_changed))[::-1], conflicts)


def rank_synthetic(rows: Rows, names: tuple[str, ...], judge: Judge) -> Ranking:
    """The doubtful first, then the dropped, then the rest."""
    opinions = _opinions(judge, rows.vectors, classes_of(rows.standings, names), rows.of_run)
    was_dropped = np.array(["dropped_for" in item.details for item in rows.items])
    doubt = np.where(was_dropped, 0, opinions.doubt)
    return Ranking(rows, names, opinions, np.argsort(-doubt, kind="stable"), {})


def rank_unlabelled(rows: Rows, known: Known, judge: Judge) -> Ranking:
    """First the unsure rows that stand for the most others like them, whose labels teach most."""
    opinions = _opinions(judge, rows.vectors, np.full(len(rows.items), -1), rows.of_run)
    is_decided = np.array([bool(one.label) or one.is_dropped for one in rows.standings])
    order = np.lexsort((-opinions.doubt, is_decided))
    unsure = order[: min(COVERED_ROWS, (~is_decided).sum())]
    if len(unsure):
        weights = np.exp(opinions.doubt[unsure] / 2)
        order[: len(unsure)] = unsure[_covering_order(rows.vectors[unsure], weights, known.vectors)]
    return Ranking(rows, known.names, opinions, order, {})


def _covering_order(vectors: np.ndarray, weights: np.ndarray, known: np.ndarray) -> list[int]:
    """Each next row is the one that brings the weighted rows nearest to a labelled one."""
    likeness = (vectors @ vectors.T).clip(0) ** 2
    covered = (vectors @ known[-MOST_FITTED_ROWS:].T).max(1).clip(0) ** 2
    # A row's gain only falls, so an old figure bounds it, and few need working out again.
    gains, order = (likeness - covered).clip(0) @ weights, list[int]()
    while len(order) < len(vectors):
        at = int(gains.argmax())
        bound, gains[at] = gains[at], (likeness[at] - covered).clip(0) @ weights
        if gains[at] >= bound:
            order.append(at)
            covered, gains[at] = np.maximum(covered, likeness[at]), -1
    return order


def _opinions(
    judge: Judge,
    vectors: np.ndarray,
    classes: np.ndarray,
    of_run: np.ndarray | None,
    fitted_as: np.ndarray | None = None,
) -> Opinions:
    """`fitted_as` is each row's place among those that the judge learned from, or -1."""
    parts = []
    for first in range(0, len(vectors), CHUNK):
        part = slice(first, first + CHUNK)
        logits = judge.logits(vectors[part])
        if fitted_as is not None:
            places = fitted_as[part]
            logits[places >= 0] = judge.unseen_logits[places[places >= 0]]
        if of_run is not None:
            logits = np.log(softmax(logits) + of_run[part] + 1e-12)
        parts.append(Opinions.of(logits, classes[part]))
    return Opinions.joined(parts)


def _with_media(
    words: np.ndarray, media: np.ndarray, classes: np.ndarray, train: np.ndarray
) -> np.ndarray:
    sample = np.random.default_rng(0).permutation(train)[:ROWS_TO_CHOOSE_BY]

    def joined(share: float, rows: np.ndarray | slice) -> np.ndarray:
        return np.hstack([(1 - share) ** 0.5 * words[rows], share**0.5 * media[rows]])

    def hits(share: float) -> int:
        return leave_one_out_hits(joined(share, sample), classes[sample]).sum()

    return joined(max(MEDIA_SHARES, key=hits), slice(None))
