"""`prepare`: read a source, check it, split it if need be, and store it."""

from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mmintent import downloads, workspace
from mmintent.console import notice
from mmintent.corpora import own_table
from mmintent.corpora.clips import forget_changed_clips, transcribe_rows
from mmintent.corpora.datasets_folder import write_corpus
from mmintent.corpora.feature_import import import_features
from mmintent.corpora.readers import built_in_readers, sample
from mmintent.corpora.source import Credit, Source
from mmintent.corpora.splitting import assign_splits
from mmintent.corpora.validation import validate
from mmintent.errors import UserError, some, suggest
from mmintent.features.settings import TRANSCRIBER
from mmintent.schema import MEDIA, SPLITS, Labels, Task
from mmintent.store.corpus import Corpus, corpus_folder, open_corpus, read_corpus
from mmintent.store.features import feature_sets
from mmintent.store.utterances import stale_utterances

READERS = built_in_readers()


@dataclass(frozen=True)
class Prepared:
    name: str
    folder: Path
    sizes: dict[str, int]
    labels: Labels
    # For each feature set, such as `audio/audio_feats`, the number of rows that it covers.
    features: dict[str, int]
    credit: Credit | None


def prepare(
    name: str,
    source: str | Path | None = None,
    *,
    columns: Mapping[str, str] | None = None,
    task: Task | None = None,
    seed: int = 0,
    transcriber: str = TRANSCRIBER,
) -> Prepared:
    """Stores a public corpus, or your own table, under `name`.

    For your own table, `columns` maps the schema's names to your headings, `task` says whether
    numeric labels are classes or scores, and `seed` decides a split that the table does not give.
    A row with a clip and no text is transcribed by the Whisper model `transcriber`.
    """
    name = workspace.checked_name(name)
    found = _read(name, Path(source).expanduser() if source else None, columns or {}, task)
    if name not in READERS:
        transcribe_rows(found, transcriber)
    targets = np.array(validate(found.rows, found.labels))
    _complete_splits(found, targets, seed)

    folder = corpus_folder(name)
    # Every file is a draft until all are whole, so a bad pickle leaves the earlier copy as it was.
    with workspace.exclusive(folder), ExitStack() as drafts:
        draft = drafts.enter_context(workspace.replacing_folder(folder))
        checksums = {_short_path(path): workspace.file_sha256(path) for path in found.files}
        texts = {row.id: row.text for row in found.rows}
        for rank, file in enumerate(found.features):
            checksums[_short_path(file.path)] = import_features(name, file, rank, texts, drafts)
        write_corpus(draft, name, found, targets, checksums)
        forget_changed_clips(read_corpus(name, draft), drafts)

    corpus = open_corpus(name)
    for path in stale_utterances(corpus):
        notice(f"{path} was prompted with rows that are no longer in train. Run augment again.")
    sizes = {split: len(table) for split, table in corpus.splits.items()}
    return Prepared(name, folder, sizes, found.labels, _feature_coverage(corpus), found.credit)


def _read(name: str, source: Path | None, columns: Mapping[str, str], task: Task | None) -> Source:
    if source and not source.exists():
        raise UserError(f"--source {source}: there is no such file or folder.")
    if name not in READERS:
        if source is None:
            raise UserError(
                f"{name} is not a built-in corpus. {suggest(name, READERS)}\n"
                f"For your own table: mmintent prepare {name} --source FILE"
            )
        return own_table.read(source, columns, task)
    if columns or task:
        raise UserError(f"{name} has fixed columns and labels. Give your own table another name.")
    if source is None and name == "sample":
        source = sample.TABLE
    instead = f"mmintent prepare {name} --source FOLDER"
    return READERS[name](source or downloads.fetch(name.removesuffix("-binary"), instead))


def _complete_splits(found: Source, targets: np.ndarray, seed: int) -> None:
    rows, place = found.rows, some(found.files)
    given = {row.split for row in rows}
    if given == {None}:
        notice(f"No split was given, so the rows are split 70/15/15 with seed {seed}.")
        assign_splits(rows, targets, list(SPLITS), seed)
    elif given == {"train", "test"}:
        notice(f"{place}: there is no validation split, so one is taken from train (seed {seed}).")
        train = [at for at, row in enumerate(rows) if row.split == "train"]
        assign_splits([rows[at] for at in train], targets[train], ["train", "validation"], seed)
    present = {row.split for row in rows}
    if missing := " or ".join(split for split in SPLITS if split not in present):
        mend = "Add more different rows" if present != given else "Add it, or give no split at all"
        raise UserError(f"{place}: no row is in the {missing} split. {mend}.")
    trained = {target for row, target in zip(rows, targets, strict=True) if row.split == "train"}
    if unseen := [found.labels.names[at] for at in set(targets) - trained if found.labels.names]:
        notice(f"No train row has the label {some(unseen)}, so no model will predict it.")


def _feature_coverage(corpus: Corpus) -> dict[str, int]:
    coverage = {}
    for modality in MEDIA:
        for features in feature_sets(corpus.name, modality):
            ids = corpus.column("id")
            frames = features.lookup(ids, corpus.column("text"))
            missing = [key for key, found in zip(ids, frames, strict=True) if found is None]
            title = f"{modality}/{features.info.name}"
            coverage[title] = len(ids) - len(missing)
            if missing:
                notice(
                    f"{title} has nothing for {len(missing):,} rows, which it never had or "
                    f"which have changed: {some(missing, 12)}"
                )
    return coverage


def _short_path(path: Path) -> str:
    """A card may be shared, so it does not give away where its sources lay."""
    return "/".join(path.absolute().parts[-2:]).encode(errors="replace").decode()
