"""Draws many continuations of one prompt, which is computed and stored once."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from mmintent.llm.prompt_states import Tokens, prompt_states

TEMPERATURE = 1.0
# A token is never drawn if it is this much less likely than the likeliest.
LEAST_RELATIVE_PROBABILITY = 0.03
# A step takes almost as long for one continuation as for many, so the last of them are given up.
STRAGGLERS = 0.05


class Sampler:
    def __init__(self, model: Any) -> None:
        self.branches = prompt_states(model)

    @torch.inference_mode()
    def __call__(
        self, prompt: Tokens, count: int, limit: int, is_whole: Callable[[Tokens], bool]
    ) -> list[Tokens]:
        """`count` continuations. Each ends when it `is_whole`, or is cut by `limit` tokens."""
        continuations: list[Tokens] = [[] for _ in range(count)]
        growing, logits = list(range(count)), self.branches.start(prompt).expand(count, -1)
        for length in range(1, limit + 1):
            for at, token in zip(growing, _draw(logits), strict=True):
                continuations[at].append(token)
            growing = [at for at in growing if not is_whole(continuations[at])]
            if length == limit or len(growing) <= STRAGGLERS * count:
                break
            logits = self.branches.next_logits({at: continuations[at] for at in growing})
        return continuations


def _draw(logits: Tensor) -> Tokens:
    probabilities = (logits.float() / TEMPERATURE).softmax(-1)
    floor = LEAST_RELATIVE_PROBABILITY * probabilities.amax(-1, keepdim=True)
    totals = (probabilities * (probabilities >= floor)).cumsum(-1)
    # `multinomial` would draw a random number for every word of the vocabulary.
    points = torch.rand_like(totals[:, :1]) * totals[:, -1:]
    return (
        torch.searchsorted(totals, points, right=True).clamp(max=totals.shape[1] - 1)[:, 0].tolist()
    )
