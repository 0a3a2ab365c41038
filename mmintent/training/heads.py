"""Fits a cosine head to the rows: its directions before training, and its kernel after."""

import numpy as np
import torch
import torch.nn.functional as F

from mmintent.models.cosine_head import CosineHead
from mmintent.models.examples import Examples
from mmintent.models.interface import Method
from mmintent.models.reuse import text_vectors
from mmintent.models.text_encoder import TextEncoder
from mmintent.stats.sampling import first_of_each

ROWS_FOR_A_MEAN = 20
# The kernel's cost grows with the cube of this.
MOST_REMEMBERED_ROWS = 6000
TRUST_IN_ASSIST_ROWS = 0.1


def start_cosine_head(model: Method, examples: Examples, digest: str | None) -> None:
    """If the model has one. `digest` is as for `text_vectors`."""
    if head := _cosine_head(model):
        rows = first_of_each(examples.targets, ROWS_FOR_A_MEAN, 0)
        rows = rows[examples.targets[rows] < model.problem.outputs]
        head.start_at_means(*_vectors_and_classes(model, examples, rows, digest))


def finish_cosine_head(model: Method, examples: Examples, assist: Examples | None) -> bool:
    """Returns whether the model changed. With media it does not, or it would drown their votes."""
    head = _cosine_head(model)
    if head is None or examples.media:
        return False
    sizes = np.bincount(examples.targets)
    each = next(
        n for n in range(sizes.max(), 0, -1) if sizes.clip(0, n).sum() <= MOST_REMEMBERED_ROWS
    )
    rows = first_of_each(examples.targets, each, 0)
    vectors, classes = _vectors_and_classes(model, examples, rows, None)
    outputs = model.problem.outputs
    wanted, trust = F.one_hot(classes, outputs + 1)[:, :outputs].float(), torch.ones(len(rows))
    if assist and assist.probabilities is not None and len(rows) < MOST_REMEMBERED_ROWS:
        more = np.random.default_rng(0).permutation(len(assist))[: MOST_REMEMBERED_ROWS - len(rows)]
        vectors = torch.cat([vectors, _vectors_and_classes(model, assist, more, None)[0]])
        wanted = torch.cat([wanted, torch.from_numpy(assist.probabilities[more])])
        trust = torch.cat([trust, torch.full([len(more)], TRUST_IN_ASSIST_ROWS)])
    head.remember(vectors, wanted, trust)
    return True


def _cosine_head(model: Method) -> CosineHead | None:
    return next((part for part in model.modules() if isinstance(part, CosineHead)), None)


def _vectors_and_classes(
    model: Method, examples: Examples, rows: np.ndarray, digest: str | None
) -> tuple[torch.Tensor, torch.Tensor]:
    encoder = next(part for part in model.modules() if isinstance(part, TextEncoder))
    vectors = text_vectors(encoder, [examples.tokens[at] for at in rows], digest)
    return torch.from_numpy(vectors), torch.from_numpy(examples.targets[rows])
