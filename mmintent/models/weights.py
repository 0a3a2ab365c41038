"""Writes a model's weights in the form that safetensors' `load_model` reads."""

from pathlib import Path

from safetensors.torch import save_file
from torch import nn


def save_weights(model: nn.Module, path: Path) -> None:
    """Tied weights are stored once.

    safetensors' own `save_model` refuses an LSTM on a GPU, whose weights cuDNN has made views of
    one buffer.
    """
    tensors, places = {}, set()
    for name, weights in sorted(model.state_dict().items()):
        if weights.data_ptr() not in places or not weights.numel():
            places.add(weights.data_ptr())
            is_view = weights.untyped_storage().nbytes() != weights.nbytes
            tensors[name] = weights.to("cpu", copy=is_view).contiguous()
    save_file(tensors, path)
