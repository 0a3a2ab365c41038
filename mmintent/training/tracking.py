"""Sends each epoch's figures to TensorBoard or Weights & Biases, through accelerate's trackers."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from accelerate import tracking

from mmintent.config import Config, as_plain, flatten
from mmintent.training.loop import Epoch
from mmintent.training.processes import state


@contextmanager
def epoch_logger(config: Config, seed_folder: Path) -> Iterator[Callable[[Epoch], None]]:
    """Yields a function that logs one epoch's figures."""
    if config.log_with == "none" or not state().is_main_process:
        yield lambda epoch: None
        return
    seed_folder.mkdir(parents=True, exist_ok=True)
    if config.log_with == "tensorboard":
        tracker = tracking.TensorBoardTracker("tensorboard", logging_dir=seed_folder)
    else:
        group = seed_folder.absolute().parent.name
        settings = flatten(as_plain(config))
        tracker = tracking.WandBTracker(
            "mmintent", group=group, name=seed_folder.name, dir=seed_folder, config=settings
        )
    tracker.start()
    try:
        yield lambda epoch: tracker.log(epoch, step=int(epoch["epoch"]))
    finally:
        tracker.finish()
