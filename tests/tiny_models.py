"""Real transformers models, small enough to train in a second."""

import string

import numpy as np
import torch
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors
from transformers import (
    AutoConfig,
    AutoModel,
    AutoModelForCausalLM,
    AutoTokenizer,
    PreTrainedTokenizerFast,
    Wav2Vec2FeatureExtractor,
    WhisperFeatureExtractor,
)

WORDS = ["red", "green", "blue", "gold", "one", "two", "three", "four", "five", "six", "seven"]
SKIN = (220, 160, 100)
SIZES = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
ARCHITECTURES = {
    "bert": {**SIZES, "intermediate_size": 64},
    "roberta": {**SIZES, "intermediate_size": 64, "pad_token_id": 0},
    "distilbert": {"dim": 32, "n_layers": 1, "n_heads": 2, "hidden_dim": 64},
    "gpt2": {"n_embd": 32, "n_layer": 1, "n_head": 2},
    "llama": {**SIZES, "num_hidden_layers": 2, "intermediate_size": 64},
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


def save_tiny_chat_model(folder):
    save_tiny_encoder(folder, "llama")
    tokenizer = AutoTokenizer.from_pretrained(folder, eos_token="[SEP]")
    tokenizer.chat_template = "{% for m in messages %}[CLS] {{ m.content }} [SEP]{% endfor %}"
    tokenizer.save_pretrained(folder)
    config = AutoConfig.from_pretrained(folder, initializer_range=0.2)
    AutoModelForCausalLM.from_config(config).save_pretrained(folder)
    return folder


def save_tiny_face_detector(path):
    """It has YuNet's inputs and outputs, and takes a square of `SKIN` for a face of 64 pixels."""
    from onnx import TensorProto, helper, numpy_helper

    from mmintent.features.faces import OUTPUTS

    constants, nodes = {}, []

    def node(kind, *inputs, name=None, **options):
        names = [
            x if isinstance(x, str) else f"c{len(constants)}_{at}" for at, x in enumerate(inputs)
        ]
        constants.update({n: x for n, x in zip(names, inputs, strict=True) if n is not x})
        nodes.append(helper.make_node(kind, names, [name or f"n{len(nodes)}"], **options))
        return nodes[-1].output[0]

    # Red less blue, of a picture in BGR.
    warmth = node("Conv", "input", np.float32([-1, 0, 1]).reshape(1, 3, 1, 1) / (SKIN[0] - SKIN[2]))
    points = np.float32([-2, -2, 2, -2, 0, 0, -1, 2, 1, 2])
    for stride in (8, 16, 32):
        pool = {"kernel_shape": [64, 64], "strides": [stride] * 2, "pads": [32, 32, 31, 31]}
        share = node("AveragePool", warmth, **pool, count_include_pad=1)
        share = node("Relu", node("Reshape", share, np.int64([1, -1, 1])))
        for part in ("cls", "obj"):
            node("Mul", share, np.float32(0.9 * (stride == 8)), name=f"{part}_{stride}")
        for part, values in (("bbox", np.float32([0, 0, np.log(8), np.log(8)])), ("kps", points)):
            node("Add", node("Mul", share, np.float32(0)), values, name=f"{part}_{stride}")
    graph = helper.make_graph(
        nodes,
        "faces",
        [helper.make_tensor_value_info("input", TensorProto.FLOAT, [1, 3, "height", "width"])],
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in OUTPUTS],
        [numpy_helper.from_array(np.asarray(values), name) for name, values in constants.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9)
    path.write_bytes(model.SerializeToString())
    return path
