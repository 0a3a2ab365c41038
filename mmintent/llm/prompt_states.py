"""What a local model has computed of a prompt, kept for its continuations and for the next prompt.

Continuations lie in one sequence, after the prompt. A mask lets each token see the prompt and its
own continuation alone, and its position is the one that it would have there.
"""

from itertools import takewhile
from typing import Any

import torch
from torch import Tensor
from transformers import Cache, DynamicLayer

PROMPT = -1

Tokens = list[int]


def prompt_states(model: Any) -> "SharedPrompt | CopiedPrompt":
    return SharedPrompt(model) if can_share(model) else CopiedPrompt(model)


def can_share(model: Any) -> bool:
    """Only if a mask is all that shapes a token's view: no state, window or bias by distance."""
    config = model.config.get_text_config()
    kinds = set(getattr(config, "layer_types", None) or ()) - {"full_attention"}
    others = any(getattr(config, name, None) for name in ("sliding_window", "alibi"))
    return config._attn_implementation == "sdpa" and not (kinds or others)


class SharedPrompt:
    def __init__(self, model: Any) -> None:
        self.model, self.cache = model, Cache(layer_class_to_replicate=_RoomyLayer)
        self.prompt: Tokens = []

    def start(self, prompt: Tokens) -> Tensor:
        """(1, vocabulary). The opening that it has in common with the last prompt is kept."""
        kept = sum(takewhile(bool, map(int.__eq__, self.prompt, prompt[:-1])))
        self.cache.crop(kept - self.cache.get_seq_length())
        # For each token in the cache, the continuation that it belongs to.
        self.prompt, self.owners = (
            prompt,
            torch.full([len(prompt)], PROMPT, device=self.model.device),
        )
        ids = self.owners.new_tensor([prompt[kept:]])
        return self.model(ids, cache=self.cache, logits_to_keep=1).logits[:, -1]

    def next_logits(self, growing: dict[int, Tokens]) -> Tensor:
        """(continuations, vocabulary). Each has grown by one token since the last call."""
        new = self.owners.new_tensor(list(growing))
        self.owners = torch.cat([self.owners, new])
        is_visible = (self.owners == PROMPT) | (self.owners == new[:, None])
        return self.model(
            new.new_tensor([[tokens[-1] for tokens in growing.values()]]),
            position_ids=new.new_tensor(
                [[len(self.prompt) + len(t) - 1 for t in growing.values()]]
            ),
            attention_mask=is_visible[None, None],
            cache=self.cache,
        ).logits[0]


class CopiedPrompt:
    """The same for any model, with a copy of the prompt's state for each continuation."""

    def __init__(self, model: Any) -> None:
        self.model = model

    def start(self, prompt: Tokens) -> Tensor:
        output = self.model(torch.tensor([prompt], device=self.model.device), use_cache=True)
        self.cache, self.rows = output.cache, dict[int, int]()
        return output.logits[:, -1]

    def next_logits(self, growing: dict[int, Tokens]) -> Tensor:
        rows = [self.rows.get(at, 0) for at in growing]
        self.cache.reorder_cache(torch.tensor(rows, device=self.model.device))
        self.rows = {at: row for row, at in enumerate(growing)}
        ids = torch.tensor([tokens[-1:] for tokens in growing.values()], device=self.model.device)
        return self.model(ids, cache=self.cache).logits[:, -1]


class _RoomyLayer(DynamicLayer):
    """Keeps room to grow into, where `DynamicLayer` copies all that it holds at every step."""

    room: Tensor | None = None

    def update(self, keys: Tensor, values: Tensor, *_: Any, **__: Any) -> tuple[Tensor, Tensor]:
        first = self.get_seq_length()
        end = first + keys.shape[-2]
        if self.room is None or end > self.room.shape[-2]:
            held = self.room
            self.room = keys.new_empty(2, *keys.shape[:-2], 2 * end, keys.shape[-1])
            if held is not None:
                self.room[..., :first, :] = held[..., :first, :]
        self.room[0, ..., first:end, :], self.room[1, ..., first:end, :] = keys, values
        self.keys, self.values = self.room[..., :end, :]
        self.is_initialized = True
        return self.keys, self.values
