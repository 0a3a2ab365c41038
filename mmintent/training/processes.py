"""One run on several processes, as `torchrun` and `accelerate launch` start them.

They share the workspace. The first alone writes to it, and decides by it for all.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, TypeVar

from mmintent.errors import UserError
from mmintent.files import atomic
from mmintent.runtime.console import is_launched

T = TypeVar("T")


def state() -> Any:
    """accelerate's view of the processes. It is imported late, since it imports torch."""
    from accelerate import PartialState

    from mmintent.runtime.devices import best_device

    return PartialState(cpu=best_device().type == "cpu")


def on_first(function: Callable[[], T]) -> T:
    """Runs in the first process. All wait for it, and get its result or its error."""
    if not is_launched():
        return function()
    from accelerate.utils import broadcast_object_list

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
        on_first(lambda: held.enter_context(atomic.exclusive(target, wait)))
        yield
