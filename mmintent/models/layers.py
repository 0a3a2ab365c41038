"""Building blocks. Each ignores padding, so a sample's result does not depend on its batch."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mmintent.models.interface import Steps


def masked_mean(steps: Steps) -> Tensor:
    """(B, L, d) to (B, d)."""
    mask = steps.mask.unsqueeze(-1)
    return (steps.values * mask).sum(1) / mask.sum(1)


def last_step(steps: Steps) -> Tensor:
    """(B, L, d) to each row's last real step, (B, d)."""
    return steps_at(steps.values, steps.mask.sum(1)[:, None, None] - 1).squeeze(1)


def steps_at(values: Tensor, places: Tensor) -> Tensor:
    """(B, L, d) at (B, S, 1) places. `take_along_dim` would fix the sizes of an exported graph."""
    return values.gather(1, places.expand(-1, -1, values.shape[2]))


def in_32_bits(like: Tensor) -> AbstractContextManager:
    """Turns autocast off on the device of `like`."""
    device = like.device.type
    has_autocast = torch.amp.is_autocast_available(device)
    return torch.autocast(device, enabled=False) if has_autocast else nullcontext()


def cosine_matrix(first: Tensor, second: Tensor) -> Tensor:
    """(..., M, d) and (..., N, d) to (..., M, N). In 32 bits, since a temperature magnifies it."""
    with in_32_bits(first):
        return F.normalize(first.float(), dim=-1) @ F.normalize(second.float(), dim=-1).mT


def lstm_states(lstm: nn.Module, values: Tensor) -> Tensor:
    """(B, L, d) to every step's state, in 32 bits.

    Under any autocast, cuDNN runs an LSTM in fp16, whose gradients bf16 training does not scale.
    """
    if torch.onnx.is_in_onnx_export():
        return _onnx_lstm_states(lstm, values)
    with in_32_bits(values):
        return lstm(values.float())[0]


def _onnx_lstm_states(lstm: Any, values: Tensor) -> Tensor:
    """ONNX's own operator, since tracing torch's would fix the number of steps."""

    def reordered(gates: Tensor) -> Tensor:
        entry, forget, cell, output = gates.chunk(4)
        return torch.cat([entry, output, forget, cell])[None]

    states, sizes = values.transpose(0, 1), {"hidden_size": lstm.hidden_size}
    shape = (values.shape[1], 1, values.shape[0], lstm.hidden_size)
    for layer in lstm.all_weights:
        of_input, of_state, *biases = map(reordered, layer)
        inputs = [states, of_input, of_state, torch.cat(biases, dim=1)]
        states = torch.onnx.ops.symbolic("LSTM", inputs, sizes, dtype=values.dtype, shape=shape)
        states = states[:, 0]
    return states.transpose(0, 1)


def mlp(inputs: int, hidden: int, outputs: int, dropout: float) -> nn.Module:
    return nn.Sequential(
        nn.Linear(inputs, hidden), nn.GELU(), nn.Dropout(dropout), nn.Linear(hidden, outputs)
    )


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
        return self.attend(target, self.key_value(source), mask)

    def attend(self, target: Tensor, key_value: Tensor, mask: Tensor | None) -> Tensor:
        query, key, value = (
            part.unflatten(-1, (self.heads, -1)).transpose(1, 2)
            for part in (self.query(target), *key_value.chunk(2, dim=-1))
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


class PreNormTransformer(nn.Module):
    """A deep stack. Given a source, every layer attends to that source as it came in."""

    def __init__(self, width: int, heads: int, layers: int, dropout: float) -> None:
        super().__init__()
        self.attention = nn.ModuleList(Attention(width, heads, dropout) for _ in range(layers))
        self.attention_norm = nn.ModuleList(nn.LayerNorm(width) for _ in range(layers))
        self.feed_forward = nn.ModuleList(
            nn.Sequential(nn.LayerNorm(width), mlp(width, 4 * width, width, dropout))
            for _ in range(layers)
        )
        self.dropout = nn.Dropout(dropout)
        self.norm = nn.LayerNorm(width)

    def forward(self, target: Steps, source: Steps | None = None) -> Steps:
        values, mask = target
        layers = zip(self.attention_norm, self.attention, self.feed_forward, strict=True)
        for norm, attention, feed_forward in layers:
            query = norm(values)
            context = source.through(norm) if source else Steps(query, mask)
            values = values + self.dropout(attention(query, *context))
            values = values + self.dropout(feed_forward(values))
        return Steps(self.norm(values), mask)
