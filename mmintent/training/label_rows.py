"""Rows that are made of the labels' own names and descriptions."""

from pathlib import Path

import numpy as np

from mmintent.batches.utterances import Utterances
from mmintent.config import Train
from mmintent.errors import UserError, suggest
from mmintent.language.text import name_as_words, name_key
from mmintent.schema import Labels
from mmintent.synthetic.intents import read_intents_file


def label_rows(labels: Labels, train: Train) -> Utterances:
    """Those that `train.label_names` and `train.descriptions` ask for."""
    if labels.task == "regression" and (train.label_names or train.descriptions != "none"):
        raise UserError("Scores have no names. Drop train.label_names and train.descriptions.")
    intents = labels.names[: labels.outputs]
    rows = [(name_as_words(name), at) for at, name in enumerate(intents) if train.label_names]
    if train.descriptions != "none":
        indices = labels.indices()
        for intent in read_intents_file(Path(train.descriptions)).intents:
            if name_key(intent.name) not in indices:
                hint = suggest(intent.name, labels.names)
                raise UserError(f"{train.descriptions}: there is no label {intent.name}. {hint}")
            if intent.description:
                rows.append((intent.description, indices[name_key(intent.name)]))
    return Utterances([text for text, _ in rows], targets=np.array([at for _, at in rows], int))
