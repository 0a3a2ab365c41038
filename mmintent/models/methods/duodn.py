"""DuoDN: the dual-oriented disentangled network with counterfactual intervention (section 3).

B samples, S steps of a modality, d the common width. A pair such as `tv` goes by its medium's
name, and an absent medium's terms are left out.
"""

from dataclasses import dataclass
from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mmintent.config import Count, Positive, Share
from mmintent.models.interface import Batch, Method, Output, Problem, Steps
from mmintent.models.layers import Attention, cosine_matrix, masked_mean, mlp
from mmintent.models.text_encoder import TextEncoder

Sequences = dict[str, Steps]
# For each medium, the text's side and the medium's side of the pair: H_T,tv and H_V,tv.
Pairs = dict[str, tuple[Steps, Steps]]


@dataclass(frozen=True)
class Settings:
    # That of every subspace.
    width: Count = 256
    # Attention heads in each fusion.
    heads: Count = 8
    # In the MLPs and after attention.
    dropout: Share = 0.1
    # Of the contrastive loss.
    temperature: Positive = 0.5
    # The semantic loss (SL). `infonce` follows the paper's prose, `printed` its equations 3 and 4.
    contrastive: Literal["infonce", "printed", "none"] = "infonce"
    # The counterfactual intervention module (CIM).
    counterfactual: bool = True
    # The two paths (Duo). Without it, one MLP for each modality serves both paths.
    dual: bool = True


class Model(Method):
    def __init__(self, text: TextEncoder, problem: Problem, settings: Settings) -> None:
        super().__init__(problem)
        d, dropout = settings.width, settings.dropout
        self.text, self.settings = text, settings
        text.freeze_pooler()
        widths = {"text": text.width, **problem.widths}
        self.projection = nn.ModuleDict(
            {m: nn.Sequential(nn.Linear(width, d), nn.LayerNorm(d)) for m, width in widths.items()}
        )
        self.MLP_sem = nn.ModuleDict(
            {m: mlp(d, d, d, dropout) for m in problem.widths if settings.dual}
        )
        self.MLP_mod = nn.ModuleDict({m: mlp(d, d, d, dropout) for m in widths})
        self.fusion = nn.ModuleDict({m: Fusion(settings, paired=True) for m in problem.widths})
        self.interaction = nn.ModuleDict({m: Fusion(settings, paired=False) for m in widths})
        self.confounder = nn.ModuleDict(
            {m: Confounder(d) for m in widths if settings.counterfactual}
        )
        self.decoder = mlp((len(self.fusion) + len(widths)) * d, d, problem.outputs, dropout)

    def forward(self, batch: Batch) -> Output:
        X = self.inputs(batch)
        H_sem, H_mod = self.semantics_oriented(X), self.modality_oriented(X)
        sem, mod = self.fuse(H_sem), self.interact(H_mod)
        Y = self.decode(sem, mod)
        losses: dict[str, Tensor] = {}
        if batch.targets is None:
            return Output(Y)
        if self.settings.contrastive != "none":
            loss = infonce_loss if self.settings.contrastive == "infonce" else printed_loss
            for medium, pair in H_sem.items():
                H_T, H_m = map(masked_mean, pair)
                losses[f"sem_t{medium[0]}"] = loss(H_T, H_m, self.settings.temperature)
        if self.settings.counterfactual:
            # Equations 6, 7 and 9. Each path has its own noise, and keeps the other path's facts.
            if sem:
                Y_star = self.decode(self.fuse(self.semantics_oriented(self.intervene(X))), mod)
                losses["ie_sem"] = self.problem.loss_on(Y - Y_star, batch)
            Y_star = self.decode(sem, self.interact(self.modality_oriented(self.intervene(X))))
            losses["ie_mod"] = self.problem.loss_on(Y - Y_star, batch)
        return Output(Y, losses)

    def subspaces(self, batch: Batch) -> dict[str, Tensor]:
        X = self.inputs(batch)
        named = {f"H_{m[0].upper()}": H for m, H in self.modality_oriented(X).items()}
        for medium, (H_T, H_m) in self.semantics_oriented(X).items():
            named |= {f"H_T,t{medium[0]}": H_T, f"H_{medium[0].upper()},t{medium[0]}": H_m}
        return {name: masked_mean(H) for name, H in named.items()}

    def inputs(self, batch: Batch) -> Sequences:
        """T, A and V, each (B, S, d)."""
        T, _ = self.text(batch.tokens)
        return {m: x.through(self.projection[m]) for m, x in {"text": T, **batch.media}.items()}

    def semantics_oriented(self, X: Sequences) -> Pairs:
        """Equations 1 and 2: both sides of a pair go through one MLP."""

        def encode(modality: str, medium: str) -> Steps:
            dual = self.settings.dual
            return X[modality].through(self.MLP_sem[medium] if dual else self.MLP_mod[modality])

        return {medium: (encode("text", medium), encode(medium, medium)) for medium in self.fusion}

    def modality_oriented(self, X: Sequences) -> Sequences:
        """Equation 5."""
        return {m: x.through(self.MLP_mod[m]) for m, x in X.items()}

    def intervene(self, X: Sequences) -> Sequences:
        """Equation 8: X*, in the shape of X."""
        return {m: x.through(self.confounder[m]) for m, x in X.items()}

    def fuse(self, H_sem: Pairs) -> list[Tensor]:
        """Equations 10 to 17: the text attends to itself and its medium. (B, d) for each pair."""
        return [self.fusion[medium](*pair) for medium, pair in H_sem.items()]

    def interact(self, H_mod: Sequences) -> list[Tensor]:
        """Equation 18: (B, d) for each modality."""
        return [self.interaction[m](H) for m, H in H_mod.items()]

    def decode(self, sem: list[Tensor], mod: list[Tensor]) -> Tensor:
        """Equation 19, on M_out (B, 5d)."""
        return self.decoder(torch.cat([*sem, *mod], dim=-1))


class Fusion(nn.Module):
    """Attention of a sequence to itself and, if paired, to a second with weights of its own."""

    def __init__(self, settings: Settings, paired: bool) -> None:
        super().__init__()
        # Dropout on the attention weights would rule out the fused kernel on a CPU.
        self.attention = Attention(settings.width, settings.heads, dropout=0)
        self.dropout = nn.Dropout(settings.dropout)
        self.other_key_value = nn.Linear(settings.width, 2 * settings.width) if paired else None
        self.norm = nn.LayerNorm(settings.width)

    def forward(self, own: Steps, other: Steps | None = None) -> Tensor:
        key_value, mask = self.attention.key_value(own.values), own.mask
        if other and self.other_key_value:
            key_value = torch.cat([key_value, self.other_key_value(other.values)], dim=1)
            mask = torch.cat([mask, other.mask], dim=1)
        attended = self.attention.attend(own.values, key_value, mask)
        return masked_mean(Steps(self.norm(own.values + self.dropout(attended)), own.mask))


class Confounder(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.X_mu = nn.Parameter(torch.zeros(width))
        self.X_sigma = nn.Parameter(torch.ones(width))

    def forward(self, X: Tensor) -> Tensor:
        return self.X_sigma * torch.randn_like(X) + self.X_mu


def infonce_loss(H_T: Tensor, H_m: Tensor, temperature: float) -> Tensor:
    """Each text must pick its own clip out of the batch, and each clip its own text."""
    logits = cosine_matrix(H_T, H_m) / temperature
    matches = torch.arange(len(logits), device=logits.device)
    return (F.cross_entropy(logits, matches) + F.cross_entropy(logits.T, matches)) / 2


def printed_loss(H_T: Tensor, H_m: Tensor, temperature: float) -> Tensor:
    """Equations 3 and 4: the negatives are pairs within a modality, and the positive is not one."""
    positives = cosine_matrix(H_T, H_m).diagonal() / temperature
    if len(positives) == 1:
        # There are no negatives, and the logarithm of an empty sum is infinite.
        return positives.sum() * 0
    same = torch.eye(len(positives), dtype=torch.bool, device=positives.device)
    within = [cosine_matrix(H, H).masked_fill(same, -torch.inf) for H in (H_T, H_m)]
    return ((torch.cat(within, dim=1) / temperature).logsumexp(1) - positives).mean()
