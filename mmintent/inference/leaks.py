"""Finds the rows of a corpus that a run may not be scored on, because it learned from them."""

from contextlib import suppress
from itertools import chain
from pathlib import Path

import numpy as np

from mmintent.errors import UserError
from mmintent.files.tables import read_table
from mmintent.language.text import text_key
from mmintent.runtime import workspace
from mmintent.runtime.console import notice
from mmintent.schema import SCORED, SPLITS
from mmintent.store.corpus import Corpus, is_prepared, open_corpus, open_format_1_copy
from mmintent.store.features import FeatureSet, open_features
from mmintent.store.learned import Learned, read_learned
from mmintent.store.run import Run
from mmintent.store.utterances import default_path
from mmintent.synthetic.filtering import COLUMNS, ORIGIN_COLUMNS
from mmintent.synthetic.tracing import trace_demonstrations


def learned_rows(run: Run, data: Corpus, features: dict[str, FeatureSet]) -> dict[str, np.ndarray]:
    """For each row of validation and of test, whether the run learned from it, or may have."""
    learned = recall_learned(run, data)
    if learned is None:
        return _all_but_its_own(run, data)
    # Where the run's own rows can still be read, they also show a row whose typo was mended.
    origin = _trained_on(run, data) or _prepared(run.config.corpus)
    found = {split: learned.finds(data, split, features, split == "test") for split in SCORED}
    if origin and origin.manifest.fingerprint != data.manifest.fingerprint:
        for split, ids in _descendants(learned, origin, _features_of(run, origin), data).items():
            found[split] |= [key in ids for key in data.column("id", split)]
    return found


def recall_learned(run: Run, data: Corpus) -> Learned | None:
    """None for a run that recorded nothing, and whose inputs are no longer here as they were."""
    if learned := read_learned(run.folder):
        return learned
    origin = _trained_on(run, data)
    return _recall(run, origin, _features_of(run, origin)) if origin else None


def _prepared(name: str) -> Corpus | None:
    return open_corpus(name) if is_prepared(name) else None


def _trained_on(run: Run, data: Corpus) -> Corpus | None:
    """The corpus exactly as the run saw it."""
    name, wanted = run.config.corpus, run.manifest.identity["corpus"]
    known = chain([data], (opener(name) for opener in (_prepared, open_format_1_copy)))
    return next((one for one in known if one and one.manifest.fingerprint == wanted), None)


def _features_of(run: Run, corpus: Corpus) -> dict[str, FeatureSet]:
    with suppress(UserError):
        sets = run.manifest.features.items()
        return {modality: open_features(corpus.name, modality, i.name) for modality, i in sets}
    return {}


def _descendants(
    learned: Learned, origin: Corpus, features: dict[str, FeatureSet], data: Corpus
) -> dict[str, set[str]]:
    """For each split that is scored, the ids of the rows that were learned from in `origin`."""
    # It needs rapidfuzz, which a machine that only trains and scores may lack.
    from mmintent.corpora.matching import match_rows

    before, now = origin.rows(), data.rows()
    matches = match_rows(before, now, by_id=False)
    found = {}
    for scored in SCORED:
        met: set[str] = set()
        for split in SPLITS:
            flags = learned.finds(origin, split, features, scored == "test")
            met.update(np.array(origin.column("id", split), dtype=object)[flags])
        found[scored] = {now[new].id for new, old in matches.items() if before[old].id in met}
    return found


def _recall(run: Run, origin: Corpus, features: dict[str, FeatureSet]) -> Learned | None:
    """What a run in format 1 learned from, by its corpus and all that its assist set now holds."""
    source, train = run.config.assist.data, run.config.train
    texts, shown = [], set[str]()
    if source.startswith("corpus:"):
        name = source.removeprefix("corpus:")
        if not (other := open_format_1_copy(name) or _prepared(name)):
            return None
        texts = other.column("text", "train")
    elif source != "none":
        usual = {
            "augment": default_path(origin.name, train.fraction, train.subset_seed),
            "published": workspace.home() / "downloads" / "sdif-da" / "augment_train.tsv",
        }
        if not (path := usual.get(source, Path(source))).is_file():
            return None
        for file in (path, *path.parent.glob(f"{path.stem}.earlier-*{path.suffix}")):
            records = read_table(file, COLUMNS, ORIGIN_COLUMNS)
            texts += [record["text"] for record in records]
            shown.update(*set(trace_demonstrations(file, records)))
    # Copies of held-out texts were dropped from the set before the run saw it.
    texts = [text for text in texts if text_key(text) not in origin.held_out_keys]
    train_rows = origin.train_subset(train.fraction, train.subset_seed)
    return Learned.of(origin, train_rows, features, texts, shown - origin.held_out_marks)


def _all_but_its_own(run: Run, data: Corpus) -> dict[str, np.ndarray]:
    """Marks every row as learned but the run's own test rows, for a run that recorded nothing."""
    if data.manifest.fingerprint == run.manifest.identity["corpus"]:
        return {split: np.zeros(len(data.splits[split]), bool) for split in SCORED}
    notice(
        f"{run.folder} is from a release that did not record what it learned from, and its corpus "
        "or assist set is no longer here as it was. Only its own test rows are scored. To score "
        "others, train it again."
    )
    own = {row["text"] for row in run.predictions(next(iter(run.finished_seeds())))}
    return {s: np.array([text not in own for text in data.column("text", s)]) for s in SCORED}
