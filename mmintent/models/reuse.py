"""Fills the caches that spare later epochs, candidates, seeds and runs an encoder's frozen work."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np
import torch

from mmintent.files.digests import short_digest
from mmintent.models.examples import pad
from mmintent.models.frozen import FrozenStates, output_of, states_by_row
from mmintent.models.interface import Steps
from mmintent.models.text_encoder import TextEncoder
from mmintent.runtime.console import progress
from mmintent.runtime.devices import best_device, for_device
from mmintent.runtime.packing import packed_linear_layers
from mmintent.store.states import StateCache

CHECKED_ROWS = 8

Tokens = Sequence[np.ndarray]


@torch.no_grad()
def reuse_frozen_layers(encoder: TextEncoder, digest: str, tokens: Tokens) -> None:
    """Lets `encoder` and its copies skip their frozen layers for these texts.

    `digest` is that of its weights. Where it cannot be done, the layers run as ever.
    """
    if best_device().type != "cpu" or not (encoder.reuses_frozen and encoder.frozen_layers):
        return
    cache = StateCache(short_digest([digest, len(encoder.frozen_layers)]))
    sample = next(_batches(encoder, tokens[:CHECKED_ROWS]))[1]
    last, encoder.frozen_states = encoder.eval().frozen_layers[-1], None
    missing, output = cache.lacks(tokens), output_of(last, encoder.model, sample)
    if output is None or not cache.has_room_for(sum(map(len, missing)) * encoder.width):
        return
    with packed_linear_layers(encoder), progress("Frozen layers", len(missing)) as advance:
        done = 0
        for rows, batch in _batches(encoder, missing):
            states = states_by_row(output_of(last, encoder.model, batch), batch)
            cache.put([missing[at] for at in rows], states)
            advance(done := done + len(rows))
    # Some architectures pass more than the states from layer to layer.
    _, expected = encoder(sample)
    encoder.frozen_states = FrozenStates(cache, isinstance(output, tuple))
    with suppress(IndexError, TypeError, ValueError, RuntimeError):
        if torch.allclose(encoder(sample)[1], expected, atol=1e-3):
            return
    encoder.frozen_states = None


@torch.no_grad()
def text_vectors(encoder: TextEncoder, tokens: Tokens, digest: str | None) -> np.ndarray:
    """(texts, width). They are kept if the encoder is as pre-trained, and has that `digest`."""
    pooling = [encoder.uses_pooler, encoder.is_cloze, encoder.uses_last]
    cache = StateCache(short_digest([digest, *pooling]))
    found = cache.get(tokens) if digest else [None] * len(tokens)
    missing = [at for at, vector in enumerate(found) if vector is None]
    home = next(encoder.parameters()).device
    encoder.eval().to(best_device())
    with packed_linear_layers(encoder):
        for rows, batch in _batches(encoder, [tokens[at] for at in missing], best_device()):
            for at, vector in zip(rows, encoder(batch)[1].cpu().numpy(), strict=True):
                found[missing[at]] = vector
    encoder.to(home)
    vectors = np.array(found)
    if digest and cache.has_room_for(vectors[missing].size):
        cache.put([tokens[at] for at in missing], list(vectors[missing]))
    return vectors


def _batches(
    encoder: TextEncoder, tokens: Tokens, device: torch.device | None = None
) -> Iterator[tuple[np.ndarray, Steps]]:
    """Rows of like lengths, by their places in `tokens`."""
    device = device or torch.device("cpu")
    order = np.argsort(list(map(len, tokens)), kind="stable")
    size = for_device(device, cpu=32, gpu=128)
    for rows in (order[first : first + size] for first in range(0, len(order), size)):
        yield rows, pad([tokens[at] for at in rows], encoder.tokenizer.pad_token_id or 0, device)
