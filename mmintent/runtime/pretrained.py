"""Loading models from the Hugging Face hub or a folder, and telling them apart."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from mmintent.errors import UserError


def resolve_model_path(model: str | Path) -> str:
    """A hub name as it is, and a folder by its full path, so that it is found from anywhere."""
    folder = Path(model).expanduser()
    return str(folder.resolve() if folder.is_dir() else model)


def weights_digest(model: Any) -> str:
    """A digest of a model's weights, which tells apart two models that went by one name."""
    import torch

    sha256 = hashlib.sha256()
    for weights in model.parameters():
        sha256.update(weights.detach().cpu().flatten().view(torch.uint8).numpy().data)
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
    from safetensors import SafetensorError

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
