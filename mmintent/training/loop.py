"""The one training loop: every method, both stages, CPU and GPU."""

import math
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from accelerate import Accelerator
from accelerate.utils import AutocastKwargs, DistributedDataParallelKwargs, gather_object
from torch import Tensor, nn

from mmintent.config import Stage, Train
from mmintent.errors import UserError
from mmintent.files import atomic
from mmintent.inference.decisions import merit, score
from mmintent.models.examples import Examples
from mmintent.models.interface import Batch, Method
from mmintent.models.neural import compute_logits
from mmintent.runtime.console import notice, progress
from mmintent.runtime.devices import best_device, fast_precision
from mmintent.runtime.packing import packed_linear_layers
from mmintent.training.processes import on_first, state

# A checkpoint is due when the time since the last is this many times what that one took to write,
# so they cost about 3% of a run, whatever the model, disk and device.
CHECKPOINT_RATIO = 30
FIRST_CHECKPOINT_SECONDS = 2.0
# Reading a loss makes the host wait for the device, so it is done only this often.
LOSS_CHECK_STEPS = 25
SAMPLE_ROWS = 64

Epoch = dict[str, float]


@dataclass
class Position:
    """How far a stage has come. With the weights and the optimiser, a checkpoint."""

    step: int = 0
    loss_sums: dict[str, float] = field(default_factory=dict)
    unread_losses: list[dict[str, Tensor]] = field(default_factory=list)
    history: list[Epoch] = field(default_factory=list)
    best_weights: dict[str, Tensor] = field(default_factory=dict)
    # What those weights gave on the validation rows.
    best_logits: Tensor = field(default_factory=lambda: torch.zeros(0))


class Objective(nn.Module):
    """The part that accelerate wraps. Scoring calls the bare model, and so stays in 32 bits."""

    def __init__(self, model: Method, has_own_losses: bool = True) -> None:
        super().__init__()
        self.model, self.has_own_losses = model, has_own_losses

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        output = self.model(batch)
        # Times 0 and not left out, since several processes expect a gradient for every weight.
        own = output.losses if self.has_own_losses else {k: 0 * v for k, v in output.losses.items()}
        return {"task": self.model.problem.loss_on(output.logits, batch), **own}


@dataclass
class Loop:
    model: Method
    examples: Examples
    stage: Stage
    seed: int
    title: str
    checkpoint: Path
    # For a `Train` stage, which stops `patience` epochs after the best and ends on its weights.
    validation: Examples | None = None
    on_epoch: Callable[[Epoch], None] = lambda epoch: None
    # Ends the stage after this many epochs, with the rate's schedule still that of them all.
    stop_after: int | None = None
    # Whether the method's own losses count, beside the task's.
    has_own_losses: bool = True

    def __post_init__(self) -> None:
        self.accelerator = Accelerator(
            cpu=best_device().type == "cpu",
            mixed_precision=fast_precision(),
            kwargs_handlers=[
                AutocastKwargs(enabled=self.stage.mixed_precision),
                DistributedDataParallelKwargs(broadcast_buffers=False),
            ],
        )
        self.model.to(self.accelerator.device)
        self.trainable = [weights for weights in self.model.parameters() if weights.requires_grad]
        groups = _parameter_groups(self.model, self.stage)
        optimizer = torch.optim.AdamW(groups, fused=True)
        self.objective, self.optimizer = self.accelerator.prepare(
            Objective(self.model, self.has_own_losses), optimizer
        )
        self.steps_per_epoch = math.ceil(len(self.examples) / self.stage.batch_size)
        self.position = Position()
        self.checkpoint_due = math.inf

    def run(self) -> list[Epoch]:
        """Trains the model in place, from the checkpoint if there is one. Returns the history."""
        if on_first(self.checkpoint.exists):
            self._load()
        if self.accelerator.is_main_process:
            self.checkpoint_due = time.monotonic() + FIRST_CHECKPOINT_SECONDS
        history = self.position.history
        try:
            while (
                len(history) < (self.stop_after or self.stage.epochs)
                and not self._out_of_patience()
            ):
                self.epoch()
        finally:
            self._let_go()
        if self.position.best_weights:
            self.model.load_state_dict(self.position.best_weights)
        return history

    def _let_go(self) -> None:
        """accelerate's wrappers refer to themselves, so they would hold each finished model and
        its optimiser's state until the garbage collector happened by."""
        self.optimizer.state.clear()
        self.optimizer.param_groups.clear()
        del self.accelerator.unwrap_model(self.objective).model

    def epoch(self) -> None:
        started = time.monotonic()
        self._train_epoch(len(self.position.history))
        self._end_epoch(started)

    def _train_epoch(self, epoch: int) -> None:
        batches = shuffled_batches(self.examples.lengths, self.stage, self.seed, epoch)
        first = self.position.step - epoch * self.steps_per_epoch
        self.objective.train()
        with progress(f"{self.title}, epoch {epoch + 1}", len(batches)) as advance:
            for done, rows in enumerate(batches[first:], start=first + 1):
                self.step(rows)
                advance(done)
                if done % LOSS_CHECK_STEPS == 0:
                    self._read_losses()
                if time.monotonic() >= self.checkpoint_due:
                    self._save()
        self._read_losses()

    def step(self, rows: np.ndarray) -> None:
        """One update on a batch, of which each process takes its share."""
        index, count = self.accelerator.process_index, self.accelerator.num_processes
        # Dropout depends on the step alone, so a checkpoint needs no random state.
        entropy = np.random.SeedSequence([self.seed, self.position.step, index])
        _seed(self.accelerator.device, int(entropy.generate_state(1)[0]))
        factor = self._rate_factor()
        for group in self.optimizer.param_groups:
            group["lr"] = group["peak_lr"] * factor
        losses = self._backward(rows[index::count], rows)
        if self.stage.clip_value or self.stage.clip_norm:
            self.accelerator.unscale_gradients()
        if self.stage.clip_value:
            # Together, tensors take two passes but few launches, which suits only a GPU.
            together = self.accelerator.device.type == "cuda"
            nn.utils.clip_grad_value_(self.trainable, self.stage.clip_value, foreach=together)
        if self.stage.clip_norm:
            nn.utils.clip_grad_norm_(self.trainable, self.stage.clip_norm)
        self.optimizer.step()
        self.optimizer.zero_grad()
        self.position.step += 1
        self.position.unread_losses.append(losses)

    def _backward(self, own: np.ndarray, rows: np.ndarray) -> dict[str, Tensor]:
        """Adds up the gradient of this process's `own` rows of the batch. Returns their losses."""
        parts = np.array_split(own, max(1, min(self.stage.accumulation, len(own))))
        sums: dict[str, Tensor] = {}
        for part in parts:
            # A process with no row of a small batch still takes part, at no weight.
            batch = self.examples.batch(
                part if len(part) else rows[:1], self.accelerator.device, True
            )
            share = len(part) * self.accelerator.num_processes / len(rows)
            # Processes exchange their gradients once a step.
            with nullcontext() if part is parts[-1] else self.accelerator.no_sync(self.objective):
                losses = self.objective(batch)
                if share != 1:
                    losses = {name: loss * share for name, loss in losses.items()}
                self.accelerator.backward(sum(losses.values()))
            for name, loss in losses.items():
                sums[name] = sums[name] + loss.detach() if name in sums else loss.detach()
        return sums

    def _rate_factor(self) -> float:
        if self.stage.schedule == "plateau":
            return self.stage.plateau_factor ** plateaus(self._watched(), self.stage.plateau_epochs)
        if self.stage.schedule == "constant":
            return 1.0
        total = self.stage.epochs * self.steps_per_epoch
        warmup = int(self.stage.warmup * total)
        step = self.position.step
        return (step + 1) / warmup if step < warmup else (total - step) / (total - warmup)

    def _watched(self) -> list[float]:
        """What the `plateau` schedule waits to see fall. The assist stage has no validation."""
        if not (self.validation and isinstance(self.stage, Train)):
            return []
        if self.stage.plateau_on == "loss":
            return [epoch["validation_loss"] for epoch in self.position.history]
        return [-epoch["validation_merit"] for epoch in self.position.history]

    def _read_losses(self) -> None:
        unread, sums = self.position.unread_losses, self.position.loss_sums
        if not unread:
            return
        device = self.accelerator.device
        table = torch.stack([torch.stack([*step.values()]).to(device) for step in unread])
        first = self.position.step - len(unread)
        for step, values in enumerate(self.accelerator.reduce(table, "mean").tolist(), start=first):
            for name, value in zip(unread[0], values, strict=True):
                self._require_finite(value, f"the {name} loss", step)
                sums[name] = sums.get(name, 0.0) + value
        unread.clear()

    def _require_finite(self, value: float, what: str, step: int) -> None:
        if not math.isfinite(value):
            epoch, within = divmod(step, self.steps_per_epoch)
            raise UserError(
                f"{self.title}: {what} became {value} in epoch {epoch + 1}, step {within + 1}. "
                "Try a lower train.lr (assist.lr in the assist stage), or train.clip_norm=1."
            )

    def _end_epoch(self, started: float) -> None:
        position = self.position
        epoch = {
            f"{k}_loss": total / self.steps_per_epoch for k, total in position.loss_sums.items()
        }
        line = f"{self.title}, epoch {len(position.history) + 1}: loss {sum(epoch.values()):.3f}"
        position.loss_sums.clear()
        position.history.append(epoch)
        if self.validation and isinstance(self.stage, Train):
            problem, targets = self.model.problem, self.validation.targets
            logits = shared_logits(self.model, self.validation)
            epoch["validation_loss"] = problem.loss(logits, torch.tensor(targets)).item()
            self._require_finite(epoch["validation_loss"], "the validation loss", position.step - 1)
            scores = score(logits.numpy(), targets, problem.labels, [])
            epoch["validation_merit"] = merit(scores, self.stage.choose_by)
            measure = self.stage.choose_by if problem.labels.names else "MAE"
            line += f", validation {measure} {abs(epoch['validation_merit']):.4f}"
            if best_epoch(position.history, self.stage) == len(position.history):
                position.best_logits = logits
                if not self.stage.keep_last:
                    self._keep_weights()
        notice(f"{line} ({time.monotonic() - started:.0f} s)")
        self.on_epoch({"epoch": len(position.history), **epoch})

    def _keep_weights(self) -> None:
        kept = self.position.best_weights
        for name, weights in self.model.state_dict().items():
            kept[name] = kept[name].copy_(weights) if name in kept else weights.to("cpu", copy=True)

    def _out_of_patience(self) -> bool:
        history = self.position.history
        if not (self.validation and history and isinstance(self.stage, Train)):
            return False
        return len(history) - best_epoch(history, self.stage) >= self.stage.patience

    def _stateful(self) -> dict[str, Any]:
        parts = {
            "model": self.model,
            "optimizer": self.optimizer,
            "scaler": self.accelerator.scaler,
        }
        return {name: part for name, part in parts.items() if part is not None}

    def _save(self) -> None:
        started = time.monotonic()
        saved = {name: part.state_dict() for name, part in self._stateful().items()}
        saved["position"] = vars(self.position)
        with atomic.replacing_file(self.checkpoint) as draft, draft.open("wb") as file:
            torch.save(saved, file)
        self.checkpoint_due = time.monotonic() + CHECKPOINT_RATIO * (time.monotonic() - started)

    def _load(self) -> None:
        saved = torch.load(self.checkpoint, map_location="cpu", weights_only=True)
        for name, part in self._stateful().items():
            if name in saved:
                part.load_state_dict(saved[name])
        self.position = Position(**saved["position"])
        epoch, step = divmod(self.position.step, self.steps_per_epoch)
        notice(f"{self.title}: resuming in epoch {epoch + 1}, after step {step}.")


def shared_logits(model: Method, examples: Examples) -> torch.Tensor:
    """Each process scores its own part of the rows, and all get the whole, each row once."""
    parts = np.array_split(np.arange(len(examples)), state().num_processes)
    own = parts[state().process_index]
    with packed_linear_layers(model):
        logits = [compute_logits(model, examples, own)] if len(own) else []
    return torch.cat(gather_object(logits))


def start_from_sample(model: Method, examples: Examples) -> None:
    rows = np.random.default_rng(0).permutation(len(examples))[:SAMPLE_ROWS]
    model.eval().start_from(replace(examples, media={}).batch(rows, model.device).tokens)


def _parameter_groups(model: Method, stage: Stage) -> list[dict[str, Any]]:
    groups = defaultdict(list)
    for name, weights in model.named_parameters():
        if weights.requires_grad:
            lr = stage.lr * (
                1 if name.startswith(model.pretrained_parts) else stage.new_layers_factor
            )
            # Biases and norms are not decayed.
            groups[lr, stage.weight_decay if weights.ndim > 1 else 0.0].append(weights)
    return [
        {"params": weights, "peak_lr": lr, "weight_decay": decay}
        for (lr, decay), weights in groups.items()
    ]


def _seed(device: torch.device, seed: int) -> None:
    """`torch.manual_seed` would seed every kind of device, at a millisecond a call."""
    torch.default_generator.manual_seed(seed)
    if device.type != "cpu":
        torch.get_device_module(device).manual_seed(seed)


def shuffled_batches(lengths: np.ndarray, stage: Stage, seed: int, epoch: int) -> list[np.ndarray]:
    """Every row once. The order depends on nothing but the arguments, so an epoch can resume."""
    generator = np.random.default_rng([seed, epoch])
    order = generator.permutation(len(lengths))
    window = stage.batch_size * stage.sort_window
    order = order[np.lexsort((lengths[order], np.arange(len(order)) // window))]
    batches = np.split(order, range(stage.batch_size, len(order), stage.batch_size))
    return [batches[at] for at in generator.permutation(len(batches))]


def best_epoch(history: list[Epoch], stage: Train) -> int:
    """Counted from 1. A small validation split often ties, and then the lower loss wins."""
    if stage.keep_last:
        return len(history)
    ranks = [(epoch["validation_merit"], -epoch["validation_loss"]) for epoch in history]
    return ranks.index(max(ranks)) + 1


def plateaus(losses: list[float], length: int) -> int:
    """How many times `length` epochs have gone by without a new lowest loss."""
    lowest, waited, count = math.inf, 0, 0
    for loss in losses:
        lowest, waited = (loss, 0) if loss < lowest else (lowest, waited + 1)
        if waited == length:
            count, waited = count + 1, 0
    return count
