"""Finds out how many requests at a time a server takes, and how long to wait for it."""

import random
from collections import deque
from statistics import median

FIRST_LIMIT = 48
FASTEST_GROWTH = 0.5
LONGEST_PAUSE_SECONDS = 30.0
SHORTEST_PATIENCE_SECONDS = 10.0
SAMPLE = 9


class Pace:
    """A server shows its limit by turning requests away, or by queueing them and slowing down."""

    def __init__(self, most: int, timeout: float, now: float) -> None:
        self._most, self._timeout = most, timeout
        self.limit = float(min(FIRST_LIMIT, most))
        self._latencies: deque[float] = deque(maxlen=64)
        self._unloaded_latency = float("inf")
        self._replies_since_pushback: int | None = None
        self._last_reply = now
        self._paused_at, self._paused_until = -1.0, 0.0
        self._replacements = 0
        # Rounds of requests that failed with no reply in between.
        self.failed_rounds = 0

    @property
    def has_replied(self) -> bool:
        return bool(self._latencies)

    def may_send(self, in_flight: int, now: float) -> bool:
        """Whether another request may go out. During a pause, one may go for each that was
        answered.
        """
        return in_flight < int(self.limit) and (now >= self._paused_until or self._replacements > 0)

    def on_send(self) -> None:
        self._replacements = max(0, self._replacements - 1)

    def on_reply(self, sent: float, now: float) -> None:
        self._latencies.append(now - sent)
        self._last_reply, self.failed_rounds = now, 0
        self._replacements += 1
        slowdown = 1.0
        if len(self._latencies) >= SAMPLE:
            latency = median(list(self._latencies)[-SAMPLE:])
            self._unloaded_latency = min(self._unloaded_latency, latency)
            slowdown = latency / max(self._unloaded_latency, 0.05)
        growth = FASTEST_GROWTH
        if self._replies_since_pushback is not None:
            # Slow near the limit just found, then faster, in case it was only a bad moment.
            self._replies_since_pushback += 1
            growth = min(growth, self._replies_since_pushback / (self.limit**2 + 256))
        if slowdown < 1.5:
            self.limit = min(self._most, self.limit + growth)
        elif slowdown > 3:
            self.limit = max(min(self.limit, SAMPLE), self.limit - FASTEST_GROWTH)

    def on_failure(
        self, sent: float, now: float, accepted: int | None, retry_after: float | None
    ) -> None:
        """`accepted` is given when the server was busy: the requests it is still working on."""
        if accepted is not None:
            self.limit = max(1.0, min(self.limit, accepted))
            self._replies_since_pushback = 0
        if sent > self._paused_at:
            self.failed_rounds += 1
            self._paused_at, self._replacements = now, 0
        backoff = min(LONGEST_PAUSE_SECONDS, 0.25 * 2**self.failed_rounds) * random.uniform(0.8, 1)
        self._paused_until = max(self._paused_until, now + max(retry_after or 0.0, backoff))

    def is_overdue(self, sent: float, now: float) -> bool:
        """Whether to give up on a request. Once the server's speed is known, that is before the
        timeout.
        """
        if len(self._latencies) < 3:
            return now - max(sent, self._last_reply) > self._timeout
        floor = min(self._timeout, SHORTEST_PATIENCE_SECONDS * 2**self.failed_rounds)
        return now - sent > max(floor, 4 * max(self._latencies))
