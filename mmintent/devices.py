"""The device that models run on, and how they are loaded from the hub."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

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


@contextmanager
def loading_pretrained(name: str, option: str) -> Iterator[None]:
    """Keeps transformers' loading reports quiet, and words its failures as the user's to mend."""
    from transformers.utils import logging

    verbosity, had_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    except (OSError, ValueError) as error:
        cause = str(error).strip().splitlines()[0]
        raise UserError(
            f"Could not load the model {name}: {cause}\n"
            f"Give {option} a name on the Hugging Face hub, or a folder that holds a model."
        ) from None
    finally:
        logging.set_verbosity(verbosity)
        if had_bars:
            logging.enable_progress_bar()
