"""The memory that one step with adapters takes, each in a process of its own, beside a sum for it.

The sum is then worked out for the model of the `lora-8b` recipe.
"""

import os
import resource
import subprocess
import sys

import psutil
import torch
from transformers import AutoConfig, PretrainedConfig, Qwen3Config

from mmintent.config import Text
from mmintent.models.interface import Steps
from mmintent.models.text_encoder import TextEncoder

RANK, ROWS = 16, 16
# The model, tokens in a row, and whether with gradient checkpointing.
TRIALS = [
    ("135M", 128, False),
    ("135M", 128, True),
    ("360M", 32, False),
    ("360M", 32, True),
    ("1.7B", 32, True),
]
# From its published config.json.
QWEN3_8B = Qwen3Config(
    vocab_size=151_936,
    hidden_size=4096,
    intermediate_size=12_288,
    num_hidden_layers=36,
    num_attention_heads=32,
    num_key_value_heads=8,
)


def gigabytes(config: PretrainedConfig, tokens: int, checkpointing: bool) -> dict[str, float]:
    """For a decoder like Llama, with activations in 32 bits."""
    width, inner, layers = config.hidden_size, config.intermediate_size, config.num_hidden_layers
    shared = width * config.num_key_value_heads // config.num_attention_heads
    maps = [(width, width)] * 2 + [(width, shared)] * 2 + [(width, inner)] * 3
    # What one layer keeps of each token for the backward pass.
    of_a_layer = 4 * tokens * (10 * width + 4 * inner)
    sizes = {
        "base": 2 * (config.vocab_size * width + layers * sum(a * b for a, b in maps)),
        # Each weight, its gradient and AdamW's two moments.
        "adapters": 16 * layers * RANK * sum(a + b for a, b in maps),
        "activations": 4 * tokens * width * layers + 2 * of_a_layer
        if checkpointing
        else layers * of_a_layer,
    }
    return {name: size / 1e9 for name, size in sizes.items()}


def step(name: str, length: int, checkpointing: bool) -> None:
    import peft  # noqa: F401 (so that its own memory does not count)

    before = psutil.Process().memory_info().rss
    settings = Text(name, lora=RANK, gradient_checkpointing=checkpointing)
    encoder = TextEncoder.pretrained(settings).copy().train()
    optimizer = torch.optim.AdamW([w for w in encoder.parameters() if w.requires_grad], fused=True)
    encoder(Steps.whole(torch.randint(1000, (ROWS, length))))[1].square().mean().backward()
    optimizer.step()
    peak = 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before
    worked_out = sum(
        gigabytes(AutoConfig.from_pretrained(name), ROWS * length, checkpointing).values()
    )
    print(f"{name}, {ROWS} x {length}, {checkpointing=}: {peak / 1e9:.2f} GB, sum {worked_out:.2f}")


if __name__ == "__main__":
    if sys.argv[1:]:
        size, length, checkpointing = TRIALS[int(sys.argv[1])]
        sys.exit(step(f"HuggingFaceTB/SmolLM2-{size}-Instruct", length, checkpointing))
    # glibc then hands freed blocks back, so that the peak is that of the tensors.
    os.environ["MALLOC_MMAP_THRESHOLD_"] = "65536"
    for number in range(len(TRIALS)):
        subprocess.run([sys.executable, "-m", "benchmarks.adapters", str(number)], check=True)
    for checkpointing in (True, False):
        parts = gigabytes(QWEN3_8B, ROWS * 128, checkpointing)
        listed = ", ".join(f"{name} {size:.1f}" for name, size in parts.items())
        print(f"Qwen3-8B, not run, {checkpointing=}: {listed}; {sum(parts.values()):.1f} GB")
