"""Low-rank adapters (Hu et al., 2022) on an encoder whose own weights stay as they are, in 16 bits.

Only the storage is narrow. Each product is taken at the precision of the moment, so scoring stays
in 32 bits and a CPU without 16-bit instructions runs at full speed.
"""

from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from transformers.pytorch_utils import Conv1D

from mmintent.errors import require_extra

# peft's `lora_alpha`, as a multiple of the rank.
SCALE = 2
# Part of the name that peft gives each of an adapter's weights.
ADAPTER_MARK = ".lora_"


def storage_type(config: Any) -> torch.dtype:
    """The checkpoint's own 16-bit type if it has one, so that nothing is rounded twice."""
    return torch.float16 if config.dtype == torch.float16 else torch.bfloat16


def add_adapters(model: Any, layers: Sequence[nn.Module], rank: int) -> None:
    """Freezes `model`, and gives an adapter to every linear map within `layers`."""
    require_extra("lora", "text.lora", "peft")
    from peft import LoraConfig, inject_adapter_in_model

    inside = {part for layer in layers for part in layer.modules()}
    maps = {
        name: part
        for name, part in model.named_modules()
        if part in inside and isinstance(part, nn.Linear | Conv1D)
    }
    is_transposed = any(isinstance(part, Conv1D) for part in maps.values())
    # T5, for one, rounds a layer's input to the type of these weights.
    wide = getattr(model, "_keep_in_fp32_modules", None) or ()
    narrow = [
        part
        for name, part in model.named_modules()
        if type(part) is nn.Linear and name.rpartition(".")[2] not in wide
    ]
    for part in narrow:
        part.__class__ = _NarrowLinear
    settings = LoraConfig(
        r=rank, lora_alpha=SCALE * rank, target_modules=list(maps), fan_in_fan_out=is_transposed
    )
    inject_adapter_in_model(settings, model)
    words = model.get_input_embeddings()
    words.register_forward_hook(_widen_output)
    large = {words.weight, *(part.weight for part in narrow)}
    for weights in model.parameters():
        if weights not in large:
            weights.data = weights.data.float()


def merge_adapters(model: nn.Module) -> None:
    """Makes it a plain model in 32 bits. Other models that shared its base keep theirs."""
    from peft.tuners.lora import LoraLayer

    for part in model.modules():
        for name, weights in list(part.named_parameters(recurse=False)):
            setattr(part, name, nn.Parameter(weights.to(torch.float32, copy=True), False))
        if isinstance(part, _NarrowLinear):
            part.__class__ = nn.Linear  # type: ignore[assignment]
    for name, part in list(model.named_modules()):
        if isinstance(part, LoraLayer):
            part.merge()
            model.set_submodule(name, part.get_base_layer())


class _NarrowLinear(nn.Linear):
    def forward(self, inputs: Tensor) -> Tensor:
        device = inputs.device.type
        is_mixed = torch.amp.is_autocast_available(device) and torch.is_autocast_enabled(device)
        inputs = inputs.to(torch.get_autocast_dtype(device) if is_mixed else torch.float32)
        outputs = _FrozenProduct.apply(inputs, self.weight)
        return outputs if self.bias is None else outputs + self.bias.to(outputs.dtype)


class _FrozenProduct(torch.autograd.Function):
    """Keeps the narrow weights for the backward pass. torch would keep a widened copy of all."""

    @staticmethod
    def forward(context: Any, inputs: Tensor, weights: Tensor) -> Tensor:
        context.weights = weights
        return F.linear(inputs, weights.to(inputs.dtype))

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return gradient @ context.weights.to(gradient.dtype), None


def _widen_output(layer: nn.Module, inputs: Any, output: Tensor) -> Tensor:
    return output.float()
