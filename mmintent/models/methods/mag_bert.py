"""MAG-BERT (Rahman et al., 2020): audio and video shift the encoder's word embeddings."""

from dataclasses import dataclass

from torch import nn

from mmintent.config import Positive, Share
from mmintent.models.adaptation import AdaptationGate
from mmintent.models.interface import Batch, Method, Output, Problem, Steps
from mmintent.models.text_encoder import TextEncoder


@dataclass(frozen=True)
class Settings:
    # The largest shift of a word embedding, as a share of its norm.
    beta: Positive = 0.005
    # On that shift.
    shift_dropout: Share = 0.5
    # Before the head.
    dropout: Share = 0.1


class Model(Method):
    def __init__(self, text: TextEncoder, problem: Problem, settings: Settings) -> None:
        super().__init__(problem)
        self.text = text
        self.gate = AdaptationGate(
            text.embedding_width,
            problem.widths,
            text.max_tokens,
            settings.beta,
            settings.shift_dropout,
        )
        self.head = nn.Sequential(
            nn.Dropout(settings.dropout), nn.Linear(text.width, problem.outputs)
        )

    def forward(self, batch: Batch) -> Output:
        shifted = self.gate(self.text.embed(batch.tokens.values), self.gate.aligned(batch.media))
        _, vector = self.text(Steps(shifted, batch.tokens.mask))
        return Output(self.head(vector))
