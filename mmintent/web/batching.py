"""Answers the requests that arrive while the model is busy as one batch."""

import asyncio
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Generic, TypeVar

Asked = TypeVar("Asked")
Answer = TypeVar("Answer")


class Overloaded(Exception):
    """More is waiting than should be kept waiting."""


class Batcher(Generic[Asked, Answer]):
    """No request waits for others to join it, so one that comes alone is answered at once."""

    def __init__(
        self, answer: Callable[[list[Asked]], list[Answer]], batch_rows: int, most_rows: int
    ) -> None:
        self._answer, self._batch_rows, self._most_rows = answer, batch_rows, most_rows
        self._waiting: deque[tuple[Asked, int, asyncio.Future[Answer]]] = deque()
        self._rows, self._thread = 0, ThreadPoolExecutor(1)
        self._work: asyncio.Task[None] | None = None

    async def ask(self, asked: Asked, rows: int) -> Answer:
        if self._rows + rows > self._most_rows:
            raise Overloaded
        answer: asyncio.Future[Answer] = asyncio.get_running_loop().create_future()
        self._waiting.append((asked, rows, answer))
        self._rows += rows
        if self._work is None or self._work.done():
            self._work = asyncio.create_task(self._answer_all())
        return await answer

    async def _answer_all(self) -> None:
        while self._waiting:
            batch, rows = [], 0
            while self._waiting and rows < self._batch_rows:
                batch.append(self._waiting.popleft())
                rows += batch[-1][1]
            await self._settle([(asked, answer) for asked, _, answer in batch])
            self._rows -= rows

    async def _settle(self, batch: list[tuple[Asked, asyncio.Future[Answer]]]) -> None:
        loop = asyncio.get_running_loop()
        try:
            found = await loop.run_in_executor(
                self._thread, self._answer, [asked for asked, _ in batch]
            )
        except Exception as error:
            # Each is tried alone, so that one request's fault is not the others'.
            for one in batch if len(batch) > 1 else ():
                await self._settle([one])
            if not batch[0][1].done():
                batch[0][1].set_exception(error)
            return
        for (_, answer), value in zip(batch, found, strict=True):
            if not answer.done():
                answer.set_result(value)
