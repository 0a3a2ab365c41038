"""The device that models run on, and the precision and kernels that suit it."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

import numpy as np
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from mmintent.errors import UserError

# By the names that `fast_precision` gives.
DTYPES = {"bf16": torch.bfloat16, "fp16": torch.float16, "no": torch.float32}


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
    return native_precision() if best_device().type == "cuda" else nullcontext()


def native_precision() -> AbstractContextManager:
    """16 bits on any device that computes in them."""
    kind = DTYPES[fast_precision()]
    return nullcontext() if kind == torch.float32 else torch.autocast(best_device().type, kind)


def varying_length_attention() -> AbstractContextManager:
    """Leaves out cuDNN's attention, which plans anew for each shape of batch that it meets."""
    kernels = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
    return sdpa_kernel([*kernels, SDPBackend.OVERRIDEABLE])


def send(values: np.ndarray, device: torch.device) -> torch.Tensor:
    """Copies an array to the device. To a GPU it goes from pinned memory, so the host does not
    wait.
    """
    tensor = torch.from_numpy(values)
    if device.type == "cuda":
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)


@contextmanager
def enough_memory(advice: str) -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        # torch has an error type for a full GPU, and only words for full main memory.
        if isinstance(error, torch.OutOfMemoryError) or "can't allocate memory" in str(error):
            raise UserError(f"The {best_device().type} is out of memory. {advice}.") from None
        raise


def for_device(device: torch.device, cpu: int, gpu: int) -> int:
    """The one of two batch sizes that suits the device."""
    return cpu if device.type == "cpu" else gpu
