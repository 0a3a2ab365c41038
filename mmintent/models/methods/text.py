"""The control: the text encoder and a linear head."""

from dataclasses import dataclass
from typing import Literal

import torch
from torch import nn

from mmintent.config import Share
from mmintent.errors import UserError
from mmintent.models.cloze import word_vectors
from mmintent.models.cosine_head import CosineHead
from mmintent.models.interface import Batch, Method, Output, Problem, Steps
from mmintent.models.text_encoder import TextEncoder

MODALITIES = ("text",)


@dataclass(frozen=True)
class Settings:
    # Before the head.
    dropout: Share = 0.1
    # `cosine` compares the text's vector with one for each intent, which starts at its rows' mean.
    # Without media, it ends by adding a kernel regression on the train rows.
    head: Literal["linear", "cosine"] = "linear"


class Model(Method):
    def __init__(self, text: TextEncoder, problem: Problem, settings: Settings) -> None:
        super().__init__(problem)
        self.text = text
        is_cosine = settings.head == "cosine"
        if is_cosine and not problem.labels.names:
            raise UserError("model.head=cosine needs intents, and this corpus has scores.")
        last = (CosineHead if is_cosine else nn.Linear)(text.width, problem.outputs)
        self.head = nn.Sequential(nn.Dropout(settings.dropout), last)
        self.starts_from_names = text.is_cloze and bool(problem.labels.names) and not is_cosine
        if self.starts_from_names:
            self.pretrained_parts = ("text.", "head.")

    @torch.no_grad()
    def start_from(self, tokens: Steps) -> None:
        if self.starts_from_names:
            names = self.problem.labels.names[: self.problem.outputs]
            weight, bias = self.head.parameters()
            weight.copy_(word_vectors(self.text.model, self.text.tokenizer, names))
            # Pre-training favours common words, so each label is set level on an average row.
            bias.copy_(-weight @ self.text(tokens)[1].mean(0))

    def forward(self, batch: Batch) -> Output:
        _, vector = self.text(batch.tokens)
        return Output(self.head(vector))
