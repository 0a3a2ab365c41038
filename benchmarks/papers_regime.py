"""How the papers' code trains: the baseline for `benchmarks.training`, on the same models."""

from collections.abc import Iterator

import numpy as np
import torch
from torch.utils.data import DataLoader, Dataset

from mmintent.config import Config
from mmintent.models.examples import Examples
from mmintent.models.interface import Batch, Method, Steps
from mmintent.runtime.devices import best_device


class PaddedLists(Dataset):
    """Every row padded to the corpus's limit in advance, and copied into a tensor at each use."""

    def __init__(self, examples: Examples, config: Config) -> None:
        self.targets = examples.targets
        sequences = {"text": (examples.tokens, config.text.max_tokens)}
        sequences |= {m: (t.frames, config.media[m].max_frames) for m, t in examples.media.items()}
        self.rows = {
            name: [(self._padded(row, limit), np.arange(limit) < len(row)) for row in rows]
            for name, (rows, limit) in sequences.items()
        }

    @staticmethod
    def _padded(row: np.ndarray, limit: int) -> np.ndarray:
        padded = np.zeros((limit, *row.shape[1:]), np.float32 if row.ndim > 1 else row.dtype)
        padded[: len(row)] = row
        return padded

    def __len__(self) -> int:
        return len(self.targets)

    def __getitem__(self, at: int) -> tuple[dict, int]:
        steps = {name: Steps(*map(torch.tensor, rows[at])) for name, rows in self.rows.items()}
        return steps, self.targets[at]


class PapersLoop:
    """32 bits, AdamW one tensor at a time, and the loss read at every step."""

    def __init__(self, model: Method, config: Config) -> None:
        self.model, self.stage, self.device = model.to(best_device()), config.train, best_device()
        self.optimizer = torch.optim.AdamW(model.parameters(), config.train.lr, foreach=False)

    def train(self, rows: PaddedLists) -> None:
        self.model.train()
        for batch in self._batches(rows, shuffle=True):
            output = self.model(batch)
            loss = self.model.problem.loss(output.logits, batch.targets)
            loss = loss + sum(output.losses.values())
            self.optimizer.zero_grad()
            loss.backward()
            loss.item()
            if self.stage.clip_value:
                torch.nn.utils.clip_grad_value_(self.model.parameters(), self.stage.clip_value)
            self.optimizer.step()

    @torch.no_grad()
    def score(self, rows: PaddedLists) -> None:
        self.model.eval()
        for batch in self._batches(rows, shuffle=False):
            self.model(Batch(batch.tokens, batch.media)).logits.cpu()

    def _batches(self, rows: PaddedLists, shuffle: bool) -> Iterator[Batch]:
        for steps, targets in DataLoader(rows, self.stage.batch_size, shuffle):
            moved = {m: Steps(*(part.to(self.device) for part in s)) for m, s in steps.items()}
            yield Batch(moved.pop("text"), moved, targets.to(self.device))
