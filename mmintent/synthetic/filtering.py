"""`filter`: cleans a table of utterances against a corpus, and measures what is left."""

from collections import Counter
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np

from mmintent.errors import UserError, list_briefly
from mmintent.files import atomic
from mmintent.files.digests import short_digest
from mmintent.files.tables import Record, read_table
from mmintent.files.tables.plain_lines import is_plain_list, line_records
from mmintent.language import probe
from mmintent.language.text import clean_text, name_key, text_key
from mmintent.runtime.console import notice
from mmintent.store import utterances
from mmintent.store.corpus import Corpus, open_corpus
from mmintent.store.corrections import Corrections, Entry, synthetic_key
from mmintent.store.utterances import Provenance, read_provenance
from mmintent.synthetic.cleaning import PROMPTED_WITH_HELD_OUT, KeptRow, Pool
from mmintent.synthetic.replies import unquoted
from mmintent.synthetic.tracing import trace_demonstrations

COLUMNS = {"text": ["text", "utterance"], "label": ["label", "intent"]}
ORIGIN_COLUMNS = {"model": ["model"], "prompt": ["prompt"]}
# Among a row's origin: who accepted it in review.
REVIEWED = "reviewed"
# The probe is a weak judge, so a label is doubted only when the probe ranks it below this share
# of all labels, not whenever it prefers another.
PLAUSIBLE_SHARE = 0.25


@dataclass(frozen=True)
class Cleaned:
    rows: list[KeptRow]
    # Each row's class in the corpus.
    targets: np.ndarray
    dropped: dict[str, int]
    # The `words_mark` of each text that the prompts behind these rows showed.
    demonstrations: frozenset[str]


@dataclass(frozen=True)
class IntentReport:
    rows: int
    # The share of word pairs that are distinct, in samples of one size from both sets.
    variety: float
    real_variety: float
    words: float
    real_words: float
    # The share of rows to which a classifier fitted on the train split gives this label.
    label_agreement: float


@dataclass(frozen=True)
class Filtered:
    """What `filter` kept, and why it dropped the rest."""

    out: Path
    kept: int
    dropped: dict[str, int]
    intents: dict[str, IntentReport]


def filter(file: str | Path, corpus: str, out: str | Path, check_labels: bool = False) -> Filtered:
    """Cleans a table of utterances against a corpus, and measures what is left.

    Args:
        file: A table with `text` and `label`.
        corpus: The prepared corpus whose labels they have, and whose texts they must not copy.
        out: The `.jsonl` file for the clean rows.
        check_labels: Whether to also drop rows whose label looks wrong.

    Returns:
        How many rows were kept and dropped, and each intent's variety and length.
    """
    file, out, data = Path(file).expanduser(), Path(out).expanduser(), open_corpus(corpus)
    utterances.check_destination(out)
    if out.resolve() == file.resolve():
        raise UserError(f"--out {out} would replace the input. Choose another name.")
    if data.labels.task == "regression":
        raise UserError(
            f"{data.name} has scores, not intents, so there is nothing to filter against."
        )
    train_rows = np.arange(len(data.splits["train"]))
    cleaned = clean_table(file, data, train_rows, check_labels)
    rows = [{"text": row.text, "label": row.label, **row.origin} for row in cleaned.rows]
    job = short_digest(rows)
    with atomic.exclusive(out):
        if out.exists() and not utterances.is_untouched_output(out, job):
            notice(f"{out} held other rows, which are now in {utterances.move_aside(out)}")
        shown = sorted(cleaned.demonstrations)
        utterances.write_utterances(out, rows, Provenance(utterances.FORMAT_VERSION, job, shown))
    return Filtered(out, len(rows), cleaned.dropped, _reports(cleaned, data, train_rows))


def clean_table(
    path: Path,
    corpus: Corpus,
    train_rows: np.ndarray,
    check_labels: bool = False,
    also_hidden: frozenset[str] = frozenset(),
    has_quotes: bool = False,
    needs_labels: bool = True,
) -> Cleaned:
    """Only `train_rows` of the train split have a say, so a low-resource run learns no more.

    A row is dropped if its prompt showed a held-out text, or one with a mark in `also_hidden`.
    No cell is rewritten, unless the table is known to have kept a model's quotation marks.
    Unless it `needs_labels`, a row without one is kept, with an empty label and the target -1.
    """
    indices = corpus.label_indices()
    # A finer label keeps its own name; a code or another spelling takes the corpus's.
    merges = len(set(corpus.labels.aliases.values())) < len(corpus.labels.aliases)
    names = {key: corpus.labels.names[index] for key, index in indices.items()}
    names |= {name_key(alias): alias for alias in corpus.labels.aliases if merges}
    real = corpus.splits["train"]["text"].take(train_rows).to_pylist()
    real_labels = [
        corpus.labels.names[int(at)] if names else "" for at in corpus.targets("train")[train_rows]
    ]
    pool = Pool(corpus.held_out_keys, zip(real, real_labels, strict=True))
    unknown: Counter[str] = Counter()
    if needs_labels:
        records = read_table(path, COLUMNS, ORIGIN_COLUMNS)
    elif is_plain_list(path, COLUMNS["text"]):
        records = [record for record, _ in line_records(path)[1]]
    else:
        optional = ORIGIN_COLUMNS | ({"label": COLUMNS["label"]} if names else {})
        records = read_table(path, {"text": COLUMNS["text"]}, optional)
    decisions = Corrections(corpus.name).decisions("synthetic")
    records += _restored_records(path, records, decisions)
    prompts = trace_demonstrations(path, records)
    leaky = {
        shown
        for shown in set(prompts)
        if shown and not (shown.isdisjoint(corpus.held_out_marks) and shown.isdisjoint(also_hidden))
    }
    for record, shown in zip(records, prompts, strict=True):
        if shown in leaky:
            pool.dropped[PROMPTED_WITH_HELD_OUT] += 1
        elif (label := names.get(name_key(record["label"]), "")) or not (
            needs_labels or record["label"]
        ):
            origin = {column: record[column] for column in ORIGIN_COLUMNS if record[column]}
            text = unquoted(clean_text(record["text"])) if has_quotes else record["text"]
            entry = decisions.get(synthetic_key(text)) if decisions else None
            if entry is None:
                pool.add(text, label, origin)
            elif entry.action == "drop":
                pool.dropped["dropped in review"] += 1
            else:
                label = names.get(name_key(entry.label), label)
                pool.add_reviewed(
                    entry.text or entry.source_text, label, origin | {REVIEWED: entry.by}
                )
        else:
            unknown[record["label"]] += 1
    if unknown:
        first = next(record for record in records if record["label"] in unknown)
        problem = (
            f"{first.place}: {corpus.name} has no label {list_briefly([repr(u) for u in unknown])}"
        )
        if unknown.total() > len(records) / 2:
            raise UserError(f"{problem}. Its labels are {list_briefly(corpus.labels.names, 31)}.")
        notice(f"{problem}. Rows with such a label are dropped.")
        pool.dropped["label not in the corpus"] = unknown.total()

    rows = [row for kept in pool.kept.values() for row in kept.values()]
    targets = np.array([indices.get(name_key(row.label), -1) for row in rows], dtype=int)
    if check_labels and rows:
        scores = _probe_scores(rows, corpus, train_rows)
        rank = (scores > scores[np.arange(len(rows)), targets, None]).sum(1)
        plausible = rank < max(1, PLAUSIBLE_SHARE * scores.shape[1])
        plausible |= [REVIEWED in row.origin for row in rows]
        pool.dropped["doubtful label"] = int((~plausible).sum())
        rows, targets = [rows[at] for at in np.flatnonzero(plausible)], targets[plausible]
    dropped = dict((+pool.dropped).most_common())
    if not rows:
        reasons = list_briefly([f"{count:,} {reason}" for reason, count in dropped.items()])
        mend = " Run augment again, with this corpus for its demonstrations." if leaky else ""
        raise UserError(f"{path}: no row is left after cleaning ({reasons}).{mend}")
    return Cleaned(rows, targets, dropped, frozenset().union(*set(prompts) - leaky))


def _restored_records(
    path: Path, records: list[Record], decisions: dict[str, Entry]
) -> list[Record]:
    """Rows that `augment` left out of this file, and that were accepted in review."""
    provenance = read_provenance(path) if decisions else None
    if provenance is None:
        return []
    present = {synthetic_key(record["text"]) for record in records}
    return [
        Record(
            str(path), {"text": entry.source_text, "label": entry.source_label, "prompt": prompt}
        )
        for key, entry in decisions.items()
        if entry.action == "keep"
        and key not in present
        and "dropped_for" in entry.details
        and f":{provenance.job}:" in (prompt := entry.details.get("prompt", ""))
    ]


def _probe_scores(rows: list[KeptRow], corpus: Corpus, train_rows: np.ndarray) -> np.ndarray:
    real = corpus.splits["train"]["text"].take(train_rows).to_pylist()
    targets, classes = corpus.targets("train")[train_rows], len(corpus.labels.names)
    return probe.fit_and_predict(real, targets, [row.text for row in rows], classes)


def _reports(cleaned: Cleaned, corpus: Corpus, train_rows: np.ndarray) -> dict[str, IntentReport]:
    agrees = _probe_scores(cleaned.rows, corpus, train_rows).argmax(1) == cleaned.targets
    real_texts, real_targets = corpus.column("text", "train"), corpus.targets("train")
    generator = np.random.default_rng(0)
    reports = {}
    for index in np.unique(cleaned.targets):
        members = generator.permutation(np.flatnonzero(cleaned.targets == index))
        real_members = generator.permutation(np.flatnonzero(real_targets == index))
        ours = [text_key(cleaned.rows[at].text).split() for at in members]
        real = [text_key(real_texts[at]).split() for at in real_members]
        # Any set repeats itself more as it grows, so variety is compared at one size.
        pairs = [[p for words in texts for p in pairwise(["", *words])] for texts in (ours, real)]
        size = min(map(len, pairs)) or len(pairs[0])
        variety, real_variety = (len(set(found[:size])) / size for found in pairs)
        words, real_words = (sum(map(len, texts)) / max(len(texts), 1) for texts in (ours, real))
        reports[corpus.labels.names[index]] = IntentReport(
            len(ours), variety, real_variety, words, real_words, float(agrees[members].mean())
        )
    return reports
