"""MISA (Hazarika et al., 2020): a subspace that the modalities share, and one private to each."""

from dataclasses import dataclass
from itertools import combinations
from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mmintent.config import Count, Share, Weight
from mmintent.models.interface import Batch, Method, Output, Problem, Steps
from mmintent.models.layers import (
    TransformerLayer,
    last_step,
    lstm_states,
    masked_mean,
    mlp,
    steps_at,
)
from mmintent.models.text_encoder import TextEncoder

MOMENTS = 5


@dataclass(frozen=True)
class Settings:
    # That of the subspaces, and of each LSTM.
    width: Count = 256
    # Attention heads in the fusion.
    heads: Count = 2
    # In the fusion and the head.
    dropout: Share = 0.1
    # Of the loss that keeps shared and private parts orthogonal.
    difference_weight: Weight = 0.7
    # Of the loss that draws the shared parts together.
    similarity_weight: Weight = 0.7
    # Of the loss that rebuilds each modality from its two parts.
    reconstruction_weight: Weight = 0.6
    # What draws the shared parts together: central moment discrepancy, or a discriminator of the
    # modality, whose gradient reaches them reversed and scaled by `reversal`.
    similarity: Literal["cmd", "adversarial"] = "cmd"
    # For the adversarial loss.
    reversal: Weight = 0.8
    # A layer norm between the two LSTM layers.
    norm_between_lstms: bool = False
    # A medium's vector is its LSTMs' end states, or the mean of all their states.
    summary: Literal["ends", "mean"] = "ends"


class Model(Method):
    def __init__(self, text: TextEncoder, problem: Problem, settings: Settings) -> None:
        super().__init__(problem)
        d = settings.width
        self.text, self.settings = text, settings
        text.freeze_pooler()
        self.recurrent = nn.ModuleDict(
            {m: StackedBiLSTM(w, settings) for m, w in problem.widths.items()}
        )
        widths = {"text": text.width} | dict.fromkeys(problem.widths, 4 * d)
        self.projection = nn.ModuleDict(
            {
                m: nn.Sequential(nn.Linear(w, d), nn.ReLU(), nn.LayerNorm(d))
                for m, w in widths.items()
            }
        )
        self.E_c = nn.Linear(d, d)
        self.E_p = nn.ModuleDict({m: nn.Linear(d, d) for m in widths})
        self.D = nn.Linear(d, d)
        self.transformer = TransformerLayer(d, settings.heads, 4 * d, settings.dropout, nn.ReLU)
        self.G = mlp(2 * len(widths) * d, len(widths) * d, problem.outputs, settings.dropout)
        if settings.similarity == "adversarial" and problem.widths:
            self.discriminator = mlp(d, d, len(widths), settings.dropout)

    def forward(self, batch: Batch) -> Output:
        vectors = {m: self.recurrent[m](frames) for m, frames in batch.media.items()}
        vectors["text"] = self.text(batch.tokens)[1]
        # The utterance vectors u, their shared parts h_c and their private parts h_p: each (B, d).
        u = [self.projection[m](vector) for m, vector in vectors.items()]
        h_c = [self.E_c(u_m).sigmoid() for u_m in u]
        h_p = [self.E_p[m](u_m).sigmoid() for m, u_m in zip(vectors, u, strict=True)]
        M = torch.stack([*h_c, *h_p], dim=1)
        logits = self.G(self.transformer(M, M).flatten(1))
        if batch.targets is None:
            return Output(logits)

        settings = self.settings
        apart = [*zip(h_c, h_p, strict=True), *combinations(h_p, 2)]
        difference = torch.stack([overlap(*pair) for pair in apart]).sum()
        rebuilt = self.D(torch.stack(h_c) + torch.stack(h_p))
        losses = {
            "difference": settings.difference_weight * difference,
            "reconstruction": settings.reconstruction_weight * F.mse_loss(rebuilt, torch.stack(u)),
        }
        if len(h_c) > 1:
            losses["similarity"] = settings.similarity_weight * self.similarity_loss(h_c)
        return Output(logits, losses)

    def similarity_loss(self, h_c: list[Tensor]) -> Tensor:
        if self.settings.similarity == "cmd":
            pairs = combinations(h_c, 2)
            return torch.stack([central_moment_discrepancy(*pair) for pair in pairs]).mean()
        shared = reverse_gradient(torch.cat(h_c), self.settings.reversal)
        modalities = torch.arange(len(shared), device=shared.device) // len(h_c[0])
        return F.cross_entropy(self.discriminator(shared).float(), modalities)


class StackedBiLSTM(nn.Module):
    """(B, S, width) to a summary of two layers in both directions, (B, 4 * hidden)."""

    def __init__(self, width: int, settings: Settings) -> None:
        super().__init__()
        hidden = settings.width
        self.summarise = last_step if settings.summary == "ends" else masked_mean
        self.norm = nn.LayerNorm(2 * hidden) if settings.norm_between_lstms else nn.Identity()
        self.forwards, self.backwards = (
            nn.ModuleList(nn.LSTM(size, hidden, batch_first=True) for size in (width, 2 * hidden))
            for _ in range(2)
        )

    def forward(self, frames: Steps) -> Tensor:
        values, mask = frames
        # Reverses each row's real steps and leaves its padding last, which needs no packing.
        steps = torch.arange(mask.shape[1], device=mask.device)
        mirror = torch.where(mask, mask.sum(1, keepdim=True) - 1 - steps, steps).unsqueeze(-1)
        summaries = []
        for forwards, backwards in zip(self.forwards, self.backwards, strict=True):
            ahead = lstm_states(forwards, values)
            behind = lstm_states(backwards, steps_at(values, mirror))
            summaries += [self.summarise(Steps(states, mask)) for states in (ahead, behind)]
            values = self.norm(torch.cat([ahead, steps_at(behind, mirror)], dim=-1))
        return torch.cat(summaries, dim=-1)


def reverse_gradient(X: Tensor, scale: float) -> Tensor:
    """X itself, through which the gradient passes times `-scale`."""
    return X.detach() - scale * (X - X.detach())


def central_moment_discrepancy(X: Tensor, Y: Tensor) -> Tensor:
    """CMD between two (B, d) batches of values in [0, 1]."""
    X, Y = X.float(), Y.float()
    x, y = X - X.mean(0), Y - Y.mean(0)
    gaps = [X.mean(0) - Y.mean(0), *((x**k - y**k).mean(0) for k in range(2, MOMENTS + 1))]
    return torch.stack(gaps).norm(dim=-1).sum()


def overlap(X: Tensor, Y: Tensor) -> Tensor:
    """The mean square of X^T Y, with both centred over the batch and their rows of unit length."""
    x, y = (F.normalize(H.float() - H.float().mean(0), dim=-1, eps=1e-6) for H in (X, Y))
    return (x.T @ y).square().mean()
