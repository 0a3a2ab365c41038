"""A run's opinion of many texts, in a corpus's own intents. No text is asked about twice."""

import numpy as np

from mmintent.batches.utterances import Utterances
from mmintent.errors import UserError, list_briefly
from mmintent.inference.trained import TrainedModel
from mmintent.language.text import name_key
from mmintent.runtime.console import progress
from mmintent.store.corpus import Corpus
from mmintent.store.run import CONFIG, Run
from mmintent.store.states import StateCache

# Labelled between two writes to the cache.
GROUP = 1024


def label_texts(run: Run, texts: list[str]) -> np.ndarray:
    """(texts, outputs): its seeds' calibrated probabilities, or its score in regression.

    A text that got no answer has NaN.
    """
    cache, trained = StateCache(run.digest), None
    missing = sorted(cache.lacks(texts), key=len)
    with progress(f"Labelling by {run.folder.name}", len(missing)) as advance:
        for first in range(0, len(missing), GROUP):
            trained = trained or TrainedModel.load(run, list(run.finished_seeds()))
            group = missing[first : first + GROUP]
            logits = trained.logits(Utterances(group))
            is_regression = run.manifest.labels.task == "regression"
            cache.put(group, list(logits if is_regression else trained.probabilities(logits)))
            advance(first + len(group))
    return np.array(cache.get(texts)).reshape(len(texts), run.manifest.labels.outputs)


def label_map(run: Run, corpus: Corpus) -> np.ndarray:
    """(the run's outputs, the corpus's): which intent each counts for. It must know them all."""
    theirs, ours = run.manifest.labels, corpus.labels
    if media := " and ".join(run.config.media):
        raise UserError(
            f"{run.folder} needs {media}, and here it is asked about words alone. For a run that "
            f"can answer: mmintent train {run.folder / CONFIG} modalities=text"
        )
    if theirs.task != ours.task:
        raise UserError(f"{run.folder} is for {theirs.task}, and {corpus.name} for {ours.task}.")
    if ours.task == "regression":
        return np.ones((1, 1), np.float32)
    indices = corpus.label_indices()
    classes = [indices.get(name_key(name), -1) for name in theirs.names[: theirs.outputs]]
    if unknown := [name for at, name in enumerate(ours.names[: ours.outputs]) if at not in classes]:
        raise UserError(
            f"{run.folder} does not know {list_briefly(unknown)}. "
            f"Train a run on {corpus.name} as it now is."
        )
    return np.equal.outer(classes, np.arange(ours.outputs)).astype(np.float32)
