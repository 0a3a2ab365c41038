"""Any Hugging Face text encoder, with its tokenizer, behind one interface."""

import copy
from collections import Counter
from collections.abc import Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext
from itertools import takewhile
from pathlib import Path
from typing import Any, Self

import regex
import torch
from tokenizers.processors import TemplateProcessing
from torch import Tensor, nn
from transformers import AutoConfig, AutoModel, AutoModelForMaskedLM, AutoTokenizer
from transformers.utils import cached_file

from mmintent.config import Text
from mmintent.errors import UserError
from mmintent.language.tokens import Reader, Reading
from mmintent.models import adapters, cloze
from mmintent.models.frozen import FrozenStates, drop_states
from mmintent.models.interface import Steps
from mmintent.models.layers import last_step, masked_mean
from mmintent.runtime.devices import best_device, varying_length_attention
from mmintent.runtime.pretrained import loading_pretrained, weights_digest

# The share of its words that English text has whole in an English vocabulary.
WHOLE_WORDS_IN_ENGLISH = 0.7
UNREADABLE_IN_LATIN_SCRIPT = 0.05
# What follows each text when its last token is read.
CLOSING = "\nIntent:"


class TextEncoder(nn.Module):
    def __init__(self, model: Any, tokenizer: Any, settings: Text) -> None:
        super().__init__()
        self.config, self.tokenizer = model.config, tokenizer
        self.model = model.get_encoder() if model.config.is_encoder_decoder else model
        # A decoder would keep each layer's keys and values, for tokens that never come.
        self.model.config.use_cache = False
        self.is_cloze = _is_cloze(model.config, settings)
        if self.is_cloze:
            cloze.drop_vocabulary_layer(model)
        self.embedding_width: int = self.model.get_input_embeddings().embedding_dim
        self.width: int = self.embedding_width if self.is_cloze else model.config.hidden_size
        self.uses_pooler = getattr(self.model, "pooler", None) is not None
        if settings.pooling in ("mean", "cloze", "last") or (
            settings.pooling == "auto" and not _trained_pooler(model.config)
        ):
            self.freeze_pooler()
        # In a decoder, only the last token has seen the whole text.
        self.uses_last = settings.pooling == "last" or (
            settings.pooling == "auto" and bool(settings.lora) and _is_decoder(self.model)
        )
        if self.uses_last:
            _close_every_text(tokenizer)
        self.reuses_frozen = settings.reuse_frozen
        self.frozen_layers = self._freeze_lowest(settings.frozen_share)
        # With adapters, the digest of the weights under them, which a run names and does not hold.
        self.base_digest: str | None = None
        if settings.lora:
            self._adapt(settings.lora)
        if settings.gradient_checkpointing:
            self._recompute_in_backward()
        # Set for the length of training, where the frozen layers' states are at hand.
        self.frozen_states: FrozenStates | None = None
        # RoBERTa and its kin spend two positions on an offset.
        positions = getattr(model.config, "max_position_embeddings", 0) - 2
        limit = positions if positions > 0 else settings.max_tokens
        self.max_tokens: int = min(settings.max_tokens, tokenizer.model_max_length, limit)

    @classmethod
    def pretrained(cls, settings: Text) -> "TextEncoder":
        with loading_pretrained(settings.encoder, "text.encoder="), torch.random.fork_rng([]):
            # Weights that the checkpoint lacks, such as RoBERTa's pooler, start the same each time.
            torch.default_generator.manual_seed(0)
            config = AutoConfig.from_pretrained(settings.encoder)
            kind = _model_kind(config, settings)
            dtype = adapters.storage_type(config) if settings.lora else torch.float32
            model = kind.from_pretrained(settings.encoder, config=config, dtype=dtype)
            return cls(model, AutoTokenizer.from_pretrained(settings.encoder), settings)

    @classmethod
    def described_in(cls, folder: Path, settings: Text) -> "TextEncoder":
        """The encoder that `describe` wrote, with its weights still to be loaded."""
        config = AutoConfig.from_pretrained(folder)
        model = _model_kind(config, settings).from_config(config, dtype=torch.float32)
        return cls(model, AutoTokenizer.from_pretrained(folder), settings)

    @property
    def digest(self) -> str:
        """Of the pre-trained weights, so long as it has not been trained."""
        return self.base_digest or weights_digest(self)

    def copy(self) -> Self:
        """One to train. The weights under adapters never change, so the two share them."""
        shared = self._base_weights().values()
        return copy.deepcopy(self, {id(weights): weights for weights in shared})

    def merge_adapters(self) -> None:
        if self.base_digest:
            adapters.merge_adapters(self.model)
            self.base_digest, self.config.dtype = None, torch.float32

    def _adapt(self, rank: int) -> None:
        if not self.uses_pooler and (pooler := getattr(self.model, "pooler", None)):
            # A checkpoint that lacks it gets a random one, which must not count in the digest.
            for weights in pooler.parameters():
                weights.data = torch.zeros_like(weights)
        self.base_digest = weights_digest(self.model)
        adapters.add_adapters(self.model, _layers(self.model)[len(self.frozen_layers) :], rank)
        # So checkpoints, the best epoch's weights and the run all hold the adapters alone.
        self.register_state_dict_post_hook(_leave_out_base)
        self.register_load_state_dict_pre_hook(_fill_in_base)

    def _base_weights(self) -> dict[str, nn.Parameter]:
        named = self.named_parameters(remove_duplicate=False) if self.base_digest else ()
        return {name: weights for name, weights in named if adapters.ADAPTER_MARK not in name}

    def _recompute_in_backward(self) -> None:
        if not self.model.supports_gradient_checkpointing:
            raise UserError(f"A {self.config.model_type} model has no text.gradient_checkpointing.")
        options = {"use_reentrant": False, "context_fn": _recomputation_contexts}
        self.model.activation_checkpointing_enable(options)
        # transformers has just turned that on, which takes the gradient through frozen layers too.
        self.model.disable_input_require_grads()

    def freeze_pooler(self) -> None:
        """For a method that never reads the pooler, whose weights would get no gradient."""
        if self.uses_pooler:
            self.model.pooler.requires_grad_(False)
            self.uses_pooler = False

    def _freeze_lowest(self, share: float) -> tuple[nn.Module, ...]:
        """Architectures name their parts differently, but all list them from the bottom up."""
        layers = _layers(self.model)
        if count := int(share * len(layers)):
            first_trained = next(layers[count].parameters())
            for weights in takewhile(lambda w: w is not first_trained, self.model.parameters()):
                weights.requires_grad_(False)
            if best_device().type == "mps":
                # Where no gradient is needed, its fused attention is chosen, which has no dropout.
                self.model.set_attn_implementation("eager")
        return tuple(layers[:count])

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        if self.reuses_frozen and self.frozen_layers:
            below = takewhile(lambda part: part is not self.frozen_layers[0], self.model.modules())
            for part in (*self.frozen_layers, *(p for p in below if isinstance(p, nn.Dropout))):
                part.eval()
        return self

    def describe(self, folder: Path) -> None:
        self.config.save_pretrained(folder)
        self.tokenizer.save_pretrained(folder)

    @property
    def reader(self) -> Reader:
        def encode(texts: list[str], limit: int, is_whole: bool) -> list[list[int]]:
            options = {
                "truncation": True,
                "split_special_tokens": True,
                "add_special_tokens": is_whole,
            }
            is_masked = self.is_cloze and is_whole
            rows = self.tokenizer(texts, max_length=limit - is_masked, **options)["input_ids"]
            for ids in rows if is_masked else ():
                ids.insert(cloze.MASK_POSITION, self.tokenizer.mask_token_id)
            return rows

        separators = (self.tokenizer.sep_token_id, self.tokenizer.eos_token_id)
        reading = Reading(
            self.max_tokens,
            cloze.JOINER if self.is_cloze else "",
            [token for token in separators if token is not None][:1],
            self.tokenizer.pad_token_id or 0,
        )
        return Reader(reading, encode)

    def embed(self, ids: Tensor) -> Tensor:
        """(B, L) token ids as (B, L, e) word embeddings, before positions are added."""
        return self.model.get_input_embeddings()(ids)

    def forward(self, text: Steps) -> tuple[Steps, Tensor]:
        """Token ids, or their word embeddings, to (B, L, d) states and the (B, d) text vector."""
        given = "inputs_embeds" if text.values.is_floating_point() else "input_ids"
        with ExitStack() as shortcut:
            if self.frozen_states and given == "input_ids":
                shortcut.enter_context(self.frozen_states.standing_in(self.frozen_layers, text))
            if self.reuses_frozen and self.frozen_layers and self.training:
                shortcut.enter_context(self.frozen_layers[-1].register_forward_hook(drop_states))
            output = self.model(**{given: text.values}, attention_mask=text.mask.long())
        if self.is_cloze:
            return Steps(output.logits, text.mask), output.logits[:, cloze.MASK_POSITION]
        states = Steps(output.last_hidden_state, text.mask)
        if self.uses_last:
            return states, last_step(states)
        return states, output.pooler_output if self.uses_pooler else masked_mean(states)


def likely_languages(english_encoder: str, texts: Sequence[str]) -> list[str]:
    """Of `english` and `multilingual`, the encoders worth trying. The last is the likelier."""
    with loading_pretrained(english_encoder, "text.encoder="):
        tokenizer = AutoTokenizer.from_pretrained(english_encoder)
    if unreadable_share(tokenizer, texts) > UNREADABLE_IN_LATIN_SCRIPT:
        return ["multilingual"]
    words, vocabulary = regex.findall(r"\p{L}{3,}", " ".join(texts).lower()), tokenizer.get_vocab()
    is_english = sum(word in vocabulary for word in words) >= WHOLE_WORDS_IN_ENGLISH * len(words)
    return ["english"] if is_english else ["english", "multilingual"]


def is_sentence_encoder(name: str) -> bool:
    """Whether it was trained to embed sentences, by the file that sentence-transformers leaves."""
    try:
        return cached_file(name, "modules.json") is not None
    except OSError:
        return False


def unreadable_share(tokenizer: Any, texts: Sequence[str]) -> float:
    """The share of the words' tokens that are unknown, or mere bytes of an unknown character."""
    words = [" ".join(regex.findall(r"[\p{L}\p{M}]+", text)) for text in texts]
    rows = tokenizer(words, add_special_tokens=False, verbose=False)["input_ids"]
    counts = Counter(token for ids in rows for token in ids)
    unreadable = (
        count
        for token, count in counts.items()
        if token == tokenizer.unk_token_id or "\N{REPLACEMENT CHARACTER}" in tokenizer.decode(token)
    )
    return sum(unreadable) / max(counts.total(), 1)


def _layers(model: nn.Module) -> list[nn.Module]:
    lists = (part for part in model.modules() if isinstance(part, nn.ModuleList))
    return list(max(lists, key=len, default=()))


def _is_decoder(model: nn.Module) -> bool:
    return any(getattr(part, "is_causal", False) for part in model.modules())


def _close_every_text(tokenizer: Any) -> None:
    """A decoder's tokenizer adds no last token, so each text would be read at another word."""
    if not hasattr(tokenizer, "backend_tokenizer"):
        return
    starts = (tokenizer.bos_token_id, tokenizer.cls_token_id)
    parts = {
        "opening": [token for token in tokenizer("")["input_ids"][:1] if token in starts],
        "closing": tokenizer(CLOSING, add_special_tokens=False)["input_ids"],
    }
    tokenizer.backend_tokenizer.post_processor = TemplateProcessing(
        single="opening $A closing",
        special_tokens=[
            {"id": name, "ids": ids, "tokens": tokenizer.convert_ids_to_tokens(ids)}
            for name, ids in parts.items()
        ],
    )


def _leave_out_base(encoder: TextEncoder, state: dict[str, Tensor], prefix: str, *_: Any) -> None:
    for name in encoder._base_weights():
        del state[prefix + name]


def _fill_in_base(encoder: TextEncoder, state: dict[str, Tensor], prefix: str, *_: Any) -> None:
    state.update({prefix + name: weights for name, weights in encoder._base_weights().items()})


def _recomputation_contexts() -> tuple[AbstractContextManager, AbstractContextManager]:
    """The backward pass lies outside a method's call, and has to choose the same attention."""
    return nullcontext(), varying_length_attention()


def _is_cloze(config: Any, settings: Text) -> bool:
    return settings.pooling == "cloze" and cloze.can_fill_masks(config)


def _model_kind(config: Any, settings: Text) -> Any:
    return AutoModelForMaskedLM if _is_cloze(config, settings) else AutoModel


def _trained_pooler(config: Any) -> bool:
    """RoBERTa's pooler is random, and a sentence encoder's (a bare `BertModel`) is left over."""
    has_head = any("For" in name for name in config.architectures or ())
    return config.model_type in ("bert", "albert") and has_head
