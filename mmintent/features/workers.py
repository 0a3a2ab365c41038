"""Decodes in other processes, so that a hang or a crash costs one clip and no more.

They are started as programs of their own: a decoder can hang after `fork`, and `multiprocessing`'s
spawn would run the caller's script again. Each ends when its input closes, as on a `kill -9`.
"""

import os
import pickle
import subprocess
import sys
import threading
import weakref
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from mmintent.errors import UserError
from mmintent.features.clips import NO_CLIP, BadClip

TIMEOUT_SECONDS = 120.0
# A worker is replaced after this many clips, in case its decoder leaks.
CLIPS_FOR_A_WORKER = 500


class Decoders:
    def __init__(self, timeout: float = TIMEOUT_SECONDS) -> None:
        self.count = max(1, min(8, (os.cpu_count() or 1) // 2))
        self.timeout = timeout
        self._idle: SimpleQueue[_Worker] = SimpleQueue()
        workers = [_Worker() for _ in range(self.count)]
        for worker in workers:
            self._idle.put(worker)
            weakref.finalize(self, worker.stop)

    def map(self, function: str, calls: Iterable[tuple], ahead: int = 0) -> Iterator[Any]:
        """The result of a function in `decoding` for each call, in order, or its `BadClip`."""
        pending: deque[Future] = deque()
        threads = ThreadPoolExecutor(self.count)
        try:
            for arguments in calls:
                pending.append(threads.submit(self._call, function, arguments))
                if len(pending) > self.count + ahead:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            threads.shutdown(wait=False, cancel_futures=True)

    def _call(self, function: str, arguments: tuple) -> Any:
        if arguments[0] is None:
            return BadClip(NO_CLIP)
        worker = self._idle.get()
        try:
            return worker.call(function, arguments, self.timeout)
        finally:
            self._idle.put(worker)


class _Worker:
    def __init__(self) -> None:
        self.process: Any = None
        self.calls = 0

    def call(self, function: str, arguments: tuple, timeout: float) -> Any:
        if self.process is None:
            self._start()
        timer = threading.Timer(timeout, self.process.kill)
        timer.daemon = True
        timer.start()
        try:
            pickle.dump((function, arguments), self.process.stdin)
            self.process.stdin.flush()
            result = pickle.load(self.process.stdout)
            self.calls += 1
        except (EOFError, OSError, pickle.UnpicklingError):
            self.calls = CLIPS_FOR_A_WORKER
            result = None
        timer.cancel()
        if self.calls >= CLIPS_FOR_A_WORKER:
            self.stop()
        if result is None:
            return BadClip(f"unreadable: the decoder crashed, or took over {timeout:g} s")
        return result

    def stop(self) -> None:
        if self.process:
            self.process.kill()
            with suppress(OSError):
                self.process.communicate()
        self.process, self.calls = None, 0

    def _start(self) -> None:
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "OMP_NUM_THREADS": "1"},
            # Ctrl-C stops the job; it must not look like a clip that crashed its decoder.
            start_new_session=True,
        )
        if problem := pickle.load(self.process.stdout):
            self.stop()
            raise UserError(f"Clips cannot be decoded here: {problem}. Install mmintent again.")


def _serve() -> None:
    results = os.fdopen(os.dup(1), "wb")
    # The decoders print to stdout.
    os.dup2(2, 1)

    def send(result: Any) -> None:
        pickle.dump(result, results, protocol=pickle.HIGHEST_PROTOCOL)
        results.flush()

    try:
        from mmintent.features import decoding
    except (ImportError, OSError) as error:
        return send(str(error))
    send("")
    while True:
        function, (path, *options) = pickle.load(sys.stdin.buffer)
        try:
            send(getattr(decoding, function)(Path(path), *options))
        except BadClip as bad:
            send(bad)
        except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
            send(BadClip(f"missing: {error.strerror}"))
        except Exception as error:  # Each decoder has errors of its own.
            detail = getattr(error, "strerror", None) or str(error).strip().rpartition("\n")[2]
            send(BadClip(f"corrupt: {detail[-100:]}"))


if __name__ == "__main__":
    _serve()
