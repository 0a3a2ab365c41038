"""SDIF-DA's shallow-to-deep interaction framework (arXiv:2401.00424, section 3.1).

Its other half, assist learning, is a stage of training that any method can use.
"""

from dataclasses import dataclass
from typing import Annotated

import torch
from msgspec import Meta
from torch import Tensor, nn

from mmintent.config import Count, Natural, Share
from mmintent.errors import UserError
from mmintent.models.interface import Batch, Method, Output, Problem, Steps
from mmintent.models.layers import TransformerLayer, masked_mean
from mmintent.models.text_encoder import TextEncoder


@dataclass(frozen=True)
class Settings:
    # The layers of shallow interaction that reach deep interaction (the paper's table 2):
    # 1 is T, V and A; 2 is V_T and A_T; 3 is VA_T.
    shallow_layers: tuple[Annotated[int, Meta(ge=1, le=3)], ...] = (1, 2, 3)
    # Layers in which the text attends to each medium.
    cross_layers: Count = 1
    # Their attention heads.
    cross_heads: Count = 12
    # Their dropout.
    cross_dropout: Share = 0.3
    # Transformer layers over the overall vectors. 0 leaves deep interaction out.
    deep_layers: Natural = 1
    # Their attention heads.
    deep_heads: Count = 8
    # The width of their feed-forward block.
    deep_feed_forward: Count = 2048
    # Their dropout, and the head's.
    deep_dropout: Share = 0.2


class Model(Method):
    """B samples, L tokens, d the text encoder's width. An absent medium's terms are left out."""

    def __init__(self, text: TextEncoder, problem: Problem, settings: Settings) -> None:
        super().__init__(problem)
        d, media = text.width, problem.widths
        self.text = text
        self.layers = set(settings.shallow_layers)
        sizes = {1: 1 + len(media), 2: len(media), 3: 1}
        vectors = sum(sizes[layer] for layer in self.layers)
        if not vectors:
            raise UserError("With text alone, model.shallow_layers must include 1 or 3.")
        if 1 not in self.layers:
            text.freeze_pooler()

        self.to_width = nn.ModuleDict(
            {
                name: nn.Identity() if width == d else nn.Linear(width, d)
                for name, width in media.items()
            }
        )
        self.cross_attention = nn.ModuleDict(
            {
                name: nn.ModuleList(
                    TransformerLayer(d, settings.cross_heads, 4 * d, settings.cross_dropout)
                    for _ in range(settings.cross_layers)
                )
                for name in (media if self.layers & {2, 3} else ())
            }
        )
        if 3 in self.layers:
            self.tri_modal = nn.Sequential(
                nn.Linear(d, d), nn.Dropout(settings.cross_dropout), nn.GELU()
            )
        self.transformer = nn.ModuleList(
            TransformerLayer(
                d, settings.deep_heads, settings.deep_feed_forward, settings.deep_dropout, nn.ReLU
            )
            for _ in range(settings.deep_layers)
        )
        hidden = vectors * d // 2
        self.decoder = nn.Sequential(
            nn.Linear(vectors * d, hidden),
            nn.Dropout(settings.deep_dropout),
            nn.ReLU(),
            nn.Linear(hidden, problem.outputs),
        )

    def forward(self, batch: Batch) -> Output:
        M = self.shallow_interaction(batch)
        M_bar = self.deep_interaction(M)
        h_out = M_bar.flatten(1)  # equation 9
        return Output(self.decoder(h_out))  # equation 10

    def shallow_interaction(self, batch: Batch) -> Tensor:
        """M, (B, 6, d): the overall vectors t, a, v, a_t, v_t and va_t."""
        T, t = self.text(batch.tokens)  # equation 2: (B, L, d) and (B, d)
        # Equations 3 and 4: A and V, each (B, frames, d).
        media = {name: frames.through(self.to_width[name]) for name, frames in batch.media.items()}
        # Equations 5 and 6: A_T and V_T, each (B, L, d), with the text as the query.
        aligned = []
        for name, layers in self.cross_attention.items():
            query = T.values
            for layer in layers.children():
                query = layer(query, *media[name])
            aligned.append(Steps(query, T.mask))

        vectors = []
        if 1 in self.layers:
            vectors += [t, *map(masked_mean, media.values())]
        if 2 in self.layers:
            vectors += map(masked_mean, aligned)
        if 3 in self.layers:
            # Equation 7: VA_T, (B, 3L, d), joined along the sequence.
            values, mask = (torch.cat(parts, dim=1) for parts in zip(T, *aligned, strict=True))
            vectors.append(masked_mean(Steps(self.tri_modal(values), mask)))
        return torch.stack(vectors, dim=1)

    def deep_interaction(self, M: Tensor) -> Tensor:
        """Equation 8: self-attention over the overall vectors."""
        for layer in self.transformer:
            M = layer(M, M)
        return M
