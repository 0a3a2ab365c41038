"""Runs a job against a chat server, with as many requests in flight as the server takes."""

import asyncio
import time
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from threading import Event
from typing import Protocol

from mmintent.llm.chat_client import ChatClient, Failure
from mmintent.llm.pace import Pace
from mmintent.store.journal import Reply, Request

# With the pauses between rounds: about 7 s for a server that has never answered, and about four
# minutes for one that has, or that says it is busy.
ROUNDS_BEFORE_ANY_REPLY = 5
ROUNDS = 13
SILENT_ROUNDS_BEFORE_ANY_REPLY = 2
# Once the job is full or hopeless, replies that are already paid for get this long to arrive.
GRACE_SECONDS = 5.0
TICK_SECONDS = 0.05
# A model that is not in the catalogue may need more tokens, so few are risked until it answers.
TRIAL_REQUESTS = 2


class Job(Protocol):
    # Whether any reply so far could be used.
    has_answered: bool

    def missing(self) -> Collection[str]:
        """Empty once the job is done."""

    def next_request(self) -> Request | None:
        """None if there is nothing to ask, at least until a reply has come."""

    def record_reply(self, request: Request, reply: Reply) -> None: ...

    def record_failure(self, request: Request, maybe_billed: bool) -> None: ...


def run_remote(
    job: Job, server: ChatClient, concurrency: int, timeout: float, on_progress: Callable[[], None]
) -> str | None:
    """Returns why the job had to stop, or None if it asked for all that it could."""
    interrupted = Event()
    dispatcher = _Dispatcher(job, server, Pace(concurrency, timeout, time.monotonic()), on_progress)
    # In a thread of its own, since a notebook already runs an event loop in this one.
    with ThreadPoolExecutor(1) as thread:
        try:
            return thread.submit(asyncio.run, dispatcher.run(interrupted)).result()
        finally:
            interrupted.set()


class _Dispatcher:
    def __init__(
        self, job: Job, server: ChatClient, pace: Pace, on_progress: Callable[[], None]
    ) -> None:
        self.job, self.server, self.pace, self.on_progress = job, server, pace, on_progress
        self.flight: dict[asyncio.Task[Reply | Failure], tuple[Request, float]] = {}
        self.stop_reason: str | None = None
        self.deadline = float("inf")

    async def run(self, interrupted: Event) -> str | None:
        async with self.server.client:
            try:
                while time.monotonic() < self.deadline:
                    wants_more = not self.stop_reason and self._send()
                    if interrupted.is_set() or not (self.flight or wants_more):
                        break
                    await self._receive()
                    self.on_progress()
                    if not self.job.missing():
                        self.deadline = min(self.deadline, time.monotonic() + GRACE_SECONDS)
                    elif not self.stop_reason:
                        # A late reply can put a kept text under a second label.
                        self.deadline = float("inf")
            finally:
                for task, (request, _) in self.flight.items():
                    task.cancel()
                    self.job.record_failure(request, maybe_billed=True)
                await asyncio.gather(*self.flight, return_exceptions=True)
        return self.stop_reason

    def _send(self) -> bool:
        """Sends all that the pace allows. Returns whether the job has more to ask for."""
        while self.pace.may_send(len(self.flight), now := time.monotonic()):
            is_untried = not (self.server.is_model_known or self.job.has_answered)
            if is_untried and len(self.flight) >= TRIAL_REQUESTS:
                break
            request = self.job.next_request()
            if request is None:
                return False
            self.pace.on_send()
            self.flight[asyncio.create_task(self.server.ask(request))] = (request, now)
        return True

    async def _receive(self) -> None:
        if self.flight:
            await asyncio.wait(self.flight, timeout=TICK_SECONDS, return_when="FIRST_COMPLETED")
        else:
            await asyncio.sleep(TICK_SECONDS)
        now = time.monotonic()
        for task, (request, sent) in list(self.flight.items()):
            if task.done():
                outcome = task.result()
            elif self.pace.is_overdue(sent, now):
                task.cancel()
                outcome = self._timed_out(now - sent)
            else:
                continue
            del self.flight[task]
            if isinstance(outcome, Reply):
                self.job.record_reply(request, outcome)
                self.pace.on_reply(sent, now)
            else:
                self.job.record_failure(request, outcome.maybe_billed)
                self._on_failure(outcome, sent, now)

    def _timed_out(self, seconds: float) -> Failure:
        silent = self.pace.failed_rounds >= SILENT_ROUNDS_BEFORE_ANY_REPLY
        url, option = self.server.url, self.server.options.timeout
        cause = f"{url} did not answer in {seconds:.0f} s. If it is slow, raise {option}"
        never = not self.pace.has_replied
        return Failure(cause, hopeless=silent and never, busy=never, maybe_billed=True)

    def _on_failure(self, failure: Failure, sent: float, now: float) -> None:
        accepted = len(self.flight) if failure.busy else None
        self.pace.on_failure(sent, now, accepted, failure.retry_after)
        rounds = ROUNDS if self.pace.has_replied or failure.busy else ROUNDS_BEFORE_ANY_REPLY
        if not self.stop_reason and (failure.hopeless or self.pace.failed_rounds >= rounds):
            self.stop_reason, self.deadline = failure.cause, now + GRACE_SECONDS
