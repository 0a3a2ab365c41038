"""Finds the train rows that are most like an utterance, by a frozen sentence encoder."""

from collections.abc import Sequence

import numpy as np

from mmintent.batches.utterances import Utterances
from mmintent.config import Text
from mmintent.models.examples import Examples
from mmintent.models.reuse import text_vectors
from mmintent.models.text_encoder import TextEncoder
from mmintent.stats.leave_one_out import unit


class Retriever:
    def __init__(self, encoder: str, texts: list[str]) -> None:
        self.encoder = TextEncoder.pretrained(Text(encoder, pooling="mean"))
        self.digest = self.encoder.digest
        self._known = self.vectors(texts)

    def nearest(self, texts: list[str], count: int) -> Sequence[np.ndarray]:
        """For each text, the places of `count` known ones, the most alike first."""
        # Rounded, so that another machine's last digits seldom make another prompt.
        likeness = (self._known @ vector for vector in self.vectors(texts))
        return [np.argsort(-row.round(4), kind="stable")[:count] for row in likeness]

    def vectors(self, texts: list[str]) -> np.ndarray:
        tokens = Examples.of(Utterances(texts), self.encoder).tokens
        return unit(text_vectors(self.encoder, tokens, self.digest))
