"""Building blocks. Each ignores padding, so a sample's result does not depend on its batch."""

from collections.abc import Callable

import torch.nn.functional as F
from torch import Tensor, nn

from mmintent.models.interface import Steps


def masked_mean(steps: Steps) -> Tensor:
    """(B, L, d) to (B, d)."""
    mask = steps.mask.unsqueeze(-1)
    return (steps.values * mask).sum(1) / mask.sum(1)


class Attention(nn.Module):
    def __init__(self, width: int, heads: int, dropout: float) -> None:
        super().__init__()
        # A paper's head count need not divide another encoder's width; the nearest below does.
        self.heads = next(count for count in range(heads, 0, -1) if width % count == 0)
        self.dropout = dropout
        self.query = nn.Linear(width, width)
        self.key_value = nn.Linear(width, 2 * width)
        self.output = nn.Linear(width, width)

    def forward(self, target: Tensor, source: Tensor, mask: Tensor | None) -> Tensor:
        """`target` (B, L, d) attends to `source` (B, S, d) where `mask` (B, S) is true."""
        query, key, value = (
            part.unflatten(-1, (self.heads, -1)).transpose(1, 2)
            for part in (self.query(target), *self.key_value(source).chunk(2, dim=-1))
        )
        attended = F.scaled_dot_product_attention(
            query,
            key,
            value,
            attn_mask=None if mask is None else mask[:, None, None, :],
            dropout_p=self.dropout if self.training else 0.0,
        )
        return self.output(attended.transpose(1, 2).flatten(2))


class TransformerLayer(nn.Module):
    """Attention and a feed-forward block, each followed by a residual sum and a layer norm."""

    def __init__(
        self,
        width: int,
        heads: int,
        hidden: int,
        dropout: float,
        activation: Callable[[], nn.Module] = nn.GELU,
    ) -> None:
        super().__init__()
        self.attention = Attention(width, heads, dropout)
        self.feed_forward = nn.Sequential(
            nn.Linear(width, hidden), activation(), nn.Linear(hidden, width)
        )
        self.attention_norm = nn.LayerNorm(width)
        self.feed_forward_norm = nn.LayerNorm(width)
        self.dropout = nn.Dropout(dropout)

    def forward(self, target: Tensor, source: Tensor, mask: Tensor | None = None) -> Tensor:
        target = self.attention_norm(target + self.dropout(self.attention(target, source, mask)))
        return self.feed_forward_norm(target + self.dropout(self.feed_forward(target)))
