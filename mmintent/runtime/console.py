"""Notices and progress, on stderr: a bar on a terminal, sparse lines in a log."""

import os
import re
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

LOG_INTERVAL_SECONDS = 30
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def is_launched() -> bool:
    """Whether `torchrun` or `accelerate launch` started this process."""
    return "WORLD_SIZE" in os.environ


def is_main_process() -> bool:
    """Of the processes that a launcher starts, the first one speaks and writes for all."""
    return not is_launched() or os.environ.get("RANK", "0") == "0"


def for_terminal(text: str) -> str:
    """The text with its control characters replaced, so that it cannot move the cursor."""
    return _CONTROL.sub("\N{REPLACEMENT CHARACTER}", text)


def notice(message: str) -> None:
    if is_main_process():
        print(for_terminal(message), file=sys.stderr, flush=True)


@contextmanager
def progress(title: str, total: int) -> Iterator[Callable[[int], None]]:
    """Yields a function that takes the amount done so far."""
    if sys.stderr.isatty() and is_main_process():
        from rich.console import Console
        from rich.markup import escape
        from rich.progress import MofNCompleteColumn, Progress

        columns = (*Progress.get_default_columns(), MofNCompleteColumn())
        with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
            task = bar.add_task(escape(title), total=total)
            yield lambda done: bar.update(task, completed=done)
        return

    last_line = time.monotonic()

    def log(done: int) -> None:
        nonlocal last_line
        if time.monotonic() - last_line >= LOG_INTERVAL_SECONDS:
            last_line = time.monotonic()
            notice(f"{title}: {done:,} of {total:,}")

    yield log
