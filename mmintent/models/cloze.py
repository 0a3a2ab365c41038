"""The cloze reading: `[MASK]: thanks a lot`, where pre-training already points to "thank".

A head that starts from the labels' own word embeddings then has far less to learn.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from mmintent.language.text import name_as_words

# The mask follows the tokenizer's opening token, and this joins it to the text.
MASK_POSITION = 1
JOINER = ": "


def can_fill_masks(config: Any) -> bool:
    return any(name.endswith("ForMaskedLM") for name in config.architectures or ())


def drop_vocabulary_layer(model: Any) -> None:
    """A masked language model's `logits` become the vectors that it would match against words."""
    last = model.get_output_embeddings()
    name = next(name for name, part in model.named_modules() if part is last)
    model.set_submodule(name, nn.Identity())
    # Some architectures keep a second reference to that layer's bias.
    for weights in model.parameters():
        if weights.shape == (last.out_features,):
            weights.requires_grad_(False)


@torch.no_grad()
def word_vectors(model: Any, tokenizer: Any, names: Sequence[str]) -> Tensor:
    """(names, d): the mean embedding of each name's words, less the mean over names."""
    ids = tokenizer([f" {name_as_words(name)}" for name in names], add_special_tokens=False)[
        "input_ids"
    ]
    embeddings = model.get_input_embeddings().weight
    vectors = torch.stack(
        [embeddings[own or [tokenizer.mask_token_id]].float().mean(0) for own in ids]
    )
    return vectors - vectors.mean(0)
