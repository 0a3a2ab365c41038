"""The recommended model: the text method, plus a vote from each medium that is asked for.

A medium only adds to the text's logits, and in training it is often left out, so the text side
stays whole where the medium says little.
"""

from dataclasses import dataclass

import torch
from torch import nn

from mmintent.config import Count, Share
from mmintent.models.interface import Batch, Output, Problem
from mmintent.models.layers import masked_mean
from mmintent.models.methods import text as text_method
from mmintent.models.text_encoder import TextEncoder


@dataclass(frozen=True)
class Settings(text_method.Settings):
    # Of the layer that each frame passes through.
    width: Count = 256
    # The share of training rows in which a medium has no vote.
    media_dropout: Share = 0.2


class Model(text_method.Model):
    def __init__(self, text: TextEncoder, problem: Problem, settings: Settings) -> None:
        super().__init__(text, problem, settings)
        d = settings.width
        self.frames = nn.ModuleDict(
            {m: nn.Sequential(nn.Linear(w, d), nn.GELU()) for m, w in problem.widths.items()}
        )
        self.votes = nn.ModuleDict(
            {
                m: nn.Sequential(
                    nn.LayerNorm(d), nn.Dropout(settings.dropout), nn.Linear(d, problem.outputs)
                )
                for m in problem.widths
            }
        )
        self.media_dropout = nn.Dropout(settings.media_dropout)

    def forward(self, batch: Batch) -> Output:
        logits = super().forward(batch).logits
        for name, frames in batch.media.items():
            vote = self.votes[name](masked_mean(frames.through(self.frames[name])))
            logits = logits + vote * self.media_dropout(torch.ones_like(vote[:, :1]))
        return Output(logits)
