"""Computes what an encoder's frozen layers give for a text once, and then stands in for them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mmintent.models.interface import Steps
from mmintent.store.states import StateCache

DROPOUT = 0.1


class _Reached(Exception):
    """Ends a forward pass at the last frozen layer, and holds that layer's output."""


class FrozenStates:
    """For an encoder on the CPU. On a GPU, computing them is quicker than fetching them."""

    def __init__(self, cache: StateCache, gives_tuple: bool) -> None:
        self.cache, self.gives_tuple = cache, gives_tuple

    @contextmanager
    def standing_in(self, layers: Sequence[nn.Module], tokens: Steps) -> Iterator[None]:
        """Within it, `layers` do no work if the cache has every row of `tokens`."""
        rows = [ids[mask].numpy() for ids, mask in zip(*tokens, strict=True)]
        found = self.cache.get(rows)
        if any(values is None for values in found):
            yield
            return
        states = [torch.tensor(v).view(len(ids), -1) for ids, v in zip(rows, found, strict=True)]
        padded = nn.utils.rnn.pad_sequence(states, batch_first=True)
        for layer in layers:
            layer.forward = lambda *_, **__: (padded,) if self.gives_tuple else padded
        try:
            yield
        finally:
            for layer in layers:
                del layer.forward


@torch.no_grad()
def output_of(layer: nn.Module, model: nn.Module, tokens: Steps) -> Any:
    """What `layer` returns when `model` reads `tokens`. The layers above it are not run."""
    outputs = []

    def stop(module: nn.Module, inputs: Any, output: Any) -> None:
        outputs.append(output)
        raise _Reached

    with layer.register_forward_hook(stop), suppress(_Reached):
        model(input_ids=tokens.values, attention_mask=tokens.mask.long())
    return outputs[0] if outputs else None


def states_by_row(output: Tensor | tuple, tokens: Steps) -> list[np.ndarray]:
    """A layer's output without its padding."""
    states = output[0] if isinstance(output, tuple) else output
    return [row[mask].numpy() for row, mask in zip(states, tokens.mask, strict=True)]


def drop_states(layer: nn.Module, inputs: Any, output: Tensor | tuple) -> Tensor | tuple:
    """A hook for the last frozen layer, in place of the dropout that those layers do without."""
    if isinstance(output, tuple):
        return F.dropout(output[0], DROPOUT), *output[1:]
    return F.dropout(output, DROPOUT)
