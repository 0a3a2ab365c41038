"""`prepare`: read a source, check it, tell its rows from the last time's, and store it."""

from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from mmintent.corpora import own_table
from mmintent.corpora.carried_features import carry_features
from mmintent.corpora.changes import Change, list_changes
from mmintent.corpora.datasets_folder import dataset_card, fingerprint_of
from mmintent.corpora.feature_import import import_features
from mmintent.corpora.identity import Lineage, identify, renamed_labels
from mmintent.corpora.own_table import TableOptions
from mmintent.corpora.readers import built_in_readers, sample
from mmintent.corpora.source import Credit, Source
from mmintent.corpora.splitting import complete_splits, report_overlap
from mmintent.corpora.transcripts import transcribe_rows
from mmintent.corpora.validation import validate
from mmintent.errors import UserError, list_briefly, suggest
from mmintent.features.settings import TRANSCRIBER
from mmintent.files import atomic, downloads
from mmintent.files.digests import file_sha256
from mmintent.files.tables import is_in_memory
from mmintent.runtime import workspace
from mmintent.runtime.console import notice
from mmintent.schema import MEDIA, Labels, Task
from mmintent.store import corpus as stored
from mmintent.store.corpus import Corpus, Manifest
from mmintent.store.corpus_writing import write_corpus
from mmintent.store.features import feature_sets
from mmintent.store.history import write_history
from mmintent.store.utterances import held_out_demonstrations

READERS = built_in_readers()


@dataclass(frozen=True)
class Prepared:
    """What `prepare` stored."""

    name: str
    folder: Path
    sizes: dict[str, int]
    labels: Labels
    # For each feature set, such as `audio/audio_feats`, the number of rows that it covers.
    features: dict[str, int]
    credit: Credit | None
    # The rows that were added, removed, relabelled and so on. None the first time.
    changes: dict[str, list[Change]] | None
    # How many rows review has relabelled, reworded, dropped or added, by that and the split.
    corrections: dict[str, int]
    # By id, the rows that changed in the source after they were reviewed, and what now holds.
    changed_since_review: dict[str, str]


def prepare(
    name: str,
    source: Any = None,
    *,
    columns: Mapping[str, str | None] | None = None,
    task: Task | None = None,
    out_of_scope: str | None = None,
    encoding: str | None = None,
    seed: int | None = None,
    resplit: bool = False,
    transcriber: str = TRANSCRIBER,
) -> Prepared:
    """Stores a public corpus, or your own table, as a dataset.

    When a name is prepared again, each surviving row keeps its id, its split and its features.

    Args:
        name: `mintrec`, `mintrec-binary`, `mintrec2`, `meld-da`, `mosi`, `mosei` or `sample`, or
            any other name for your own table.
        source: A file, a folder, a pandas `DataFrame`, a `Dataset` or a `DatasetDict`. Without it,
            a public corpus's annotations are downloaded.
        columns: Your heading for each column that goes by another name, as in `{"text": "Said"}`.
            None leaves out a column that holds something else.
        task: `classification` or `regression`, for labels such as 1.5 that could be either.
        out_of_scope: The label of rows that fit no intent. `oos`, `UNK` and `out_of_scope` are
            found without it, unless it is empty.
        encoding: That of a text file which is not UTF-8.
        seed: What rows without a split are dealt by. At first, 0.
        resplit: Whether to deal all rows anew, and not only the new ones.
        transcriber: The Whisper model that writes down the words of a clip that comes without them.

    Returns:
        The corpus's folder, sizes and labels, and what has changed since the last time.
    """
    name = workspace.checked_name(name)
    folder = stored.corpus_folder(name)
    options = TableOptions(columns or {}, task, out_of_scope, encoding)
    found = _read(name, source, options)
    if name not in READERS:
        transcribe_rows(found, transcriber)
    targets = np.array(validate(found))
    for row, target in zip(found.rows, targets.tolist(), strict=True):
        row.label = found.labels.names[target] if found.labels.names else str(target)

    # Every file is a draft until all are whole, so a bad pickle leaves the earlier copy as it was.
    with atomic.exclusive(folder), ExitStack() as drafts:
        earlier = stored.open_uncorrected(name) if stored.is_prepared(name) else None
        lineage = identify(found, earlier, resplit)
        seed = complete_splits(found, targets, earlier, lineage.earlier_splits, seed, resplit)
        changes = list_changes(lineage) if earlier else None
        draft = drafts.enter_context(atomic.replacing_folder(folder))
        checksums, imported = import_features(name, found, lineage, drafts)
        checksums = {path: file_sha256(path) for path in found.files} | checksums
        if earlier and not changes and _is_unchanged(found, lineage, earlier):
            found, targets = _in_stored_order(found, targets, earlier)
            manifest = earlier.manifest
        else:
            manifest = _next_manifest(name, found, targets, lineage, earlier)
        sources = {_short_path(path): sha256 for path, sha256 in checksums.items()}
        manifest = replace(
            manifest, format_version=stored.FORMAT_VERSION, sources=sources, seed=seed
        )
        write_corpus(draft, found.rows, targets, list(map(asdict, found.boxes)), manifest)
        (draft / "README.md").write_text(dataset_card(name, found, manifest), encoding="utf-8")
        write_history(draft, lineage.history)
        moves = lineage.moved_keys(found.has_ids)
        carry_features(stored.read_corpus(name, draft), moves, imported, drafts)
        if earlier:
            stored.keep_format_1_copy(earlier)

    corpus = stored.open_corpus(name)
    report_overlap(found.rows)
    for path, count in held_out_demonstrations(corpus).items():
        notice(
            f"{path} was prompted with {count:,} rows that are now in validation or test. Training "
            "leaves out what those prompts gave. Run augment again to replace only that."
        )
    sizes = {split: len(table) for split, table in corpus.splits.items()}
    coverage = _feature_coverage(corpus)
    changed = {
        k: f"{corpus.place_of(k)}: {how}" for k, how in corpus.corrected.changed_since.items()
    }
    counts = corpus.corrected.counts
    return Prepared(
        name, folder, sizes, corpus.labels, coverage, found.credit, changes, counts, changed
    )


def _read(name: str, source: Any, options: TableOptions) -> Source:
    if not is_in_memory(source):
        if not isinstance(source, str | Path | None):
            raise UserError(
                f"A {type(source).__name__} cannot be a source. "
                "Give a path, a DataFrame, a Dataset or a DatasetDict."
            )
        source = Path(source).expanduser() if source else None
        if source and not source.exists():
            raise UserError(f"--source {source}: there is no such file or folder.")
    if name not in READERS:
        if source is None:
            raise UserError(
                f"{name} is not a built-in corpus. {suggest(name, READERS)}\n"
                f"For your own table: mmintent prepare {name} --source FILE"
            )
        earlier = stored.open_uncorrected(name).labels if stored.is_prepared(name) else None
        return own_table.read(source, options, earlier)
    if options != TableOptions() or is_in_memory(source):
        raise UserError(
            f"{name} has fixed files, columns and labels. Give your own table another name."
        )
    if source is None and name == "sample":
        source = sample.TABLE
    instead = f"mmintent prepare {name} --source FOLDER"
    return READERS[name](source or downloads.fetch(name.removesuffix("-binary"), instead))


def _is_unchanged(found: Source, lineage: Lineage, earlier: Corpus) -> bool:
    """Whether rows that have not changed also have the same labels and, in dialogues, order."""
    is_ordered = any(row.dialogue_id and row.turn is None for row in found.rows)
    has_moved = any(old != at for at, old in enumerate(lineage.earlier_positions))
    return found.labels == earlier.labels and not (is_ordered and has_moved)


def _in_stored_order(
    found: Source, targets: np.ndarray, earlier: Corpus
) -> tuple[Source, np.ndarray]:
    """The rows in their earlier order, so that sorting a table does not change the corpus."""
    positions = {row.id: at for at, row in enumerate(found.rows)}
    order = [positions[key] for key in earlier.column("id")]
    return replace(found, rows=[found.rows[at] for at in order]), targets[order]


def _next_manifest(
    name: str, found: Source, targets: np.ndarray, lineage: Lineage, earlier: Corpus | None
) -> Manifest:
    fingerprint = fingerprint_of(found, targets)
    if earlier and earlier.manifest.fingerprint == fingerprint:
        return replace(earlier.manifest, labels=found.labels)
    return Manifest(
        stored.FORMAT_VERSION,
        found.labels,
        fingerprint,
        sources={},
        edition=earlier.manifest.edition + 1 if earlier else 1,
        renamed=renamed_labels(lineage, earlier, found.labels.names) if earlier else {},
        draws_by_id=name not in READERS,
    )


def _feature_coverage(corpus: Corpus) -> dict[str, int]:
    coverage = {}
    for modality in MEDIA:
        for features in feature_sets(corpus.name, modality):
            ids = corpus.column("id")
            frames = features.lookup(corpus.feature_keys())
            missing = [key for key, found in zip(ids, frames, strict=True) if found is None]
            title = f"{modality}/{features.info.name}"
            coverage[title] = len(ids) - len(missing)
            if missing:
                named = list_briefly([corpus.with_place(key, key) for key in missing], 12, "; ")
                notice(
                    f"{title} has nothing for {len(missing):,} rows, which it never had or which "
                    f"have changed: {named}"
                )
    return coverage


def _short_path(path: Path) -> str:
    """A file's name and folder alone, since the dataset card may be shared."""
    return "/".join(path.absolute().parts[-2:]).encode(errors="replace").decode()
