"""What every method takes and returns."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mmintent.runtime.devices import varying_length_attention
from mmintent.schema import Labels


class Steps(NamedTuple):
    """A padded batch of sequences: `values` (B, L, ...), and `mask` (B, L), true where real."""

    values: Tensor
    mask: Tensor

    @classmethod
    def whole(cls, values: Tensor) -> "Steps":
        """Sequences of one length, with no padding."""
        return cls(values, values.new_ones(values.shape[:2], dtype=torch.bool))

    def through(self, function: Callable[[Tensor], Tensor]) -> "Steps":
        return Steps(function(self.values), self.mask)


@dataclass(frozen=True)
class Batch:
    tokens: Steps
    # (B, frames, width) for each of audio and video that the run uses.
    media: dict[str, Steps]
    # Given in training only, so that no prediction can depend on them.
    targets: Tensor | None = None
    # (B, outputs), where a teacher has spread the targets. Those are then the likeliest intents.
    probabilities: Tensor | None = None


@dataclass(frozen=True)
class Output:
    logits: Tensor
    # Added to the task's loss as they are, so already weighted.
    losses: dict[str, Tensor] = field(default_factory=dict)


@dataclass(frozen=True)
class Problem:
    """What a method is built for: the labels, and the feature width of each medium."""

    labels: Labels
    widths: dict[str, int]

    @property
    def outputs(self) -> int:
        return self.labels.outputs

    def loss_on(self, logits: Tensor, batch: Batch) -> Tensor:
        if batch.probabilities is not None:
            return F.cross_entropy(logits.float(), batch.probabilities)
        assert batch.targets is not None
        return self.loss(logits, batch.targets)

    def loss(self, logits: Tensor, targets: Tensor) -> Tensor:
        logits = logits.float()
        if self.labels.task == "regression":
            return F.l1_loss(logits[:, 0], targets.float())
        if not self.labels.out_of_scope:
            return F.cross_entropy(logits, targets)
        # The in-scope rows' mean cross-entropy, plus that of the others to a uniform distribution.
        inside = targets < self.outputs
        known = F.cross_entropy(logits, targets, ignore_index=self.outputs, reduction="sum")
        uniform = (-logits.log_softmax(-1).mean(-1) * ~inside).sum()
        return known / inside.sum().clamp(min=1) + uniform / (~inside).sum().clamp(min=1)


class Scaling(nn.Module):
    """Brings each feature to zero mean and unit spread on train. Until fitted, it does nothing."""

    mean: Tensor
    spread: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("spread", torch.ones(width))

    def fit(self, frames: Tensor) -> None:
        if len(frames) > 1:
            spread = frames.std(0)
            self.mean.copy_(frames.mean(0))
            # A feature that hardly varies in train must not be blown up where it does.
            self.spread.copy_(torch.where(spread > 0, spread.clamp(min=spread.median() / 100), 1))

    def forward(self, frames: Tensor) -> Tensor:
        """Padding and blank frames stay zero."""
        is_real = frames.abs().amax(-1, keepdim=True) > 0
        return (frames - self.mean).div_(self.spread).mul_(is_real)


class Method(nn.Module):
    """A method is built as `Model(text, problem, settings)`. It owns no loop and no I/O."""

    # Parameters under these names learn at `lr`, and the others `new_layers_factor` times as fast.
    pretrained_parts: tuple[str, ...] = ("text.",)

    def __init__(self, problem: Problem) -> None:
        super().__init__()
        self.problem = problem
        self.scaling = nn.ModuleDict({m: Scaling(width) for m, width in problem.widths.items()})

    def __call__(self, batch: Batch) -> Output:
        with varying_length_attention():
            return super().__call__(self.scaled(batch))

    def scaled(self, batch: Batch) -> Batch:
        media = {name: frames.through(self.scaling[name]) for name, frames in batch.media.items()}
        return replace(batch, media=media)

    def forward(self, batch: Batch) -> Output:
        raise NotImplementedError

    def start_from(self, tokens: Steps) -> None:
        """Sets any first weights that depend on the data, given a sample of the train texts."""

    def subspaces(self, batch: Batch) -> dict[str, Tensor]:
        """Named (B, d) representations for the report to draw, before and after training."""
        return {}

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device
