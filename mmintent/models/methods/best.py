"""The recommended model: the text method, plus a vote from each medium that is asked for.

A medium only adds to the text's logits, so the text side stays whole where the medium says little.
"""

from dataclasses import dataclass
from typing import Literal

import torch
from torch import nn

from mmintent.config import Config, Count, Share
from mmintent.models.interface import Batch, Output, Problem
from mmintent.models.layers import masked_mean
from mmintent.models.methods import text as text_method
from mmintent.models.text_encoder import TextEncoder
from mmintent.models.votes import LinearVotes


@dataclass(frozen=True)
class Settings(text_method.Settings):
    # `linear` votes are fitted after the text side, and weighed by what they gain on unseen rows.
    # `trained` ones are small networks that learn with it, and take the next two settings.
    votes: Literal["linear", "trained"] = "trained"
    # Of the layer that each frame passes through.
    width: Count = 256
    # The share of training rows in which a medium has no vote.
    media_dropout: Share = 0.2


def has_linear_votes(config: Config) -> bool:
    return bool(config.media) and config.model.get("votes") == "linear"


def idle_settings(config: Config) -> tuple[str, ...]:
    return () if config.media else ("votes",)


class Model(text_method.Model):
    def __init__(self, text: TextEncoder, problem: Problem, settings: Settings) -> None:
        super().__init__(text, problem, settings)
        is_linear = settings.votes == "linear" and problem.widths
        self.linear_votes = LinearVotes(problem.widths, problem.outputs) if is_linear else None
        d, widths = settings.width, {} if is_linear else problem.widths
        self.frames = nn.ModuleDict(
            {m: nn.Sequential(nn.Linear(w, d), nn.GELU()) for m, w in widths.items()}
        )
        self.votes = nn.ModuleDict(
            {
                m: nn.Sequential(
                    nn.LayerNorm(d), nn.Dropout(settings.dropout), nn.Linear(d, problem.outputs)
                )
                for m in widths
            }
        )
        self.media_dropout = nn.Dropout(settings.media_dropout)

    def forward(self, batch: Batch) -> Output:
        logits = super().forward(batch).logits
        if self.linear_votes:
            return Output(self.linear_votes(logits, batch.media))
        for name, frames in batch.media.items():
            vote = self.votes[name](masked_mean(frames.through(self.frames[name])))
            logits = logits + vote * self.media_dropout(torch.ones_like(vote[:, :1]))
        return Output(logits)
