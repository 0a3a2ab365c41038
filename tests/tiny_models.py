"""Real transformers models, small enough to train in a second."""

import string

import torch
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors
from transformers import (
    AutoConfig,
    AutoModel,
    PreTrainedTokenizerFast,
    Wav2Vec2FeatureExtractor,
    WhisperFeatureExtractor,
)

WORDS = ["red", "green", "blue", "gold", "one", "two", "three", "four", "five", "six", "seven"]
SIZES = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
ARCHITECTURES = {
    "bert": {**SIZES, "intermediate_size": 64},
    "roberta": {**SIZES, "intermediate_size": 64, "pad_token_id": 0},
    "distilbert": {"dim": 32, "n_layers": 1, "n_heads": 2, "hidden_dim": 64},
    "gpt2": {"n_embd": 32, "n_layer": 1, "n_head": 2},
    "t5": {"d_model": 32, "num_layers": 1, "num_heads": 2, "d_ff": 64, "d_kv": 16},
}
# Sized for a tiny encoder. At the recipes' beta, a shift of 0.5% takes far more steps to be used.
SMALL = {
    "duodn": {"width": 32},
    "mag-bert": {"beta": 1},
    "misa": {"width": 32},
    "mult": {"width": 16, "layers": 1},
    "tcl-map": {"width": 32, "layers": 1, "beta": 1},
}


def save_tiny_encoder(folder, architecture="bert"):
    letters = string.ascii_lowercase + string.digits
    special = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
    vocabulary = [*special, *WORDS, *letters, *(f"##{letter}" for letter in letters)]
    pieces = models.WordPiece({token: at for at, token in enumerate(vocabulary)}, unk_token="[UNK]")
    tokenizer = Tokenizer(pieces)
    tokenizer.normalizer = normalizers.Lowercase()
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
    names = ("pad_token", "unk_token", "cls_token", "sep_token", "mask_token")
    named = dict(zip(names, special, strict=True))
    PreTrainedTokenizerFast(tokenizer_object=tokenizer, **named).save_pretrained(folder)
    torch.manual_seed(0)
    config = AutoConfig.for_model(
        architecture, vocab_size=len(vocabulary), **ARCHITECTURES[architecture]
    )
    AutoModel.from_config(config).save_pretrained(folder)
    return folder


WAVE = {
    **SIZES,
    "num_hidden_layers": 3,
    "intermediate_size": 64,
    "conv_dim": [16] * 7,
    "num_conv_pos_embeddings": 8,
    "num_conv_pos_embedding_groups": 2,
}
MEDIA_ARCHITECTURES = {
    "wav2vec2": WAVE,
    "wavlm": {**WAVE, "feat_extract_norm": "layer", "do_stable_layer_norm": True},
    "whisper": {
        "d_model": 32,
        "encoder_layers": 3,
        "decoder_layers": 1,
        **{f"{part}_attention_heads": 2 for part in ("encoder", "decoder")},
        **{f"{part}_ffn_dim": 64 for part in ("encoder", "decoder")},
    },
    "dinov2": {**SIZES, "patch_size": 28},
    "swin": {"embed_dim": 8, "depths": [1, 1], "num_heads": [1, 1], "patch_size": 16},
    "resnet": {"embedding_size": 4, "hidden_sizes": [8, 8, 8, 16], "depths": [1] * 4},
}


def save_tiny_media_model(folder, architecture, seed=0):
    torch.manual_seed(seed)
    config = AutoConfig.for_model(architecture, **MEDIA_ARCHITECTURES[architecture])
    AutoModel.from_config(config).save_pretrained(folder)
    extractor = WhisperFeatureExtractor if architecture == "whisper" else Wav2Vec2FeatureExtractor
    extractor().save_pretrained(folder)
    return folder
