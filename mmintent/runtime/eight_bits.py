"""Runs a language model's linear layers in 8 bits, on a CPU that has instructions for it."""

import torch
from torch import Tensor, nn

LEVELS = 127
# A few features of a language model are a hundred times the others, which would leave those with
# no levels. This many, the largest of each call, are multiplied in 32 bits.
OUTLIERS = 16


def has_fast_eight_bits() -> bool:
    """Without these instructions, torch multiplies integers far more slowly than floats."""
    return bool(torch.cpu.get_capabilities().get("avx512_vnni")) and hasattr(torch, "_int_mm")


def to_eight_bits(model: nn.Module) -> None:
    """Converts in place and a layer at a time, so that no 32-bit copy of the model is made."""
    for name in [name for name, layer in model.named_modules() if type(layer) is nn.Linear]:
        model.set_submodule(name, EightBitLinear(model.get_submodule(name)))  # type: ignore[arg-type]
    model.float()


class EightBitLinear(nn.Module):
    """Each output's weights, and each token's inputs, has a scale of its own."""

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        levels, scales = _rounded(layer.weight.detach().float())
        # (inputs, outputs), so that an outlier's weights lie together.
        self.levels, self.scales, self.bias = levels.T.contiguous(), scales.T, layer.bias

    def forward(self, inputs: Tensor) -> Tensor:
        rows = inputs.flatten(0, -2)
        outliers = rows.abs().amax(0).topk(min(OUTLIERS, rows.shape[1])).indices
        levels, scales = _rounded(rows.index_fill(1, outliers, 0))
        outputs = torch._int_mm(levels, self.levels) * scales
        outputs.addmm_(rows[:, outliers], self.levels[outliers].float()).mul_(self.scales)
        if self.bias is not None:
            outputs += self.bias
        return outputs.unflatten(0, inputs.shape[:-1])


def _rounded(rows: Tensor) -> tuple[Tensor, Tensor]:
    scales = rows.abs().amax(1, keepdim=True).clamp(min=1e-12) / LEVELS
    return (rows / scales).round_().to(torch.int8), scales
