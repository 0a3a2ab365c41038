"""Every method at full size, in mixed precision on the GPU, against 32 bits on the CPU.

It needs torch, transformers, accelerate, pyarrow, PyYAML, msgspec and regex, and no network.
`--cpu` checks a CPU's own mixed precision instead.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from benchmarks.full_size import full_size_model, rows_like_mintrec
from mmintent.models.examples import Examples
from mmintent.models.interface import Method
from mmintent.models.registry import network_names
from mmintent.runtime.devices import best_device, fast_precision
from mmintent.training.loop import Loop

ROWS, STEPS = np.arange(8), 8


def logits_and_gradient(model: Method, examples: Examples, mixed: bool) -> list[torch.Tensor]:
    # cuDNN's LSTM gives gradients only in training mode, which has no dropout here.
    for module in model.modules():
        module.training = isinstance(module, torch.nn.LSTM)
    batch = examples.batch(ROWS, model.device, with_targets=True)
    kind = torch.float16 if fast_precision() == "fp16" else torch.bfloat16
    with torch.autocast(model.device.type, kind, enabled=mixed):
        logits = model(replace(batch, targets=None)).logits
    model.problem.loss(logits, batch.targets).backward()
    gradient = torch.cat([p.grad.flatten() for p in model.parameters() if p.grad is not None])
    model.zero_grad()
    return [logits.detach().float().cpu(), gradient.cpu()]


def check(method: str) -> bool:
    config, model = full_size_model(method, lr=3e-5, schedule="constant")
    examples = rows_like_mintrec(config, "train", len(ROWS))
    logits, gradient = logits_and_gradient(model, examples, mixed=False)
    model.to(best_device())
    full, _ = logits_and_gradient(model, examples, mixed=False)
    mixed, mixed_gradient = logits_and_gradient(model, examples, mixed=True)
    full_error, mixed_error = (float((x - logits).norm() / logits.norm()) for x in (full, mixed))
    # Summed in 32 bits, a hundred million terms lose more than the difference that is looked for.
    cosine = float(torch.cosine_similarity(gradient.double(), mixed_gradient.double(), dim=0))

    loop = Loop(model, examples, config.train, 0, method, Path("unused"))
    loop.objective.train()
    for _ in range(STEPS):
        loop.step(ROWS)
    first, *_, last = (float(losses["task"]) for losses in loop.position.unread_losses)
    passed = full_error < 0.005 and mixed_error < 0.05 and cosine > 0.95 and last < first
    print(
        f"{method:<9} {'ok' if passed else 'FAILED':<7} logits off by {full_error:.1e} in 32 bits "
        f"and {mixed_error:.1e} mixed; gradient cosine {cosine:.3f}; "
        f"loss {first:.2f} to {last:.2f}",
        flush=True,
    )
    return passed


if __name__ == "__main__":
    if best_device().type == "cpu" and "--cpu" not in sys.argv:
        sys.exit("torch sees no GPU here.")
    sys.exit(not all([check(method) for method in network_names()]))  # noqa: C419
