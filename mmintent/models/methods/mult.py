"""MulT (Tsai et al., 2019): each modality attends to each other one, then to itself."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mmintent.config import Count, Share
from mmintent.models.interface import Batch, Method, Output, Problem, Steps
from mmintent.models.layers import PreNormTransformer, last_step, mlp
from mmintent.models.text_encoder import TextEncoder


@dataclass(frozen=True)
class Settings:
    # What the convolutions bring every modality to.
    width: Count = 120
    # Attention heads.
    heads: Count = 8
    # In each Transformer.
    layers: Count = 8
    # The convolution's length in tokens.
    text_kernel: Count = 5
    # Its length in audio frames.
    audio_kernel: Count = 1
    # Its length in video frames.
    video_kernel: Count = 1
    # Throughout the Transformers.
    dropout: Share = 0.1


class Model(Method):
    def __init__(self, text: TextEncoder, problem: Problem, settings: Settings) -> None:
        super().__init__(problem)
        d = settings.width
        self.text = text
        text.freeze_pooler()
        widths = {"text": text.width, **problem.widths}
        self.kernels = {m: getattr(settings, f"{m}_kernel") for m in widths}
        self.convolution = nn.ModuleDict(
            {m: nn.Conv1d(width, d, self.kernels[m], bias=False) for m, width in widths.items()}
        )

        def transformer(width: int) -> nn.Module:
            return PreNormTransformer(width, settings.heads, settings.layers, settings.dropout)

        self.crossmodal = nn.ModuleDict(
            {f"{b}_to_{a}": transformer(d) for a in widths for b in widths if a != b}
        )
        joined = d * max(1, len(widths) - 1)
        self.temporal = nn.ModuleDict({m: transformer(joined) for m in widths})
        total = joined * len(widths)
        self.residual = mlp(total, total, total, settings.dropout)
        self.head = nn.Linear(total, problem.outputs)

    def forward(self, batch: Batch) -> Output:
        T, _ = self.text(batch.tokens)
        Z = {m: self.embed(m, X) for m, X in {"text": T, **batch.media}.items()}
        summaries = []
        for a, target in Z.items():
            # Z_(b -> a), each (B, S_a, d), side by side.
            adapted = [self.crossmodal[f"{b}_to_{a}"](target, Z[b]).values for b in Z if b != a]
            joined = Steps(torch.cat(adapted or [target.values], dim=-1), target.mask)
            summaries.append(last_step(self.temporal[a](joined)))
        summary = torch.cat(summaries, dim=-1)
        return Output(self.head(summary + self.residual(summary)))

    def embed(self, modality: str, X: Steps) -> Steps:
        """The temporal convolution and the positions: (B, S, d)."""
        # Zeroed, since the kernel reaches into the padding.
        real = (X.values * X.mask.unsqueeze(-1)).transpose(1, 2)
        margins = (self.kernels[modality] - 1) // 2, self.kernels[modality] // 2
        local = self.convolution[modality](F.pad(real, margins)).transpose(1, 2)
        return Steps(local + sinusoids(local), X.mask)


def sinusoids(like: Tensor) -> Tensor:
    """(S, d) position embeddings for a (B, S, d) tensor."""
    _, steps, d = like.shape
    channels = torch.arange(d, device=like.device)
    angles = torch.arange(steps, device=like.device)[:, None] / 10_000 ** (channels // 2 * 2 / d)
    return torch.where(channels % 2 == 0, angles.sin(), angles.cos())
