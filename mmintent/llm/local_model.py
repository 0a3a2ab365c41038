"""Loads a chat model into this process, in the precision that is quickest here."""

from typing import Any

from transformers import (
    AutoConfig,
    AutoModelForCausalLM,
    AutoModelForImageTextToText,
    AutoProcessor,
    AutoTokenizer,
)

from mmintent.errors import UserError
from mmintent.runtime.devices import DTYPES, best_device, fast_precision
from mmintent.runtime.eight_bits import has_fast_eight_bits, to_eight_bits
from mmintent.runtime.pretrained import loading_pretrained


def load_chat_model(name: str, option: str, sees: bool = False) -> tuple[Any, Any]:
    """The model, and its tokenizer or, if it has eyes, its processor. `sees` insists on those."""
    is_rounded = best_device().type == "cpu" and has_fast_eight_bits()
    with loading_pretrained(name, option):
        has_eyes = hasattr(AutoConfig.from_pretrained(name), "vision_config")
        if sees and not has_eyes:
            raise UserError(
                f"{name} takes no pictures. Give {option} one that does, or drop video."
            )
        reader = (AutoProcessor if has_eyes else AutoTokenizer).from_pretrained(name)
        if not reader.chat_template:
            raise UserError(f"{name} is not a chat model. Give {option} an instruct model.")
        kind = AutoModelForImageTextToText if has_eyes else AutoModelForCausalLM
        is_rounded = is_rounded and not has_eyes
        dtype = "auto" if is_rounded else DTYPES[fast_precision()]
        model = kind.from_pretrained(name, dtype=dtype).to(best_device())
    if is_rounded:
        to_eight_bits(model)
    return model, reader
