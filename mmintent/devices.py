"""The device that models run on, and how they are loaded from the hub."""

import ctypes
import hashlib
import platform
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial

import numpy as np
import torch
from safetensors import SafetensorError
from torch.nn.attention import SDPBackend, sdpa_kernel

from mmintent.errors import UserError


def best_device() -> torch.device:
    return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")


def fast_precision() -> str:
    """The 16-bit type that this machine computes in natively, by accelerate's name, or `no`."""
    device = best_device().type
    if device == "cuda":
        return "bf16" if torch.cuda.is_bf16_supported(including_emulation=False) else "fp16"
    native = device == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16", False)
    return "bf16" if native else "no"


def encoding_precision() -> AbstractContextManager:
    """16 bits on a GPU. A CPU keeps to 32, so that every CPU makes the same features."""
    if best_device().type != "cuda":
        return nullcontext()
    return torch.autocast("cuda", torch.bfloat16 if fast_precision() == "bf16" else torch.float16)


def varying_length_attention() -> AbstractContextManager:
    """Leaves out cuDNN's attention, which plans anew for each shape of batch that it meets."""
    kernels = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
    return sdpa_kernel([*kernels, SDPBackend.OVERRIDEABLE])


def send(values: np.ndarray, device: torch.device) -> torch.Tensor:
    """From pinned memory, a copy to a GPU does not wait for the work that is queued there."""
    tensor = torch.from_numpy(values)
    if device.type == "cuda":
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)


def keep_freed_memory() -> None:
    """Stops glibc from handing large blocks back to the system between steps on a CPU.

    Each step frees and allocates every gradient, and a quarter of its time went to page faults.
    """
    if best_device().type == "cpu" and platform.libc_ver()[0] == "glibc":
        m_trim_threshold, m_mmap_max = -1, -4
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(m_mmap_max, 0)
        mallopt(m_trim_threshold, 2**31 - 1)


def pack_linear_layers(model: torch.nn.Module) -> None:
    """Lays a finished model's weights out for oneDNN, once, on a CPU that has it.

    Otherwise each product lays them out anew, which is most of the time that one utterance takes.
    """
    if best_device().type != "cpu" or torch.backends.cpu.get_cpu_capability()[:3] != "AVX":
        return
    for layer in model.modules():
        if type(layer) is torch.nn.Linear and torch.backends.mkldnn.is_available():
            packed = torch.ops.mkldnn._reorder_linear_weight(layer.weight.detach(), 16)
            layer.forward = partial(_packed_linear, packed, layer.bias)  # type: ignore[method-assign]


@contextmanager
def packed_linear_layers(model: torch.nn.Module) -> Iterator[None]:
    """As `pack_linear_layers`, for a model whose weights will change again."""
    pack_linear_layers(model)
    try:
        yield
    finally:
        for layer in model.modules():
            if type(layer) is torch.nn.Linear:
                vars(layer).pop("forward", None)


def _packed_linear(weight: torch.Tensor, bias: torch.Tensor, inputs: torch.Tensor) -> torch.Tensor:
    return torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, "none", [], "")


@contextmanager
def enough_memory(advice: str) -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        # torch has an error type for a full GPU, and only words for full main memory.
        if isinstance(error, torch.OutOfMemoryError) or "can't allocate memory" in str(error):
            raise UserError(f"The {best_device().type} is out of memory. {advice}.") from None
        raise


def weights_digest(model: torch.nn.Module) -> str:
    """Tells apart two models that went by one name."""
    sha256 = hashlib.sha256()
    for weights in model.parameters():
        sha256.update(weights.detach().cpu().contiguous().numpy().data)
    return sha256.hexdigest()[:16]


@contextmanager
def quiet_transformers() -> Iterator[None]:
    from transformers.utils import logging

    verbosity, had_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if had_bars:
            logging.enable_progress_bar()


@contextmanager
def loading_pretrained(name: str, option: str) -> Iterator[None]:
    """Keeps transformers' loading reports quiet, and words its failures as the user's to mend."""
    try:
        with quiet_transformers():
            yield
    except (OSError, ValueError, SafetensorError) as error:
        cause = str(error).strip().splitlines()[0]
        raise UserError(
            f"Could not load the model {name}: {cause}\n"
            f"Give {option} a name on the Hugging Face hub, or a folder that holds a model. "
            "If the network failed, the same command goes on from here."
        ) from None
