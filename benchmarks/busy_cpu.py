"""A training step while another program holds all cores but one, with and without a short spin."""

import os
import subprocess
import sys
import time

# GNU OpenMP's own default, and mmintent's.
SETTINGS = {
    "torch's default": {"GOMP_SPINCOUNT": "300000"},
    "mmintent": {},
    "one thread": {"OMP_NUM_THREADS": "1"},
}
WARM_UP, STEPS = 2, 20


def step_milliseconds() -> float:
    """Of an encoder of MiniLM's size."""
    import mmintent  # noqa: F401, I001
    import torch
    from transformers import BertConfig, BertModel

    sizes = {"hidden_size": 384, "num_hidden_layers": 6, "intermediate_size": 1536}
    model = BertModel(BertConfig(**sizes, vocab_size=5000))
    optimizer, times = torch.optim.AdamW(model.parameters(), fused=True), []
    for _ in range(WARM_UP + STEPS):
        times.append(time.perf_counter())
        model(torch.randint(5000, (16, 14))).pooler_output.sum().backward()
        optimizer.step()
        optimizer.zero_grad()
    return 1000 * (time.perf_counter() - times[WARM_UP]) / STEPS


def main() -> None:
    inherited = {key: value for key, value in os.environ.items() if "OMP_" not in key}
    for others in (0, (os.cpu_count() or 2) - 1):
        spinning = [sys.executable, "-c", "while True: pass"]
        programs = [subprocess.Popen(spinning) for _ in range(others)]
        try:
            for title, settings in SETTINGS.items():
                command = [sys.executable, "-m", "benchmarks.busy_cpu", "step"]
                taken = float(subprocess.check_output(command, env=inherited | settings))
                print(f"{others} busy cores, {title:<16} {taken:4.0f} ms a step", flush=True)
        finally:
            for program in programs:
                program.kill()


if __name__ == "__main__":
    print(step_milliseconds()) if sys.argv[1:] else main()
