"""Decides each row's split: the source's, or else the one that it had, or else a dealt one."""

import numpy as np

from mmintent.corpora.dealing import deal
from mmintent.corpora.source import Source
from mmintent.errors import UserError, bullets, list_briefly
from mmintent.language.text import text_key
from mmintent.runtime.console import notice
from mmintent.schema import SPLITS, Row
from mmintent.store.corpus import Corpus


def complete_splits(
    source: Source,
    targets: np.ndarray,
    earlier: Corpus | None,
    earlier_splits: list[str | None],
    seed: int | None,
    resplit: bool,
) -> int | None:
    """Returns the seed that rows are dealt with, or None if the source gives every split."""
    rows, place = source.rows, list_briefly(source.files) or "the table"
    given = {row.split for row in rows}
    splits = list(SPLITS) if given == {None} else []
    splits = ["train", "validation"] if given == {"train", "test"} else splits
    keeps = False
    if splits:
        # Where only train and test are given, validation is taken from train.
        open_rows = [at for at, row in enumerate(rows) if row.split != "test"]
        for at in open_rows:
            had = earlier_splits[at]
            rows[at].split = had if had in splits and not resplit else None
        if len(splits) == 2 and all(rows[at].split != "validation" for at in open_rows):
            for at in open_rows:
                rows[at].split = None
        keeps = any(rows[at].split for at in open_rows)
        seed = _checked_seed(seed, earlier.manifest.seed if earlier else None, keeps)
        if not keeps and len(splits) == 2:
            notice(
                f"{place}: there is no validation split, so one is taken from train (seed {seed})."
            )
        elif not keeps:
            notice(f"No split was given, so the rows are split 70/15/15 with seed {seed}.")
        deal([rows[at] for at in open_rows], targets[open_rows], splits, seed)
    elif given == set(SPLITS) and (resplit or seed):
        raise UserError(
            f"{place} gives every row's split, so {'--resplit' if resplit else '--seed'} has no "
            "effect. Drop it. To have a table's rows dealt all the same, add --split-column none"
        )
    present = {row.split for row in rows}
    if missing := " or ".join(split for split in SPLITS if split not in present):
        mend = "Add more different rows" if splits else "Add it, or give no split at all"
        mend += ", or deal all anew with --resplit" if keeps else ""
        raise UserError(f"{place}: no row is in the {missing} split. {mend}.")
    trained = set(targets[[row.split == "train" for row in rows]].tolist())
    names = source.labels.names
    if unseen := [names[at] for at in sorted(set(targets.tolist()) - trained) if names]:
        notice(f"No train row has the label {list_briefly(unseen)}, so no model will predict it.")
    return seed if splits else None


def report_overlap(rows: list[Row]) -> None:
    """Names what the test split shares with the others."""
    tests = [row for row in rows if row.split == "test"]
    others = [row for row in rows if row.split != "test"]
    originals = {text_key(row.text): row for row in reversed(others)}
    copies = [(row, originals[key]) for row in tests if (key := text_key(row.text)) in originals]
    if copies:
        named = [f"{copy.place} repeats {original.place}" for copy, original in copies]
        notice(
            f"{len(copies):,} of the {len(tests):,} test rows have a text that is also in train or "
            "validation. Scores on the words alone will be given without them too."
            + bullets(named, 3)
        )
    heard = {row.speaker for row in others if row.speaker and row.clip("audio")}
    if shared := sorted(heard & {row.speaker for row in tests if row.speaker}):
        notice(
            f"The clips of {list_briefly(shared)} are in test and in train or validation, "
            "which flatters a model that hears or sees them."
        )


def _checked_seed(seed: int | None, earlier_seed: int | None, keeps_splits: bool) -> int:
    if keeps_splits and earlier_seed is not None and seed not in (None, earlier_seed):
        raise UserError(
            f"These rows were dealt with seed {earlier_seed}, and keep their splits. "
            f"To deal them anew with --seed {seed}, add --resplit"
        )
    if keeps_splits and seed and earlier_seed is None:
        notice("The rows keep the splits that they had. To deal them anew, add --resplit")
    return (earlier_seed or 0) if seed is None else seed
