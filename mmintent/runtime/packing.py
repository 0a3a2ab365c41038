"""Speeds up a finished model's linear layers on a CPU."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import torch

from mmintent.runtime.devices import best_device


def pack_linear_layers(model: torch.nn.Module) -> None:
    """Lays a finished model's weights out for oneDNN, once, on a CPU that has it.

    Otherwise each product lays them out anew, which is most of the time that one utterance takes.
    """
    if best_device().type != "cpu" or not _can_pack():
        return
    for layer in model.modules():
        if type(layer) is torch.nn.Linear:
            packed = torch.ops.mkldnn._reorder_linear_weight(layer.weight.detach(), 16)
            layer.forward = partial(_packed_linear, packed, layer.bias)  # type: ignore[method-assign]


@contextmanager
def packed_linear_layers(model: torch.nn.Module) -> Iterator[None]:
    """As `pack_linear_layers`, for a model whose weights will change again."""
    pack_linear_layers(model)
    try:
        yield
    finally:
        unpack_linear_layers(model)


def unpack_linear_layers(model: torch.nn.Module) -> None:
    for layer in model.modules():
        if type(layer) is torch.nn.Linear:
            vars(layer).pop("forward", None)


def _can_pack() -> bool:
    """The two operators are private to torch, so a release of it may drop or change them."""
    if torch.backends.cpu.get_cpu_capability()[:3] != "AVX":
        return False
    try:
        packed = torch.ops.mkldnn._reorder_linear_weight(torch.eye(2), 16)
        return torch.equal(_packed_linear(packed, torch.ones(2), torch.eye(2)), torch.eye(2) + 1)
    except (AttributeError, RuntimeError, TypeError):
        return False


def _packed_linear(weight: torch.Tensor, bias: torch.Tensor, inputs: torch.Tensor) -> torch.Tensor:
    return torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, "none", [], "")
