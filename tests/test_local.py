"""The local generator: one prompt for many utterances, in 8 bits where the CPU has them."""

import pytest
import torch
from transformers import AutoConfig, AutoModelForCausalLM

from mmintent.llm.prompt_states import can_share
from mmintent.runtime.eight_bits import EightBitLinear
from mmintent.synthetic import sampling

SIZES = {"vocab_size": 50, "hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2}
HEADS = {"num_attention_heads": 4, "num_key_value_heads": 2, "tie_word_embeddings": False}


@pytest.mark.parametrize(
    ("architecture", "settings", "shares"),
    [
        ("llama", {}, True),
        ("qwen3", {"head_dim": 8}, True),
        ("mistral", {"sliding_window": 4}, False),
        ("gemma3_text", {"head_dim": 8, "sliding_window": 4}, False),
        ("lfm2", {"layer_types": ["conv", "full_attention"]}, False),
    ],
)
def test_each_continuation_is_what_the_model_would_write_alone(
    architecture, settings, shares, monkeypatch
):
    torch.manual_seed(0)
    config = AutoConfig.for_model(architecture, **SIZES, **HEADS, **settings, initializer_range=0.3)
    model = AutoModelForCausalLM.from_config(config).eval()
    assert can_share(model) == shares
    draw, steps = sampling._draw, []
    monkeypatch.setattr(sampling, "_draw", lambda logits: steps.append(logits) or draw(logits))
    sample = sampling.Sampler(model)
    for prompt in ([5, 6, 7, 8, 9], [5, 6, 7, 1, 2, 3], [5, 6, 7, 1, 2, 3], [4, 4]):
        steps.clear()
        drawn = sample(prompt, 6, 7, lambda tokens: tokens[-1] % 5 == 0)
        assert len(set(map(tuple, drawn))) > 1
        for length, logits in enumerate(steps):
            alone = [[*prompt, *tokens[:length]] for tokens in drawn if len(tokens) > length]
            expected = model(torch.tensor(alone)).logits[:, -1]
            assert torch.allclose(logits, expected, atol=1e-3)


def test_eight_bits_bear_a_feature_that_dwarfs_the_others():
    torch.manual_seed(0)
    layer, inputs = torch.nn.Linear(256, 64), torch.randn(2, 5, 256)
    layer.weight.data[:, 3] = 0
    inputs[..., 3] = 1000
    assert (EightBitLinear(layer)(inputs) - layer(inputs)).abs().max() < 0.03
