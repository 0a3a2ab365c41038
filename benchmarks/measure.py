"""Runs a command as a user would, and measures it."""

import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import mean, stdev

SHARED = Path(__file__).parents[2] / "shared" / "data"
# For large inputs, whose made-up words mean nothing to any encoder.
TINY_ENCODER = "google/bert_uncased_L-2_H-128_A-2"


@dataclass(frozen=True)
class Measured:
    seconds: float
    peak_mb: float

    def __str__(self) -> str:
        return f"{self.seconds:6.1f} s {self.peak_mb:6.0f} MB"


@contextmanager
def scratch() -> Iterator[Path]:
    """A folder to work in, with an empty workspace."""
    with tempfile.TemporaryDirectory() as folder:
        os.environ["MMINTENT_HOME"] = f"{folder}/workspace"
        yield Path(folder)


def run(*command: object) -> Measured:
    with tempfile.TemporaryFile() as log:
        started = time.perf_counter()
        process = subprocess.Popen(list(map(str, command)), stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        if status:
            log.seek(0)
            sys.exit(log.read().decode()[-3000:])
    return Measured(seconds, usage.ru_maxrss * 1024 / 1e6)


def mmintent(*arguments: object) -> Measured:
    return run(sys.executable, "-m", "mmintent", *arguments)


def over_seeds(values: list[float]) -> str:
    return f"{100 * mean(values):.1f} ± {100 * stdev(values):.1f}"


def write_utterances(path: Path, rows: int, labels: list[str]) -> Path:
    """Made-up lines with a Zipf vocabulary, a few words tied to the label, and 3% repeats."""
    generator = random.Random(0)
    words = [f"w{rank}" for rank in range(1, 20_001)]
    pool = generator.choices(words, [1 / rank for rank in range(1, 20_001)], k=15 * rows)
    lines = ["text\tlabel"]
    for row in range(rows):
        label = generator.randrange(len(labels))
        text = " ".join(pool[15 * row : 15 * row + generator.randint(4, 15)])
        fresh = f"{text} k{label}x{generator.randrange(30)}.\t{labels[label]}"
        lines.append(lines[generator.randint(1, row)] if row % 33 == 32 else fresh)
    path.write_text("\n".join(lines), encoding="utf-8")
    return path
