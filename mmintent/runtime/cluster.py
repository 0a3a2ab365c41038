"""Runs a function over tasks, here or on a Ray cluster."""

import os
from collections.abc import Callable, Iterator, Sequence
from importlib.util import find_spec
from typing import Any, TypeVar

from mmintent.errors import UserError
from mmintent.runtime import workspace
from mmintent.runtime.allocator import keep_freed_memory

Task = TypeVar("Task")
Result = TypeVar("Result")

# How often a task is started again after its worker or machine died.
RETRIES = 5


def require_ray(address: str | None) -> None:
    if address and not find_spec("ray"):
        raise UserError("--ray needs Ray. In mmintent's folder, run: pip install '.[ray]'")


def map_tasks(
    function: Callable[[Task], Result], tasks: Sequence[Task], address: str | None
) -> Iterator[tuple[int, Result]]:
    """Each task's number and result, as it finishes. A task gets one GPU if the cluster has any."""
    if not address or not tasks:
        yield from enumerate(map(function, tasks))
        return
    import ray

    connects = not ray.is_initialized()
    if connects:
        try:
            ray.init(address, logging_level="warning")
        except (ConnectionError, ValueError) as error:
            raise UserError(f"--ray {address}: {error}") from None
    home = str(workspace.home().absolute())

    def call(task: Task) -> Result | UserError:
        os.environ["MMINTENT_HOME"] = home
        # The worker's process is this job's own.
        keep_freed_memory()
        try:
            return function(task)
        except UserError as error:
            return error

    gpus = int("GPU" in ray.cluster_resources())
    # Without `max_calls`, Ray would start a new worker, and load the model, for each GPU task.
    remote: Any = ray.remote(num_gpus=gpus, max_retries=RETRIES, max_calls=0)(call)
    running = {remote.remote(task): number for number, task in enumerate(tasks)}
    try:
        while running:
            [finished], _ = ray.wait(list(running))
            result = ray.get(finished)
            if isinstance(result, UserError):
                raise result
            yield running.pop(finished), result
    except ray.exceptions.RayError as error:
        raise UserError(
            f"The cluster failed: {error}\nThe same command goes on from here."
        ) from None
    finally:
        for unfinished in running:
            ray.cancel(unfinished, force=True)
        if connects:
            ray.shutdown()
