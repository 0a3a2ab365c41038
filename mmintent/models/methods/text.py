"""The control: the text encoder and a linear head."""

from dataclasses import dataclass

from torch import nn

from mmintent.config import Share
from mmintent.models.interface import Batch, Method, Output, Problem
from mmintent.models.text_encoder import TextEncoder

MODALITIES = ("text",)


@dataclass(frozen=True)
class Settings:
    dropout: Share = 0.1


class Model(Method):
    def __init__(self, text: TextEncoder, problem: Problem, settings: Settings) -> None:
        super().__init__(problem)
        self.text = text
        self.head = nn.Sequential(
            nn.Dropout(settings.dropout), nn.Linear(text.width, problem.outputs)
        )

    def forward(self, batch: Batch) -> Output:
        _, vector = self.text(batch.tokens)
        return Output(self.head(vector))
