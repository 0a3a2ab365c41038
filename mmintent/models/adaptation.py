"""How MAG-BERT and TCL-MAP bring audio and video into the text encoder's input."""

import torch
from torch import Tensor, nn

from mmintent.models.interface import Steps
from mmintent.models.layers import lstm_states


class SoftAlignment(nn.Module):
    """CTC-style: an LSTM gives each frame a distribution over `positions` places and a blank."""

    def __init__(self, width: int, positions: int) -> None:
        super().__init__()
        self.lstm = nn.LSTM(width, positions + 1, num_layers=2, batch_first=True)

    def forward(self, frames: Steps) -> Tensor:
        """(B, S, width) to (B, positions, width). The LSTM runs forwards, so padding comes last."""
        places = lstm_states(self.lstm, frames.values).softmax(-1)[..., 1:]
        return (places * frames.mask.unsqueeze(-1)).transpose(1, 2) @ frames.values


class AdaptationGate(nn.Module):
    """MAG: shifts each word embedding by gated audio and video, by at most `beta` of its norm."""

    def __init__(
        self, width: int, media: dict[str, int], positions: int, beta: float, dropout: float
    ) -> None:
        super().__init__()
        self.beta = beta
        self.align = nn.ModuleDict({m: SoftAlignment(w, positions) for m, w in media.items()})
        self.W_g = nn.ModuleDict({m: nn.Linear(width + w, width) for m, w in media.items()})
        self.W = nn.ModuleDict({m: nn.Linear(w, width) for m, w in media.items()})
        self.dropout = nn.Dropout(dropout)

    def aligned(self, media: dict[str, Steps]) -> dict[str, Tensor]:
        return {name: self.align[name](frames) for name, frames in media.items()}

    def forward(self, Z: Tensor, aligned: dict[str, Tensor]) -> Tensor:
        """Word embeddings Z, (B, L, e), with L up to `positions`."""
        if not aligned:
            return Z
        H = torch.zeros_like(Z)
        for name, at_positions in aligned.items():
            X = at_positions[:, : Z.shape[1]]
            g = self.W_g[name](torch.cat([Z, X], dim=-1)).relu()
            H = H + g * self.W[name](X)
        ratio = Z.norm(dim=-1, keepdim=True) / (H.norm(dim=-1, keepdim=True) + 1e-6)
        alpha = (ratio * self.beta).clamp(max=1)
        return Z + self.dropout(alpha * H)
