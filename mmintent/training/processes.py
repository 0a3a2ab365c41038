"""One run on several processes, as `torchrun` and `accelerate launch` start them.

They share the workspace. The first alone writes to it, and decides by it for all.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TypeVar

import numpy as np
import torch
from accelerate import PartialState
from accelerate.utils import broadcast_object_list, gather_object

from mmintent import workspace
from mmintent.devices import best_device, packed_linear_layers
from mmintent.errors import UserError
from mmintent.inference.decisions import compute_logits
from mmintent.inference.examples import Examples
from mmintent.models.interface import Method

T = TypeVar("T")


def state() -> PartialState:
    return PartialState(cpu=best_device().type == "cpu")


def on_first(function: Callable[[], T]) -> T:
    """Runs in the first process. All wait for it, and get its result or its error."""
    outcome: list = [None]
    if state().is_main_process:
        try:
            outcome = [function()]
        except UserError as error:
            outcome = [error]
    [result] = broadcast_object_list(outcome)
    if isinstance(result, UserError):
        raise result
    return result


@contextmanager
def exclusive(target: Path, wait: bool = False) -> Iterator[None]:
    with ExitStack() as held:
        on_first(lambda: held.enter_context(workspace.exclusive(target, wait)))
        yield


def shared_logits(model: Method, examples: Examples) -> torch.Tensor:
    """Each process scores its own part of the rows, and all get the whole, each row once."""
    parts = np.array_split(np.arange(len(examples)), state().num_processes)
    own = parts[state().process_index]
    with packed_linear_layers(model):
        logits = [compute_logits(model, examples, own)] if len(own) else []
    return torch.cat(gather_object(logits))
