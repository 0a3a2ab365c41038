"""TCL-MAP (Zhou et al., 2024): token-level contrastive learning with a modality-aware prompt.

B samples, L tokens, D prompt tokens, e the width of a word embedding.
"""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mmintent.config import Count, Positive, Share
from mmintent.models.adaptation import AdaptationGate, SoftAlignment
from mmintent.models.interface import Batch, Method, Output, Problem, Steps
from mmintent.models.layers import (
    PreNormTransformer,
    cosine_matrix,
    last_step,
    masked_mean,
    mlp,
    steps_at,
)
from mmintent.models.text_encoder import TextEncoder


@dataclass(frozen=True)
class Settings:
    # The length of the prompt that is made from the media.
    prompt_tokens: Count = 3
    # Of the Transformer that makes it.
    width: Count = 256
    # Its attention heads.
    heads: Count = 8
    # Its layers.
    layers: Count = 5
    # Of the contrastive loss.
    temperature: Positive = 0.5
    # The largest shift of a word embedding, as a share of its norm.
    beta: Positive = 0.006
    # On that shift.
    shift_dropout: Share = 0.5
    # In the prompt and before the head.
    dropout: Share = 0.1


class Model(Method):
    def __init__(self, text: TextEncoder, problem: Problem, settings: Settings) -> None:
        super().__init__(problem)
        e = text.embedding_width
        self.text, self.temperature = text, settings.temperature
        text.freeze_pooler()
        self.prompt = ModalityAwarePrompt(e, problem.widths, settings)
        positions = text.max_tokens + settings.prompt_tokens + 1
        self.gate = AdaptationGate(
            e, problem.widths, positions, settings.beta, settings.shift_dropout
        )
        mask_id = text.tokenizer.mask_token_id or 0
        self.mask_token = nn.Parameter(text.embed(torch.tensor(mask_id)).detach().clone())
        self.head = nn.Sequential(
            nn.Dropout(settings.dropout), nn.Linear(text.width, problem.outputs)
        )
        # A label's token is the mean of its name's word embeddings. A score has no name.
        names = [
            torch.tensor(text.tokenizer(name, add_special_tokens=False)["input_ids"] or [mask_id])
            for name in problem.labels.names
        ]
        self.label_ids = nn.Buffer(
            nn.utils.rnn.pad_sequence(names or [torch.zeros(0)], True, -1), persistent=False
        )

    def forward(self, batch: Batch) -> Output:
        words = batch.tokens.through(self.text.embed)
        prompt = self.prompt(batch.media, words.values.shape[0])
        aligned = self.gate.aligned(batch.media)

        def encode(last_token: Tensor) -> tuple[Steps, Tensor]:
            """The states of [text, prompt, token], and that of the last token."""
            joined = append(words, torch.cat([prompt, last_token.unsqueeze(1)], dim=1))
            states, _ = self.text(Steps(self.gate(joined.values, aligned), joined.mask))
            return states, last_step(states)

        states, z_mask = encode(self.mask_token.expand(prompt.shape[0], -1))
        logits = self.head(masked_mean(states))
        if batch.targets is None or not self.problem.labels.names:
            return Output(logits)
        ids = self.label_ids[batch.targets]
        _, z_label = encode(masked_mean(Steps(self.text.embed(ids.clamp(min=0)), ids >= 0)))
        return Output(logits, {"contrastive": nt_xent(z_mask, z_label, self.temperature)})


class ModalityAwarePrompt(nn.Module):
    """Learned tokens attend to audio and video that were aligned to them by similarity."""

    def __init__(self, e: int, media: dict[str, int], settings: Settings) -> None:
        super().__init__()
        D, d, dropout = settings.prompt_tokens, settings.width, settings.dropout
        self.tokens = nn.Parameter(torch.randn(D, d))
        self.to_length = nn.ModuleDict({m: SoftAlignment(w, D) for m, w in media.items()})
        self.to_width = nn.ModuleDict(
            {m: nn.Sequential(nn.LayerNorm(w), mlp(w, d, d, dropout)) for m, w in media.items()}
        )
        self.after_alignment = nn.ModuleDict({m: mlp(d, d, d, dropout) for m in media})
        self.log_sharpness = nn.ParameterDict({m: torch.zeros(()) for m in media})
        self.transformer = PreNormTransformer(d, settings.heads, settings.layers, dropout)
        self.to_embedding = nn.Linear(d, e)
        # Word embeddings are far smaller than a layer norm's output.
        nn.init.normal_(self.to_embedding.weight, std=0.02 / d**0.5)
        nn.init.zeros_(self.to_embedding.bias)

    def forward(self, media: dict[str, Steps], samples: int) -> Tensor:
        """(B, D, e)."""
        T = self.tokens.expand(samples, -1, -1)
        aligned = []
        for name, frames in media.items():
            X = self.to_width[name](self.to_length[name](frames))
            M = (self.log_sharpness[name].exp() * cosine_matrix(T, X)).softmax(-1)
            aligned.append(self.after_alignment[name](M @ X))
        source = Steps.whole(torch.cat(aligned, dim=1)) if aligned else None
        return self.to_embedding(self.transformer(Steps.whole(T), source).values)


def append(words: Steps, more: Tensor) -> Steps:
    """`more` goes straight after each row's real tokens, so its positions ignore the padding."""
    values, mask = (torch.cat(parts, dim=1) for parts in zip(words, Steps.whole(more), strict=True))
    # No two keys are equal, since ONNX has no stable sort.
    places = torch.arange(mask.shape[1], device=mask.device)
    order = torch.where(mask, places, places + mask.shape[1]).argsort(1)
    return Steps(steps_at(values, order.unsqueeze(-1)), mask.gather(1, order))


def nt_xent(first: Tensor, second: Tensor, temperature: float) -> Tensor:
    """Each of the 2B vectors must pick its partner out of the other 2B - 1."""
    both = torch.cat([first, second])
    numbers = torch.arange(len(both), device=both.device)
    logits = (cosine_matrix(both, both) / temperature).masked_fill(
        numbers[:, None] == numbers, -torch.inf
    )
    return F.cross_entropy(logits, numbers.roll(len(first)))
