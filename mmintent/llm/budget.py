"""What a job has spent, and whether one more request could take it past its limit."""

from dataclasses import dataclass

from mmintent.llm.prices import Price
from mmintent.store.journal import Reply, Request

# Some servers let a model think outside the request's token limit. Until a reply has shown how
# much, each request in flight is taken to need this many tokens for it, and from then on this many
# times the most that any has needed.
UNSEEN_THINKING_TOKENS = 16_000
THINKING_MARGIN = 2
# For estimates, of English text.
BYTES_PER_TOKEN = 4


@dataclass
class Usage:
    """Over the whole job, earlier runs of it included."""

    replies: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    # Replies for which the server gave no token counts, so that they were estimated.
    estimated_replies: int = 0
    # Requests that were sent and never answered. They may have been billed.
    lost_requests: int = 0
    cost: float | None = None

    def account(self, price_option: str) -> list[str]:
        cost = f"cost unknown (give {price_option})" if self.cost is None else f"${self.cost:.4f}"
        lines = [
            f"{self.replies:,} replies, {self.input_tokens:,} tokens in and "
            f"{self.output_tokens:,} out, {cost}."
        ]
        if self.estimated_replies:
            lines.append(f"The tokens of {self.estimated_replies:,} replies are estimated.")
        if self.lost_requests:
            lines.append(
                f"{self.lost_requests:,} more requests went unanswered, and may be billed."
            )
        return lines


@dataclass(frozen=True)
class Estimate:
    """What a dry run would ask for, beyond the replies that the job already has."""

    model: str
    # Of `augment`, the first request for each intent. Of `train`, the first of all.
    prompts: list[Request]
    requests: int
    input_tokens: int
    output_tokens: int
    cost: float | None

    def __add__(self, other: "Estimate") -> "Estimate":
        return Estimate(
            self.model,
            self.prompts,
            self.requests + other.requests,
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            None if self.cost is None or other.cost is None else self.cost + other.cost,
        )


class Budget:
    def __init__(self, price: Price | None, max_cost: float | None) -> None:
        self.price, self.max_cost = price, max_cost
        self.usage = Usage(cost=0.0 if price else None)
        # The most that unanswered requests, and replies with no counts, can have cost.
        self._held_back = 0.0
        self._in_flight = 0
        self._most_overrun: int | None = None

    def allows(self, request: Request) -> bool:
        if self.max_cost is None or self.price is None:
            return True
        if self._most_overrun is None:
            overruns = self._in_flight * UNSEEN_THINKING_TOKENS
        else:
            unanswered = self._in_flight + self.usage.lost_requests + 1
            overruns = unanswered * THINKING_MARGIN * self._most_overrun
        at_risk = self._held_back + self._ceiling(request) + self.price.of(0, overruns)
        return (self.usage.cost or 0) + at_risk <= self.max_cost

    def on_send(self, request: Request) -> None:
        self._in_flight += 1
        self._held_back += self._ceiling(request)

    def on_failure(self, request: Request, maybe_billed: bool) -> None:
        self._in_flight -= 1
        if maybe_billed:
            self.usage.lost_requests += 1
        else:
            self._held_back -= self._ceiling(request)

    def on_reply(self, request: Request, reply: Reply) -> None:
        usage = self.usage
        self._in_flight -= 1
        usage.replies += 1
        usage.estimated_replies += not reply.counted
        usage.input_tokens += reply.input_tokens
        usage.output_tokens += reply.output_tokens
        if reply.output_tokens:
            overrun = max(reply.unlimited_tokens, reply.output_tokens - request.max_tokens)
            self._most_overrun = max(self._most_overrun or 0, overrun)
        if self.price:
            usage.cost = self.price.of(usage.input_tokens, usage.output_tokens)
            estimate = self.price.of(reply.input_tokens, reply.output_tokens)
            self._held_back -= self._ceiling(request) if reply.counted else estimate

    def _ceiling(self, request: Request) -> float:
        return self.price.of(request.prompt_bytes, request.max_tokens) if self.price else 0.0
